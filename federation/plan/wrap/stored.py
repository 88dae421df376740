"""Updates a stored federated resource: omitted fields keep their value, and null removes one."""

from dataclasses import dataclass

from federation.objects import Json
from federation.plan.wrap.charts import NEVER_PRUNED
from federation.plan.wrap.portable import map_at
from federation.plan.wrap.wrapping import RESOURCE_MARKS

_SPEC, _ANNOTATIONS, _LABELS = ("spec",), ("metadata", "annotations"), ("metadata", "labels")


@dataclass(frozen=True)
class StoredUpdate:
    body: Json
    """The body to apply. It repeats only the stored fields that an apply would remove."""
    result: Json
    """What the host is to store."""
    shared: bool
    """Another field manager owns fields that must be removed, which an apply cannot do."""


def update(given: Json, live: Json, applied: Json) -> StoredUpdate:
    """`applied` is the host's answer to a dry run of `without_nulls(given)`."""
    body, result, shared = without_nulls(given), applied, False
    for path in _SPEC, _ANNOTATIONS:
        said, answered = map_at(given, *path), map_at(applied, *path)
        kept = {key: value for key, value in map_at(live, *path).items() if key not in said}
        repeated = {key: value for key, value in kept.items() if answered.get(key) != value}
        wanted = _present(answered | kept | said)
        body = _with(body, path, map_at(body, *path) | repeated)
        result = _with(result, path, wanted)
        shared |= wanted != answered | repeated
    return StoredUpdate(body, result, shared)


def left_out(given: Json, live: Json) -> tuple[str, ...]:
    """The stored fields and marks that `given` does not mention."""
    fields, marks = (
        map_at(live, *p).keys() - map_at(given, *p).keys() for p in (_SPEC, _ANNOTATIONS)
    )
    marks &= {*RESOURCE_MARKS, *NEVER_PRUNED}
    return (*(f"spec.{field}" for field in sorted(fields)), *sorted(marks))


def without_nulls(body: Json) -> Json:
    for path in _SPEC, _ANNOTATIONS, _LABELS:
        if None in map_at(body, *path).values():
            body = _with(body, path, _present(map_at(body, *path)))
    return body


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _with(body: Json, path: tuple[str, ...], fields: Json) -> Json:
    """A copy that has `fields` at `path`. Empty metadata is left out, as a server leaves it out."""
    name, rest = path[0], path[1:]
    if rest:
        return body | {name: _with(map_at(body, name), rest, fields)}
    if fields or name == "spec":
        return body | {name: fields}
    return {key: value for key, value in body.items() if key != name}

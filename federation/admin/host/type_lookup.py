"""Finds a type by the name that a user typed.

A name is a kind, plural, singular or short name in any case, perhaps followed by `.group` or
`.version.group`.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches

from federation.api.defaults import DEFAULT_TYPES
from federation.api.typeconfig import TypeConfig
from federation.errors import UserError
from federation.kube.discovery import Discovery, ServedType
from federation.objects import ResourceType


class TypeNotFound(UserError):
    """No type has that name."""


def matching(name: str, discovery: Discovery) -> list[ResourceType]:
    """The types that the name may mean. More than one means that it is ambiguous."""
    return [served.type for served in _best(name, discovery.types.values())]


def find_type(name: str, discovery: Discovery) -> ServedType:
    """The one type of that name. For several clusters, pass their `union`."""
    found = _best(name, discovery.types.values())
    if not found:
        if (group := name.lower().partition(".")[2]) in discovery.broken:
            raise UserError(f"the API server for {group} does not answer; check that APIService")
        hint = _suggestion(name, discovery.types) or "check the name, or install its CRD"
        raise TypeNotFound(f"type {name!r} not found; {hint}")
    return _only(name, found)


def union(discoveries: Iterable[Discovery]) -> Discovery:
    """Every type that any cluster serves, each at the version that most clusters serve.

    In a tie, the preferred version of the earlier cluster wins.
    """
    merged = Discovery({}, set())
    versions: dict[str, list[str]] = {}
    for discovery in discoveries:
        merged.broken |= discovery.broken
        for name, served in discovery.types.items():
            votes = versions[name] = versions.get(name, []) + served.versions
            first = merged.types.get(name, served)
            merged.types[name] = replace(
                first,
                type=first.type.at(max(votes, key=votes.count)),
                versions=list(dict.fromkeys(votes)),
                short_names=list(dict.fromkeys(first.short_names + served.short_names)),
            )
    return merged


def find_type_config(
    name: str, configs: Collection[TypeConfig], discovery: Discovery | None = None
) -> TypeConfig:
    """The type config whose target or federated type has that name.

    The host's `discovery` adds the short names of types other than the default ones.
    """
    short_names = {target.name: names for target, names in DEFAULT_TYPES.items()}
    types: list[ServedType] = []
    owners: dict[str, TypeConfig] = {}
    for config in configs:
        target, federated = config.target, config.federated
        known = discovery.types.get(federated.name) if discovery else None
        served = discovery.types.get(target.name) if discovery else None
        own = served.short_names if served else short_names.get(target.name, ())
        shorts = [f"f{short}" for short in own]
        shorts += known.short_names if known else []
        for type_, names in (federated, shorts), (target, [s.removeprefix("f") for s in shorts]):
            types.append(ServedType(type_, [type_.version], "", names, [], []))
            owners[type_.name] = config
    found = _best(name, types)
    if not found:
        hint = _suggestion(name, [config.metadata.name for config in configs])
        raise TypeNotFound(
            f"type {name!r} is not enabled; {hint or 'see `kubectl get federatedtypeconfigs -A`'}"
        )
    return owners[_only(name, found).type.name]


def _best(name: str, types: Iterable[ServedType]) -> list[ServedType]:
    """As in kubectl, a full name wins over a short name, and the core group over others."""
    word, dot, qualifier = name.lower().partition(".")
    by_rank: dict[tuple[bool, bool], list[ServedType]] = {}
    for served in types:
        type_ = served.type
        full = word in (type_.plural, type_.kind.lower(), served.singular)
        if not word or not (full or word in served.short_names):
            continue
        if dot and qualifier != type_.group:
            version, _, group = qualifier.partition(".")
            if group != type_.group or version not in served.versions:
                continue
            served = replace(served, type=type_.at(version))
        by_rank.setdefault((full, not type_.group), []).append(served)
    return by_rank[max(by_rank)] if by_rank else []


def _only(name: str, found: list[ServedType]) -> ServedType:
    if len(found) > 1:
        choices = ", ".join(sorted(served.type.name for served in found))
        raise UserError(f"type {name!r} is ambiguous; choose one of {choices}")
    return found[0]


def _suggestion(name: str, names: Iterable[str]) -> str:
    by_plural = {full.partition(".")[0]: full for full in names}
    close = get_close_matches(name.lower().partition(".")[0], by_plural, n=1, cutoff=0.8)
    return f"did you mean {by_plural[close[0]]}?" if close else ""

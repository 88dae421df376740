"""Bundles that take what the clusters already have into account."""

from collections.abc import Awaitable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from federation.admin.host import type_lookup
from federation.admin.host.connection import Host
from federation.admin.host.parallel import in_parallel
from federation.admin.members.clients import ask, connect
from federation.admin.types.enable import check_compatible
from federation.api.typeconfig import type_config_for
from federation.errors import UserError
from federation.kube.discovery import Discovery, discover
from federation.kube.errors import ApiError
from federation.objects import NAMESPACES, Json, ResourceType
from federation.plan.wrap.builder import Request, bundle
from federation.plan.wrap.bundle import Bundle, Entry
from federation.plan.wrap.charts import AUTOSCALERS, is_for_another_time
from federation.plan.wrap.default_placement import heirs, inherit, placed
from federation.plan.wrap.manifest import Document
from federation.plan.wrap.policy import GIVE_A_PLACEMENT
from federation.plan.wrap.portable import RECORDS, at, label_of, type_of, why_left_out
from federation.plan.wrap.registry import Kinds, type_name

T = TypeVar("T")


async def from_files(
    host: Host, documents: Sequence[Document], request: Request, allowed_plugins: Collection[str]
) -> Bundle:
    """With the types that this host lacks. A kind that it has never heard of, a member may know."""
    kinds = await _kinds(host, await discover(host.client))
    kinds.learn_from(documents)
    if not all(kinds.knows(document.body) for document in documents):
        async with connect(host, allowed_plugins=allowed_plugins) as members:
            answers = await ask(members, lambda member: discover(member.client))
        unknown = {type_of(d.body) for d in documents if not kinds.knows(d.body)}
        for served in type_lookup.union(answers.values.values()).types.values():
            if type_name(served.type) in unknown:
                kinds.learn(served.type)
    for document in documents:
        if not (kinds.knows(document.body) or is_for_another_time(document.body)):
            raise document.error(
                f"no cluster that answers serves {type_of(document.body)}; "
                "check the spelling, and add its CRD to the input or enable its type"
            )
    settings = await _unless_forbidden(host.settings())
    scoped = bool(settings and settings.only_namespace)
    request = replace(
        request,
        namespace=request.namespace or host.context.namespace,
        with_types=True,
        with_namespaces=settings is not None and not scoped,
    )
    made = bundle(documents, kinds, request)
    check_compatible(kinds.added, {}, scoped)
    await _place_new(host, made, await _stored(host, made))
    return made


async def from_host(
    host: Host, type_: str, name: str, request: Request, contents: bool, skipped: Sequence[str]
) -> Bundle:
    """One object of the host, and for a namespace perhaps all that is in it."""
    discovery = await discover(host.client)
    kinds = await _kinds(host, discovery)
    resource = type_lookup.find_type(type_, discovery).type
    if contents and resource.name != NAMESPACES.name:
        raise UserError("--contents is for a namespace; run `federate namespace NAME --contents`")
    if kinds.is_ours(type_name(resource)):
        raise UserError(f"{resource.name} is one of Federation's own types; name an ordinary one")
    namespace = request.namespace or host.context.namespace
    body = await host.client.read(resource, (namespace, name), Json)
    if body is None:
        place = f" in namespace {namespace}; check the name and -n" if resource.namespaced else ""
        raise UserError(f"the host has no {resource.kind} {name!r}{place or '; check the name'}")
    if reason := why_left_out(body):
        raise UserError(f"{label_of(body)} cannot be federated: {reason}")

    bodies, autoscalers = [body], []
    if contents:
        bodies += await _list(host, _content_types(discovery, kinds, skipped), name)
    if contents or "replicas" in body.get("spec", ()):
        types = [s.type for s in discovery.types.values() if type_name(s.type) in AUTOSCALERS]
        with suppress(ApiError):  # Federating one object takes no right to list others.
            autoscalers = await _list(host, types, name if contents else namespace)
    # What others own is the bulk of a namespace, and leaving it out is no news.
    documents = [Document(b, "") for b in bodies if not b["metadata"].get("ownerReferences")]
    made = bundle(documents, kinds, request, autoscalers)
    if kinds.added:
        check_compatible(kinds.added, {}, bool((await host.settings()).only_namespace))
    stored = await _stored(host, made)
    await _place_new(host, made, stored)
    for entry, live in stored:
        if live and entry.unplaced:  # For -o, whose output may be applied over it.
            entry.body["spec"]["placement"] = at(live, "spec").get("placement")
    if contents:
        made.notices += [
            f"left out all of {group}: its API server does not answer"
            for group in sorted(discovery.broken - {*skipped})
        ]
    return made


async def _kinds(host: Host, discovery: Discovery) -> Kinds:
    served = [served.type for served in discovery.types.values()]
    configs = await _unless_forbidden(host.type_configs())
    if configs is None:
        # A tenant may not read the type configs, but sees which federated types are served.
        usual = (type_config_for(target, host.system_namespace) for target in served)
        configs = [c for c in usual if c.federated.name in discovery.types]
    return Kinds(host.system_namespace, configs, served)


async def _stored(host: Host, made: Bundle) -> list[tuple[Entry, Json | None]]:
    """Each federated resource that has no placement given, with what the host has of it."""

    async def read(entry: Entry) -> tuple[Entry, Json | None]:
        resource, key = made.kinds.resource_of(entry.body), (entry.namespace, entry.name)
        return entry, await host.client.read(resource, key, Json) if resource else None

    if not any(entry.unplaced for entry in made.entries):
        return []
    federated = (entry for entry in made.entries if made.kinds.is_federated(type_of(entry.body)))
    return await in_parallel(read, (e for e in federated if "placement" not in at(e.body, "spec")))


async def _place_new(host: Host, made: Bundle, stored: list[tuple[Entry, Json | None]]) -> None:
    """Beside the rest of the input or, if none of that is placed, beside their namespaces' own."""
    new = [entry for entry, live in stored if entry.unplaced and not live]
    neighbours = placed([*(e.body for e in made.entries), *(live for _, live in stored if live)])
    if heirs(new) and not neighbours:
        neighbours = await _residents(host, made.kinds, heirs(new))
    made.notices += inherit(new, neighbours)


async def _residents(host: Host, kinds: Kinds, new: list[Entry]) -> list[Json]:
    """The placed resources in the namespaces of `new`, or else the cluster-scoped ones."""
    namespaces = sorted({entry.namespace for entry in new} - {""}) or [""]
    types = [config.federated for config in kinds.configs]
    lists = await in_parallel(
        lambda where: _unless_forbidden(host.listed(where[0], Json, where[1])),
        [(type_, name) for name in namespaces for type_ in types if type_.namespaced == bool(name)],
    )
    found = placed(body for bodies in lists for body in bodies or ())
    if not found and None in lists:
        raise UserError(
            f"{label_of(new[0].body)} is new, and you may not see where its neighbours are "
            f"placed; {GIVE_A_PLACEMENT}"
        )
    return found


async def _unless_forbidden(request: Awaitable[T]) -> T | None:
    try:
        return await request
    except ApiError as error:
        if error.code == 403:
            return None
        raise


def _content_types(
    discovery: Discovery, kinds: Kinds, skipped: Sequence[str]
) -> list[ResourceType]:
    """Each of `skipped` is a type or a whole group. A misspelt one would let its objects out."""
    groups = {served.type.group for served in discovery.types.values()} | discovery.broken
    names = {
        type_lookup.find_type(name, discovery).type.name
        for name in skipped
        if name not in groups | {"extensions"}
    }
    return [
        resource
        for served in discovery.types.values()
        if (resource := served.type).namespaced
        and {"list", "create"} <= {*served.verbs}
        and not (resource.name in names or resource.group in skipped)
        and not (type_name(resource) in RECORDS or kinds.is_ours(type_name(resource)))
    ]


async def _list(host: Host, types: Sequence[ResourceType], namespace: str) -> list[Json]:
    async def list_one(type_: ResourceType) -> list[Json]:
        items = await host.client.list_all(type_, Json, namespace)
        return [{"apiVersion": type_.api_version, "kind": type_.kind} | i for i in items]

    return [body for bodies in await in_parallel(list_one, types) for body in bodies]

"""Bundles that take what the clusters already have into account."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from federation.admin import lookup
from federation.admin.enable import check_compatible
from federation.admin.federate.bundle import Request, bundle
from federation.admin.federate.charts import AUTOSCALERS, is_for_another_time
from federation.admin.federate.entries import Bundle
from federation.admin.federate.kinds import Kinds, type_name
from federation.admin.federate.portable import RECORDS, label_of, type_of, why_left_out
from federation.admin.host import Host
from federation.admin.manifests import Document
from federation.admin.members import ask, connect
from federation.admin.parallel import in_parallel
from federation.errors import UserError
from federation.kube.discovery import Discovery, discover
from federation.kube.errors import ApiError
from federation.objects import NAMESPACES, Json, Resource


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
        for served in lookup.union(answers.values.values()).types.values():
            if type_name(served.resource) in unknown:
                kinds.learn(served.resource)
    for document in documents:
        if not (kinds.knows(document.body) or is_for_another_time(document.body)):
            raise document.error(
                f"no cluster that answers serves {type_of(document.body)}; "
                "check the spelling, and add its CRD to the input or enable its type"
            )
    scoped = bool((await host.settings()).only_namespace)
    request = replace(
        request,
        namespace=request.namespace or host.context.namespace,
        with_types=True,
        with_namespaces=not scoped,
    )
    made = bundle(documents, kinds, request)
    check_compatible(kinds.added, {}, scoped)
    return made


async def from_host(
    host: Host, type_: str, name: str, request: Request, contents: bool, skipped: Sequence[str]
) -> Bundle:
    """One object of the host, and for a namespace perhaps all that is in it."""
    discovery = await discover(host.client)
    kinds = await _kinds(host, discovery)
    resource = lookup.find_type(type_, discovery).resource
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
        types = [
            s.resource for s in discovery.types.values() if type_name(s.resource) in AUTOSCALERS
        ]
        with suppress(ApiError):  # Federating one object takes no right to list others.
            autoscalers = await _list(host, types, name if contents else namespace)
    # What others own is the bulk of a namespace, and leaving it out is no news.
    documents = [Document(b, "") for b in bodies if not b["metadata"].get("ownerReferences")]
    made = bundle(documents, kinds, request, autoscalers)
    check_compatible(kinds.added, {}, bool((await host.settings()).only_namespace))
    if contents:
        made.notices += [
            f"left out all of {group}: its API server does not answer"
            for group in sorted(discovery.broken - {*skipped})
        ]
    return made


async def _kinds(host: Host, discovery: Discovery) -> Kinds:
    served = [served.resource for served in discovery.types.values()]
    return Kinds(host.system_namespace, await host.type_configs(), served)


def _content_types(discovery: Discovery, kinds: Kinds, skipped: Sequence[str]) -> list[Resource]:
    """Each of `skipped` is a type or a whole group. A misspelt one would let its objects out."""
    groups = {served.resource.group for served in discovery.types.values()} | discovery.broken
    names = {
        lookup.find_type(name, discovery).resource.name
        for name in skipped
        if name not in groups | {"extensions"}
    }
    return [
        resource
        for served in discovery.types.values()
        if (resource := served.resource).namespaced
        and {"list", "create"} <= {*served.verbs}
        and not (resource.name in names or resource.group in skipped)
        and not (type_name(resource) in RECORDS or kinds.is_ours(type_name(resource)))
    ]


async def _list(host: Host, types: Sequence[Resource], namespace: str) -> list[Json]:
    async def list_one(resource: Resource) -> list[Json]:
        items = await host.client.list_all(resource, Json, namespace)
        return [{"apiVersion": resource.api_version, "kind": resource.kind} | i for i in items]

    return [body for bodies in await in_parallel(list_one, types) for body in bodies]

"""Builds a bundle from files or from objects on the host, using what the clusters already have."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from federation.admin.host import Host, in_parallel, type_lookup
from federation.admin.host.connection import unless_forbidden
from federation.admin.members.clients import connect, query_members
from federation.admin.types.enable import check_compatible
from federation.api.typeconfig import type_config_for
from federation.errors import UserError
from federation.kube.discovery import Discovery, discover
from federation.kube.errors import ApiError
from federation.objects import NAMESPACES, Json, ResourceType
from federation.plan.wrap.builder import BundleOptions, build_bundle
from federation.plan.wrap.bundle import Bundle, BundleItem
from federation.plan.wrap.charts import AUTOSCALERS, is_non_install_hook
from federation.plan.wrap.default_placement import inherit, inheriting, placed
from federation.plan.wrap.manifest import Manifest
from federation.plan.wrap.policy import GIVE_A_PLACEMENT
from federation.plan.wrap.portable import (
    CLUSTER_LOCAL_KINDS,
    display_name,
    group_kind,
    map_at,
    why_left_out,
)
from federation.plan.wrap.registry import TypeRegistry, group_kind_of


async def from_files(host: Host, manifests: Sequence[Manifest], options: BundleOptions) -> Bundle:
    """Adds the types that the host lacks. Members are asked about kinds it does not know."""
    registry = await _load_registry(host, await discover(host.client))
    registry.add_from_manifests(manifests)
    if not all(registry.knows(manifest.body) for manifest in manifests):
        async with connect(host) as members:
            answers = await query_members(members, lambda member: discover(member.client))
        unknown = {group_kind(d.body) for d in manifests if not registry.knows(d.body)}
        for served in type_lookup.union(answers.values.values()).types.values():
            if group_kind_of(served.type) in unknown:
                registry.add_type(served.type)
    for manifest in manifests:
        if not (registry.knows(manifest.body) or is_non_install_hook(manifest.body)):
            raise manifest.error(
                f"no cluster that answers serves {group_kind(manifest.body)}; "
                "check the spelling, and add its CRD to the input or enable its type"
            )
    settings = await unless_forbidden(host.settings())
    scoped = bool(settings and settings.only_namespace)
    options = replace(
        options,
        namespace=options.namespace or host.context.namespace,
        with_types=True,
        with_namespaces=settings is not None and not scoped,
    )
    bundle = build_bundle(manifests, registry, options)
    check_compatible(registry.added, {}, scoped)
    await _place_new(host, bundle, await _stored(host, bundle))
    return bundle


async def from_host(
    host: Host, kind: str, name: str, options: BundleOptions, contents: bool, skipped: Sequence[str]
) -> Bundle:
    """Bundles one object on the host. With `contents`, also everything in that namespace."""
    discovery = await discover(host.client)
    registry = await _load_registry(host, discovery)
    target = type_lookup.find_type(kind, discovery).type
    if contents and target.name != NAMESPACES.name:
        raise UserError("--contents is for a namespace; run `federate namespace NAME --contents`")
    if registry.is_ours(group_kind_of(target)):
        raise UserError(f"{target.name} is one of Federation's own types; name an ordinary one")
    namespace = options.namespace or host.context.namespace
    body = await host.client.read(target, (namespace, name), Json)
    if body is None:
        place = f" in namespace {namespace}; check the name and -n" if target.namespaced else ""
        raise UserError(f"the host has no {target.kind} {name!r}{place or '; check the name'}")
    if reason := why_left_out(body):
        raise UserError(f"{display_name(body)} cannot be federated: {reason}")

    bodies, autoscalers = [body], []
    if contents:
        bodies += await _list(host, _content_types(discovery, registry, skipped), name)
    if contents or "replicas" in body.get("spec", ()):
        types = [s.type for s in discovery.types.values() if group_kind_of(s.type) in AUTOSCALERS]
        with suppress(ApiError):  # Federating one object must not need the right to list others.
            autoscalers = await _list(host, types, name if contents else namespace)
    # Owned objects are most of a namespace, so they are left out without a notice.
    manifests = [Manifest(b, "") for b in bodies if not b["metadata"].get("ownerReferences")]
    bundle = build_bundle(manifests, registry, options, autoscalers)
    if registry.added:
        check_compatible(registry.added, {}, bool((await host.settings()).only_namespace))
    stored = await _stored(host, bundle)
    await _place_new(host, bundle, stored)
    for item, live in stored:
        if live and item.unplaced:  # For -o, whose output may be applied over it.
            item.body["spec"]["placement"] = map_at(live, "spec").get("placement")
    if contents:
        bundle.notices += [
            f"left out all of {group}: its API server does not answer"
            for group in sorted(discovery.broken - {*skipped})
        ]
    return bundle


async def _load_registry(host: Host, discovery: Discovery) -> TypeRegistry:
    served = [served.type for served in discovery.types.values()]
    configs = await unless_forbidden(host.type_configs())
    if configs is None:
        # A tenant may not read the type configs, but sees which federated types are served.
        usual = (type_config_for(target, host.system_namespace) for target in served)
        configs = [c for c in usual if c.federated.name in discovery.types]
    return TypeRegistry(host.system_namespace, configs, served)


async def _stored(host: Host, bundle: Bundle) -> list[tuple[BundleItem, Json | None]]:
    """Pairs each federated resource that has no placement with its stored version, if any."""

    async def read(item: BundleItem) -> tuple[BundleItem, Json | None]:
        type_, key = bundle.registry.type_of(item.body), (item.namespace, item.name)
        return item, await host.client.read(type_, key, Json) if type_ else None

    if not any(item.unplaced for item in bundle.items):
        return []
    federated = [e for e in bundle.items if bundle.registry.is_federated(group_kind(e.body))]
    without_placement = [item for item in federated if "placement" not in map_at(item.body, "spec")]
    return await in_parallel(read, without_placement)


async def _place_new(
    host: Host, bundle: Bundle, stored: list[tuple[BundleItem, Json | None]]
) -> None:
    """New objects get the placement of the rest of the input, or else of their namespaces."""
    new = [item for item, live in stored if item.unplaced and not live]
    neighbours = placed([*(e.body for e in bundle.items), *(live for _, live in stored if live)])
    if inheriting(new) and not neighbours:
        neighbours = await _existing_neighbours(host, bundle.registry, inheriting(new))
    bundle.notices += inherit(new, neighbours)


async def _existing_neighbours(
    host: Host, registry: TypeRegistry, new: list[BundleItem]
) -> list[Json]:
    """The placed resources in the namespaces of `new`, or else the cluster-scoped ones."""
    namespaces = sorted({item.namespace for item in new} - {""}) or [""]
    types = [config.federated for config in registry.configs]
    lists = await in_parallel(
        lambda where: unless_forbidden(host.listed(where[0], Json, where[1])),
        [(type_, name) for name in namespaces for type_ in types if type_.namespaced == bool(name)],
    )
    found = placed(body for bodies in lists for body in bodies or ())
    if not found and None in lists:
        raise UserError(
            f"{display_name(new[0].body)} is new, and you may not see where its neighbours are "
            f"placed; {GIVE_A_PLACEMENT}"
        )
    return found


def _content_types(
    discovery: Discovery, registry: TypeRegistry, skipped: Sequence[str]
) -> list[ResourceType]:
    """`skipped` has types and API groups. A misspelt one fails, so that nothing leaks."""
    groups = {served.type.group for served in discovery.types.values()} | discovery.broken
    names = {
        type_lookup.find_type(name, discovery).type.name
        for name in skipped
        if name not in groups | {"extensions"}
    }
    return [
        type_
        for served in discovery.types.values()
        if (type_ := served.type).namespaced
        and {"list", "create"} <= {*served.verbs}
        and not (type_.name in names or type_.group in skipped)
        and group_kind_of(type_) not in CLUSTER_LOCAL_KINDS
        and not registry.is_ours(group_kind_of(type_))
    ]


async def _list(host: Host, types: Sequence[ResourceType], namespace: str) -> list[Json]:
    async def list_one(type_: ResourceType) -> list[Json]:
        items = await host.client.list_all(type_, Json, namespace)
        return [{"apiVersion": type_.api_version, "kind": type_.kind} | i for i in items]

    return [body for bodies in await in_parallel(list_one, types) for body in bodies]

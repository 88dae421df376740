"""Sets up a host: CRDs, admission policy, system namespace, configuration and default types.

It only ever adds, or upgrades a CRD, so it is also how a KubeFed host is taken over.
"""

from collections.abc import Collection, Sequence

from federation.admin.host import ChangeReport, Host, type_lookup
from federation.admin.install.kubefed import require_no_kubefed
from federation.admin.install.orphan_policy import ensure_orphan_policy
from federation.admin.members.rbac import ObjectRef
from federation.admin.types.crds import apply_crds, is_ours, read_crd
from federation.admin.types.directives import Directive, DirectiveSpec, TypeDefinition, resolve
from federation.admin.types.disable import disabled_types, remember_disabled
from federation.admin.types.enable import (
    check_compatible,
    create,
    create_type_config,
    fits_one_namespace,
)
from federation.api.config import CONFIG_NAME, CONFIGS, Config, Scope
from federation.api.crds import core_crds
from federation.api.defaults import DEFAULT_TYPES
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig, type_config_for
from federation.errors import UserError
from federation.objects import NAMESPACES

_SHORT_NAMES = {target.name: names for target, names in DEFAULT_TYPES.items()}


async def install(
    host: Host,
    scope: Scope | None,
    identity: str | None,
    types: Sequence[str],
    changes: ChangeReport,
) -> None:
    """`types`, if given, replace the default ones. All checks run before the first write."""
    client, namespace = host.client, host.system_namespace
    others = await control_planes(host)
    settings = others.pop(namespace, None)
    await require_no_kubefed(client, {namespace, *others}, changes)
    scope = _scope(scope, settings, others, changes)
    live = {c.metadata.name: c for c in await host.listed(TYPE_CONFIGS, TypeConfig, namespace)}
    kept = {name: c for name, c in live.items() if not c.metadata.deletion_timestamp}

    inherited = await _disabled_under_kubefed(host, live)
    if types:
        wanted = await _named_types(host, types, live, changes)
    else:
        wanted = _default_types(host, scope, disabled_types(settings) | inherited, kept, changes)
    # A config that `helm uninstall` deleted, but a finalizer still blocks, is recreated as it was.
    new = [
        TypeDefinition(live.get(config.metadata.name, config), short_names)
        for config, short_names in wanted
        if config.metadata.name not in kept
    ]
    check_compatible([definition.config for definition in new], kept, scope == "Namespaced")
    upgraded = [TypeDefinition(config, _SHORT_NAMES.get(name, ())) for name, config in kept.items()]
    if settings and inherited and not changes.dry_run:
        await remember_disabled(host, inherited)  # The upgrade erases the signs of KubeFed.

    crds = {crd["metadata"]["name"]: crd for crd in (each.crd() for each in [*upgraded, *new])}
    await apply_crds(client, [*core_crds(), *crds.values()], changes)
    await ensure_orphan_policy(client, changes)
    await _ensure_namespace(host, changes)
    await _ensure_settings(host, settings, scope, identity, changes)
    for name in kept:
        changes.add(TYPE_CONFIGS, name, "unchanged")
    for config, _ in new:
        await create_type_config(client, config, live.get(config.metadata.name), changes)
    deleted = live.keys() - kept.keys() - {each.config.metadata.name for each in new}
    _warn(settings, deleted, changes)


async def control_planes(host: Host) -> dict[str, Config]:
    """The settings of each control plane on the host, by its namespace."""
    configs = await host.listed(CONFIGS, Config)
    return {c.metadata.namespace: c for c in configs if c.metadata.name == CONFIG_NAME}


async def _disabled_under_kubefed(host: Host, configs: dict[str, TypeConfig]) -> set[str]:
    """`kubefedctl disable` leaves the CRD. If all default types are gone, Helm removed them."""
    if configs.keys().isdisjoint(_SHORT_NAMES):
        return set()
    disabled = set()
    for target in DEFAULT_TYPES:
        if target.name not in configs:
            federated = type_config_for(target).federated
            crd = await read_crd(host.client, federated.name)
            if crd and not is_ours(crd):
                disabled.add(target.name)
    return disabled


def _scope(
    asked: Scope | None, settings: Config | None, others: dict[str, Config], changes: ChangeReport
) -> Scope:
    if settings:
        if asked not in (None, settings.spec.scope):
            raise UserError(
                f"this control plane has scope {settings.spec.scope}, which cannot be changed; "
                "leave out --scope, or run `federation uninstall` first"
            )
        return settings.spec.scope
    scope = asked or "Cluster"
    for namespace, other in others.items():
        # Each would take the other's finalizer off, and the other's copies would leak.
        if scope == other.spec.scope == "Cluster":
            raise UserError(
                f"a control plane in {namespace} already manages this whole host; "
                f"to upgrade or take over that one, add --kubefed-namespace {namespace}"
            )
        if "Cluster" in (scope, other.spec.scope):
            changes.warnings.append(
                f"this control plane overlaps the one in {namespace}; run a controller for only one"
            )
    return scope


def _default_types(
    host: Host, scope: Scope, disabled: set[str], enabled: Collection[str], changes: ChangeReport
) -> list[TypeDefinition]:
    for name in sorted(disabled.difference(enabled)):
        changes.notes.append(f"{name} stays disabled; `federation enable {name}` brings it back")
    return [
        definition
        for name, definition in _defaults(host).items()
        if name not in disabled
        and (scope == "Cluster" or fits_one_namespace(definition.config.target))
    ]


def _defaults(host: Host) -> dict[str, TypeDefinition]:
    return {
        target.name: TypeDefinition(type_config_for(target, host.system_namespace), short_names)
        for target, short_names in DEFAULT_TYPES.items()
    }


async def _named_types(
    host: Host, types: Sequence[str], enabled: dict[str, TypeConfig], changes: ChangeReport
) -> list[TypeDefinition]:
    """Members are asked only about a type that is neither a default nor enabled."""
    known = _defaults(host)
    known |= {name: TypeDefinition(config) for name, config in enabled.items() if name not in known}
    found, unknown = [], []
    for name in types:
        try:
            config = type_lookup.find_type_config(name, [each.config for each in known.values()])
            found.append(known[config.metadata.name])
        except type_lookup.TypeNotFound:
            unknown.append(Directive(name, DirectiveSpec()))
    return found + (await resolve(host, unknown, changes) if unknown else [])


async def _ensure_namespace(host: Host, changes: ChangeReport) -> None:
    name = host.system_namespace
    if await host.client.get(NAMESPACES, ("", name)):
        changes.add(NAMESPACES, name, "unchanged")
    else:
        body = ObjectRef(NAMESPACES, ("", name)).manifest()
        await create(host.client, NAMESPACES, body, changes)


async def _ensure_settings(
    host: Host, live: Config | None, scope: Scope, identity: str | None, changes: ChangeReport
) -> None:
    if live is None:
        spec = {"scope": scope} | ({"identity": identity} if identity else {})
        body = ObjectRef(CONFIGS, (host.system_namespace, CONFIG_NAME)).manifest(spec=spec)
        await create(host.client, CONFIGS, body, changes)
    elif identity in (None, live.spec.identity):
        changes.add(CONFIGS, CONFIG_NAME, "unchanged")
    else:
        if not changes.dry_run:
            await host.client.patch(CONFIGS, live.key, {"spec": {"identity": identity or None}})
        changes.add(CONFIGS, CONFIG_NAME, "configured")
        changes.warnings.append(
            "the identity has changed; copies stamped with the old one are left alone from now on"
        )


def _warn(settings: Config | None, deleted_types: set[str], changes: ChangeReport) -> None:
    for name in sorted(deleted_types):
        changes.warnings.append(
            f"the type config {name} has been deleted; to keep it, run `federation enable {name}`"
        )
    if settings and settings.spec.sync_controller.adopt_resources == "Disabled":
        changes.warnings.append(
            "adoptResources is Disabled, so copies that KubeFed made are not taken over; "
            "set it to Enabled in the KubeFedConfig until they have propagated"
        )

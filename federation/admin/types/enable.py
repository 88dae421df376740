"""Makes types federated: a CRD and a type config for each."""

from collections.abc import Collection, Sequence

import msgspec

from federation.admin.host import ChangeReport, Host
from federation.admin.types.crds import apply_crds, is_federated, read_crd
from federation.admin.types.directives import TypeDefinition
from federation.api.markers import FIELD_MANAGER, TYPE_CONFIG_FINALIZER
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.errors import UserError
from federation.kube.client import CREATE_ONLY, Client
from federation.kube.errors import ApiError
from federation.objects import NAMESPACES, Json, ResourceType


async def enable(host: Host, definitions: Sequence[TypeDefinition], changes: ChangeReport) -> None:
    """Checks them all before writing any. A type that was Disabled becomes Enabled."""
    configs = {config.metadata.name: config for config in await host.type_configs()}
    settings = await host.config()
    if settings is None and not configs:
        raise UserError(
            f"there is no control plane in {host.system_namespace}; "
            "run `federation install`, or correct --kubefed-namespace"
        )
    wanted = [definition.config for definition in definitions]
    check_compatible(wanted, configs, bool(settings and settings.spec.scope == "Namespaced"))
    for config in wanted:
        await _unblock_deleted_crd(host.client, config, configs, changes)
    await apply_crds(host.client, [definition.crd() for definition in definitions], changes)
    for config in wanted:
        await _put(host.client, config, configs.get(config.metadata.name), changes)


async def _unblock_deleted_crd(
    client: Client, config: TypeConfig, live: Collection[str], changes: ChangeReport
) -> None:
    """Recreates the type config, which a new controller needs to drop its finalizers."""
    crd = await read_crd(client, config.federated.name)
    deleted = crd and is_federated(crd) and crd["metadata"].get("deletionTimestamp")
    if deleted and config.metadata.name not in live:
        await create_type_config(client, config, None, changes)


def fits_one_namespace(target: ResourceType) -> bool:
    return target.namespaced or target.name == NAMESPACES.name


def check_compatible(
    wanted: Sequence[TypeConfig], live: dict[str, TypeConfig], namespace_scoped: bool
) -> None:
    users = {config.federated.name: name for name, config in live.items()}
    for config in wanted:
        name, federated = config.metadata.name, config.federated
        if namespace_scoped and not fits_one_namespace(config.target):
            raise UserError(
                f"{name} is cluster-scoped, and this control plane manages one namespace; "
                "federate it from a control plane of scope Cluster"
            )
        if name in live and (old := live[name].federated) != federated:
            raise UserError(
                f"{name} is already federated as {old.kind} in {old.api_version}; "
                f"to change that, first run `federation disable {name}`"
            )
        if (user := users.setdefault(federated.name, name)) != name:
            raise UserError(
                f"{federated.name} already serves {user}; "
                f"enable {name} with --federated-group, such as types.example.com"
            )


async def _put(
    client: Client, config: TypeConfig, live: TypeConfig | None, changes: ChangeReport
) -> None:
    name, spec = config.metadata.name, config.spec
    if live is None or live.metadata.deletion_timestamp:
        await create_type_config(client, config, live, changes)
    elif (live.spec.target_type, live.spec.propagation) == (spec.target_type, spec.propagation):
        changes.add(TYPE_CONFIGS, name, "unchanged")
    else:
        if not changes.dry_run:
            target = msgspec.to_builtins(spec.target_type)
            patch = {"spec": {"targetType": target, "propagation": spec.propagation}}
            await client.patch(TYPE_CONFIGS, config.key, patch)
        changes.add(TYPE_CONFIGS, name, "configured")


async def create_type_config(
    client: Client, config: TypeConfig, deleted: TypeConfig | None, changes: ChangeReport
) -> None:
    """`deleted` is an old config of the same name that KubeFed's finalizer still blocks."""
    if deleted:
        await drop_finalizer(client, deleted, changes.dry_run)
    await create(client, TYPE_CONFIGS, config.manifest(), changes)


async def drop_finalizer(client: Client, config: TypeConfig, dry_run: bool = False) -> None:
    finalizers = config.metadata.finalizers
    if TYPE_CONFIG_FINALIZER in finalizers and not dry_run:
        others = [finalizer for finalizer in finalizers if finalizer != TYPE_CONFIG_FINALIZER]
        try:
            await client.patch(TYPE_CONFIGS, config.key, {"metadata": {"finalizers": others}})
        except ApiError as error:
            if error.code != 404:
                raise


async def create(client: Client, type_: ResourceType, body: Json, changes: ChangeReport) -> None:
    """Creates the object, unless someone else has created it meanwhile."""
    metadata = body["metadata"]
    key = metadata.get("namespace", ""), metadata["name"]
    if not changes.dry_run:
        # A server stalls each POST to a new CRD for two seconds, but not a create-only apply.
        body = body | {"metadata": metadata | CREATE_ONLY}
        try:
            await client.apply(type_, key, body, FIELD_MANAGER)
        except ApiError as error:
            if error.code != 409:
                raise
            changes.add(type_, key[1], "unchanged")
            return
    changes.add(type_, key[1], "created")

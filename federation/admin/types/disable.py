"""Stops federating a type. No member is contacted, so no copy can be touched."""

from collections.abc import Iterable

from federation.admin.host import ChangeReport, Host, type_lookup
from federation.admin.types.crds import is_federated, read_crd
from federation.admin.types.enable import drop_finalizer
from federation.api.config import CONFIGS, Config
from federation.api.defaults import DEFAULT_TYPES
from federation.api.markers import DISABLED_TYPES
from federation.api.typeconfig import FEDERATED_GROUP, TYPE_CONFIGS, TypeConfig
from federation.errors import UserError
from federation.kube.client import METADATA_LIST
from federation.kube.discovery import Discovery, discover
from federation.objects import CRDS, NAMESPACES, Object, ResourceType
from federation.plan.truncate import short_list


async def disable(
    host: Host,
    name: str,
    changes: ChangeReport,
    delete_crd: bool = False,
    federated_group: str = "",
) -> None:
    client = host.client
    discovery = await discover(client)
    config: TypeConfig | None = None
    try:
        config = type_lookup.find_type_config(name, await host.type_configs(), discovery)
    except type_lookup.TypeNotFound:
        federated = _leftover(name, federated_group or FEDERATED_GROUP, discovery)
        if not (federated or type_lookup.matching(name, discovery)):
            raise
        changes.notes.append(f"{name} is not enabled")
    else:
        served = discovery.types.get(config.federated.name)
        federated = served.type if served else None

    resources = await client.list_all(federated, Object, accept=METADATA_LIST) if federated else []
    if federated and delete_crd:
        await _check_unused(host, federated, resources, config)
        if not changes.dry_run:
            # First, while its type config still tells the controller what a late resource is.
            await client.delete(CRDS, ("", federated.name))
        changes.add(CRDS, federated.name, "deleted")
    if config is None:
        return
    target = config.metadata.name
    if not changes.dry_run:
        await remember_disabled(host, [target])
        await drop_finalizer(client, config)
        await client.delete(TYPE_CONFIGS, config.key)
    changes.add(TYPE_CONFIGS, target, "deleted")
    if resources:
        changes.warnings.append(
            f"the copies of {_names(resources)} keep running, but are no longer kept in step; "
            f"to change or delete these resources, run `federation enable {target}` first"
        )
    if target == NAMESPACES.name:
        changes.warnings.append("no namespaced type propagates until namespaces are enabled again")


def _leftover(name: str, group: str, discovery: Discovery) -> ResourceType | None:
    """The federated type that an earlier `disable` left for this target."""
    word = name.partition(".")[0]
    for guess in (f"federated{word}", f"f{word}", word):
        if found := type_lookup.matching(f"{guess}.{group}", discovery):
            return found[0]
    return None


async def _check_unused(
    host: Host, federated: ResourceType, resources: list[Object], config: TypeConfig | None
) -> None:
    crd = await read_crd(host.client, federated.name)
    if not (crd and is_federated(crd)):
        raise UserError(f"{federated.name} is not a federated type; leave out --delete-crd")
    if resources:
        raise UserError(
            f"{federated.name} still holds {_names(resources)}; delete them first (to keep "
            "their copies, after `federation orphaning-deletion enable`), or leave out --delete-crd"
        )
    for other in await host.client.list_all(TYPE_CONFIGS, TypeConfig):
        if other.federated.name == federated.name and not (config and other.key == config.key):
            raise UserError(
                f"{federated.name} also serves the type config {'/'.join(other.key)}; "
                "leave out --delete-crd"
            )


def _names(resources: list[Object]) -> str:
    return short_list(sorted("/".join(filter(None, resource.key)) for resource in resources))


async def remember_disabled(host: Host, names: Iterable[str]) -> None:
    defaults = {target.name for target in DEFAULT_TYPES}.intersection(names)
    if defaults and (settings := await host.config()):
        annotations = {DISABLED_TYPES: ",".join(sorted(defaults | disabled_types(settings)))}
        await host.annotate(CONFIGS, settings, annotations)


def disabled_types(settings: Config | None) -> set[str]:
    text = settings.metadata.annotations.get(DISABLED_TYPES, "") if settings else ""
    return set(filter(None, text.split(",")))

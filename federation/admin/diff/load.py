"""Reads from the host everything that a bundle affects."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import msgspec

from federation.admin.diff.plan import DiffItem, DiffPlan
from federation.admin.federate.apply import ApplyStep
from federation.admin.host import Host, in_parallel
from federation.admin.host.connection import unless_forbidden
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.federated import Federated
from federation.api.revisions import read_revision, revision_name
from federation.api.scheduling import PREFERENCES, Preference
from federation.api.settings import Settings
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.errors import UserError
from federation.objects import SECRETS, Json, Key, Object, ResourceType
from federation.plan.inputs import HostSnapshot
from federation.plan.names import is_namespace
from federation.plan.wrap.registry import TypeRegistry

T = TypeVar("T", bound=Object)


async def load_plan(host: Host, steps: Sequence[ApplyStep], registry: TypeRegistry) -> DiffPlan:
    settings = await host.settings()
    live = await host.clusters()
    given = [c for c in _given(steps, CLUSTERS, Cluster) if c.key[0] == host.system_namespace]
    edited = {cluster.key: cluster for cluster in (*live, *given)}.values()
    differ = HostSnapshot.of(settings, live, (), ()) != HostSnapshot.of(settings, edited, (), ())
    items = await _affected_items(host, settings, steps, registry, members_differ=differ)

    namespaces = {item.resource.metadata.namespace for item in items} - {""}
    old_namespaces = await _namespaces(host, registry, namespaces)
    new_namespaces = old_namespaces + [item.resource for item in items if is_namespace(item.target)]
    preferences: list[Preference] = []
    if settings.config.enabled("SchedulerPreferences"):
        found = await in_parallel(
            lambda namespace: host.listed(PREFERENCES, Preference, namespace), namespaces
        )
        preferences = [each for listed in found for each in listed]
    new_preferences = preferences + _given(steps, PREFERENCES, Preference)
    return DiffPlan(
        await in_parallel(lambda item: _with_stable_revision(host, item), items),
        HostSnapshot.of(settings, live, old_namespaces, preferences),
        HostSnapshot.of(settings, edited, new_namespaces, new_preferences),
    )


async def _affected_items(
    host: Host,
    settings: Settings,
    steps: Sequence[ApplyStep],
    registry: TypeRegistry,
    members_differ: bool,
) -> list[DiffItem]:
    """A changed member or type affects all resources; a namespace or preference, its own."""
    configs = {config.federated.name: config for config in registry.configs}
    items: dict[tuple[str, Key], DiffItem] = {}
    changed_namespaces: set[str] = set()
    changed_types: set[str] = set()
    for step in steps:
        config = configs.get(step.type.name)
        if config and step.outcome != "exists":
            live = _read(step.live, Federated) if step.live else None
            item = DiffItem(config, _read(step.result or step.item.body, Federated), True, live)
            items[step.type.name, item.resource.key] = item
        if not step.changes:
            continue
        if step.type.kind in ("FederatedNamespace", PREFERENCES.kind):
            changed_namespaces.add(step.item.namespace)
        elif step.type.name == TYPE_CONFIGS.name and step.live:
            changed_types.add(step.item.name)

    async def existing(config: TypeConfig) -> list[DiffItem]:
        enabling = config.metadata.name in changed_types
        scopes = changed_namespaces if config.target.namespaced else set()
        if members_differ or enabling:
            scopes = {settings.only_namespace}
        type_ = config.federated
        found = [await host.listed(type_, Federated, scope) for scope in sorted(scopes)]
        return [DiffItem(config, each, enabling, each) for listed in found for each in listed]

    for name, found in zip(configs, await in_parallel(existing, configs.values()), strict=True):
        for item in found:
            items.setdefault((name, item.resource.key), item)
    return list(items.values())


async def _with_stable_revision(host: Host, item: DiffItem) -> DiffItem:
    state = item.resource.read_status().rollout if item.named else None
    if not (state and state.stable) or item.keeps_revision:
        return item
    key = host.system_namespace, revision_name(item.resource.metadata.uid, state.stable)
    # A tenant may not read revisions, and a damaged one counts as missing.
    with suppress(msgspec.ValidationError):
        if raw := await unless_forbidden(host.client.get(SECRETS, key)):
            return replace(item, stable=read_revision(raw).content)
    return item


def _read(body: Json, as_: type[T]) -> T:
    return msgspec.json.decode(msgspec.json.encode(body), type=as_)


def _given(steps: Sequence[ApplyStep], type_: ResourceType, as_: type[T]) -> list[T]:
    given = []
    for step in (step for step in steps if step.type.name == type_.name):
        try:
            given.append(_read(step.result or step.item.body, as_))
        except msgspec.ValidationError as error:
            raise UserError(f"{step.item.where}: not a valid {type_.kind}: {error}") from None
    return given


async def _namespaces(host: Host, registry: TypeRegistry, names: set[str]) -> list[Federated]:
    config = next((c for c in registry.configs if is_namespace(c.target)), None)
    if config is None:
        return []
    type_ = config.federated
    found = await in_parallel(lambda name: host.client.read(type_, (name, name), Federated), names)
    return [each for each in found if each]

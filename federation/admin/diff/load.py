"""Reads from the host what a bundle bears on."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec

from federation.admin.diff.plan import Case, Outlook
from federation.admin.federate.apply import Step
from federation.admin.host.connection import Host
from federation.admin.host.parallel import in_parallel
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.federated import Federated
from federation.api.scheduling import PREFERENCES, Preference
from federation.api.settings import Settings
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.errors import UserError
from federation.objects import Json, Key, Object, ResourceType
from federation.plan.inputs import HostSnapshot
from federation.plan.names import is_namespace
from federation.plan.wrap.registry import Kinds

T = TypeVar("T", bound=Object)


async def look_ahead(host: Host, steps: Sequence[Step], kinds: Kinds) -> Outlook:
    settings = await host.settings()
    live = await host.clusters()
    given = [c for c in _given(steps, CLUSTERS, Cluster) if c.key[0] == host.system_namespace]
    edited = {cluster.key: cluster for cluster in (*live, *given)}.values()
    differ = HostSnapshot.of(settings, live, (), ()) != HostSnapshot.of(settings, edited, (), ())
    cases = await _cases(host, settings, steps, kinds, members_differ=differ)

    homes = {case.resource.metadata.namespace for case in cases} - {""}
    namespaces = await _namespaces(host, kinds, homes)
    new_namespaces = namespaces + [case.resource for case in cases if is_namespace(case.target)]
    preferences: list[Preference] = []
    if settings.config.enabled("SchedulerPreferences"):
        found = await in_parallel(lambda home: host.listed(PREFERENCES, Preference, home), homes)
        preferences = [each for listed in found for each in listed]
    new_preferences = preferences + _given(steps, PREFERENCES, Preference)
    return Outlook(
        cases,
        HostSnapshot.of(settings, live, namespaces, preferences),
        HostSnapshot.of(settings, edited, new_namespaces, new_preferences),
    )


async def _cases(
    host: Host, settings: Settings, steps: Sequence[Step], kinds: Kinds, members_differ: bool
) -> list[Case]:
    """A member and a type bear on all resources, a namespace and a preference on their own."""
    configs = {config.federated.name: config for config in kinds.configs}
    cases: dict[tuple[str, Key], Case] = {}
    stirred: set[str] = set()
    retyped: set[str] = set()
    for step in steps:
        config = configs.get(step.resource.name)
        if config and step.outcome != "exists":
            live = _read(step.live, Federated) if step.live else None
            case = Case(config, _read(step.result or step.entry.body, Federated), True, live)
            cases[step.resource.name, case.resource.key] = case
        if not step.changes:
            continue
        if step.resource.kind in ("FederatedNamespace", PREFERENCES.kind):
            stirred.add(step.entry.namespace)
        elif step.resource.name == TYPE_CONFIGS.name and step.live:
            retyped.add(step.entry.name)

    async def existing(config: TypeConfig) -> list[Case]:
        enabling = config.metadata.name in retyped
        scopes = stirred if config.target.namespaced else set()
        if members_differ or enabling:
            scopes = {settings.only_namespace}
        resource = config.federated
        found = [await host.listed(resource, Federated, scope) for scope in sorted(scopes)]
        return [Case(config, each, enabling, each) for listed in found for each in listed]

    for name, found in zip(configs, await in_parallel(existing, configs.values()), strict=True):
        for case in found:
            cases.setdefault((name, case.resource.key), case)
    return list(cases.values())


def _read(body: Json, as_: type[T]) -> T:
    return msgspec.json.decode(msgspec.json.encode(body), type=as_)


def _given(steps: Sequence[Step], type_: ResourceType, as_: type[T]) -> list[T]:
    given = []
    for step in (step for step in steps if step.resource.name == type_.name):
        try:
            given.append(_read(step.result or step.entry.body, as_))
        except msgspec.ValidationError as error:
            raise UserError(f"{step.entry.where}: not a valid {type_.kind}: {error}") from None
    return given


async def _namespaces(host: Host, kinds: Kinds, names: set[str]) -> list[Federated]:
    config = next((c for c in kinds.configs if is_namespace(c.target)), None)
    if config is None:
        return []
    resource = config.federated
    found = await in_parallel(
        lambda name: host.client.read(resource, (name, name), Federated), names
    )
    return [each for each in found if each]

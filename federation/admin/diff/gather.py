"""Reads from the host what a bundle bears on."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import msgspec

from federation.admin.apply import Step
from federation.admin.diff.outlook import Case, Moment, Outlook
from federation.admin.federate.kinds import Kinds
from federation.admin.host import Host
from federation.admin.parallel import in_parallel
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.config import CONFIG_NAME, CONFIGS, Config, ConfigSpec
from federation.api.federated import Federated
from federation.api.scheduling import PREFERENCES, Preference
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.controllers.settings import Settings
from federation.errors import UserError
from federation.fleet.member import identify
from federation.objects import Json, Key, Object, Resource
from federation.plan.names import is_namespace
from federation.plan.placement import Sites
from federation.plan.sites import as_reported, paused_lanes

T = TypeVar("T", bound=Object)


async def look_ahead(host: Host, steps: Sequence[Step], kinds: Kinds) -> Outlook:
    config = await host.client.read(CONFIGS, (host.system_namespace, CONFIG_NAME), Config)
    settings = Settings(host.system_namespace, config.spec if config else ConfigSpec())
    known_by = settings.only_namespace or "kube-system"
    federation = settings.config.identity or await identify(host.client, known_by)
    if not federation:
        raise UserError(f"cannot read namespace {known_by}, which names this federation; get that")

    clusters = {cluster.key: cluster for cluster in await host.clusters()}
    edited = {
        k: c for k, c in _given(steps, CLUSTERS, Cluster).items() if k[0] == host.system_namespace
    }
    before = _members(clusters)
    after = _members(clusters | edited)
    cases = await _cases(host, settings, steps, kinds, members_differ=before != after)

    homes = {case.resource.metadata.namespace for case in cases} - {""}
    namespaces = await _namespaces(host, kinds, homes)
    preferences: dict[Key, Preference] = {}
    new_preferences: dict[Key, Preference] = {}
    if settings.config.enabled("SchedulerPreferences"):
        found = await in_parallel(lambda home: host.listed(PREFERENCES, Preference, home), homes)
        preferences = {each.key: each for listed in found for each in listed}
        new_preferences = preferences | _given(steps, PREFERENCES, Preference)
    new_namespaces = namespaces | {
        case.resource.metadata.name: case.resource
        for case in cases
        if is_namespace(case.target) and len({*case.resource.key}) == 1
    }
    return Outlook(
        settings,
        federation,
        cases,
        Moment(*before, namespaces, {k: p.spec for k, p in preferences.items() if p.spec}),
        Moment(*after, new_namespaces, {k: p.spec for k, p in new_preferences.items() if p.spec}),
    )


async def _cases(
    host: Host, settings: Settings, steps: Sequence[Step], kinds: Kinds, members_differ: bool
) -> list[Case]:
    """A member and a type bear on all resources, a namespace and a preference on their own."""
    configs = {config.spec.federated_type.resource.name: config for config in kinds.configs}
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
        scopes = stirred if config.spec.target_type.resource.namespaced else set()
        if members_differ or enabling:
            scopes = {settings.only_namespace}
        resource = config.spec.federated_type.resource
        found = [await host.listed(resource, Federated, scope) for scope in sorted(scopes)]
        return [Case(config, each, enabling, each) for listed in found for each in listed]

    for name, found in zip(configs, await in_parallel(existing, configs.values()), strict=True):
        for case in found:
            cases.setdefault((name, case.resource.key), case)
    return list(cases.values())


def _read(body: Json, as_: type[T]) -> T:
    return msgspec.json.decode(msgspec.json.encode(body), type=as_)


def _given(steps: Sequence[Step], resource: Resource, as_: type[T]) -> dict[Key, T]:
    given = {}
    for step in (step for step in steps if step.resource.name == resource.name):
        try:
            given[step.entry.namespace, step.entry.name] = _read(
                step.result or step.entry.body, as_
            )
        except msgspec.ValidationError as error:
            raise UserError(f"{step.entry.where}: not a valid {resource.kind}: {error}") from None
    return given


def _members(clusters: Mapping[Key, Cluster]) -> tuple[Sites, frozenset[str]]:
    sites = as_reported(clusters.values())
    return sites, paused_lanes(sites, clusters.values())


async def _namespaces(host: Host, kinds: Kinds, names: set[str]) -> dict[str, Federated]:
    config = next((c for c in kinds.configs if is_namespace(c.spec.target_type.resource)), None)
    if config is None:
        return {}
    resource = config.spec.federated_type.resource
    found = await in_parallel(
        lambda name: host.client.read(resource, (name, name), Federated), names
    )
    return {each.metadata.name: each for each in found if each}

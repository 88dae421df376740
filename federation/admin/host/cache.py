"""The cache of a command that needs the control plane's state as well as resources."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain

from federation.admin.host.connection import Host, cluster_named
from federation.admin.host.resource_cache import ResourceCache, TypedResource
from federation.admin.host.selection import ResourceSelection, federated_types, select
from federation.api import markers
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.config import CONFIG_NAME, CONFIGS, Config
from federation.api.federated import Federated, State
from federation.api.markers import HOLDER_PREFIX
from federation.api.scheduling import PREFERENCES, Preference
from federation.api.settings import Settings
from federation.errors import UserError
from federation.kube.errors import ApiError
from federation.kube.informer import Informer
from federation.kube.lease import LEASES, Claim, Lock
from federation.kube.watch import Query
from federation.objects import Json
from federation.plan.explain import Explanation, explain
from federation.plan.inputs import HostSnapshot
from federation.plan.names import is_namespace

RESUME_SECONDS = 5  # How long the controller may take to clear a Paused status.


class HostCache(ResourceCache):
    """Also caches the members, the settings and the Leases."""

    def __init__(
        self, host: Host, selections: Sequence[ResourceSelection], optional: bool = False
    ) -> None:
        super().__init__(host, selections, optional)
        system = host.system_namespace
        self._clusters = self.add(Query(CLUSTERS, system), Cluster, optional=True)
        self._configs = self.add(Query(CONFIGS, system), Config, optional=True)
        self._leases = self.add(Query(LEASES, system), Lock, optional=True)
        self._created = time.monotonic()
        self._scopes = {selection.namespace for selection in selections}
        self._namespaces: list[Informer[Federated]] = []
        self._preferences: list[Informer[Preference]] = []

    @classmethod
    async def whole(cls, host: Host) -> "HostCache":
        """A cache of everything that this control plane manages."""
        return await cls(host, await select(host, (), all_namespaces=True)).prepare_to_plan()

    async def prepare_to_plan(self) -> "HostCache":
        """Adds the namespaces and preferences for `snapshot`. Call it before loading."""
        configs, _ = await federated_types(self.host)
        self._namespaces = [
            self.add(Query(config.federated, namespace), Federated, True)
            for config in configs
            if is_namespace(config.target)
            for namespace in self._scopes
        ]
        self._preferences = [
            self.add(Query(PREFERENCES, namespace), Preference, True) for namespace in self._scopes
        ]
        return self

    @property
    def plannable(self) -> bool:
        """False for a tenant who may not read everything that placement depends on."""
        errors = [self._clusters.error, self._configs.error, *(n.error for n in self._namespaces)]
        return not any(errors)

    @property
    def unmanaged(self) -> bool:
        """Whether the selection includes a namespace that this control plane ignores."""
        only = self.settings.only_namespace
        return bool(only and self._scopes - {only})

    @property
    def members(self) -> dict[str, Cluster] | None:
        """In order of name. None if the user may not read them."""
        if not self._clusters.listed.is_set():
            return None
        return dict(sorted(self._clusters.in_namespace(self.host.system_namespace).items()))

    def member(self, name: str) -> Cluster:
        members = self.members
        if members is None or not self.plannable:
            raise UserError("you may not read the control plane; use an administrator's context")
        return cluster_named(name, members)

    async def annotate(self, cluster: Cluster, annotations: Json) -> bool:
        """Returns False, and writes nothing, if the member has changed since it was cached."""
        client = self.host.client
        patch = {"resourceVersion": cluster.metadata.resource_version, "annotations": annotations}
        try:
            answer = await client.patch(CLUSTERS, cluster.key, {"metadata": patch})
        except ApiError as error:
            if error.code == 409:
                return False
            raise
        self._clusters.record_write(client.decode(answer, Cluster))
        return True

    @property
    def settings(self) -> Settings:
        return self.host.settings_in(self._configs.get((self.host.system_namespace, CONFIG_NAME)))

    @property
    def controllers(self) -> list[Lock] | None:
        """The controllers' unexpired Leases, by the local clock. None if they cannot be read."""
        if not self._leases.listed.is_set():
            return None
        ours = (
            lock for lock in self._leases if lock.spec.holder_identity.startswith(HOLDER_PREFIX)
        )
        return [lock for lock in ours if seconds_left(lock.spec) > 0]

    def snapshot(self) -> HostSnapshot:
        clusters = (self.members or {}).values()
        namespaces, preferences = chain(*self._namespaces), chain(*self._preferences)
        return HostSnapshot.of(self.settings, clusters, namespaces, preferences)

    def stale_pauses(self) -> set[tuple[str, str]]:
        """The uid and member of each copy whose status says Paused although nothing pauses it.

        Resuming changes no generation, so an observed status can still be stale. A tenant cannot
        see whether a member or the federation is paused, and trusts the status after a few seconds.
        """
        if not self.plannable and time.monotonic() - self._created >= RESUME_SECONDS:
            return set()
        snapshot = self.snapshot()
        return {
            (typed.uid, entry.name)
            for typed in self.resources()
            for entry in typed.status.clusters
            if entry.status == State.PAUSED and not typed.decide(snapshot).is_paused(entry.name)
        }

    def explanations(self, typed: TypedResource) -> dict[str, Explanation]:
        """Why each member is or is not selected. Empty if that cannot be determined."""
        inputs = self.snapshot().input_for(typed.config, typed.resource)
        return explain(typed.resource, inputs) if self.plannable and not self.unmanaged else {}


def is_paused(cluster: Cluster) -> bool:
    return markers.is_set(cluster.metadata.annotations, markers.PAUSED)


def is_drained(cluster: Cluster) -> bool:
    return cluster.metadata.annotations.get(markers.DRAIN) == "true"


def not_ready_reason(cluster: Cluster) -> str:
    for condition in cluster.status.conditions:
        return ": ".join(filter(None, [condition.reason, condition.message]))
    return "the controller has not probed it yet"


def seconds_left(claim: Claim) -> int:
    try:
        age = datetime.now(UTC) - datetime.fromisoformat(claim.renew_time or "")
    except (ValueError, TypeError):
        return 0
    return claim.lease_duration_seconds - max(age // timedelta(seconds=1), 0)

"""What a worker is given by the host's side, and all that it may ask of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import msgspec

from federation.api.cluster import BudgetStatus, Cluster, HeldRemovals
from federation.api.settings import Settings
from federation.kube.clock import Clock
from federation.member.limiter import FleetLoad
from federation.objects import Metadata, ResourceType
from federation.plan.copy.observed import Copy
from federation.plan.intents import Intent
from federation.plan.names import CopyId


class Owner(Protocol):
    """The object on the host that a copy is written for. It may have any number of copies."""

    @property
    def metadata(self) -> Metadata: ...
    @property
    def stale(self) -> bool:
        """Something has changed since its assignments were made, or it is gone."""

    @property
    def changed_at(self) -> float: ...
    @property
    def planned_at(self) -> float: ...


class Assignment(msgspec.Struct, frozen=True):
    id: CopyId
    type: ResourceType
    owner: Owner
    intent: Intent
    selected: bool
    """The owner's placement includes the member, even if its intent is on hold."""
    rolling_back: bool = False
    after: tuple[CopyId, ...] = ()
    """Nothing is written or deleted until the intents of these copies have been carried out."""


@dataclass(frozen=True)
class Watch:
    type: ResourceType
    with_status: bool = False
    """Otherwise only metadata is sent."""


class Owners(Protocol):
    """The host's side as its caches have it."""

    def owner_of(self, copy: CopyId) -> Owner | None: ...
    def assignment_for(self, member: str, copy: CopyId) -> Assignment | None:
        """For a copy that has turned up unassigned. None until its owner has been planned."""

    def is_in_shard(self, copy: CopyId) -> bool: ...
    def is_paused(self, member: str, copy: CopyId) -> bool: ...
    def is_planned(self, since: float) -> bool:
        """Whether every owner that had changed by then has been planned."""


class DeletionCheck(Protocol):
    """Live reads of the host, since its caches may lag."""

    async def confirms(self, copy: CopyId) -> bool:
        """Whether all that the copy's assignment depends on is as the caches have it."""

    async def may_exist(self, copy: CopyId, owner_uid: str) -> bool: ...
    async def is_hosts_own(self, namespace: Copy) -> bool: ...
    async def is_namespace_deleting(self, name: str) -> bool: ...


class BudgetStore(Protocol):
    """The part of a member's status on the host that belongs to its deletion budget."""

    def held(self, name: str) -> HeldRemovals | None: ...
    def hold(self, name: str, held: HeldRemovals | None) -> None: ...
    async def store_budget(self, cluster: Cluster, budget: BudgetStatus) -> bool: ...


class Listener(Protocol):
    def report_changed(self, copy: CopyId, backlog: bool = False) -> None: ...
    def version_changed(self, copy: CopyId) -> None: ...
    def status_changed(self, copy: CopyId, health_changed: bool) -> None: ...
    def discovery_changed(self) -> None: ...
    def record_event(self, copy: CopyId, reason: str, message: str) -> None: ...


@dataclass(frozen=True)
class WorkerOptions:
    """The same for every member."""

    federation: str
    settings: Settings
    clock: Clock
    watches: Mapping[str, Watch]
    """By type name. Call `MemberWorker.rewatch` after changing it."""
    load: FleetLoad
    owners: Owners
    check: DeletionCheck
    budgets: BudgetStore
    listener: Listener

"""The stored revisions of staged rollouts.

Each is a Secret in the system namespace, so that none is easier to read than its resource.
"""

import asyncio

import msgspec
import structlog

from federation.api.federated import Federated
from federation.api.markers import FIELD_MANAGER, REVISION_SECRET_TYPE
from federation.api.revisions import StoredRevision, read_revision, revision_secret
from federation.controllers.resources import ResourceState, ResourceStore
from federation.kube.client import CREATE_ONLY, Client
from federation.kube.errors import KubeError
from federation.kube.informer import Informer
from federation.kube.queue import WorkQueue
from federation.kube.watch import Query
from federation.member.failures import describe
from federation.objects import SECRETS

log = structlog.get_logger()


class RevisionStore:
    def __init__(self, host: Client, resources: ResourceStore) -> None:
        self.secrets = Informer(read_revision, self._changed)
        self._host = host
        self._resources = resources
        self._namespace = resources.settings.system_namespace
        self._by_owner: dict[str, dict[int, StoredRevision]] = {}
        self._pruning = WorkQueue[str]("revisions", limit=2)
        resources.on_removed.add(lambda state: self.prune(state.metadata.uid))

    async def run(self) -> None:
        query = Query(SECRETS, self._namespace, {"fieldSelector": f"type={REVISION_SECRET_TYPE}"})
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._pruning.run(self._prune))
            await self.secrets.run(self._host, query)

    def of(self, owner: str) -> dict[int, bytes]:
        return {n: stored.content for n, stored in self._by_owner.get(owner, {}).items()}

    async def store(
        self, state: ResourceState, owner: Federated, number: int, content: bytes
    ) -> None:
        secret = revision_secret(state.type.federated, owner, number, content)
        key = self._namespace, secret["metadata"]["name"]
        # Conditional, so that an abandoned write of other content cannot land on top of this one.
        known = self.secrets.get(key)
        secret["metadata"] |= (
            {"resourceVersion": str(known.numeric_version)} if known else CREATE_ONLY
        )
        answer = await self._host.apply(SECRETS, key, secret, FIELD_MANAGER, force=True)
        stored = read_revision(answer)
        self.secrets.record_write(stored)
        self._by_owner.setdefault(stored.owner_uid, {})[number] = stored

    def prune(self, owner: str) -> None:
        if owner in self._by_owner:
            self._pruning.add(owner)

    def _changed(self, old: StoredRevision | None, new: StoredRevision | None) -> None:
        stored = new or old
        assert stored
        if not self._resources.settings.shards.owns(stored.owner_key[0]):
            return
        revisions = self._by_owner.setdefault(stored.owner_uid, {})
        if new:
            revisions[new.number] = new
        else:
            revisions.pop(stored.number, None)
        if not revisions:
            del self._by_owner[stored.owner_uid]
        self.prune(stored.owner_uid)
        owners = self._resources.named(stored.owner_key)
        self._resources.invalidate(s for s in owners if s.metadata.uid == stored.owner_uid)

    async def _prune(self, uid: str) -> None:
        revisions = list(self._by_owner.get(uid, {}).values())
        if not revisions:
            return
        try:
            owner = await self._host.read(
                revisions[0].owner_type, revisions[0].owner_key, Federated
            )
            for stored in revisions:
                if owner is None or owner.metadata.uid != uid or _is_unused(stored, owner):
                    version = str(stored.numeric_version)
                    preconditions = {"uid": stored.uid, "resourceVersion": version}
                    await self._host.delete(SECRETS, stored.key, {"preconditions": preconditions})
        except KubeError as error:
            log.warning("revisions not pruned", error=describe(error, SECRETS))
            self._pruning.retry(uid)


def _is_unused(stored: StoredRevision, owner: Federated) -> bool:
    state = owner.read_status().rollout
    if state is None:
        # The first revision is stored before status can name it.
        return "rollout" not in msgspec.json.decode(owner.spec, type=dict[str, msgspec.Raw])
    return stored.number < state.revision and all(
        e.revision != stored.number for e in state.history
    )

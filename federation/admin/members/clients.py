"""A command's connections to the joined members.

async with connect(host) as members:
    answers = await query_members(members, lambda member: discover(member.client))
answers.values    # {"member1": Discovery(...)}
answers.errors    # {"member2": UserError("cannot reach ...")}
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from federation.admin.host import Host
from federation.admin.host.connection import cluster_named
from federation.api.cluster import Cluster, Secret
from federation.api.markers import ONLY_NAMESPACE
from federation.clusters.credentials import access_to
from federation.errors import UserError
from federation.kube.client import Client
from federation.kube.errors import ApiError
from federation.objects import SECRETS

T = TypeVar("T")

_PING_SECONDS = 5


@dataclass(frozen=True)
class MemberClient:
    cluster: Cluster
    secret: Secret | None
    _client: Client | UserError

    @property
    def name(self) -> str:
        return self.cluster.metadata.name

    @property
    def only_namespace(self) -> str:
        """The one namespace that our account is limited to. Empty if there is no limit."""
        return self.cluster.metadata.annotations.get(ONLY_NAMESPACE, "")

    @property
    def client(self) -> Client:
        """Raises UserError if the member has no usable credentials."""
        if isinstance(self._client, UserError):
            raise self._client
        return self._client

    async def ping(self) -> None:
        """Fails quickly on a frozen member, where a normal request would wait for its deadline."""
        await self.client.credentials.get()  # A plugin has a deadline of its own.
        await self.client.request("GET", "/version", timeout=_PING_SECONDS)


@dataclass(frozen=True)
class MemberResults(Generic[T]):
    """By member name. Each member is in one of the two."""

    values: dict[str, T]
    errors: dict[str, UserError]


@asynccontextmanager
async def connect(host: Host, names: Collection[str] = ()) -> AsyncIterator[list[MemberClient]]:
    """The named members, or all, in order of name. Only the host is contacted."""
    joined = {cluster.metadata.name: cluster for cluster in await host.clusters()}
    clusters = [cluster_named(name, joined) for name in sorted(set(names or joined))]
    async with AsyncExitStack() as clients:

        async def open_member(cluster: Cluster) -> MemberClient:
            secret = None
            try:
                key = host.system_namespace, cluster.spec.secret_ref.name
                secret = await host.client.read(SECRETS, key, Secret)
                client = Client(access_to(cluster, secret, host.allowed_plugins))
                return MemberClient(cluster, secret, await clients.enter_async_context(client))
            except UserError as error:
                return MemberClient(cluster, secret, error)

        yield await asyncio.gather(*map(open_member, clusters))


async def query_members(
    members: Iterable[MemberClient], query: Callable[[MemberClient], Awaitable[T]]
) -> MemberResults[T]:
    """Runs `query` on all members at once. To show results early, print them in `query`."""

    async def query_one(member: MemberClient) -> T | UserError:
        try:
            await member.ping()
            return await query(member)
        except UserError as error:
            return explained(error)

    async with asyncio.TaskGroup() as group:
        tasks = {member.name: group.create_task(query_one(member)) for member in members}
    results = {name: task.result() for name, task in tasks.items()}
    return MemberResults(
        {name: value for name, value in results.items() if not isinstance(value, UserError)},
        {name: error for name, error in results.items() if isinstance(error, UserError)},
    )


def explained(error: UserError) -> UserError:
    """Adds advice to a 401, whose own message is only "Unauthorized"."""
    if isinstance(error, ApiError) and error.code == 401:
        return UserError("it refuses the credentials in its Secret; replace them or join it again")
    return error

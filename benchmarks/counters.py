"""What the API servers say they were asked."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable

from benchmarks.server import Server

# Only the kinds that a controller propagates or keeps: an API server writes Leases and such itself.
_TARGETS = re.compile(
    "clusterroles|configmaps|deployments|ingresses|jobs|namespaces|replicasets|secrets"
    "|serviceaccounts|services|widgets"
)
_BOOKKEEPING = re.compile("federated.*|.*propagatedversions|events")
_REQUESTS = re.compile(
    r'^apiserver_request_total\{.*,resource="(\w+)".*,verb="(\w+)".* (\S+)$', re.M
)
_VERBS = {"GET": "gets", "LIST": "lists"} | dict.fromkeys(
    ("POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"), "writes"
)


async def of_host(host: Server) -> Counter[str]:
    return await _scrape(host, _BOOKKEEPING)


async def of_members(members: Iterable[Server]) -> Counter[str]:
    return sum(await asyncio.gather(*(_scrape(m, _TARGETS) for m in members)), Counter())


async def _scrape(server: Server, resources: re.Pattern[str]) -> Counter[str]:
    """Totals of `writes`, `gets` and `lists`, refused ones included."""
    text = (await server.request("GET", "/metrics")).decode()
    totals = Counter[str]()
    for resource, verb, count in _REQUESTS.findall(text):
        if verb in _VERBS and resources.fullmatch(resource):
            totals[_VERBS[verb]] += int(float(count))
    return totals

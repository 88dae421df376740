"""The metrics that dashboards expect of any Kubernetes controller."""

import time
import weakref
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from itertools import accumulate
from typing import Any, Protocol

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Durations:
    """A lock-free histogram for hot paths. It costs a tenth as much as prometheus_client's."""

    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKETS) + 1)
        self.total = 0.0

    def __call__(self, seconds: float) -> None:
        self.counts[bisect_left(BUCKETS, seconds)] += 1
        self.total += seconds

    def add_to(self, family: HistogramMetricFamily, labels: list[str]) -> None:
        bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
        family.add_metric(
            labels, list(zip(bounds, accumulate(self.counts), strict=True)), self.total
        )


class _Queue(Protocol):
    limit: int

    @property
    def active(self) -> Mapping[Any, float]: ...
    def __len__(self) -> int: ...


class QueueMetrics:
    """A queue's series, exported until `unregister` is called or the queue is garbage collected."""

    def __init__(self, name: str, queue: _Queue) -> None:
        self.queue = queue
        self.adds = self.retries = self.errors = 0
        self.waited, self.worked = Durations(), Durations()
        _queues[name] = self

    def unregister(self) -> None:
        _unregister(_queues, self)

    def running(self) -> list[float]:
        return [time.monotonic() - began for began in self.queue.active.values()]

    def results(self) -> dict[str, int]:
        handled = sum(self.worked.counts)
        return {
            "success": max(handled - self.retries, 0),
            "error": self.errors,
            "needs_recheck": self.retries - self.errors,
        }


class RequestMetrics:
    """Records requests as one of `Transport.observers`. `host` is the API server's address."""

    def __init__(self, host: str) -> None:
        self.counts = defaultdict[tuple[str, int], int](int)
        self.durations = defaultdict[str, Durations](Durations)
        _clients[host] = self

    def unregister(self) -> None:
        _unregister(_clients, self)

    def __call__(self, method: str, code: int, seconds: float) -> None:
        self.counts[method, code] += 1
        self.durations[method](seconds)


_queues = weakref.WeakValueDictionary[str, QueueMetrics]()
_clients = weakref.WeakValueDictionary[str, RequestMetrics]()


def _unregister(published: MutableMapping[str, Any], metrics: object) -> None:
    """Removes by identity, because newer metrics may already be registered under the same name."""
    for name in [name for name, found in published.items() if found is metrics]:
        del published[name]


_Reading = Callable[[QueueMetrics], float]
_GAUGES: dict[str, tuple[str, _Reading]] = {
    "workqueue_depth": ("Items waiting.", lambda m: len(m.queue)),
    "workqueue_unfinished_work_seconds": ("Age of all work under way.", lambda m: sum(m.running())),
    "workqueue_longest_running_processor_seconds": (
        "Age of the oldest work under way.",
        lambda m: max(m.running(), default=0),
    ),
    "controller_runtime_active_workers": ("Items under way.", lambda m: len(m.queue.active)),
    "controller_runtime_max_concurrent_reconciles": ("Worker limit.", lambda m: m.queue.limit),
}
_COUNTERS: dict[str, tuple[str, _Reading]] = {
    "workqueue_adds": ("Items added.", lambda m: m.adds),
    "workqueue_retries": ("Items put back to try again.", lambda m: m.retries),
    "controller_runtime_reconcile_errors": ("Unexpected failures.", lambda m: m.errors),
}
_HISTOGRAMS: dict[str, tuple[str, Callable[[QueueMetrics], Durations]]] = {
    "workqueue_queue_duration_seconds": ("Time waited.", lambda m: m.waited),
    "workqueue_work_duration_seconds": ("Time handling.", lambda m: m.worked),
    "controller_runtime_reconcile_time_seconds": ("Time handling.", lambda m: m.worked),
    "controller_runtime_reconcile_duration_seconds": ("Time handling.", lambda m: m.worked),
}


def _label(metric: str) -> list[str]:
    return ["name" if metric.startswith("workqueue") else "controller"]


class _Collector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from self._queue_families(dict(_queues))
        yield from self._client_families(dict(_clients))

    def _queue_families(self, queues: dict[str, QueueMetrics]) -> Iterator[Metric]:
        for kind, table in (GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS):
            for metric, (description, read) in table.items():
                family = kind(metric, description, labels=_label(metric))
                for name, queue in queues.items():
                    family.add_metric([name], read(queue))
                yield family
        for metric, (description, durations) in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(metric, description, labels=_label(metric))
            for name, queue in queues.items():
                durations(queue).add_to(histogram, [name])
            yield histogram
        results = CounterMetricFamily(
            "controller_runtime_reconcile", "Items handled.", labels=["controller", "result"]
        )
        for name, queue in queues.items():
            for result, count in queue.results().items():
                results.add_metric([name, result], count)
        yield results

    def _client_families(self, clients: dict[str, RequestMetrics]) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "rest_client_requests", "Requests sent.", labels=["host", "method", "code"]
        )
        latency = HistogramMetricFamily(
            "rest_client_request_duration_seconds", "Time to an answer.", labels=["host", "verb"]
        )
        for host, client in clients.items():
            for (method, code), count in client.counts.items():
                requests.add_metric([host, method, str(code or "<error>")], count)
            for method, durations in client.durations.items():
                durations.add_to(latency, [host, method])
        yield from (requests, latency)


REGISTRY.register(_Collector())

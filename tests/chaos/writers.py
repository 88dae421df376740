"""The oracle's check that no namespace, and so no resource, has two writers.

A process that writes in a namespace has it to itself until its Lease, as the host's audit log
shows it, runs out, changes hands or stops claiming that namespace's shard.
"""

from dataclasses import dataclass
from functools import partial
from zlib import crc32

from tests.chaos import model
from tests.chaos.testbed import LEASE_SECONDS
from tests.e2e.harness import SYSTEM

_SHARDS = 256
_ALL = 2**_SHARDS - 1


@dataclass
class _LeaseTerm:
    """A period in which one process held one Lease without a break."""

    pid: str
    renewed: float
    shards: int
    writing_in: set


class Writers:
    def __init__(self, testbed):
        self._counts = testbed.counts
        self._terms = {}
        """The current term of each Lease, by its name."""
        self._claimed_at = {}
        """When each process last claimed each namespace."""
        self._last_writer = {}

    def judge(self, records):
        steps = []
        for record in records:
            if record.resource == "leases" and record.is_write and record.namespace == SYSTEM:
                # Giving up may count from the request's start; gaining, only from its end.
                steps.append((record.received, partial(self._give_up, record)))
                steps.append((record.answered, partial(self._gain, record)))
            elif (
                record.by_controller
                and record.is_write
                and record.namespace.startswith(model.PREFIX)
            ):
                steps.append((record.sent, partial(self._judge_write, record)))
        for _, step in sorted(steps, key=lambda step: step[0]):
            if problem := step():
                yield problem

    def _give_up(self, claim):
        shards = _claimed(claim)
        if term := self._terms.get(claim.name):
            term.shards &= shards if term.pid == claim.pid else 0
            term.writing_in = {ns for ns in term.writing_in if _bit(ns) & term.shards}
        for namespace in model.NAMESPACES:
            if _bit(namespace) & shards:
                self._claimed_at[claim.pid, namespace] = claim.received

    def _gain(self, claim):
        old = self._terms.get(claim.name)
        unbroken = old and old.pid == claim.pid and claim.answered < old.renewed + LEASE_SECONDS
        writing_in = old.writing_in if unbroken else set()
        self._terms[claim.name] = _LeaseTerm(claim.pid, claim.received, _claimed(claim), writing_in)

    def _judge_write(self, write):
        namespace, now = write.namespace, write.sent
        self._counts["writes checked against the Leases"] += 1
        self._counts["changes of writer"] += (
            self._last_writer.get(namespace, write.pid) != write.pid
        )
        self._last_writer[namespace] = write.pid
        if self._claimed_at.get((write.pid, namespace), 0) + LEASE_SECONDS < now:
            return f"{write}: written without a live claim"
        for term in self._terms.values():
            if term.shards & _bit(namespace) and now < term.renewed + LEASE_SECONDS:
                if term.pid == write.pid:
                    term.writing_in.add(namespace)
                elif namespace in term.writing_in:
                    return f"{write}: pid/{term.pid} was the writer"


def _claimed(claim):
    if claim.verb == "delete" or not claim.answer["spec"].get("holderIdentity"):
        return 0
    shards = model.annotation(claim.answer, "federation.k8s.io/shards")
    return _ALL if shards is None else int(shards, 16)


def _bit(namespace):
    return 1 << crc32(namespace.encode()) % _SHARDS

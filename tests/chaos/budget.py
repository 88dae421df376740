"""Checks that deletions which nobody asked for or approved stayed within the budget."""

from collections import Counter

from tests.chaos import model
from tests.chaos.testbed import QUICK

_LIMIT = QUICK["deletionBudget"]["indirectRemovals"]


class Budgets:
    """Budgets are renewed before each round, and a round is shorter than their ten minutes."""

    def __init__(self, testbed, timeline):
        self._testbed = testbed
        self._timeline = timeline
        self._held = set()
        """The members and keys that were held when the last round ended."""

    def judge(self, records):
        writes = sorted((r for r in records if r.is_write), key=lambda record: record.received)
        for member in self._testbed.clusters:
            # A member that is joined again is a new one, with a new budget.
            if all(member in state.members for state in self._timeline.states):
                yield from self._judge_member(member, writes)
        self._held = {
            (entry["name"], model.key_of(resource))
            for kind in model.KINDS.values()
            for resource in self._testbed.host.list(f"Federated{kind}")
            for entry in resource.get("status", {}).get("clusters", [])
            if "hold" in entry
        }

    def _judge_member(self, member, writes):
        held_since, approved, unapproved = {}, {}, Counter()
        for record in writes:
            key = _owner_of(record)
            if not record.by_controller:
                if _is_approval(record):
                    approved[key or record.name] = record.received
            elif key and _entry(record, member).get("hold"):
                held_since.setdefault(key, record.received)
            elif record.cluster == member and record.is_about_a_copy and record.verb == "delete":
                # Every hold is approved before a round ends, also one that cannot go yet.
                if (member, record.key) in self._held:
                    continue
                since = self._unwanted_since(member, record)
                if since is None or max(approved.get(k, 0) for k in (member, record.key)) > since:
                    continue
                self._testbed.counts["removals within the budget"] += 1
                unapproved[record.namespace] += 1
                if held_since.pop(record.key, 0) > since and not self._may_have_lapsed(record):
                    yield f"{record}: deleted a held copy that nobody had approved"
        # Each namespace has a budget of its own, and what is past that must fit the member's.
        if sum(max(0, count - _LIMIT) for count in unapproved.values()) > _LIMIT:
            yield f"{dict(unapproved)} left {member} unapproved, which is past the budget"

    def _unwanted_since(self, member, record):
        """When the copy was first unwanted in this round. None if a user asked to delete it."""
        states = self._timeline.between(0, record.answered)
        owners = [state.resources.get(record.key) for state in states]
        uids = {owner["metadata"]["uid"] for owner in owners if owner}
        if len(uids) != 1 or uids & states[-1].deleted.keys():
            return None
        expectations = [(s.since, s.expectation(member, record.key, *uids)) for s in states]
        return next(
            (
                since
                for since, expectation in expectations
                if expectation is not model.Expectation.WRITE
            ),
            None,
        )

    def _may_have_lapsed(self, record):
        """Whether the member was selected again after it had been left out, which ends a hold."""
        left_out = False
        for state in self._timeline.between(0, record.answered):
            owners = state.resources.get(record.key), state.namespace_of(record.key)
            labels = state.members[record.cluster]
            selected = all(o and model.places(o, record.cluster, labels) for o in owners)
            if selected and left_out:
                return True
            left_out |= bool(owners[0]) and not selected
        return False


def _owner_of(record):
    """The key of the federated resource that the request is about, if it is about one."""
    kind = model.KINDS.get((record.resource or "").removeprefix("federated"))
    return (kind, record.namespace, record.name) if kind and not record.key[0] else None


def _is_approval(record):
    sent = record.sent_body
    return "metadata" in sent and model.annotation(sent, model.APPROVE)


def _entry(record, member):
    """The member's entry in the status that the request wrote, if it wrote one."""
    operations = record.sent_body if isinstance(record.sent_body, list) else []
    statuses = (op["value"] for op in operations if op["path"] == "/status")
    entries = (entry for status in statuses for entry in status.get("clusters", []))
    return next((entry for entry in entries if entry["name"] == member), {})

"""Whether a member counts as ready, given its recent probes."""

from dataclasses import dataclass
from enum import StrEnum

from federation.api.cluster import ClusterCondition
from federation.api.config import HealthCheck


class ProbeResult(StrEnum):
    READY = "ClusterReady"
    NOT_READY = "ClusterNotReady"
    UNREACHABLE = "ClusterNotReachable"
    MALFORMED = "ClusterConfigMalformed"


@dataclass
class ClusterHealth:
    check: HealthCheck
    was_ready: bool
    """What the host says from before we started."""
    finding: ProbeResult | None = None
    """None until the probes agree on one."""
    message: str = ""
    successes: int = 0
    failures: int = 0

    @property
    def ready(self) -> bool | None:
        return None if self.finding is None else self.finding is ProbeResult.READY

    def record(self, finding: ProbeResult, message: str = "") -> None:
        """Thresholds count probes in a row, and apply only to a change of state."""
        if finding is ProbeResult.READY:
            self.successes, self.failures = self.successes + 1, 0
            settled = self.ready is not False or self.successes >= self.check.success_threshold
        else:
            self.successes, self.failures = 0, self.failures + 1
            trusted = self.was_ready if self.ready is None else self.ready
            settled = not trusted or self.failures >= self.check.failure_threshold
        # The words of one outage may vary from probe to probe; status should not.
        if settled and finding is not self.finding:
            self.finding, self.message = finding, message

    def conditions(self, previous: list[ClusterCondition], now: str) -> list[ClusterCondition]:
        """Equal to `previous` while nothing changes: a probe is no reason to write."""
        if self.finding is None:
            return previous
        states = [("Ready", str(self.ready), self.finding.value)]
        match self.finding:
            case ProbeResult.NOT_READY:
                states.append(("Offline", "False", "ClusterReachable"))
            case ProbeResult.UNREACHABLE:
                states.append(("Offline", "True", self.finding.value))
            case ProbeResult.MALFORMED:
                states.append(("ConfigMalformed", "True", self.finding.value))
        same_message = all(condition.message == self.message for condition in previous)
        if same_message and [(c.type, c.status, c.reason) for c in previous] == states:
            return previous
        return [
            ClusterCondition(t, status, now, now, why, self.message) for t, status, why in states
        ]

"""What the host remembers of a resource's copies, so that a restart neither writes nor forgets."""

from msgspec.structs import replace

from federation.api.federated import INHERITED, Federated, Health, State
from federation.api.versions import VersionStatus
from federation.plan.decision import Decision
from federation.plan.outcome import Outcome
from federation.plan.placement.selection import Clusters
from federation.plan.reports import CopyRecord

_STATES = {state.value: state for state in State}


def recover(
    resource: Federated,
    decision: Decision,
    clusters: Clusters,
    had_finalizer: bool,
    versions: VersionStatus | None = None,
) -> dict[str, CopyRecord]:
    """A record for each member that may have a copy from before we first saw the resource."""
    status, generation = resource.read_status(), resource.metadata.generation
    from_kubefed = status.observed_generation > 0 and not status.placement_digest
    records = {}

    # A spec that came and went after the last status write may have been sent to any member.
    unseen_specs = generation - resource.deleting - status.observed_generation - 1
    if decision.may_have_copies and had_finalizer and unseen_specs > 0:
        records = {each.served_as: CopyRecord(inherited=from_kubefed) for each in clusters.values()}
    elif decision.may_have_copies and from_kubefed:
        records = dict.fromkeys(decision.selected, CopyRecord(inherited=True))

    for member in status.clusters:
        if cluster := clusters.get(member.name):
            is_current = status.observed_generation == generation and member.status in _STATES
            records[cluster.served_as] = CopyRecord(
                outcome=Outcome(_STATES[member.status], member.message) if is_current else None,
                inherited=from_kubefed or member.selected_by == INHERITED,
                hold=member.hold,
                ran=member.ran,
                ran_in=member.ran_in,
                run_failed=member.health == Health.FAILED,
            )
    for each in versions.cluster_versions if versions else ():
        if record := records.get(each.cluster_name):
            records[each.cluster_name] = replace(
                record, fingerprint=each.fingerprint, version=each.version
            )
    return records

"""Readiness that depends on more than the object. The rules for each kind are unit tested."""

from tests.e2e.coexistence.templates import ANYTHING, definition, properties
from tests.e2e.harness import cluster_entry, eventually, federated, unique
from tests.e2e.harness.samples import TEMPLATES


def health(resource):
    return [cluster_entry(resource, name).get("health") for name in ("member1", "member2")]


def test_a_custom_resource_with_a_status_subresource_waits_for_its_operator(
    fleet, namespace, enable, request
):
    kind = unique("Cog").replace("-", "")
    without, with_status = (definition(kind, "example.com") for _ in range(2))
    with_status["spec"]["versions"][0] |= {
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": properties(spec=ANYTHING, status=ANYTHING)},
    }
    for member, crd in zip(fleet.members, (with_status, without), strict=True):
        member.create(crd)
        request.addfinalizer(lambda member=member, crd=crd: member.delete(crd, wait=True))
        member.path(kind, "any", "any")  # Waits for discovery.
    enable(without["metadata"]["name"])

    cog = federated(kind, namespace, "cog", {"spec": {"size": 1}}, readiness=True)
    fleet.propagate(cog)
    eventually(lambda: health(fleet.host.get(cog)), ["Progressing", "Ready"])
    assert fleet.cli("wait", "-n", namespace, "--ready", "--timeout=1s", check=False).returncode
    fleet.member1.update_status(kind, namespace, "cog", {"phase": "Running"})
    eventually(lambda: health(fleet.host.get(cog)), ["Ready", "Ready"])
    fleet.host.delete(cog, wait=True)


def test_wait_fails_for_a_placement_that_asks_for_members_and_gets_none(fleet, namespace):
    typo = federated("ConfigMap", namespace, "typo", selector={"region": "ue"})
    fleet.propagate(typo, federated("ConfigMap", namespace, "parked", clusters=[]))
    waited = fleet.cli("wait", "cm", "-n", namespace, check=False)
    assert waited.returncode == 1 and "its placement selects no member" in waited.stderr
    assert waited.stdout == "configmap/parked propagated, but it is placed in no member\n"


def test_a_failed_job_stays_failed_after_it_deletes_itself(fleet, namespace):
    template = {"spec": TEMPLATES["Job"]["spec"] | {"ttlSecondsAfterFinished": 3600}}
    job = fleet.propagate(federated("Job", namespace, "job", template, readiness=True))
    conditions = [{"type": name, "status": "True"} for name in ("FailureTarget", "Failed")]
    status = {"startTime": "2020-01-01T00:00:00Z", "conditions": conditions}
    fleet.controller.freeze()
    fleet.member1.update_status("Job", namespace, "job", status)
    fleet.member1.delete("Job", namespace, "job", wait=True, propagationPolicy="Background")
    fleet.controller.thaw()
    eventually(lambda: health(fleet.host.get(job))[0], "Failed")

    fleet.controller.restart()
    fleet.member2.update_status("Job", namespace, "job", {"startTime": status["startTime"]})
    after = fleet.observed(job, until=lambda job: health(job)[1] == "Ready")
    assert health(after) == ["Failed", "Ready"]

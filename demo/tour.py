"""`make demo`."""

from demo.stage import Stage
from demo.theatre import perform
from federation.api.markers import MANAGED, SYSTEM_NAMESPACE

_MANAGED = ".metadata.labels." + MANAGED.replace(".", r"\.")


def tour(stage: Stage) -> None:
    """Shows propagation, adoption, repair, a slip that is stopped, and a delete of only ours."""
    propagate(stage)
    adopt(stage)
    repair(stage)
    slip(stage)
    delete(stage)


def propagate(stage: Stage) -> None:
    stage.step("1. One apply on the host reaches every member, with overrides for member2")
    stage.kubectl("host", "apply -f examples/")
    stage.check(
        "the currency is EUR in member1 and USD in member2",
        lambda: stage.everywhere("-n shop configmap/settings", ".data.CURRENCY"),
        ["EUR", "USD"],
    )
    stage.check(
        "web has 2 replicas in member1 and 5 in member2",
        lambda: stage.everywhere("-n shop deployment/web", ".spec.replicas"),
        ["2", "5"],
    )
    stage.check(
        "both have its Service", lambda: stage.everywhere("-n shop service/web"), ["web", "web"]
    )
    stage.federation("get deployments -n shop")


def adopt(stage: Stage) -> None:
    stage.step("2. An object that a member already has is adopted in place")
    stage.kubectl("member1", "-n shop create configmap banner --from-literal text=Hello")
    uid = stage.read("member1", "-n shop configmap/banner", ".metadata.uid")
    stage.kubectl("host", "apply -f examples/adoption/")
    stage.check(
        "banner says Welcome in both members",
        lambda: stage.everywhere("-n shop configmap/banner", ".data.text"),
        ["Welcome", "Welcome"],
    )
    stage.check(
        "member1's is the object that it had before, now labelled as managed",
        lambda: [
            stage.read("member1", "-n shop configmap/banner", path)
            for path in (".metadata.uid", _MANAGED)
        ],
        [uid, "true"],
    )


def repair(stage: Stage) -> None:
    stage.step("3. Drift is repaired")
    stage.kubectl("member2", "-n shop scale deployment web --replicas 0")
    stage.check(
        "member2 is back at 5 replicas",
        lambda: stage.read("member2", "-n shop deployment/web", ".spec.replicas"),
        "5",
    )
    stage.kubectl("member1", "-n shop delete configmap settings --wait=false")
    stage.check(
        "member1 has its settings again",
        lambda: stage.read("member1", "-n shop configmap/settings", ".data.CURRENCY"),
        "EUR",
    )


def slip(stage: Stage) -> None:
    stage.step("4. A mistyped label would take most of member1's copies, so the removals are held")
    member = f"-n {SYSTEM_NAMESPACE} kubefedcluster/member1"
    stage.kubectl("host", "apply -f examples/regional/")
    copies = "-n shop configmaps -l app=prices", ".items[*].metadata.uid"
    stage.check(
        "member1, in the EU, has six price lists",
        lambda: len(stage.read("member1", *copies).split()),
        6,
    )
    before = stage.read("member1", *copies)
    stage.kubectl("host", f"label {member} region=ue --overwrite")
    stage.check(
        "the removals of the six, and of web, are held",
        lambda: stage.read("host", member, ".status.heldRemovals.count"),
        "7",
    )
    stage.federation("approve member1 --dry-run")
    stage.kubectl("host", f"label {member} region=eu --overwrite")
    stage.check(
        "with the label put right, the hold ends and the same six are still there",
        lambda: [
            stage.read("host", member, ".status.heldRemovals"),
            stage.read("member1", *copies),
        ],
        ["", before],
    )


def delete(stage: Stage) -> None:
    stage.step("5. Deleting it all, the namespace too, spares what Federation does not manage")
    stage.kubectl("member1", "-n shop create configmap notes --from-literal owner=local")
    stage.kubectl("host", "-n shop delete fcm,fdeploy,fsvc --all --timeout 60s")
    copies = "-n shop deployment/web service/web configmap/settings configmap/banner"
    stage.check(
        "every copy is gone", lambda: stage.everywhere(copies, ".items[*].metadata.name"), ["", ""]
    )
    stage.kubectl("host", "-n shop delete federatednamespace shop --timeout 60s")
    stage.check(
        "member2's namespace, being empty, is deleted; member1's stays",
        lambda: stage.everywhere("namespace/shop", ".status.phase"),
        ["Active", ""],
    )
    stage.check(
        "member1's notes are untouched",
        lambda: stage.read("member1", "-n shop configmap/notes", ".data.owner"),
        "local",
    )
    stage.federation("get configmaps -n shop")


if __name__ == "__main__":
    perform(tour)

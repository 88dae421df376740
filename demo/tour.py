"""`make demo`."""

from demo.runner import run_demo
from demo.shell import Shell
from federation.api.markers import MANAGED, SYSTEM_NAMESPACE

_MANAGED = ".metadata.labels." + MANAGED.replace(".", r"\.")


def tour(shell: Shell) -> None:
    """Shows propagation, adoption, repair, a slip that is stopped, and a delete of only ours."""
    propagate(shell)
    adopt(shell)
    repair(shell)
    slip(shell)
    delete(shell)


def propagate(shell: Shell) -> None:
    shell.step("1. One apply on the host reaches every member, with overrides for member2")
    shell.kubectl("host", "apply -f examples/")
    shell.check(
        "the currency is EUR in member1 and USD in member2",
        lambda: shell.everywhere("-n shop configmap/settings", ".data.CURRENCY"),
        ["EUR", "USD"],
    )
    shell.check(
        "web has 2 replicas in member1 and 5 in member2",
        lambda: shell.everywhere("-n shop deployment/web", ".spec.replicas"),
        ["2", "5"],
    )
    shell.check(
        "both have its Service", lambda: shell.everywhere("-n shop service/web"), ["web", "web"]
    )
    shell.federation("get deployments -n shop")


def adopt(shell: Shell) -> None:
    shell.step("2. An object that a member already has is adopted in place")
    shell.kubectl("member1", "-n shop create configmap banner --from-literal text=Hello")
    uid = shell.read("member1", "-n shop configmap/banner", ".metadata.uid")
    shell.kubectl("host", "apply -f examples/adoption/")
    shell.check(
        "banner says Welcome in both members",
        lambda: shell.everywhere("-n shop configmap/banner", ".data.text"),
        ["Welcome", "Welcome"],
    )
    shell.check(
        "member1's is the object that it had before, now labelled as managed",
        lambda: [
            shell.read("member1", "-n shop configmap/banner", path)
            for path in (".metadata.uid", _MANAGED)
        ],
        [uid, "true"],
    )


def repair(shell: Shell) -> None:
    shell.step("3. Drift is repaired")
    shell.kubectl("member2", "-n shop scale deployment web --replicas 0")
    shell.check(
        "member2 is back at 5 replicas",
        lambda: shell.read("member2", "-n shop deployment/web", ".spec.replicas"),
        "5",
    )
    shell.kubectl("member1", "-n shop delete configmap settings --wait=false")
    shell.check(
        "member1 has its settings again",
        lambda: shell.read("member1", "-n shop configmap/settings", ".data.CURRENCY"),
        "EUR",
    )


def slip(shell: Shell) -> None:
    shell.step("4. A mistyped label would take most of member1's copies, so the removals are held")
    member = f"-n {SYSTEM_NAMESPACE} kubefedcluster/member1"
    shell.kubectl("host", "apply -f examples/regional/")
    copies = "-n shop configmaps -l app=prices", ".items[*].metadata.uid"
    shell.check(
        "member1, in the EU, has six price lists",
        lambda: len(shell.read("member1", *copies).split()),
        6,
    )
    before = shell.read("member1", *copies)
    shell.kubectl("host", f"label {member} region=ue --overwrite")
    shell.check(
        "the removals of the six, and of web, are held",
        lambda: shell.read("host", member, ".status.heldRemovals.count"),
        "7",
    )
    shell.federation("approve member1 --dry-run")
    shell.kubectl("host", f"label {member} region=eu --overwrite")
    shell.check(
        "with the label put right, the hold ends and the same six are still there",
        lambda: [
            shell.read("host", member, ".status.heldRemovals"),
            shell.read("member1", *copies),
        ],
        ["", before],
    )


def delete(shell: Shell) -> None:
    shell.step("5. Deleting it all, the namespace too, spares what Federation does not manage")
    shell.kubectl("member1", "-n shop create configmap notes --from-literal owner=local")
    shell.kubectl("host", "-n shop delete fcm,fdeploy,fsvc --all --timeout 60s")
    copies = "-n shop deployment/web service/web configmap/settings configmap/banner"
    shell.check(
        "every copy is gone", lambda: shell.everywhere(copies, ".items[*].metadata.name"), ["", ""]
    )
    shell.kubectl("host", "-n shop delete federatednamespace shop --timeout 60s")
    shell.check(
        "member2's namespace, being empty, is deleted; member1's stays",
        lambda: shell.everywhere("namespace/shop", ".status.phase"),
        ["Active", ""],
    )
    shell.check(
        "member1's notes are untouched",
        lambda: shell.read("member1", "-n shop configmap/notes", ".data.owner"),
        "local",
    )
    shell.federation("get configmaps -n shop")


if __name__ == "__main__":
    run_demo(tour)

"""`make demo-rollout`."""

import functools
import json

from demo.runner import run_demo
from demo.shell import REGIONS, Shell
from federation.cli.output import say
from federation.sandbox import program

_GOOD, _BAD = "nginx:1.27-alpine", "nginx:no-such-tag"
_COPY = "-n shop deployment/storefront"
_RESOURCE = "-n shop fdeploy/storefront"
_IMAGE = ".spec.template.spec.containers[0].image"


def rollout(shell: Shell) -> None:
    """Shows a bad image stopping at the canary, and being rolled back."""
    first_release(shell)
    bad_release(shell)


def first_release(shell: Shell) -> None:
    shell.step("1. A release goes to the canary, member1, and on once it is ready there")
    shell.kubectl("host", "apply -f examples/01-namespace.yaml -f examples/rollout/")
    shell.check("only member1 has it", lambda: shell.everywhere(_COPY, _IMAGE), [_GOOD, ""])
    for member in REGIONS:
        image = functools.partial(shell.read, member, _COPY, _IMAGE)
        shell.check(f"{member} is given {_GOOD}", image, _GOOD)
        _stand_in_for_pods(shell, member)
    shell.federation(f"rollout status {_RESOURCE} --timeout 5m")


def bad_release(shell: Shell) -> None:
    shell.step("2. An image that never becomes ready stops there, and is rolled back")
    untouched = shell.read("member2", _COPY, ".metadata.generation")
    edit = [
        {
            "op": "replace",
            "path": "/spec/template/spec/template/spec/containers/0/image",
            "value": _BAD,
        },
        {"op": "replace", "path": "/spec/rollout/deadline", "value": "8s"},
    ]
    shell.kubectl("host", f"patch {_RESOURCE} --type json -p '{json.dumps(edit)}'")
    shell.check("only member1 gets it", lambda: shell.everywhere(_COPY, _IMAGE), [_BAD, _GOOD])
    shell.check(
        "after the deadline, the rollout is given up",
        lambda: shell.read("host", _RESOURCE, ".status.rollout.phase"),
        "RolledBack",
    )
    shell.check("member1 is back", lambda: shell.everywhere(_COPY, _IMAGE), [_GOOD, _GOOD])
    shell.check(
        "member2 was never written",
        lambda: shell.read("member2", _COPY, ".metadata.generation"),
        untouched,
    )
    shell.check(
        "the spec is as its author left it",
        lambda: shell.read("host", _RESOURCE, f".spec.template{_IMAGE}"),
        _BAD,
    )
    shell.federation(f"rollout history {_RESOURCE}")


def _stand_in_for_pods(shell: Shell, member: str) -> None:
    if shell.read(member, "nodes", ".items[*].metadata.name"):
        return
    say(f"     {member} has no kubelet, so the demo writes the status that a ready pod would cause")
    counts = "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"
    generation = int(shell.read(member, _COPY, ".metadata.generation"))
    patch = json.dumps({"status": dict.fromkeys(counts, 1) | {"observedGeneration": generation}})
    flags = f"--context={shell.contexts[member]}", "--subresource=status", "--type=merge"
    shell.run(program("kubectl"), "patch", *_COPY.split(), *flags, "-p", patch)


if __name__ == "__main__":
    run_demo(rollout)

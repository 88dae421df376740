"""A host and two members on kind, in a kubeconfig of their own: the `kind*` targets of make."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from demo.shell import CLUSTERS, FEDERATION, REGIONS, ROOT, Shell, as_program
from federation.api.markers import SYSTEM_NAMESPACE
from federation.cli.output import say
from federation.errors import UserError
from federation.kube import kubeconfig
from federation.sandbox import conda_program, default_folder

DEPLOYMENT = "federation-controller"
_IMAGE = "federation:dev"
_PACKAGES = {"kind": "kubernetes-kind", "helm": "kubernetes-helm"}


class Clusters:
    """kind's clusters `<prefix>-host`, `<prefix>-member1` and `<prefix>-member2`, and no others."""

    def __init__(self, prefix: str, folder: Path) -> None:
        if not any(map(shutil.which, ("docker", "podman", "nerdctl"))):
            raise UserError("kind needs Docker, Podman or nerdctl; install and start one")
        folder.mkdir(parents=True, exist_ok=True)
        self.names = {cluster: f"{prefix}-{cluster}" for cluster in CLUSTERS}
        contexts = {cluster: f"kind-{name}" for cluster, name in self.names.items()}
        self.shell = Shell(folder / "kubeconfig", contexts)
        self._kind = _tool("kind")

    def create(self) -> Shell:
        """Creates the clusters that do not exist yet."""
        existing = self._existing()
        for name in reversed(self.names.values()):  # The last becomes the current context.
            action = "export kubeconfig" if name in existing else "create cluster"
            self._on(name, action)
        return self.shell

    def delete(self) -> None:
        for name in self._existing():
            self._on(name, "delete cluster")

    @contextmanager
    def temporary(self) -> Iterator[Shell]:
        if existing := self._existing():
            raise UserError(
                "another run is using these clusters, or left them; when it is over, "
                f"run `kind delete clusters {' '.join(existing)}`"
            )
        try:
            yield self.create()
        finally:
            self.delete()

    def inner_address(self, cluster: str) -> str:
        """Its API server on the container network, which is where a pod can reach it."""
        name = self.names[cluster]
        text = self.shell.run(self._kind, "get", "kubeconfig", "--internal", "--name", name)
        return kubeconfig.parse(text.encode(), f"{name}'s kubeconfig").select(None).cluster.server

    def deploy(self) -> None:
        """Builds the image, installs the chart with it, and joins the members for a pod."""
        shell = self.shell
        shell.show("docker", [_tool("docker")], f"build --tag {_IMAGE} .", quiet=True)
        self._on(self.names["host"], f"load docker-image {_IMAGE}")
        shell.federation("install", quiet=True)
        repository, tag = _IMAGE.split(":")
        shell.show(
            "helm",
            [_tool("helm")],
            f"upgrade --install federation deploy/chart --namespace {SYSTEM_NAMESPACE} "
            f"--set image.repository={repository},image.tag={tag},install.enabled=false",
            quiet=True,
        )
        shell.join(self.inner_address)

    def _existing(self) -> list[str]:
        found = self.shell.run(self._kind, "get", "clusters").split()
        return [name for name in self.names.values() if name in found]

    def _on(self, name: str, action: str) -> None:
        # kind writes to $KUBECONFIG, which the Shell sets to its own file.
        self.shell.show("kind", [self._kind], f"{action} --name {name}", quiet=True)


def _tool(name: str) -> str:
    if found := shutil.which(name):
        return found
    if name not in _PACKAGES:
        raise UserError(f"{name} is not on the PATH; install it")
    return str(conda_program(name, _PACKAGES[name]))


def _lasting() -> Clusters:
    return Clusters("federation", default_folder().with_name("kind"))


def _invite(shell: Shell) -> None:
    shell.step("To play, from this folder:")
    say(f"  export KUBECONFIG={shlex.quote(str(shell.kubeconfig))}")
    say("  kubectl apply -f examples/")
    say("To delete the clusters: make kind-down")


def local(*run_flags: str) -> None:
    shell = _lasting().create()
    shell.federation("install", quiet=True)
    shell.join(endpoint=lambda _: "")  # The context's own, whatever an earlier join recorded.
    _invite(shell)
    os.execve(sys.executable, [*FEDERATION, "run", *run_flags], shell.environment)


def in_host() -> None:
    clusters = _lasting()
    shell = clusters.create()
    clusters.deploy()
    controller = f"deployment/{DEPLOYMENT} -n {SYSTEM_NAMESPACE}"
    shell.kubectl("host", f"rollout restart {controller}")  # A new image has the old one's tag.
    shell.kubectl("host", f"rollout status {controller} --timeout 5m")
    shell.check_members_ready()
    _invite(shell)


def e2e(*pytest_flags: str) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="federation-e2e-") as folder,
        Clusters("federation-e2e", Path(folder)).temporary() as shell,
    ):
        named = [
            f"--kubeconfig={shell.kubeconfig}",
            f"--host-context={shell.contexts['host']}",
            f"--member-contexts={','.join(shell.contexts[member] for member in REGIONS)}",
        ]
        command = [sys.executable, "-m", "pytest", "-q", "tests/e2e", *named, *pytest_flags]
        sys.exit(subprocess.run(command, cwd=ROOT).returncode)


def down() -> None:
    _lasting().delete()


def main() -> None:
    actions: dict[str, Callable[..., None]]
    actions = {"local": local, "in-host": in_host, "e2e": e2e, "down": down}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    given, flags = parser.parse_known_args()
    if flags and given.action not in ("local", "e2e"):
        parser.error(f"{given.action} takes no flags")
    as_program(lambda: actions[given.action](*flags))


if __name__ == "__main__":
    main()

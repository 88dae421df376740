"""A set of control planes with one folder, one etcd and one kubeconfig."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, Self

import yaml

from federation.errors import UserError
from federation.sandbox.control_plane import ClusterSpec, ControlPlane
from federation.sandbox.etcd import start_etcd
from federation.sandbox.folder import KUBECONFIG, STATE, claim, down
from federation.sandbox.processes import Process
from federation.sandbox.programs import import_extra, program
from federation.sandbox.reaper import start_reaper


def host_and_members(members: int, versions: Sequence[str] = (), **spec: Any) -> list[ClusterSpec]:
    """host, member1, member2, ..., with one version for all or one for each, the host first."""
    names = ["host", *(f"member{n}" for n in range(1, members + 1))]
    if len(versions) not in (0, 1, len(names)):
        raise UserError(
            f"got {len(versions)} Kubernetes versions for {len(names)} clusters; "
            "give one for all, or one for each with the host's first"
        )
    return [
        ClusterSpec(name, versions[i % len(versions)] if versions else None, **spec)
        for i, name in enumerate(names)
    ]


class Sandbox(AbstractContextManager["Sandbox"]):
    """Made by `Sandbox.up`. Index it by cluster name; leaving a `with` block takes it down."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.kubeconfig = self.folder / KUBECONFIG
        self.clusters: dict[str, ControlPlane] = {}
        self._state = self.folder / STATE
        self._cleanup = ExitStack()

    @classmethod
    def up(cls, folder: Path, specs: Sequence[ClusterSpec], *, detach: bool = False) -> Self:
        """Starts the clusters in parallel. The first is the kubeconfig's current context.

        The sandbox ends with this process, even a killed one, unless it is detached.
        """
        import_extra("trustme")
        for spec in specs:  # Bad versions and failed downloads come before any other work.
            program("kube-apiserver", spec.version)

        sandbox = cls(folder)
        with sandbox._cleanup as cleanup:
            cleanup.enter_context(claim(sandbox.folder))
            reaper = cleanup.enter_context(start_reaper(sandbox.folder))
            cleanup.callback(reaper.kill)
            cleanup.callback(down, sandbox.folder)
            if specs:
                sandbox._start(specs)
            sandbox._cleanup = cleanup.pop_all()
        if detach:
            reaper.kill()
            reaper.wait()
        return sandbox

    def add(self, spec: ClusterSpec) -> ControlPlane:
        """Starts one more cluster, and adds its context to the kubeconfig."""
        self._start([spec])
        return self[spec.name]

    def process(self, name: str) -> Process:
        """A place for another program, such as the controller, that must end with the sandbox."""
        return Process(self._state, name)

    def down(self) -> None:
        self._cleanup.close()

    def __getitem__(self, name: str) -> ControlPlane:
        return self.clusters[name]

    def __exit__(self, *_: object) -> None:
        self.down()

    def _start(self, specs: Sequence[ClusterSpec]) -> None:
        if not self.clusters:
            self._cleanup.callback(start_etcd(self._state).kill)
        for spec in specs:
            if spec.name in self.clusters or not re.fullmatch(r"[a-z0-9-]{1,63}", spec.name):
                raise UserError(f"cannot name a cluster {spec.name!r}; use an unused DNS label")
            self.clusters[spec.name] = ControlPlane(self._state, spec)
            self._cleanup.callback(self[spec.name].stop)
        self._write_kubeconfig()
        for step in (
            ControlPlane.launch_apiserver,
            ControlPlane.launch_controller_manager,
            ControlPlane.wait_until_ready,
        ):
            for spec in specs:
                step(self[spec.name])

    def _write_kubeconfig(self) -> None:
        merged, *others = (
            cluster.credentials.kubeconfig(cluster.context, cluster.server)
            for cluster in self.clusters.values()
        )
        for other in others:
            for section in ("clusters", "users", "contexts"):
                merged[section] += other[section]
        # Renamed into place, so that a running program never reads half of it.
        draft = self._state / "kubeconfig.draft"
        draft.touch(mode=0o600)
        draft.write_text(yaml.safe_dump(merged))
        draft.replace(self.kubeconfig)

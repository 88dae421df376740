import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option
from typer.core import TyperCommand

from federation import __version__
from federation.cli.options import AllowedPlugins, HostContext, Kubeconfig, host_option
from federation.errors import UserError

if TYPE_CHECKING:
    from federation.api.config import Scope
    from federation.objects import Json

_kubefed_option = partial(Option, rich_help_panel="As in KubeFed")
_DEBUG_VERBOSITY = 4
_IGNORED_SWITCHES = ("logtostderr", "alsologtostderr", "add_dir_header", "skip_headers")
_IGNORED_OPTIONS = (
    "rest-config-qps",
    "rest-config-burst",
    "stderrthreshold",
    "vmodule",
    "log-flush-frequency",
)


LogLevel = Literal["debug", "info", "warning", "error"]


class _WithGoFlags(TyperCommand):
    """Takes `-v=2` as Go does, and drops the flags of KubeFed that mean nothing here."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        kept = []
        words = iter(args)
        for word in words:
            name, equals, _ = word.lstrip("-").partition("=")
            if not word.startswith("-") or name not in _IGNORED_SWITCHES + _IGNORED_OPTIONS:
                kept.append(f"-{word}" if word.startswith("-v=") else word)
            elif name in _IGNORED_OPTIONS and not equals:
                next(words, None)
        return super().parse_args(ctx, kept)


def register(app: typer.Typer) -> None:
    ignored = ", ".join(f"--{name}" for name in _IGNORED_OPTIONS + _IGNORED_SWITCHES)
    app.command(
        cls=_WithGoFlags,
        epilog=f"Accepted for KubeFed's sake, with no effect: {ignored}.\n\n"
        "Examples:\n\nfederation run --context host\n\n"
        "federation run --metrics-addr :9090 --healthz-addr :8080",
    )(run)


def run(
    kubeconfig: Kubeconfig = None,
    context: HostContext = None,
    system_namespace: Annotated[
        str | None,
        host_option(
            "--kubefed-namespace",
            help="Namespace of the control plane. Default: the pod's, or kube-federation-system.",
        ),
    ] = None,
    metrics_addr: Annotated[
        str, Option(metavar="HOST:PORT", help="Serves /metrics. :PORT is all interfaces, 0 is off.")
    ] = "127.0.0.1:9090",
    healthz_addr: Annotated[
        str, Option(metavar="HOST:PORT", help="Serves /healthz and /readyz, likewise.")
    ] = "127.0.0.1:8080",
    no_leader_elect: Annotated[
        bool, Option("--no-leader-elect", help="Take no Lease. Safe only for a single replica.")
    ] = False,
    allowed_plugins: AllowedPlugins = None,
    log_level: Annotated[LogLevel, Option(help="The least severe level to log.")] = "info",
    verbosity: Annotated[
        int, _kubefed_option("-v", "--v", help="4 or more means --log-level debug.")
    ] = 0,
    master: Annotated[
        str | None,
        _kubefed_option(metavar="URL", help="The host's address, in place of the kubeconfig's."),
    ] = None,
    kubefed_config: Annotated[
        str | None,
        _kubefed_option(metavar="FILE", help="A KubeFedConfig to store on the host at start."),
    ] = None,
    version: Annotated[
        bool, _kubefed_option("--version", help="Print the version and exit.")
    ] = False,
) -> None:
    """Run the controller, until SIGTERM or Ctrl-C."""
    if version:
        typer.echo(f"federation-controller {__version__}")
        return

    from federation.admin.host.connection import run_command
    from federation.api.markers import SYSTEM_NAMESPACE
    from federation.kube.kubeconfig import load
    from federation.manager.logs import configure_logs
    from federation.manager.replica import Replica, ReplicaOptions

    async def serve() -> None:
        opened = load(kubeconfig, context)
        access = opened.access
        if master:
            server = master if "://" in master else f"https://{master}"
            access = replace(access, endpoint=replace(access.endpoint, server=server))
        usual_namespace = SYSTEM_NAMESPACE if opened.name else opened.namespace
        options = ReplicaOptions(
            system_namespace=system_namespace or usual_namespace,
            metrics_addr=metrics_addr,
            healthz_addr=healthz_addr,
            elect=not no_leader_elect,
            allowed_plugins=frozenset(allowed_plugins or ()),
            default_scope=_default_scope(),
            wanted_config=_config_in(kubefed_config) if kubefed_config else None,
            in_pod="KUBERNETES_SERVICE_HOST" in os.environ,
        )
        await Replica(access, options).run()

    configure_logs("debug" if verbosity >= _DEBUG_VERBOSITY else log_level)
    run_command(serve())


def _default_scope() -> "Scope":
    match os.environ.get("DEFAULT_KUBEFED_SCOPE") or "Cluster":
        case "Cluster" | "Namespaced" as scope:
            return scope
        case other:
            raise UserError(f"DEFAULT_KUBEFED_SCOPE is {other!r}; set it to Cluster or Namespaced")


def _config_in(file: str) -> "Json":
    from federation.admin.manifests import read_manifests

    match [manifest.body for manifest in read_manifests([file])]:
        case [{"kind": "KubeFedConfig", "spec": dict(spec)}]:
            return spec
    raise UserError(f"{file} must hold one KubeFedConfig with a spec, and nothing else")

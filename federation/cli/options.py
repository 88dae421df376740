"""Options that many commands share."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeVar

from typer import Argument, Option

from federation.api.markers import SYSTEM_NAMESPACE
from federation.errors import UserError

if TYPE_CHECKING:
    from federation.admin.host import Host

T = TypeVar("T")
host_option = partial(Option, rich_help_panel="Host")

Kubeconfig = Annotated[
    Path | None,
    host_option(
        "--kubeconfig",
        metavar="FILE",
        help="Kubeconfig file. Default: $KUBECONFIG, ~/.kube/config, or the pod's credentials.",
    ),
]
HostContext = Annotated[
    str | None,
    host_option(
        "--context",
        "--host-cluster-context",
        metavar="NAME",
        help="Context of the host cluster. Default: the current one.",
    ),
]


AllowedPlugins = Annotated[
    list[str] | None,
    Option(
        "--allow-credential-plugin",
        metavar="'COMMAND LINE'",
        help="Let a member's Secret run this plugin, with exactly these arguments. "
        "A * stands for one name: 'aws eks get-token --cluster-name *'. Repeat for more.",
        show_default=False,
    ),
]


class HostFlags(NamedTuple):
    """The flags that choose the host cluster and the control plane on it."""

    kubeconfig: Kubeconfig = None
    context: HostContext = None
    system_namespace: Annotated[
        str,
        host_option("--kubefed-namespace", metavar="NAME", help="Namespace of the control plane."),
    ] = SYSTEM_NAMESPACE

    def connect(self, plugins: AllowedPlugins = None) -> AbstractAsyncContextManager["Host"]:
        from federation.admin.host.connection import connect_host

        return connect_host(*self, plugins or ())

    def run(self, step: Callable[["Host"], Awaitable[T]], plugins: AllowedPlugins = None) -> T:
        """For a command that is not async, because it prompts or reads stdin between its steps."""
        from federation.admin.host.connection import run_command

        async def connected() -> T:
            async with self.connect(plugins) as host:
                return await step(host)

        return run_command(connected())


DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]
Namespace = Annotated[
    str | None,
    Option("--namespace", "-n", metavar="NAME", help="Namespace. Default: the context's."),
]
Recursive = Annotated[bool, Option("--recursive", "-R", help="Read the folders within folders.")]
Resources = Annotated[
    list[str] | None,
    Argument(
        metavar="[KIND[/NAME]]...",
        help="As for kubectl. Default: every federated resource in the namespace.",
        show_default=False,
    ),
]
MemberName = Annotated[str, Argument(metavar="NAME", help="A member.", show_default=False)]
HeldIn = Annotated[
    str | None,
    Argument(metavar="[NAME]", help="A member. With -n, the default is all.", show_default=False),
]
HeldNamespace = Annotated[
    str | None,
    Option("--namespace", "-n", metavar="NAME", help="Only this namespace's, as its tenant may."),
]
Timeout = Annotated[str, Option("--timeout", metavar="DURATION", help="How long to wait.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]


class SearchFlags(NamedTuple):
    namespace: Namespace = None
    all_namespaces: Annotated[
        bool, Option("--all-namespaces", "-A", help="Look in every namespace.")
    ] = False
    selector: Annotated[
        str, Option("--selector", "-l", metavar="SELECTOR", help="Label selector, as for kubectl.")
    ] = ""


def type_and_name(first: str, second: str | None) -> tuple[str, str]:
    """From the arguments `TYPE NAME` or `TYPE/NAME`."""
    words = [*first.split("/"), *([] if second is None else [second])]
    if len(words) != 2 or not all(words):
        raise UserError("name one object, as TYPE NAME or TYPE/NAME")
    return words[0], words[1]

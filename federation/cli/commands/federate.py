from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from federation.cli.options import DryRun, HostFlags, Namespace, Recursive, Yes, type_and_name
from federation.cli.placement_options import PlacementFlags
from federation.errors import UserError

if TYPE_CHECKING:
    from federation.plan.wrap.bundle import Bundle


Format = Literal["yaml", "json"]


def federate(
    host_flags: HostFlags,
    type_: Annotated[
        str | None, Argument(metavar="TYPE", help="Such as deploy or deployments.apps.")
    ] = None,
    name: Annotated[str | None, Argument(metavar="NAME", help="An object on the host.")] = None,
    namespace: Namespace = None,
    files: Annotated[
        list[str] | None,
        Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="Convert a file, a folder or - instead, and print it.",
        ),
    ] = None,
    recursive: Recursive = False,
    output_format: Annotated[
        Format | None, Option("--output", "-o", help="Print the result instead of creating it.")
    ] = None,
    enable_type: Annotated[
        bool,
        Option(
            "--enable-type",
            "-t",
            help="Add the types that are not enabled and, with -f, the host's Namespaces.",
        ),
    ] = False,
    own_namespaces: Annotated[
        bool,
        Option(
            "--own-namespaces",
            help="With -f, print the FederatedNamespaces too: nothing else uses these namespaces.",
        ),
    ] = False,
    contents: Annotated[
        bool, Option("--contents", "-c", help="With a namespace, federate what is in it too.")
    ] = False,
    skip: Annotated[
        list[str] | None,
        Option(
            "--skip-api-resources",
            "-s",
            metavar="TYPE,...",
            help="Types or API groups that --contents leaves out.",
        ),
    ] = None,
    *,
    placement: PlacementFlags,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Make federated resources from objects on the host, or from files.

    Examples:
      federation federate deploy web -n shop --clusters eu-1,us-1
      federation federate namespace shop --contents --enable-type
      helm template web ./chart --include-crds | federation federate -f - -t -n web
    """
    from federation.admin.federate.policy import choose_policy
    from federation.admin.manifests import read_manifests
    from federation.plan.wrap.builder import BundleOptions, build_bundle
    from federation.plan.wrap.default_placement import place_without_a_host
    from federation.plan.wrap.registry import TypeRegistry

    if bool(files) == bool(type_):
        raise UserError("give either TYPE NAME or -f FILE")
    if (contents and files) or (skip and not contents):
        raise UserError("--contents goes with `namespace NAME`, and -s with --contents")
    if own_namespaces and not files:
        raise UserError("--own-namespaces goes with -f")
    chosen = choose_policy(*placement)
    if files:
        with_namespaces = enable_type or own_namespaces
        options = BundleOptions(
            chosen,
            namespace or (_context_namespace(host_flags) if with_namespaces else ""),
            enable_type,
            with_namespaces,
            for_another_tool=True,
            own_namespaces=own_namespaces,
        )
        converted = build_bundle(
            read_manifests(files, recursive), TypeRegistry(host_flags.system_namespace), options
        )
        place_without_a_host(converted)
        _print(converted, output_format)
        return

    from federation.admin.federate.sources import from_host
    from federation.admin.host import Host
    from federation.cli.applying import apply_bundle

    wanted = type_and_name(type_ or "", name)
    options = BundleOptions(chosen, namespace or "", enable_type)
    skipped = " ".join(skip or ()).replace(",", " ").split()

    async def run(host: Host) -> None:
        bundle = await from_host(host, *wanted, options, contents, skipped)
        if output_format:
            _print(bundle, output_format)
        elif bundle.registry.added and not enable_type:
            names = ", ".join(config.metadata.name for config in bundle.registry.added)
            skipping = ", or leave them out with -s" if contents else ""
            raise UserError(f"not enabled: {names}; add --enable-type{skipping}")
        else:
            await apply_bundle(host, bundle, overwrite=False, dry_run=dry_run, yes=yes)

    host_flags.run(run)


def _context_namespace(host_flags: HostFlags) -> str:
    from federation.kube import kubeconfig

    try:
        return kubeconfig.load(host_flags.kubeconfig, host_flags.context).namespace
    except UserError:
        if host_flags.kubeconfig or host_flags.context:
            raise
        return "default"


def _print(bundle: "Bundle", output_format: Format | None) -> None:
    from federation.admin.manifests import to_yaml
    from federation.cli import output
    from federation.plan.wrap.stored import without_nulls

    for notice in bundle.notices:
        output.note(notice)
    bodies = [without_nulls(item.body) for item in bundle.items]
    if output_format == "json":
        output.data(output.to_json({"apiVersion": "v1", "kind": "List", "items": bodies}))
    else:
        output.data(to_yaml(bodies))

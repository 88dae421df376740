"""`federation apply`."""

import typer

from federation.api.markers import SYSTEM_NAMESPACE
from federation.cli.member_options import AllowedPlugins
from federation.cli.options import (
    DryRun,
    Files,
    HostContext,
    Kubeconfig,
    Recursive,
    SystemNamespace,
    Yes,
)
from federation.cli.placement_options import (
    AllClusters,
    Clusters,
    ClusterSelector,
    DefaultNamespace,
    NoAdopt,
    PolicyFile,
)


def register(app: typer.Typer) -> None:
    app.command()(apply)


def apply(
    files: Files,
    recursive: Recursive = False,
    namespace: DefaultNamespace = None,
    clusters: Clusters = None,
    selector: ClusterSelector = None,
    all_clusters: AllClusters = False,
    policy: PolicyFile = None,
    no_adopt: NoAdopt = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    plugins: AllowedPlugins = None,
    kubeconfig: Kubeconfig = None,
    context: HostContext = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """Put manifests, or a whole chart, on the fleet.

    Ordinary objects are wrapped, and get the types and namespaces they need.
    Federated resources are applied as they are. A placement, overrides and
    marks that you leave out stay as stored.

    It asks first if copies would be deleted or recreated, or if a name or a
    selector matches no member. --yes answers that, but approves no hold.

    Examples:
      federation apply -f app/ --selector region=eu
      helm template web ./chart --include-crds | federation apply -f - -n web
    """
    from federation.admin.federate.policy import choose_policy
    from federation.admin.federate.sources import from_files
    from federation.admin.host.connection import Host, on_host
    from federation.admin.manifests import read_manifests
    from federation.cli.applying import apply_bundle
    from federation.plan.wrap.builder import BundleOptions

    chosen = choose_policy(policy, clusters, selector, all_clusters, no_adopt)
    options = BundleOptions(chosen, namespace or "")
    manifests = read_manifests(files, recursive)

    async def run(host: Host) -> None:
        bundle = await from_files(host, manifests, options, plugins or ())
        await apply_bundle(
            host, bundle, overwrite=True, dry_run=dry_run, yes=yes, allowed_plugins=plugins or ()
        )

    on_host(kubeconfig, context, system_namespace, run)

"""PropagatedVersion: what each member held when we last looked. Bookkeeping only."""

from federation.objects import ResourceType, Wire

VERSIONS = ResourceType("core.kubefed.io", "v1alpha1", "propagatedversions", "PropagatedVersion")
CLUSTER_VERSIONS = ResourceType(
    "core.kubefed.io", "v1alpha1", "clusterpropagatedversions", "ClusterPropagatedVersion", False
)


class ClusterVersion(Wire):
    cluster_name: str
    version: str
    fingerprint: str = ""
    """An opaque digest of the copy's uid, its stamp and the names of our fields."""


class VersionStatus(Wire):
    template_version: str
    overrides_version: str
    cluster_versions: list[ClusterVersion] = []

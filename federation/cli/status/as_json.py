"""The status as JSON."""

import msgspec

from federation.admin.host.cache import Scene, ailment, is_drained, is_paused
from federation.admin.host.resource_cache import Found
from federation.admin.resources.wait import standing_of
from federation.api.cluster import Cluster
from federation.objects import Json


def document(scene: Scene, explained: bool) -> Json:
    def member(cluster: Cluster) -> Json:
        hold = cluster.status.held_removals
        return {
            "name": cluster.metadata.name,
            "ready": cluster.status.ready,
            "message": "" if cluster.status.ready else ailment(cluster),
            "kubernetesVersion": cluster.status.kubernetes_version,
            "labels": cluster.metadata.labels,
            "paused": is_paused(cluster),
            "drained": is_drained(cluster),
            "heldRemovals": hold.count if hold else 0,
        }

    def resource(found: Found) -> Json:
        metadata = found.resource.metadata
        return {
            "kind": found.config.spec.federated_type.kind,
            "namespace": metadata.namespace,
            "name": metadata.name,
            "generation": metadata.generation,
            "propagated": standing_of(found, ready=False).done,
            "deleting": found.resource.deleting,
            "paused": found.paused,
            "status": msgspec.to_builtins(found.status),
            **({"placement": msgspec.to_builtins(scene.verdicts(found))} if explained else {}),
        }

    members, controllers = scene.members, scene.controllers
    return {
        "controllers": None if controllers is None else len(controllers),
        "paused": scene.settings.config.paused,
        "members": None if members is None else [member(each) for each in members.values()],
        "resources": [resource(found) for found in scene.feed.resources()],
    }

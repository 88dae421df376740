import msgspec

from federation.admin.host import HostCache, TypedResource
from federation.admin.host.cache import is_drained, is_paused, not_ready_reason
from federation.admin.resources.wait import result_for
from federation.api.cluster import Cluster
from federation.objects import Json


def status_json(cache: HostCache, explained: bool) -> Json:
    def member(cluster: Cluster) -> Json:
        hold = cluster.status.held_removals
        return {
            "name": cluster.metadata.name,
            "ready": cluster.status.ready,
            "message": "" if cluster.status.ready else not_ready_reason(cluster),
            "kubernetesVersion": cluster.status.kubernetes_version,
            "labels": cluster.metadata.labels,
            "paused": is_paused(cluster),
            "drained": is_drained(cluster),
            "heldRemovals": hold.count if hold else 0,
        }

    def resource(typed: TypedResource) -> Json:
        metadata = typed.resource.metadata
        return {
            "kind": typed.config.spec.federated_type.kind,
            "namespace": metadata.namespace,
            "name": metadata.name,
            "generation": metadata.generation,
            "propagated": result_for(typed, ready=False).done,
            "deleting": typed.resource.deleting,
            "paused": typed.paused,
            "status": msgspec.to_builtins(typed.status),
            **({"placement": msgspec.to_builtins(cache.explanations(typed))} if explained else {}),
        }

    members, controllers = cache.members, cache.controllers
    return {
        "controllers": None if controllers is None else len(controllers),
        "paused": cache.settings.config.paused,
        "members": None if members is None else [member(each) for each in members.values()],
        "resources": [resource(typed) for typed in cache.resources()],
    }

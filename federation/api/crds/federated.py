"""The CRD of a Federated<Kind>."""

from collections.abc import Iterable

from federation.api.crds.definition import AGE, STATUS, column, condition, definition
from federation.api.defaults import DEFAULT_TYPES
from federation.api.federated import Spec, Status
from federation.api.markers import TARGET
from federation.api.typeconfig import TypeConfig, type_config_for
from federation.objects import Json, Object

CATEGORY = "federated"

_WORKLOADS = {"deployments.apps", "replicasets.apps", "statefulsets.apps", "replicationcontrollers"}
_REPLICAS = ".spec.template.spec.replicas"
_SCALE = {"scale": {"specReplicasPath": _REPLICAS, "statusReplicasPath": ".status.replicas"}}


class _Federated(Object):
    spec: Spec
    status: Status | None = None


def federated_crd(config: TypeConfig, target_short_names: Iterable[str] = ()) -> Json:
    """The template is free-form, so the members' schemas for the target may differ."""
    target = config.target
    scalable = target.name in _WORKLOADS
    crd = definition(
        config.federated,
        _Federated,
        f"A template for one {target.kind}, the members it goes to, and how it differs there.",
        short_names=[f"f{name}" for name in target_short_names],
        categories=[CATEGORY],
        subresources=STATUS | (_SCALE if scalable else {}),
        columns=[
            *([column("Replicas", _REPLICAS, "integer")] if scalable else []),
            column("Propagated", condition("Propagation", "status")),
            column("Ready", ".status.readyClusters"),
            column("Reason", condition("Propagation", "reason")),
            AGE,
            column("Rollout", ".status.rollout.phase", wide=True),
            column("Message", condition("Propagation", "message"), wide=True),
        ],
    )
    crd["metadata"]["annotations"] = {TARGET: target.name}
    return crd


def default_crds() -> list[Json]:
    return [federated_crd(type_config_for(t), names) for t, names in DEFAULT_TYPES.items()]

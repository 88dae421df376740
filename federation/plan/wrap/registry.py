"""Maps kinds to their federated types, with or without a host."""

from collections.abc import Iterable

import msgspec

from federation.api.crds.inference import type_of_crd
from federation.api.defaults import DEFAULT_TYPES
from federation.api.typeconfig import FEDERATED_GROUP, TYPE_CONFIGS, TypeConfig, type_config_for
from federation.objects import CRDS, Json, ResourceType
from federation.plan.wrap.manifest import Manifest
from federation.plan.wrap.portable import group_kind, group_of

# Kubernetes' own kinds that people write, by API version. A * marks a cluster-scoped one.
_BUILT_IN = {
    "v1": "ConfigMap Endpoints LimitRange Namespace* PersistentVolume* PersistentVolumeClaim Pod "
    "PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration* ValidatingAdmissionPolicy* "
    "ValidatingAdmissionPolicyBinding* ValidatingWebhookConfiguration*",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition*",
    "apiregistration.k8s.io/v1": "APIService*",
    "apps/v1": "DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "flowcontrol.apiserver.k8s.io/v1": "FlowSchema* PriorityLevelConfiguration*",
    "networking.k8s.io/v1": "Ingress IngressClass* NetworkPolicy",
    "node.k8s.io/v1": "RuntimeClass*",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole* ClusterRoleBinding* Role RoleBinding",
    "resource.k8s.io/v1": "DeviceClass* ResourceClaim ResourceClaimTemplate",
    "scheduling.k8s.io/v1": "PriorityClass*",
    "storage.k8s.io/v1": "CSIDriver* StorageClass* VolumeAttributesClass*",
}


def _built_in(api_version: str, entry: str) -> ResourceType:
    group, _, version = api_version.rpartition("/")
    kind = entry.removesuffix("*")
    plural = f"{kind.lower()}s".replace("sss", "sses").replace("tss", "ts").replace("cys", "cies")
    return ResourceType(group, version, plural, kind, namespaced=kind == entry)


BUILT_IN = [_built_in(api, entry) for api, kinds in _BUILT_IN.items() for entry in kinds.split()]


def built_in_type(kind: str) -> ResourceType:
    return next(type_ for type_ in BUILT_IN if type_.kind == kind)


def defined_by(crd: Manifest) -> ResourceType:
    try:
        return type_of_crd(crd.body)
    except msgspec.ValidationError as error:
        raise crd.error(
            f"the spec of this CRD is not one of apiextensions.k8s.io/v1: {error}"
        ) from None
    except ValueError:
        raise crd.error("this CRD has no versions; give it one") from None


def group_kind_of(type_: ResourceType) -> str:
    """The `group_kind` of this type's objects."""
    return f"{type_.kind}.{type_.group}".removesuffix(".")


CRD = group_kind_of(CRDS)


class TypeRegistry:
    def __init__(
        self,
        system_namespace: str,
        enabled: Iterable[TypeConfig] | None = None,
        served: Iterable[ResourceType] = (),
    ) -> None:
        """If `enabled` is None, the enabled types are those of a fresh install."""
        self.system_namespace = system_namespace
        self.added: list[TypeConfig] = []
        """The configs of the types that the input needs, but that are not enabled."""
        self._known = {group_kind_of(type_): type_ for type_ in (*BUILT_IN, *served)}
        self._configs: dict[str, TypeConfig] = {}
        defaults = (type_config_for(target, system_namespace) for target in DEFAULT_TYPES)
        for config in defaults if enabled is None else enabled:
            self.enable(config)

    def add_type(self, type_: ResourceType) -> None:
        self._known[group_kind_of(type_)] = type_

    def add_from_manifests(self, manifests: Iterable[Manifest]) -> None:
        for manifest in manifests:
            if group_kind(manifest.body) == CRD:
                self.add_type(defined_by(manifest))
            elif group_kind(manifest.body) == group_kind_of(TYPE_CONFIGS):
                try:
                    self.enable(msgspec.convert(manifest.body, TypeConfig))
                except msgspec.ValidationError as error:
                    raise manifest.error(f"not a valid FederatedTypeConfig: {error}") from None

    def enable(self, config: TypeConfig) -> None:
        self._configs[group_kind_of(config.target)] = config

    @property
    def configs(self) -> list[TypeConfig]:
        return list(self._configs.values())

    def knows(self, body: Json) -> bool:
        return bool(group_kind(body) in self._configs or self.type_of(body))

    def type_of(self, body: Json) -> ResourceType | None:
        """The type under which the host would store this object."""
        config = self._config_of(group_kind(body))
        known = config.federated if config else self._known.get(group_kind(body))
        return known and known.at(str(body["apiVersion"]).rpartition("/")[2])

    def is_ours(self, kind: str) -> bool:
        return kind.endswith(".kubefed.io") or self.is_federated(kind)

    def is_federated(self, kind: str) -> bool:
        return kind.endswith(f".{FEDERATED_GROUP}") or self._config_of(kind) is not None

    def _config_of(self, federated_type: str) -> TypeConfig | None:
        """The config of a type such as `FederatedService.types.kubefed.io`."""
        for config in self._configs.values():
            if group_kind_of(config.federated) == federated_type:
                return config
        return None

    def config_for(self, target: ResourceType) -> TypeConfig:
        if group_kind_of(target) not in self._configs:
            self.added.append(self._new_config(target))
            self.enable(self.added[-1])
        return self._configs[group_kind_of(target)]

    def config_for_object(self, body: Json) -> TypeConfig:
        """For an unknown kind, returns a guess that is good only for naming its federated kind."""
        if config := self._configs.get(group_kind(body)):
            return config
        if target := self.type_of(body):
            return self.config_for(target)
        return self._new_config(ResourceType(group_of(body), "", "", body["kind"]))

    def _new_config(self, target: ResourceType) -> TypeConfig:
        """A type whose federated name is taken, such as Knative's Service, gets its own group."""
        config = type_config_for(target, self.system_namespace)
        wanted = config.federated
        taken = [other.federated for other in self._configs.values()]
        taken += [type_config_for(r).federated for r in BUILT_IN if r.group != target.group]
        if any(
            other.group == wanted.group
            and (other.kind == wanted.kind or other.plural == wanted.plural)
            for other in taken
        ):
            group = f"{target.group or 'core'}.{FEDERATED_GROUP}"
            return type_config_for(target, self.system_namespace, group)
        return config

"""Builds everything that the host needs for a set of objects, in apply order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from federation.api.crds import federated_crd
from federation.api.typeconfig import TypeConfig
from federation.objects import Json
from federation.plan.errors import PlanError
from federation.plan.names import is_reserved
from federation.plan.wrap import charts
from federation.plan.wrap.bundle import Bundle, BundleItem
from federation.plan.wrap.manifest import Manifest
from federation.plan.wrap.policy import EVERYWHERE, Policy
from federation.plan.wrap.portable import display_name, group_kind, group_of, map_at, why_left_out
from federation.plan.wrap.registry import CRD, TypeRegistry, defined_by
from federation.plan.wrap.wrapping import pass_through, wrap

_IN_EVERY_CLUSTER = "default", "kube-system", "kube-public", "kube-node-lease"
_CREDENTIAL_KEYS = {"token", "tls.key", "value", "kubeconfig"}


@dataclass(frozen=True)
class BundleOptions:
    policy: Policy
    namespace: str = ""
    """For namespaced objects that name none."""
    with_types: bool = False
    with_namespaces: bool = False
    for_another_tool: bool = False
    """kubectl or a GitOps tool is to apply the result, and will overwrite and prune unasked."""
    own_namespaces: bool = False
    """The user says that no other application uses the namespaces of these objects."""


def build_bundle(
    manifests: Sequence[Manifest],
    registry: TypeRegistry,
    options: BundleOptions,
    autoscalers: Iterable[Json] = (),
) -> Bundle:
    """`autoscalers` are live ones, in addition to any among the manifests."""
    registry.add_from_manifests(manifests)
    builder = BundleBuilder(
        registry, options, [*autoscalers, *(manifest.body for manifest in manifests)]
    )
    for manifest in manifests:
        builder.add(manifest)
    return builder.finish()


class BundleBuilder:
    def __init__(self, registry: TypeRegistry, options: BundleOptions, bodies: list[Json]) -> None:
        self._registry = registry
        self._options = options
        self._items: dict[tuple[str, str, str], BundleItem] = {}
        self._notices: list[str] = []
        self._sources: dict[tuple[str, str, str], Manifest] = {}
        """The manifest that each wrapped item was made from."""
        self._hooks: list[str] = []
        self._namespaces: list[str] = []
        """Host Namespaces in the input that an earlier run of `federate` printed."""
        self._scaled = {
            (self._namespace(body), *charts.scale_target(body))
            for body in bodies
            if group_kind(body) in charts.AUTOSCALERS
        }
        self._placed_namespaces = {
            body["metadata"].get("name") for body in bodies if body["kind"] == "FederatedNamespace"
        }

    def add(self, manifest: Manifest) -> None:
        body = manifest.body
        if charts.is_non_install_hook(body):
            self._notices.append(
                f"left out {display_name(body)}: a {charts.hooks_of(body)[0]} hook"
            )
        elif reason := why_left_out(body):
            self._notices.append(f"left out {display_name(body)}: {reason}")
        elif not body["metadata"].get("name"):
            raise manifest.error(f"this {body['kind']} has no metadata.name; give it one")
        elif body == _never_pruned(_host_namespace(body["metadata"]["name"])):
            self._namespaces.append(body["metadata"]["name"])
            self._imply(body)
        elif self._is_for_the_host(body):
            own = pass_through(body, self._namespace(body), self._registry)
            self._keep(BundleItem(own, manifest.where))
            if self._options.policy.placement and self._registry.is_federated(group_kind(own)):
                self._notices.append(
                    "the placement given is for ordinary objects; federated ones keep their own"
                )
        else:
            try:
                item = BundleItem(self._wrap(body), manifest.where, wrapped=True)
            except PlanError as error:
                raise manifest.error(f"{display_name(body)}: {error}") from None
            earlier = self._sources.get(item.identity, manifest)
            if display_name(earlier.body) != display_name(body):
                raise manifest.error(
                    f"{display_name(body)} and {display_name(earlier.body)} would both be called "
                    f"{item.name}; rename one"
                )
            self._keep(item)
            self._sources[item.identity] = manifest

    def finish(self) -> Bundle:
        self._follow_renames()
        self._check_targets()
        if self._hooks:
            self._notices.append(
                "these install hooks become ordinary copies, which start with the rest and stay: "
                + ", ".join(self._hooks)
            )
        if self._options.with_namespaces:
            self._imply_namespaces()
        if self._options.with_types:
            self._imply_types()
        if self._options.for_another_tool:
            self._leave_out_shared_namespaces()
        items = sorted(self._items.values(), key=lambda item: item.stage)
        return Bundle(items, list(dict.fromkeys(self._notices)), self._registry)

    def _keep(self, item: BundleItem) -> None:
        if (earlier := self._items.get(item.identity)) and earlier.body != item.body:
            self._notices.append(
                f"{display_name(item.body)} is at {earlier.where} and {item.where}; the last counts"
            )
        self._items[item.identity] = item

    def _imply(self, body: Json, wrapped: bool = False) -> None:
        """Adds a dependency. Others may come to need it too, so tools must not prune it."""
        body = _never_pruned(body) if self._options.for_another_tool else body
        item = BundleItem(body, implied=True, wrapped=wrapped)
        self._items.setdefault(item.identity, item)

    def _namespace(self, body: Json) -> str:
        return str(body["metadata"].get("namespace") or self._options.namespace)

    def _is_for_the_host(self, body: Json) -> bool:
        """Federation's own objects pass through, so that our output can be our input."""
        kind, name = group_kind(body), body["metadata"]["name"]
        if kind == "Namespace":
            return name in self._placed_namespaces
        if kind == "Secret" and self._namespace(body) == self._registry.system_namespace:
            keys = {*map_at(body, "data"), *map_at(body, "stringData")}
            if credentials := bool(keys & _CREDENTIAL_KEYS):
                self._notices.append(
                    f"{display_name(body)} may open a member, so it stays on the host"
                )
            return credentials
        if kind == CRD:
            kind = f"{body['spec']['names']['kind']}.{body['spec']['group']}"
        return self._registry.is_ours(kind)

    def _wrap(self, body: Json) -> Json:
        if not self._registry.knows(body) and "." not in group_of(body):
            # The group of a CRD has a dot, so no cluster can have added this kind.
            raise PlanError(f"{body['apiVersion']} has no such kind; check the spelling of both")
        config = self._registry.config_for_object(body)
        self._add_notices(body, config)
        return wrap(body, self._namespace(body), config, self._options.policy, self._scaled)

    def _add_notices(self, body: Json, config: TypeConfig) -> None:
        if charts.hooks_of(body) and body["kind"] in ("Job", "Pod"):
            self._hooks.append(display_name(body))
        if config.spec.propagation == "Disabled":
            name = config.metadata.name
            self._notices.append(f"{name} is disabled; run `federation enable {name}` to propagate")
        if self._options.with_types and not self._registry.knows(body):
            self._notices.append(
                f"no definition for {group_kind(body)}, whose CRD is not in the input; "
                f"add the CRD, or run `federation enable {group_kind(body).lower()}`"
            )

    def _follow_renames(self) -> None:
        renamed = {}
        for (_, namespace, name), source in self._sources.items():
            if name != (before := source.body["metadata"]["name"]):
                renamed[f"{source.body['kind']}/{namespace}/{before}"] = name
                self._notices.append(
                    f"renamed {display_name(source.body)} to {name}, "
                    "as the host cannot store that name"
                )
        wrapped = [self._items[identity] for identity in self._sources]
        templates = [(item.namespace, map_at(item.body, "spec", "template")) for item in wrapped]
        charts.follow_renamed_roles(templates, renamed)

    def _check_targets(self) -> None:
        wrapped = [
            (source.body["kind"], namespace, source.body["metadata"]["name"])
            for (_, namespace, _), source in self._sources.items()
        ]
        for number, rule in enumerate(self._options.policy.rules, 1):
            if not any(rule.matches(*identity) for identity in wrapped):
                self._notices.append(f"override {number} of the policy matches no object")

    def _imply_namespaces(self) -> None:
        used = (namespace for _, namespace, _ in self._sources if namespace)
        for name in dict.fromkeys([*used, *self._namespaces]):
            namespace = _host_namespace(name)
            if self._is_in_every_cluster(name):
                # Many applications share it, so one of them must not narrow its placement.
                spec = Policy(EVERYWHERE).spec_for("Namespace", name, name)
                self._imply(self._wrap(namespace) | {"spec": spec})
                continue
            self._imply(namespace)
            self._imply(self._wrap(namespace), wrapped=True)
            if is_reserved(name, self._registry.system_namespace):
                self._notices.append(f"create {name} in each member; kube-* is never written")

    def _is_in_every_cluster(self, namespace: str) -> bool:
        return namespace in (*_IN_EVERY_CLUSTER, self._registry.system_namespace)

    def _leave_out_shared_namespaces(self) -> None:
        """Printing any placement, even none, would replace the one that other applications use."""
        namespaces = [e for e in self._items.values() if e.body["kind"] == "FederatedNamespace"]
        if {group_kind(source.body) for source in self._sources.values()} == {"Namespace"}:
            return  # Namespaces are all that was asked for.
        for item in (item for item in namespaces if item.wrapped or item.implied):
            ownable = not self._is_in_every_cluster(item.name)
            if not (ownable and self._options.own_namespaces):
                del self._items[item.identity]
                self._notices.append(
                    f"left out {display_name(item.body)}: other applications may share it; "
                    f"run `federation federate namespace {item.name}` once"
                    + ", or add --own-namespaces"
                    * ownable
                )

    def _imply_types(self) -> None:
        for source in self._sources.values():
            if group_kind(source.body) == CRD:
                self._registry.config_for(defined_by(source))
        for config in self._registry.added:
            self._imply(federated_crd(config))
            self._imply(config.manifest())


def _host_namespace(name: str) -> Json:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def _never_pruned(body: Json) -> Json:
    annotations = map_at(body, "metadata", "annotations") | charts.NEVER_PRUNED
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}

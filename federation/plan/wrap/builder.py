"""Everything that the host needs for a lot of objects, in the order to apply it. No I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from federation.api.crds import federated_crd
from federation.api.typeconfig import TypeConfig
from federation.objects import Json
from federation.plan.errors import PlanError
from federation.plan.names import is_reserved
from federation.plan.wrap import charts
from federation.plan.wrap.bundle import Bundle, Entry
from federation.plan.wrap.manifest import Document
from federation.plan.wrap.policy import EVERYWHERE, Policy
from federation.plan.wrap.portable import at, group_of, label_of, type_of, why_left_out
from federation.plan.wrap.registry import CRD, Kinds, defined_by
from federation.plan.wrap.wrapping import pass_through, wrap

_IN_EVERY_CLUSTER = "default", "kube-system", "kube-public", "kube-node-lease"
_CREDENTIAL_KEYS = {"token", "tls.key", "value", "kubeconfig"}


@dataclass(frozen=True)
class Request:
    policy: Policy
    namespace: str = ""
    """For namespaced objects that name none."""
    with_types: bool = False
    with_namespaces: bool = False
    for_another_tool: bool = False
    """kubectl or a GitOps tool is to apply the result, and will overwrite and prune unasked."""
    own_namespaces: bool = False
    """The user says that no other application uses the namespaces of these objects."""


def bundle(
    documents: Sequence[Document], kinds: Kinds, request: Request, autoscalers: Iterable[Json] = ()
) -> Bundle:
    """`autoscalers` are those that the caller knows of, beside any among the documents."""
    kinds.learn_from(documents)
    lot = _Lot(kinds, request, [*autoscalers, *(document.body for document in documents)])
    for document in documents:
        lot.add(document)
    return lot.finish()


class _Lot:
    def __init__(self, kinds: Kinds, request: Request, bodies: list[Json]) -> None:
        self._kinds = kinds
        self._request = request
        self._entries: dict[tuple[str, str, str], Entry] = {}
        self._notices: list[str] = []
        self._sources: dict[tuple[str, str, str], Document] = {}
        """What each entry that we wrapped was made from."""
        self._hooks: list[str] = []
        self._namespaces: list[str] = []
        """Those that an earlier run printed for the host."""
        self._scaled = {
            (self._namespace(body), *charts.scale_target(body))
            for body in bodies
            if type_of(body) in charts.AUTOSCALERS
        }
        self._placed_namespaces = {
            body["metadata"].get("name") for body in bodies if body["kind"] == "FederatedNamespace"
        }

    def add(self, document: Document) -> None:
        body = document.body
        if charts.is_for_another_time(body):
            self._notices.append(f"left out {label_of(body)}: a {charts.hooks_of(body)[0]} hook")
        elif reason := why_left_out(body):
            self._notices.append(f"left out {label_of(body)}: {reason}")
        elif not body["metadata"].get("name"):
            raise document.error(f"this {body['kind']} has no metadata.name; give it one")
        elif body == _never_pruned(_host_namespace(body["metadata"]["name"])):
            self._namespaces.append(body["metadata"]["name"])
            self._imply(body)
        elif self._is_for_the_host(body):
            own = pass_through(body, self._namespace(body), self._kinds)
            self._keep(Entry(own, document.where))
            if self._request.policy.placement and self._kinds.is_federated(type_of(own)):
                self._notices.append(
                    "the placement given is for ordinary objects; federated ones keep their own"
                )
        else:
            try:
                entry = Entry(self._wrap(body), document.where, wrapped=True)
            except PlanError as error:
                raise document.error(f"{label_of(body)}: {error}") from None
            earlier = self._sources.get(entry.identity, document)
            if label_of(earlier.body) != label_of(body):
                raise document.error(
                    f"{label_of(body)} and {label_of(earlier.body)} would both be called "
                    f"{entry.name}; rename one"
                )
            self._keep(entry)
            self._sources[entry.identity] = document

    def finish(self) -> Bundle:
        self._follow_renames()
        self._check_targets()
        if self._hooks:
            self._notices.append(
                "these install hooks become ordinary copies, which start with the rest and stay: "
                + ", ".join(self._hooks)
            )
        if self._request.with_namespaces:
            self._imply_namespaces()
        if self._request.with_types:
            self._imply_types()
        if self._request.for_another_tool:
            self._leave_out_shared_namespaces()
        entries = sorted(self._entries.values(), key=lambda entry: entry.stage)
        return Bundle(entries, list(dict.fromkeys(self._notices)), self._kinds)

    def _keep(self, entry: Entry) -> None:
        if (earlier := self._entries.get(entry.identity)) and earlier.body != entry.body:
            self._notices.append(
                f"{label_of(entry.body)} is at {earlier.where} and {entry.where}; the last counts"
            )
        self._entries[entry.identity] = entry

    def _imply(self, body: Json, wrapped: bool = False) -> None:
        """Others may come to depend on it, so it must outlive the input that brought it."""
        body = _never_pruned(body) if self._request.for_another_tool else body
        entry = Entry(body, implied=True, wrapped=wrapped)
        self._entries.setdefault(entry.identity, entry)

    def _namespace(self, body: Json) -> str:
        return str(body["metadata"].get("namespace") or self._request.namespace)

    def _is_for_the_host(self, body: Json) -> bool:
        """Federation's own objects pass through, so that our output can be our input."""
        kind, name = type_of(body), body["metadata"]["name"]
        if kind == "Namespace":
            return name in self._placed_namespaces
        if kind == "Secret" and self._namespace(body) == self._kinds.system_namespace:
            keys = {*at(body, "data"), *at(body, "stringData")}
            if credentials := bool(keys & _CREDENTIAL_KEYS):
                self._notices.append(f"{label_of(body)} may open a member, so it stays on the host")
            return credentials
        if kind == CRD:
            kind = f"{body['spec']['names']['kind']}.{body['spec']['group']}"
        return self._kinds.is_ours(kind)

    def _wrap(self, body: Json) -> Json:
        if not self._kinds.knows(body) and "." not in group_of(body):
            # The group of a CRD has a dot, so no cluster can have added this kind.
            raise PlanError(f"{body['apiVersion']} has no such kind; check the spelling of both")
        config = self._kinds.wrapping(body)
        self._remark_on(body, config)
        return wrap(body, self._namespace(body), config, self._request.policy, self._scaled)

    def _remark_on(self, body: Json, config: TypeConfig) -> None:
        if charts.hooks_of(body) and body["kind"] in ("Job", "Pod"):
            self._hooks.append(label_of(body))
        if config.spec.propagation == "Disabled":
            name = config.metadata.name
            self._notices.append(f"{name} is disabled; run `federation enable {name}` to propagate")
        if self._request.with_types and not self._kinds.knows(body):
            self._notices.append(
                f"no definition for {type_of(body)}, whose CRD is not in the input; "
                f"add the CRD, or run `federation enable {type_of(body).lower()}`"
            )

    def _follow_renames(self) -> None:
        renamed = {}
        for (_, namespace, name), source in self._sources.items():
            if name != (before := source.body["metadata"]["name"]):
                renamed[f"{source.body['kind']}/{namespace}/{before}"] = name
                self._notices.append(
                    f"renamed {label_of(source.body)} to {name}, as the host cannot store that name"
                )
        wrapped = [self._entries[identity] for identity in self._sources]
        templates = [(entry.namespace, at(entry.body, "spec", "template")) for entry in wrapped]
        charts.follow_renamed_roles(templates, renamed)

    def _check_targets(self) -> None:
        wrapped = [
            (source.body["kind"], namespace, source.body["metadata"]["name"])
            for (_, namespace, _), source in self._sources.items()
        ]
        for number, rule in enumerate(self._request.policy.rules, 1):
            if not any(rule.matches(*identity) for identity in wrapped):
                self._notices.append(f"override {number} of the policy matches no object")

    def _imply_namespaces(self) -> None:
        used = (namespace for _, namespace, _ in self._sources if namespace)
        for name in dict.fromkeys([*used, *self._namespaces]):
            namespace = _host_namespace(name)
            if self._is_in_every_cluster(name):
                # Many lots share it, so one lot must not narrow it.
                spec = Policy(EVERYWHERE).spec_for("Namespace", name, name)
                self._imply(self._wrap(namespace) | {"spec": spec})
                continue
            self._imply(namespace)
            self._imply(self._wrap(namespace), wrapped=True)
            if is_reserved(name, self._kinds.system_namespace):
                self._notices.append(f"create {name} in each member; kube-* is never written")

    def _is_in_every_cluster(self, namespace: str) -> bool:
        return namespace in (*_IN_EVERY_CLUSTER, self._kinds.system_namespace)

    def _leave_out_shared_namespaces(self) -> None:
        """Whatever placement we printed, even none, would replace the one that others rely on."""
        namespaces = [e for e in self._entries.values() if e.body["kind"] == "FederatedNamespace"]
        if {type_of(source.body) for source in self._sources.values()} == {"Namespace"}:
            return  # Namespaces are all that was asked for.
        for entry in (entry for entry in namespaces if entry.wrapped or entry.implied):
            ownable = not self._is_in_every_cluster(entry.name)
            if not (ownable and self._request.own_namespaces):
                del self._entries[entry.identity]
                self._notices.append(
                    f"left out {label_of(entry.body)}: other applications may share it; "
                    f"run `federation federate namespace {entry.name}` once"
                    + ", or add --own-namespaces"
                    * ownable
                )

    def _imply_types(self) -> None:
        for source in self._sources.values():
            if type_of(source.body) == CRD:
                self._kinds.config_for(defined_by(source))
        for config in self._kinds.added:
            self._imply(federated_crd(config))
            self._imply(config.manifest())


def _host_namespace(name: str) -> Json:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def _never_pruned(body: Json) -> Json:
    annotations = at(body, "metadata", "annotations") | charts.NEVER_PRUNED
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}

"""The service account that `join` makes in a member, and its rights. The names are KubeFed's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from federation.clusters.tokens import SERVICE_ACCOUNTS
from federation.kube.client import METADATA, Client
from federation.objects import NAMESPACES, SECRETS, Json, Key, Object, ResourceType

_RBAC = "rbac.authorization.k8s.io"
ROLES = ResourceType(_RBAC, "v1", "roles", "Role")
ROLE_BINDINGS = ResourceType(_RBAC, "v1", "rolebindings", "RoleBinding")
CLUSTER_ROLES = ResourceType(_RBAC, "v1", "clusterroles", "ClusterRole", False)
CLUSTER_ROLE_BINDINGS = ResourceType(
    _RBAC, "v1", "clusterrolebindings", "ClusterRoleBinding", False
)

_PREFIX = "kubefed-controller-manager"
SYNC_VERBS = ["get", "list", "watch", "create", "patch", "delete"]
_SCHEDULED = {"deployments.apps", "replicasets.apps"}
_URLS = ["/healthz", "/version", "/api", "/api/*", "/apis", "/apis/*", "/openapi/*"]


@dataclass(frozen=True)
class Ref:
    resource: ResourceType
    key: Key

    def __str__(self) -> str:
        return f"{self.resource.kind} {'/'.join(filter(None, self.key))}"

    def manifest(self, metadata: Json | None = None, **body: object) -> Json:
        namespace, name = self.key
        names = {"name": name, "namespace": namespace} if namespace else {"name": name}
        return {
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "metadata": names | (metadata or {}),
            **body,
        }


async def present(client: Client, refs: Iterable[Ref]) -> list[Ref]:
    return [ref for ref in refs if await client.get(ref.resource, ref.key, METADATA)]


class _Binding(Object):
    subjects: list[Json] = []


@dataclass(frozen=True)
class Account:
    namespace: str
    name: str

    @property
    def home(self) -> Ref:
        return Ref(NAMESPACES, ("", self.namespace))

    @property
    def service_account(self) -> Ref:
        return Ref(SERVICE_ACCOUNTS, (self.namespace, self.name))

    @property
    def token_secret(self) -> Ref:
        return Ref(SECRETS, (self.namespace, self.name))

    def manifests(
        self, within: str, types: Sequence[ResourceType] | None, renewable: bool
    ) -> dict[Ref, Json]:
        """In the order to apply them. The rights end at the namespace and the types, if given."""
        found = {ref: ref.manifest() for ref in (self.home, self.service_account)}
        rules = {within: [_rule("*", "*", ["*"])] if types is None else _rules_for(types, within)}
        if renewable:
            renewal = _rule("", "serviceaccounts/token", ["create"], self.name)
            rules.setdefault(self.namespace, []).append(renewal)
        else:
            found[self.token_secret] = self.token_secret.manifest(
                {"annotations": {"kubernetes.io/service-account.name": self.name}},
                type="kubernetes.io/service-account-token",
            )
        urls = {"nonResourceURLs": _URLS, "verbs": ["get"]}
        if within:
            place = Ref(NAMESPACES, ("", within))
            found |= {place: place.manifest()} | self._granted(("", self._health_name), [urls])
        else:
            rules[""].append(urls)
        for namespace, granted in rules.items():
            found |= self._granted((namespace, self._grant_name), granted)
        return found

    async def find(self, member: Client) -> list[Ref]:
        """All that any join has made for it, in the order to delete it.

        A binding's subject decides: a control plane in another namespace may use the same names.
        """
        refs: list[Ref] = []
        for kind, name in (
            (CLUSTER_ROLE_BINDINGS, self._grant_name),
            (CLUSTER_ROLE_BINDINGS, self._health_name),
            (ROLE_BINDINGS, self._grant_name),
        ):
            named = {"fieldSelector": f"metadata.name={name}"}
            for binding in await member.list_all(kind, _Binding, "", named):
                if self._subject in binding.subjects:
                    refs += _role_and_binding(binding.key)
        return await present(member, [*refs, self.token_secret, self.service_account])

    @property
    def _grant_name(self) -> str:
        return f"{_PREFIX}:{self.name}"

    @property
    def _health_name(self) -> str:
        return f"{_PREFIX}:{self.namespace}:healthcheck-{self.name}"

    @property
    def _subject(self) -> Json:
        return {"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace}

    def _granted(self, key: Key, rules: list[Json]) -> dict[Ref, Json]:
        role, binding = _role_and_binding(key)
        role_ref = {"apiGroup": _RBAC, "kind": role.resource.kind, "name": role.key[1]}
        return {
            role: role.manifest(rules=rules),
            binding: binding.manifest(roleRef=role_ref, subjects=[self._subject]),
        }


def _role_and_binding(key: Key) -> tuple[Ref, Ref]:
    role, binding = (ROLES, ROLE_BINDINGS) if key[0] else (CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS)
    return Ref(role, key), Ref(binding, key)


def _rules_for(types: Iterable[ResourceType], within: str) -> list[Json]:
    usable = [target for target in types if target.namespaced or not within]
    rules = [_rule(target.group, target.plural, SYNC_VERBS) for target in usable]
    rules.append(_rule("", "namespaces", ["get"], within or "kube-system"))  # Its identity.
    if any(target.name in _SCHEDULED for target in usable):
        rules.append(_rule("", "pods", ["list"]))
    return rules


def _rule(group: str, plural: str, verbs: list[str], only: str = "") -> Json:
    rule = {"apiGroups": [group], "resources": [plural], "verbs": list(verbs)}
    return rule | {"resourceNames": [only]} if only else rule

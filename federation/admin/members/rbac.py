"""The service account that `join` makes in a member, and its rights. The names are KubeFed's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from federation.clusters.tokens import SERVICE_ACCOUNTS
from federation.kube.client import METADATA, Client
from federation.objects import NAMESPACES, SECRETS, Json, Key, Object, ResourceType
from federation.plan.wrap.registry import built_in_type

_RBAC = "rbac.authorization.k8s.io"
ROLES, ROLE_BINDINGS = map(built_in_type, ("Role", "RoleBinding"))
CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS = map(built_in_type, ("ClusterRole", "ClusterRoleBinding"))

_PREFIX = "kubefed-controller-manager"
SYNC_VERBS = ["get", "list", "watch", "create", "patch", "delete"]
_SCHEDULED = {"deployments.apps", "replicasets.apps"}
_URLS = ["/healthz", "/version", "/api", "/api/*", "/apis", "/apis/*", "/openapi/*"]


@dataclass(frozen=True)
class ObjectRef:
    type: ResourceType
    key: Key

    def __str__(self) -> str:
        return f"{self.type.kind} {'/'.join(filter(None, self.key))}"

    def manifest(self, metadata: Json | None = None, **body: object) -> Json:
        namespace, name = self.key
        names = {"name": name, "namespace": namespace} if namespace else {"name": name}
        return {
            "apiVersion": self.type.api_version,
            "kind": self.type.kind,
            "metadata": names | (metadata or {}),
            **body,
        }


async def existing(client: Client, refs: Iterable[ObjectRef]) -> list[ObjectRef]:
    return [ref for ref in refs if await client.get(ref.type, ref.key, METADATA)]


class _Binding(Object):
    subjects: list[Json] = []


@dataclass(frozen=True)
class MemberAccount:
    namespace: str
    name: str

    @property
    def service_account(self) -> ObjectRef:
        return ObjectRef(SERVICE_ACCOUNTS, (self.namespace, self.name))

    @property
    def token_secret(self) -> ObjectRef:
        return ObjectRef(SECRETS, (self.namespace, self.name))

    def manifests(
        self, within: str, types: Sequence[ResourceType] | None, renewable: bool
    ) -> dict[ObjectRef, Json]:
        """In apply order. The rights are limited to the namespace and the types, if given."""
        own_namespace = ObjectRef(NAMESPACES, ("", self.namespace))
        found = {ref: ref.manifest() for ref in (own_namespace, self.service_account)}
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
            place = ObjectRef(NAMESPACES, ("", within))
            found |= {place: place.manifest()} | self._granted(("", self._health_name), [urls])
        else:
            rules[""].append(urls)
        for namespace, granted in rules.items():
            found |= self._granted((namespace, self._grant_name), granted)
        return found

    async def find(self, member: Client) -> list[ObjectRef]:
        """Every object that a join has created for this account, in the order to delete them.

        Bindings are matched by subject, since another control plane may use the same names.
        """
        refs: list[ObjectRef] = []
        for type_, name in (
            (CLUSTER_ROLE_BINDINGS, self._grant_name),
            (CLUSTER_ROLE_BINDINGS, self._health_name),
            (ROLE_BINDINGS, self._grant_name),
        ):
            named = {"fieldSelector": f"metadata.name={name}"}
            for binding in await member.list_all(type_, _Binding, "", named):
                if self._subject in binding.subjects:
                    refs += _role_and_binding(binding.key)
        return await existing(member, [*refs, self.token_secret, self.service_account])

    @property
    def _grant_name(self) -> str:
        return f"{_PREFIX}:{self.name}"

    @property
    def _health_name(self) -> str:
        return f"{_PREFIX}:{self.namespace}:healthcheck-{self.name}"

    @property
    def _subject(self) -> Json:
        return {"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace}

    def _granted(self, key: Key, rules: list[Json]) -> dict[ObjectRef, Json]:
        role, binding = _role_and_binding(key)
        role_ref = {"apiGroup": _RBAC, "kind": role.type.kind, "name": role.key[1]}
        return {
            role: role.manifest(rules=rules),
            binding: binding.manifest(roleRef=role_ref, subjects=[self._subject]),
        }


def _role_and_binding(key: Key) -> tuple[ObjectRef, ObjectRef]:
    role, binding = (ROLES, ROLE_BINDINGS) if key[0] else (CLUSTER_ROLES, CLUSTER_ROLE_BINDINGS)
    return ObjectRef(role, key), ObjectRef(binding, key)


def _rules_for(types: Iterable[ResourceType], within: str) -> list[Json]:
    usable = [target for target in types if target.namespaced or not within]
    rules = [_rule(target.group, target.plural, SYNC_VERBS) for target in usable]
    rules.append(_rule("", "namespaces", ["get"], within or "kube-system"))  # For its identity.
    if any(target.name in _SCHEDULED for target in usable):
        rules.append(_rule("", "pods", ["list"]))
    return rules


def _rule(group: str, plural: str, verbs: list[str], only: str = "") -> Json:
    rule = {"apiGroups": [group], "resources": [plural], "verbs": list(verbs)}
    return rule | {"resourceNames": [only]} if only else rule

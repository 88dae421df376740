"""Short ways to federate an object to one member, and to edit it."""

from dataclasses import dataclass

from tests.e2e.harness import Fleet, federated

_CLUSTER_SCOPED = {
    "ClusterRole",
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
    "ValidatingWebhookConfiguration",
}


@dataclass
class App:
    fleet: Fleet
    kind: str
    resource: dict

    @property
    def name(self):
        return self.resource["metadata"]["name"]

    @property
    def copy(self):
        namespace = self.resource["metadata"].get("namespace")
        return self.fleet.member1.get(self.kind, namespace, self.name)

    def edit(self, template, **spec):
        """Merges into the template, waits, and returns the copy."""
        self.fleet.propagated(self.submit(template, **spec))
        return self.copy

    def submit(self, template, **spec):
        return self.fleet.host.patch(self.resource, {"spec": {"template": template, **spec}})

    def reports(self, status):
        """Waits for that status of the member, and returns its message."""
        return self.fleet.cluster_status(self.resource, "member1", status).get("message")


@dataclass
class MemberNamespace:
    """A namespace of member1, and the name for objects that are given none."""

    fleet: Fleet
    namespace: str
    name: str = "app"

    @property
    def member(self):
        return self.fleet.member1

    def federate(self, kind, template, name=None, wait=True, **options):
        namespace = None if kind in _CLUSTER_SCOPED else self.namespace
        resource = federated(
            kind, namespace, name or self.name, template, clusters=["member1"], **options
        )
        self.fleet.host.create(resource)
        if wait:
            self.fleet.propagated(resource)
        return App(self.fleet, kind, resource)

    def manifest(self, api_version, kind, body, name=None):
        metadata = {**body.get("metadata", {}), "name": name or self.name}
        metadata["namespace"] = self.namespace
        return body | {"apiVersion": api_version, "kind": kind, "metadata": metadata}

    def create(self, *manifest, manager=None):
        """Creates an object directly in the member."""
        return self.member.create(self.manifest(*manifest), manager)

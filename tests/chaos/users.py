"""What people do to the host and to the members. They reach the servers directly."""

import itertools
import json

from tests.chaos import model, rollouts, tenant
from tests.chaos.model import (
    ADOPT,
    APPROVE,
    MANAGED,
    ORPHAN,
    PAUSED,
    PROTECTED,
    STAMP,
    Expectation,
    key_of,
)
from tests.e2e.harness import SYSTEM, ApiError, federated

_REGIONS = "eu", "us"
_KINDS = "ConfigMap", "ConfigMap", "Secret", "Deployment"
_NAMES = "abcdef"
_OTHER_STAMP = json.dumps({"federation": "other", "uid": "1", "generation": 1, "hash": "1"})
_FOREIGN = {
    "unmanaged": {},
    "opted out": {"labels": {MANAGED: "false"}},
    "opted out of KubeFed": {"labels": {"kubefed.io/managed": "false"}},
    "another federation's": {"labels": {MANAGED: "true"}, "annotations": {STAMP: _OTHER_STAMP}},
}


class Users:
    """Each action returns what it did, or None if it found nothing to do."""

    def __init__(self, testbed, timeline, random):
        self._testbed = testbed
        self._host = testbed.host
        self._timeline = timeline
        self._random = random
        self._values = (f"v{n}" for n in itertools.count(1))
        self._namespaces = [name for name in model.NAMESPACES if name != rollouts.NAMESPACE]
        self._actions = {
            self.create: 14,
            self.edit_template: 16,
            self.edit_placement: 12,
            self.misplace_several: 3,
            self.edit_override: 5,
            self.toggle_annotation: 6,
            self.delete: 8,
            self.force_delete: 1,
            self.edit_namespace: 2,
            self.unfederate_namespace: 0.5,
            self.federate_namespace: 4,
            self.relabel_member: 2,
            self.approve_removals: 1,
            self.approve_own_removals: 2,
            self.delete_orphaning: 1,
            self.plant_foreign_object: 10,
            self.tamper: 12,
            self.roll_out: 6,
            self.write_as_a_tenant: 3,
        }

    def set_up(self):
        for name in self._testbed.clusters:
            self.join(name)
        for name in model.NAMESPACES:
            self._host.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            self._federate(name)
        for resource in rollouts.staged_resources():
            self._create(resource)
        tenant.set_up(self._host)
        for _ in range(30):
            self._try(self.create)

    def act(self):
        """Returns whether anything was done."""
        (action,) = self._random.choices(list(self._actions), list(self._actions.values()))
        in_member = action in (self.plant_foreign_object, self.tamper)
        return (in_member or self._host not in self._testbed.down) and self._try(action)

    def join(self, name):
        labels = self._labels(name)
        with self._timeline.edit() as state:
            self._testbed.join(name, labels)
            state.members[name] = labels

    def unjoin(self, name):
        with self._timeline.edit() as state:
            self._testbed.fleet.unjoin(name)
            del state.members[name]

    def create(self):
        key = kind, namespace, name = self._any_key(self._namespaces)
        if key in self._timeline.now.resources:
            return None
        marks = {ADOPT: "false"} if self._random.random() < 0.2 else None
        body = model.template(kind, next(self._values))
        resource = federated(kind, namespace, name, body, annotations=marks)
        resource["spec"]["placement"] = self._placement()
        return self._create(resource)

    def edit_template(self, resource=None):
        if resource := resource or self._any_resource():
            body = model.template(key_of(resource)[0], next(self._values))
            return self._set(resource, "/spec/template", body)

    def edit_placement(self):
        if resource := self._any_resource():
            return self._set(resource, "/spec/placement", self._placement())

    def misplace_several(self):
        """Misplaces several resources at once, as an apply with a mistyped selector would."""
        namespace = self._random.choice(self._namespaces)
        resources = self._timeline.now.resources
        keys = [key for key in resources if key[1] == namespace and key[0] != "Namespace"]
        typo = {"clusterSelector": {"matchLabels": {"region": "typo"}}}
        done = [self._set(resources[key], "/spec/placement", typo) for key in keys[:6]]
        return "; ".join(done)

    def edit_override(self):
        if resource := self._any_resource():
            kind = key_of(resource)[0]
            path = model.NOWHERE if self._random.random() < 0.25 else model.VALUE_PATHS[kind]
            operation = {"path": path, "value": model.stored(kind, next(self._values))}
            override = {"clusterName": self._any_cluster().name, "clusterOverrides": [operation]}
            return self._set(resource, "/spec/overrides", self._random.choice([[override], []]))

    def toggle_annotation(self):
        if resource := self._any_resource():
            marks = dict(resource["metadata"].get("annotations", {}))
            name = PAUSED if PAUSED in marks else self._random.choice([ORPHAN, PROTECTED, PAUSED])
            if not marks.pop(name, None):
                marks[name] = "true"
            return self._set(resource, "/metadata/annotations", marks)

    def delete(self):
        resource = self._any_resource()
        if resource and not any(model.annotation(resource, mark) for mark in (PROTECTED, PAUSED)):
            orphan = model.annotation(resource, ORPHAN)
            return self._delete(resource, Expectation.RELEASE if orphan else Expectation.DELETE)

    def delete_orphaning(self):
        """The host refuses this. If it did not, the resource would stay: no collector runs."""
        resource = self._any_resource()
        if resource and not resource["metadata"].get("annotations"):
            return self._delete(resource, Expectation.RELEASE, propagationPolicy="Orphan")

    def force_delete(self):
        resource = self._any_resource()
        if resource and not resource["metadata"].get("annotations"):
            done = self._delete(resource, Expectation.DELETE_OR_RELEASE)
            self._testbed.note(done)
            self._host.patch(resource, {"metadata": {"finalizers": None}})
            return "and forces its finalizer off"

    def edit_namespace(self):
        if namespace := self._any_resource(namespaces=True):
            placement = self._random.choice([self._placement(), {"clusterSelector": {}}])
            return self._set(namespace, "/spec/placement", placement)

    def unfederate_namespace(self):
        if namespace := self._any_resource(namespaces=True):
            return self._delete(namespace, Expectation.DELETE)

    def federate_namespace(self):
        for name in self._namespaces:
            if ("Namespace", name, name) not in self._timeline.now.resources:
                return self._federate(name)

    def roll_out(self):
        resource = self._timeline.now.resources[self._any_staged_key()]
        value = next(self._values).replace("v", self._random.choice(["v", "v", "bad"]))
        return self._set(resource, "/spec/template", model.template("Deployment", value))

    def write_as_a_tenant(self):
        sort = self._random.choice(list(tenant.SPECS))
        tenant.write(self._host, sort, next(self._values))
        self._testbed.counts["edits by a troublesome tenant"] += 1
        return f"writes a resource that is {sort}"

    def relabel_member(self):
        name = self._any_cluster().name
        labels = self._labels(name)
        with self._timeline.edit() as state:
            self._host.patch("KubeFedCluster", SYSTEM, name, {"metadata": {"labels": labels}})
            state.members[name] = labels
        return f"labels {name} {labels}"

    def approve_removals(self):
        for member in self._host.list("KubeFedCluster", SYSTEM):
            if held := member.get("status", {}).get("heldRemovals"):
                marks = {APPROVE: held["token"]}
                if not marks.items() <= member["metadata"].get("annotations", {}).items():
                    self._host.patch(member, {"metadata": {"annotations": marks}})
                    self._testbed.counts["holds approved"] += 1
                    return f"approves {held} in {member['metadata']['name']}"

    def approve_own_removals(self):
        for kind in dict.fromkeys(_KINDS):
            for resource in self._host.list(f"Federated{kind}"):
                entries = resource.get("status", {}).get("clusters", [])
                if tokens := ",".join(
                    entry["hold"]["token"] for entry in entries if "hold" in entry
                ):
                    self._host.patch(resource, {"metadata": {"annotations": {APPROVE: tokens}}})
                    self._testbed.counts["holds approved by their owners"] += 1
                    return f"approves the holds of {key_of(resource)}"

    def plant_foreign_object(self):
        # The first namespace gets none, so that it is sometimes empty enough to be deleted.
        key = kind, namespace, name = self._any_key(self._namespaces[1:])
        cluster, sort = self._any_cluster(), self._random.choice(list(_FOREIGN))
        if self._is_safe_to_enter(cluster, key):
            header = {"apiVersion": "apps/v1" if kind == "Deployment" else "v1", "kind": kind}
            metadata = {"name": name, "namespace": namespace} | _FOREIGN[sort]
            cluster.create(header | {"metadata": metadata} | model.template(kind, "foreign"))
            return f"creates {key} in {cluster.name}, {sort}"

    def tamper(self):
        """Edits, deletes or opts out whatever is there."""
        key, cluster = self._any_key(self._namespaces), self._any_cluster()
        key = self._any_staged_key() if self._random.random() < 0.1 else key
        if not (self._is_safe_to_enter(cluster, key) and (obj := cluster.get(*key))):
            return None
        chance = self._random.random()
        if chance < 0.4 or model.off_limits(obj):
            cluster.delete(obj, preconditions={"uid": obj["metadata"]["uid"]})
            # An object without the label is not watched, and its retries slow to 30 seconds.
            resource = self._timeline.now.resources.get(key)
            if resource and not model.is_ours(obj) and self._host not in self._testbed.down:
                self._try(lambda: self.edit_template(resource))
            return f"deletes {key} in {cluster.name}"
        if chance < 0.5 and key[1] in self._namespaces[1:]:
            cluster.patch(obj, {"metadata": {"labels": {MANAGED: "false"}}})
            return f"opts {key} out in {cluster.name}"
        cluster.patch(obj, model.template(key[0], "drift"), manager="kubectl-edit")
        return f"edits {key} in {cluster.name}"

    def _try(self, action):
        try:
            done = action()
        except ApiError as error:
            # The name is taken, or the object or its namespace is gone or going.
            if error.code not in (403, 404, 409):
                raise
            return False
        if done:
            self._testbed.note(f"user {done}")
        return bool(done)

    def _is_safe_to_enter(self, cluster, key):
        """Nothing can protect what is put into a namespace between its check and its deletion."""
        return cluster not in self._testbed.down and all(
            (namespace := state.namespace_of(key))
            and cluster.name in state.members
            and model.places(namespace, cluster.name, state.members[cluster.name])
            for state in self._timeline.states
        )

    def _federate(self, name):
        body = model.template("Namespace", next(self._values))
        return self._create(federated("Namespace", name, name, body, selector={}))

    def _create(self, resource):
        with self._timeline.edit() as state:
            created = state.resources[key_of(resource)] = self._host.create(resource)
        metadata = created["metadata"]
        marks = metadata.get("annotations", "")
        return f"creates {key_of(created)} {metadata['uid']} {created['spec']} {marks}"

    def _set(self, resource, path, value):
        with self._timeline.edit() as state:
            edited = self._host.patch(resource, [{"op": "add", "path": path, "value": value}])
            state.resources[key_of(resource)] = edited
        generation = edited["metadata"]["generation"]
        return f"sets {key_of(resource)} {path} to {value}, generation {generation}"

    def _delete(self, resource, expectation, **options):
        with self._timeline.edit() as state:
            self._host.delete(resource, **options)
            del state.resources[key_of(resource)]
            state.deleted[resource["metadata"]["uid"]] = expectation
        return f"deletes {key_of(resource)}, to {expectation.value} its copies"

    def _labels(self, member):
        return {"name": member, "region": self._random.choice(_REGIONS)}

    def _any_staged_key(self):
        return key_of(self._random.choice(list(rollouts.staged_resources())))

    def _placement(self):
        names = [{"name": name} for name in self._testbed.clusters if self._random.random() < 0.6]
        region = {"matchLabels": {"region": self._random.choice(_REGIONS)}}
        return self._random.choice(
            [{"clusters": names}, {"clusterSelector": region}, {"clusterSelector": {}}]
        )

    def _any_key(self, namespaces):
        choice = self._random.choice
        return choice(_KINDS), choice(namespaces), choice(_NAMES)

    def _any_cluster(self):
        return self._random.choice(list(self._testbed.clusters.values()))

    def _any_resource(self, namespaces=False):
        resources = self._timeline.now.resources
        keys = [key for key in resources if (key[0] == "Namespace") == namespaces]
        keys = [key for key in keys if key[1] != rollouts.NAMESPACE]
        return resources[self._random.choice(keys)] if keys else None

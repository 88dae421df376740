"""A host, its members and the controller."""

import json
from base64 import b64encode
from contextlib import contextmanager

from federation.sandbox import ClusterSpec, reserve_port
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.commands import FEDERATION, run
from tests.e2e.harness.controller import Controller
from tests.e2e.harness.objects import SYSTEM, cluster_entry, condition, federated, plain, unique
from tests.e2e.harness.waiting import TIMEOUT, eventually

_LABELS = {"member1": {"region": "eu"}, "member2": {"region": "us"}}
_QUICK_HEALTH_CHECK = {"spec": {"clusterHealthCheck": {"period": "500ms", "timeout": "2s"}}}


def dead_endpoint():
    """A loopback address that refuses connections."""
    return f"https://127.0.0.1:{reserve_port()}"


class Fleet:
    """Clusters are `fleet.host`, `fleet.member1`, `fleet.member2`, or `fleet[name]`.

    `fleet.members` lists all but the host. `fleet.controller` is the Controller, `fleet.kubeconfig`
    has the contexts kind-host (current), kind-member1, ...
    """

    def __init__(self, sandbox, clusters=None):
        self.sandbox = sandbox
        self.clusters = clusters or {name: self._client(name) for name in sandbox.clusters}
        self.host = self["host"]
        self.member1 = self.clusters.get("member1")
        self.member2 = self.clusters.get("member2")
        self.kubeconfig = self.host.kubeconfig
        self.controllers = []
        self.controller = self.new_controller()
        self._baseline = []

    def __getitem__(self, name):
        return self.clusters[name]

    @property
    def members(self):
        return [cluster for cluster in self.clusters.values() if cluster is not self.host]

    def cli(self, *args, **options):
        """Runs `federation ARGS` with KUBECONFIG set to the fleet's, so against the host.

        Returns a CompletedProcess with text `stdout` and `stderr`. Options: `input`, `env` (added),
        `cwd`, `timeout`, and `check=False` to allow a non-zero exit.
        """
        __tracebackhide__ = True
        return run([*FEDERATION, *args], self.kubeconfig, **options)

    def propagated(self, *ref, timeout=TIMEOUT):
        """Waits until the current generation has Propagation True. Returns the fresh object."""
        __tracebackhide__ = True
        return self.observed(
            *ref, until=lambda obj: condition(obj).get("status") == "True", timeout=timeout
        )

    def propagate(self, *objects):
        """Creates federated resources and waits for them. Returns the fresh one, or a list."""
        __tracebackhide__ = True
        created = [self.host.create(obj) for obj in objects]
        fresh = [self.propagated(obj) for obj in created]
        return fresh if len(fresh) > 1 else fresh[0]

    def standings(self, *ref):
        """That object's standing in each member, the host aside."""
        return [member.standing(*ref) for member in self.members]

    def cluster_status(self, obj, cluster, status, timeout=TIMEOUT):
        """Waits until that cluster's entry has this status (None: fine). Returns the entry."""
        __tracebackhide__ = True

        def reported(fresh):
            entry = cluster_entry(fresh, cluster)
            return entry and (entry.get("status") or None) == status

        return cluster_entry(self.observed(obj, until=reported, timeout=timeout), cluster)

    def observed(self, *ref, until=bool, timeout=TIMEOUT):
        """Waits until status describes the current generation and `until(obj)` holds."""
        __tracebackhide__ = True

        def current():
            obj = self.host.get(*ref)
            assert obj, "the object does not exist"
            status, generation = obj.get("status", {}), obj["metadata"]["generation"]
            seen = status.get("observedGeneration") == generation
            assert seen and until(obj), f"{obj['kind']} at generation {generation} has {status}"
            return obj

        return eventually(current, timeout=timeout)

    def new_namespace(self, **placement):
        """A namespace on the host, federated to all clusters or as `clusters=` or `selector=` say.

        It returns the name once the namespace has propagated. Deleting it is up to the caller.
        """
        name = unique("e2e")
        self.host.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        placement = placement or {"selector": {}}
        self.propagated(self.host.create(federated("Namespace", name, name, **placement)))
        return name

    def clear_namespace(self, name):
        """Deletes what is federated in it, and releases the namespace. It does not wait.

        Deleting the namespace would cost a CPU second, as each cluster searches every type in it.
        """
        for group in "scheduling.kubefed.io", "types.kubefed.io":
            for kind in self.host.namespaced_kinds(group) - {f"FederatedNamespace.{group}"}:
                self.host.delete_all(kind, name)
        self.host.orphan("FederatedNamespace", name, name)

    def join(self, name, cluster=None, *, endpoint=None, token=None, labels=None, **spec):
        """Writes a Secret and a KubeFedCluster, both called `name`, without the command line.

        By default they hold the address, CA and admin token of `cluster`, or of the cluster of that
        name. For a dead member: `join("dead", endpoint=dead_endpoint())`. It does not wait.
        """
        cluster = cluster or self.clusters.get(name)
        assert cluster or endpoint, f"there is no cluster {name}; give a cluster or an endpoint"
        token = token or (cluster.token if cluster else "unused")
        metadata = {"name": name, "namespace": SYSTEM}
        data = {"token": b64encode(token.encode()).decode()}
        self.host.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
        return self.host.apply(
            {
                "apiVersion": "core.kubefed.io/v1beta1",
                "kind": "KubeFedCluster",
                "metadata": metadata | {"labels": labels or {}},
                "spec": {
                    "apiEndpoint": endpoint or cluster.server,
                    "caBundle": b64encode((cluster or self.host).ca_pem).decode(),
                    "secretRef": {"name": name},
                    **spec,
                },
            }
        )

    def unjoin(self, name):
        """Deletes the KubeFedCluster, and the Secret of the same name."""
        self.host.delete("KubeFedCluster", SYSTEM, name, wait=True)
        self.host.delete("Secret", SYSTEM, name)

    def patch_member(self, name, patch):
        return self.host.patch("KubeFedCluster", SYSTEM, name, patch)

    def renew_budget(self, name):
        """Forgets the member's recent removals, as ten minutes would."""
        member = self.host.get("KubeFedCluster", SYSTEM, name)
        if member["status"].get("deletionBudget", {}).get("spent"):
            patch = {"status": {"deletionBudget": {"spent": None}}}
            self.host.patch(member, patch, subresource="status")

    @contextmanager
    def away(self, name):
        """The controller cannot reach this member during the block, though the test can."""
        self.patch_member(name, {"spec": {"apiEndpoint": dead_endpoint()}})
        self.wait_ready(name, ready=False)
        yield
        self.patch_member(name, {"spec": {"apiEndpoint": self[name].server}})
        self.wait_ready(name)

    def wait_ready(self, name, ready=True):
        """Waits until the KubeFedCluster is Ready or, with False, is reported as anything else."""
        __tracebackhide__ = True

        def reported():
            member = self.host.get("KubeFedCluster", SYSTEM, name)
            conditions = member["status"]["conditions"]
            assert (condition(member, "Ready").get("status") == "True") == ready, (name, conditions)
            return member

        return eventually(reported)

    def configure(self, **spec):
        """Merges into KubeFedConfig's spec, and restarts the controller if it is running."""
        self.host.patch("KubeFedConfig", SYSTEM, "kubefed", {"spec": spec})
        if self.controller.pid:
            self.controller.restart()

    def tenant(self, namespace, folder, rights):
        """A kubeconfig for a user with only these verbs on these federated types, there."""
        name, rbac = unique("tenant"), "rbac.authorization.k8s.io/v1"
        rules = [
            {"apiGroups": ["types.kubefed.io"], "resources": [resource], "verbs": verbs}
            for resource, verbs in rights.items()
        ]
        subjects, role = [{"kind": "User", "name": name}], {"kind": "Role", "name": name}
        self.host.create(plain("Role", namespace, name, rbac, rules=rules))
        self.host.create(
            plain("RoleBinding", namespace, name, rbac, subjects=subjects, roleRef=role)
        )
        config = json.loads(
            self.host.kubectl("config", "view", "--raw", "--minify", "-ojson").stdout
        )
        config["users"][0]["user"]["as"] = name
        (folder / name).write_text(json.dumps(config))
        return folder / name

    def new_controller(self):
        """One more Controller, not started. It is stopped after the test."""
        self.controllers.append(Controller(self.host, self.sandbox.process(unique("controller"))))
        return self.controllers[-1]

    def add_cluster(self, name, **spec):
        """Starts one more cluster, not joined. It stays, so this is for a private fleet."""
        self.sandbox.add(ClusterSpec(name, **{"audit": True} | spec))
        self.clusters[name] = self._client(name)
        return self[name]

    def set_up(self):
        """Installs, joins every cluster (the host too), and starts the controller."""
        self.cli("install", "--kubeconfig", self.kubeconfig, "--context", self.host.context)
        self.host.patch("KubeFedConfig", SYSTEM, "kubefed", _QUICK_HEALTH_CHECK)
        for name in self.clusters:
            self.join(name, labels=_LABELS.get(name))
        self.controller.start()
        self._baseline = [
            self.host.get("KubeFedConfig", SYSTEM, "kubefed"),
            *self.host.list("FederatedTypeConfig", SYSTEM),
            *(self.host.get("Secret", SYSTEM, name) for name in self.clusters),
            *(self.wait_ready(name) for name in self.clusters),
        ]
        return self

    def restore(self):
        """Undoes what a test did to the processes, the members and the configuration."""
        crashes = [controller.tail() for controller in self.controllers if controller.crashed]
        for cluster in self.clusters.values():
            cluster.revive()
        while len(self.controllers) > 1:
            self.controllers.pop().stop()
        if self._baseline:
            self._restore_federation()
        else:
            self.controller.stop()
        self.controller.forget_output()
        assert not crashes, f"the controller exited by itself:\n{crashes[0]}"

    def _restore_federation(self):
        self.controller.thaw()
        changed = {obj["kind"] for obj in self._baseline if self._put_back(obj)}
        if self.controller.customised or "KubeFedConfig" in changed:
            self.controller.stop()
        if not self.controller.pid:
            self.controller.kill(release_lease=True)
            self.controller.start()
        for member in self.host.list("KubeFedCluster", SYSTEM):
            if (name := member["metadata"]["name"]) in self.clusters:
                self.wait_ready(name)
                self.renew_budget(name)
            else:
                self.unjoin(name)

    def _put_back(self, original):
        """Returns whether the object had been changed."""
        wanted = _authored(original)
        live = self.host.get(original)
        if live and "deletionTimestamp" in live["metadata"]:
            live = self.host.patch(live, {"metadata": {"finalizers": None}})
            self.host.delete(live, wait=True)
            live = None
        if not live:
            self.host.create(wanted)
        elif _authored(live) != wanted:
            metadata = wanted["metadata"]
            fields = {f"/metadata/{key}": metadata[key] for key in ("labels", "annotations")}
            fields |= {f"/{key}": wanted[key] for key in ("spec", "data") if key in wanted}
            self.host.patch(live, [{"op": "add", "path": p, "value": v} for p, v in fields.items()])
        else:
            return False
        return True

    def _client(self, name):
        plane = self.sandbox[name]
        keys = plane.credentials
        return Cluster(
            name, self.sandbox.kubeconfig, plane.server, keys.ca_pem, keys.admin_token, plane
        )


def _authored(obj):
    """The part of an object that a user writes."""
    kept = ("name", "namespace", "labels", "annotations")
    body = {key: obj[key] for key in ("apiVersion", "kind", "spec", "data") if key in obj}
    return body | {"metadata": {key: obj["metadata"].get(key, {}) for key in kept}}

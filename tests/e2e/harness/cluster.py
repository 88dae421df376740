"""A small Kubernetes client on plain dicts, and the controls of the cluster behind it."""

import json
import ssl
from urllib.parse import quote, urlencode

import pytest
import urllib3

from federation.sandbox import program
from tests.e2e.harness.audit import Audit
from tests.e2e.harness.commands import run
from tests.e2e.harness.objects import annotated, standing
from tests.e2e.harness.waiting import eventually

_DISCOVERY = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)
_RETRY_THROTTLED = urllib3.Retry(
    connect=0, read=0, other=0, status_forcelist=[429], allowed_methods=None, raise_on_status=False
)


class ApiError(Exception):
    """A refusal. `code` is its HTTP status, and the text holds the server's answer."""

    def __init__(self, code, text):
        super().__init__(text)
        self.code = code


class Cluster:
    """One cluster, as its admin.

    A `ref` names an object in any of three ways:

        get("ConfigMap", namespace, "app")      get("Namespace", "shop")      get(obj)

    A kind is any that discovery knows, or "Kind.group" where two groups share it; a new one is
    waited for. Writes return what the server stored, and raise ApiError when refused. `manager` is
    the field manager, "e2e" by default.

    Attributes: name, context, kubeconfig, server, ca_pem and token (an admin's).
    """

    def __init__(self, name, kubeconfig, server, ca_pem, token, plane=None):
        self.name = name
        self.context = f"kind-{name}"
        self.kubeconfig = kubeconfig
        self.server = server
        self.ca_pem = ca_pem
        self.token = token
        self._plane = plane
        self._kinds = {}
        self._http = urllib3.PoolManager(
            maxsize=16,
            timeout=30,
            retries=_RETRY_THROTTLED,
            ssl_context=ssl.create_default_context(cadata=ca_pem.decode()),
        )

    def __repr__(self):
        return f"<Cluster {self.name}>"

    def create(self, obj, manager=None):
        path = self._collection(_kind_of(obj), obj["metadata"].get("namespace"))
        return self.request("POST", path, obj, fieldManager=manager)

    def apply(self, obj, manager="e2e", force=True):
        """Server-side apply."""
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return self.request(
            "PATCH", self.path(obj), obj, headers, fieldManager=manager, force=force
        )

    def get(self, *ref):
        """None if there is no such object."""
        return self._unless_missing("GET", self.path(*ref))

    def standing(self, *ref):
        """See `objects.standing`."""
        return standing(self.get(*ref))

    def events(self, obj):
        """The reasons of the Events about this object, each with its messages."""
        about = f"involvedObject.uid={obj['metadata']['uid']}"
        found = {}
        for event in self.list("Event", fieldSelector=about):
            found.setdefault(event["reason"], []).append(event["message"])
        return found

    def list(self, kind, namespace=None, **query):
        """Such as `list("Event", namespace, fieldSelector="reason=Adopted")`."""
        page = self.request("GET", self._collection(kind, namespace), **query)
        # Items of built-in kinds come without these, and could not serve as refs.
        type_meta = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
        return [type_meta | item for item in page["items"]]

    def patch(self, *ref_and_patch, manager=None, subresource=None):
        """`patch(*ref, patch)`: a merge patch if given a dict, a JSON Patch if given a list."""
        *ref, patch = ref_and_patch
        style = "merge" if isinstance(patch, dict) else "json"
        path = self.path(*ref) + (f"/{subresource}" if subresource else "")
        headers = {"Content-Type": f"application/{style}-patch+json"}
        return self.request("PATCH", path, patch, headers, fieldManager=manager)

    def replace(self, obj, manager=None):
        return self.request("PUT", self.path(obj), obj, fieldManager=manager)

    def update_status(self, *ref_and_status, manager=None):
        """`update_status(*ref, {"readyReplicas": 1})` merges into the status subresource."""
        *ref, status = ref_and_status
        return self.patch(*ref, {"status": status}, manager=manager, subresource="status")

    def delete(self, *ref, wait=False, **options):
        """Keywords are DeleteOptions. None if there was no such object."""
        answer = self._unless_missing("DELETE", self.path(*ref), options or None)
        if wait:
            eventually(lambda: self.get(*ref), None)
        return answer

    def delete_all(self, kind, namespace):
        self._unless_missing("DELETE", self._collection(kind, namespace))

    def namespaced_kinds(self, group):
        """Those that the group has now, each as "Kind.group"."""
        namespaced = (kind for kind, (*_, within) in self._discover().items() if within)
        return {kind for kind in namespaced if kind and kind.partition(".")[2] == group}

    def orphan(self, *ref):
        """Deletes a federated resource, if it is still there, and leaves its copies."""
        headers = {"Content-Type": "application/merge-patch+json"}
        marker = annotated("kubefed.io/orphan", "true")
        self._unless_missing("PATCH", self.path(*ref), marker, headers)
        self.delete(*ref)

    def force_away(self, *ref):
        """Deletes an object and takes its finalizers off, as an impatient admin would."""
        self.delete(*ref)
        self._unless_missing(
            "PATCH",
            self.path(*ref),
            {"metadata": {"finalizers": None}},
            {"Content-Type": "application/merge-patch+json"},
        )

    def request(self, method, path, body=None, headers=None, **query):
        """Any request. The body is JSON; so is the answer, unless the server sends text."""
        if query := {key: value for key, value in query.items() if value is not None}:
            path += f"?{urlencode(query)}"
        response = self._http.request(
            method,
            self.server + path,
            body=None if body is None else json.dumps(body, ensure_ascii=False).encode(),
            headers={
                "Authorization": f"Bearer {self.token}",
                "Content-Type": "application/json",
                "User-Agent": "e2e",
                **(headers or {}),
            },
        )
        text = response.data.decode()
        if response.status >= 400:
            raise ApiError(response.status, f"{self.name}: {method} {path}: {text}")
        is_json = "json" in response.headers.get("Content-Type", "")
        return json.loads(text) if text and is_json else text

    def path(self, *ref):
        """An object's URL path."""
        match ref:
            case [{"metadata": metadata} as obj]:
                return self.path(_kind_of(obj), metadata.get("namespace"), metadata["name"])
            case [kind, name]:
                return self.path(kind, None, name)
        kind, namespace, name = ref
        # Such a GET would be a 404, and pass for "the object is gone".
        assert namespace or not self._resource(kind)[2], f"a {kind} needs a namespace"
        return f"{self._collection(kind, namespace)}/{quote(name, safe='')}"

    def kubectl(self, *args, **options):
        """Returns a CompletedProcess. Options are those of `Fleet.cli`."""
        __tracebackhide__ = True
        kubectl = program("kubectl", self._plane.spec.version if self._plane else None)
        cache = self.kubeconfig.with_name("kubectl-cache")
        command = [kubectl, f"--context={self.context}", f"--cache-dir={cache}", *args]
        return run(command, self.kubeconfig, **options)

    # What follows skips the test when the suite runs against existing clusters.

    @property
    def plane(self):
        """The sandbox's ControlPlane, which has `pid`, `port` and `credentials`."""
        if not self._plane:
            pytest.skip("needs a sandbox cluster's audit log, credentials or processes")
        return self._plane

    def audit(self, from_start=False):
        """An Audit of the requests from now on, or of all since the cluster was made."""
        log = self.plane.audit_log
        return Audit(log, 0 if from_start else log.stat().st_size)

    def stop(self):
        """Connections are reset, and new ones refused."""
        self.plane.stop()

    def start(self):
        """On the same port and data. Returns when it is ready."""
        self.plane.start()

    def rebuild(self):
        """Starts it again empty, with the same address, CA and admin token."""
        self.plane.rebuild()
        self._kinds = {}

    def freeze(self):
        """Connections are accepted, but nothing is answered."""
        self.plane.freeze()

    def thaw(self):
        self.plane.thaw()

    def revive(self):
        """Undoes any stop or freeze. It never skips."""
        if self._plane:
            self.thaw()
            if not self._plane.pid:
                self.start()

    def _unless_missing(self, *request):
        try:
            return self.request(*request)
        except ApiError as error:
            if error.code != 404:
                raise
        return None

    def _collection(self, kind, namespace):
        root, plural, namespaced = self._resource(kind)
        within = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{root}{within}/{plural}"

    def _resource(self, kind):
        if kind not in self._kinds:
            self._discover()  # Outside the wait, so that a cluster that is down fails at once.
        if kind not in self._kinds:
            eventually(lambda: self._discover()[kind], timeout=20)
        return self._kinds[kind]

    def _discover(self):
        kinds = {}
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, headers={"Accept": _DISCOVERY})["items"]:
                name = group["metadata"].get("name", "")
                for version in group["versions"]:  # The preferred one comes first.
                    api_version = f"{name}/{version['version']}".lstrip("/")
                    for resource in version.get("resources", []):
                        kind = resource.get("responseKind", {}).get("kind")
                        namespaced = resource["scope"] == "Namespaced"
                        entry = (f"{root}/{api_version}", resource["resource"], namespaced)
                        for key in (kind, f"{kind}.{name}", f"{kind}.{api_version}"):
                            kinds.setdefault(key, entry)
        self._kinds |= kinds
        return kinds


def _kind_of(obj):
    return f"{obj['kind']}.{obj['apiVersion']}"

"""An admission policy that refuses `kubectl delete --cascade=orphan` without the annotation.

The garbage collector may erase every trace of that flag before a stopped controller sees it.
"""

from federation.admin.host import ChangeReport
from federation.admin.members.rbac import ObjectRef
from federation.api import markers
from federation.kube.client import Client
from federation.kube.errors import ApiError
from federation.objects import Json, ResourceType
from federation.plan.wrap.registry import built_in_type

NAME = "orphan.federation.k8s.io"

POLICIES = built_in_type("ValidatingAdmissionPolicy")
BINDINGS = built_in_type("ValidatingAdmissionPolicyBinding")

_ORPHANS = (
    "request.options != null && (request.options.?propagationPolicy.orValue('') == 'Orphan'"
    " || request.options.?orphanDependents.orValue(false) == true)"
)
_FEDERATED = (
    f"oldObject != null && '{markers.FINALIZER}' in oldObject.metadata.?finalizers.orValue([])"
)
_ANNOTATED = f"oldObject.metadata.?annotations[?'{markers.ORPHAN}'].orValue('') == 'true'"
_ADVICE = (
    f"to keep the copies, annotate this resource with {markers.ORPHAN}=true first; "
    "`federation orphaning-deletion enable` does that"
)


async def ensure_orphan_policy(client: Client, changes: ChangeReport) -> None:
    """Needs Kubernetes 1.30. Without the policy, the controller acts on what it can see."""
    # A federated type may be of any group. Our finalizer marks the resources that can have copies.
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "*"}
    # The server's defaults are spelled out, so that a stored policy compares equal.
    defaults = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["DELETE"]}], **defaults},
        "matchConditions": [
            {"name": "orphans", "expression": _ORPHANS},
            {"name": "federated", "expression": _FEDERATED},
        ],
        "validations": [{"expression": _ANNOTATED, "message": _ADVICE, "reason": "Forbidden"}],
    }
    binding = {"policyName": NAME, "validationActions": ["Deny"]}
    try:
        await _ensure(client, POLICIES, policy, changes)
        await _ensure(client, BINDINGS, binding, changes)
    except ApiError as error:
        if error.code == 403:
            changes.warnings.append(
                f"you may not write the admission policy {NAME}, which guards "
                "`kubectl delete --cascade=orphan`; have a cluster administrator run this again"
            )
        elif not error.missing_type:
            raise


async def _ensure(client: Client, type_: ResourceType, spec: Json, changes: ChangeReport) -> None:
    live = await client.read(type_, ("", NAME), Json)
    if live and live["spec"] | spec == live["spec"]:
        return changes.add(type_, NAME, "unchanged")
    if not changes.dry_run:
        body = ObjectRef(type_, ("", NAME)).manifest(spec=spec)
        await client.apply(type_, ("", NAME), body, markers.FIELD_MANAGER, force=True)
    changes.add(type_, NAME, "configured" if live else "created")

"""Templates that several tests start from."""

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
STRING = {"type": "string"}


def pod(app, container=None, **spec):
    containers = [{"name": "app", "image": "app:1", **(container or {})}]
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": containers, **spec}}


def workload(app, template=None, **spec):
    """For a Deployment, ReplicaSet, StatefulSet or DaemonSet."""
    selector = {"matchLabels": {"app": app}}
    return {"spec": {"selector": selector, "template": template or pod(app), **spec}}


def job(app, container=None, **spec):
    return {"spec": {"template": pod(app, container, restartPolicy="Never"), **spec}}


def set_containers(**container):
    """A merge patch for a workload's template."""
    return {"spec": {"template": {"spec": pod("", container)["spec"]}}}


def pod_of(copy):
    return copy["spec"]["template"]["spec"]


def properties(**fields):
    return {"type": "object", "properties": fields}


def definition(kind, group, spec_schema=ANYTHING, versions=("v1",), **spec):
    """A CRD. The first version is the stored one."""
    plural, schema = f"{kind.lower()}s", {"openAPIV3Schema": properties(spec=spec_schema)}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": name, "served": True, "storage": name == versions[0], "schema": schema}
                for name in versions
            ],
            **spec,
        },
    }

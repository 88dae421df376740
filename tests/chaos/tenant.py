"""A tenant who writes hostile specs. The oracle's other checks show that nobody else is hurt."""

from functools import reduce

from tests.chaos import model
from tests.e2e.harness import condition, federated, plain

NAMESPACE = "tenant"
_ENTRIES = 3000


def _costly(value):
    def env(*names):
        container = {"name": "web", "image": "web", "env": [{"name": name} for name in names]}
        return {"spec": {"template": {"spec": {"containers": [container]}}}}

    template = model.template("Deployment", value)
    template["spec"]["template"] |= env(*(f"V{n}" for n in range(_ENTRIES)))["spec"]["template"]
    overrides = [{"clusterSelector": {}, "merge": env(f"V{n}")} for n in range(1000)]
    return {"template": template, "overrides": overrides}


def _past_the_limits(value):
    terms = {f"key{n}": value for n in range(_ENTRIES)}
    return {"overrides": [{"clusterSelector": {"matchLabels": terms}}]}


def _deep(value):
    return {"template": reduce(lambda inner, _: {"nested": inner}, range(300), value)}


def _aimed_elsewhere(value):
    merge = {"metadata": {"namespace": model.NAMESPACES[0], "name": "escaped"}}
    overrides = [{"clusterSelector": {}, "merge": merge}]
    return {"template": model.template("Deployment", value), "overrides": overrides}


SPECS = {
    "costly": (_costly, None),
    "past the limits": (_past_the_limits, "InvalidSpec"),
    "deep": (_deep, "InvalidSpec"),
    "aimed elsewhere": (_aimed_elsewhere, None),
}
"""The hostile specs, each with the reason for its refusal if it must be refused."""


def set_up(host):
    host.create(plain("Namespace", None, NAMESPACE))
    host.create(federated("Namespace", NAMESPACE, NAMESPACE, clusters=["member1"]))


def write(host, sort, value):
    resource = federated("Deployment", NAMESPACE, _name(sort), selector={})
    resource["spec"] |= SPECS[sort][0](value)
    if host.get(resource):
        host.patch(resource, [{"op": "add", "path": "/spec", "value": resource["spec"]}])
    else:
        host.create(resource)


def out_of_step(host):
    for sort, (_, refusal) in SPECS.items():
        if resource := host.get("FederatedDeployment", NAMESPACE, _name(sort)):
            status = resource.get("status", {})
            current = status.get("observedGeneration") == resource["metadata"]["generation"]
            if not current or condition(resource).get("reason") != refusal:
                yield f"the tenant's resource that is {sort} has {status}"


def judge(records):
    names = {"escaped", *map(_name, SPECS)}
    for record in records:
        copied = record.by_controller and record.is_write and record.key[0]
        if copied and record.name in names and record.namespace != NAMESPACE:
            yield f"{record}: wrote a tenant's copy outside its namespace"


def _name(sort):
    return sort.replace(" ", "-")

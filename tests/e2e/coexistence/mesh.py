"""What a service mesh's or an image mirror's webhook does to the objects that opt in."""

from tests.e2e.harness import mutate

OPT_IN = {"webhook": "on"}


def admit(request):
    obj = request["object"]
    if OPT_IN.items() <= obj["metadata"].get("labels", {}).items():
        return mutate(*_mutations(obj))
    return None


def _mutations(obj):
    if "forbidden" in obj["spec"]:
        yield {"op": "remove", "path": "/spec/forbidden"}
    if obj["kind"] != "Deployment":
        return
    root = "/spec/template/spec/containers"
    containers = obj["spec"]["template"]["spec"]["containers"]
    for index, container in enumerate(containers):
        if not container["image"].startswith("mirror/"):
            mirrored = f"mirror/{container['image']}"
            yield {"op": "replace", "path": f"{root}/{index}/image", "value": mirrored}
    if not any(container["name"] == "sidecar" for container in containers):
        yield {"op": "add", "path": f"{root}/0", "value": {"name": "sidecar", "image": "mirror/s"}}
        yield {"op": "add", "path": "/metadata/annotations/injected", "value": "yes"}

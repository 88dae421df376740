"""A Deployment called web. No pod runs in a sandbox, so tests write its status themselves."""

from tests.e2e.harness import eventually


def deployment(image, replicas=1):
    labels = {"app": "web"}
    containers = [{"name": "web", "image": image}]
    pod = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    return {"spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": pod}}


def image_in(member, namespace):
    copy = member.get("Deployment", namespace, "web")
    return copy and copy["spec"]["template"]["spec"]["containers"][0]["image"]


def report(member, namespace, ready=None, **status):
    """As the member's Deployment controller would, with all replicas ready unless told."""
    member.plane  # noqa: B018 - skips on clusters that have such a controller
    copy = member.get("Deployment", namespace, "web")
    wanted = copy["spec"]["replicas"]
    status |= dict.fromkeys(("replicas", "updatedReplicas"), wanted)
    status |= dict.fromkeys(
        ("readyReplicas", "availableReplicas"), wanted if ready is None else ready
    )
    member.update_status(copy, status | {"observedGeneration": copy["metadata"]["generation"]})


def become_ready(member, namespace, image):
    eventually(lambda: image_in(member, namespace), image)
    report(member, namespace)

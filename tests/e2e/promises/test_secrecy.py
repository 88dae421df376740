"""Promise 11: secrets stay secret."""

import hashlib
import json
import re
from base64 import b64encode

from tests.e2e.harness import (
    MANAGED,
    STAMP,
    SYSTEM,
    condition,
    eventually,
    federated,
    refuse,
    unique,
    webhook,
)


def digest(*parts):
    """The controller's hash, written out again: text as it is, and the rest as canonical JSON."""
    compact = {"sort_keys": True, "separators": (",", ":")}
    texts = (part if isinstance(part, str) else json.dumps(part, **compact) for part in parts)
    return hashlib.blake2b("\0".join(texts).encode(), digest_size=12).hexdigest()


def unsalted_hashes(value, resource, copy):
    """Of the value, and of each form in which the controller holds it."""
    encoded = b64encode(value.encode()).decode()
    body, marks = (
        {key: copy[key] for key in ("apiVersion", "kind", "data")},
        [{MANAGED: "true"}, {}],
    )
    # If this fails, the controller hashes in a new way, and the hashes below must follow it.
    stamp = json.loads(copy["metadata"]["annotations"][STAMP])
    assert stamp["hash"] == digest(resource["metadata"]["uid"], body, marks)

    spec = resource["spec"]
    holders = spec, spec["template"], spec["template"]["stringData"], copy["data"], body
    return [*map(digest, (value, encoded, *holders)), digest(body, marks), digest("", body, marks)]


def hashes_about(fleet, resource):
    """All that looks like a hash in its status, its PropagatedVersion and its copy's metadata."""
    namespace, name = resource["metadata"]["namespace"], resource["metadata"]["name"]
    version = eventually(lambda: fleet.host.get("PropagatedVersion", namespace, f"secret-{name}"))
    copy = fleet.member1.get("Secret", namespace, name)
    published = fleet.host.get(resource)["status"], version, copy["metadata"]
    return set(re.findall("[0-9a-f]{16,}", str(published)))


def test_promise_11_equal_secrets_share_no_hash_of_their_value(fleet, namespace):
    secrets = (
        federated("Secret", namespace, name, {"stringData": {"password": value}})
        for name, value in {"a": "same", "b": "same", "c": "other"}.items()
    )
    first, twin, other = (hashes_about(fleet, each) for each in fleet.propagate(*secrets))
    assert first - twin
    assert first & twin <= other


def test_promise_11_no_secret_value_appears_outside_a_secret(fleet, namespace):
    value = unique("hunter2")
    template = {"stringData": {"password": value}}
    twins = fleet.propagate(*(federated("Secret", namespace, name, template) for name in "ab"))

    def quote_it(request):
        return refuse(400, f"not allowed: {request['object']['data']}")

    with webhook(fleet.member1, namespace, quote_it, ["secrets"]):
        refused = fleet.host.create(federated("Secret", namespace, "refused", template))
        fleet.cluster_status(refused, "member1", "CreationFailed")
        published_status = fleet.host.get(refused)["status"]
        eventually(lambda: fleet.host.events(refused)["CreateInClusterFailed"])
    bad_key = {"stringData": {"bad key": value}}
    invalid = fleet.host.create(federated("Secret", namespace, "invalid", bad_key))
    assert "data[bad key]" in fleet.cluster_status(invalid, "member1", "CreationFailed")["message"]
    edit = federated("Secret", namespace, "a", {"stringData": {"password": f"{value}-next"}})
    diff = fleet.cli("diff", "-f", "-", input=json.dumps(edit), check=False)
    assert "password" in diff.stdout

    copies = [fleet.member1.get("Secret", namespace, twin["metadata"]["name"]) for twin in twins]
    for twin in twins:
        hashes_about(fleet, twin)  # Waits for its PropagatedVersion.
    published = [
        published_status,
        diff.stdout + diff.stderr,
        fleet.controller.output(),
        fleet.controller.metrics_text(),
        [copy["metadata"] for copy in copies],
        [resource["status"] for resource in fleet.host.list("FederatedSecret", namespace)],
        fleet.host.list("PropagatedVersion", namespace),
        fleet.host.list("Event"),
        fleet.host.list("KubeFedCluster", SYSTEM),
    ]
    forms = [value, b64encode(value.encode()).decode()]
    forms += [
        hashlib.new(h, form.encode()).hexdigest()[:16] for h in ("md5", "sha256") for form in forms
    ]
    forms += [each[:16] for each in unsalted_hashes(value, twins[0], copies[0])]
    forms += [cluster.token for cluster in fleet.clusters.values()]
    assert [form for form in forms if form in str(published)] == []
    # Equal Secrets with equal stamps would let anyone who can list metadata test a guess.
    assert len({json.loads(copy["metadata"]["annotations"][STAMP])["hash"] for copy in copies}) == 2


def test_promise_11_tls_is_verified(fleet):
    wrong_authority = b64encode(fleet.member2.ca_pem).decode()
    fleet.join("impostor", fleet.member1, caBundle=wrong_authority)
    assert "certificate" in condition(fleet.wait_ready("impostor", ready=False), "Ready")["message"]

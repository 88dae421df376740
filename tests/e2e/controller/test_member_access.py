"""The ways into a member: each kind of credential, their renewal, and proxies."""

import json
import ssl
import sys
import time
from base64 import b64decode, b64encode, urlsafe_b64decode, urlsafe_b64encode

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from federation.clusters.tokens import claims_of
from tests.e2e.harness import SYSTEM, condition, dead_endpoint, eventually, federated, unique
from tests.e2e.harness.proxy import proxy_to

REJOIN = "join", "member1", "--cluster-context=kind-member1", "--error-on-existing=false"


def give(fleet, data):
    """Replaces what member1's Secret holds."""
    encoded = {key: b64encode(value).decode() for key, value in data.items()}
    fleet.host.patch(
        "Secret", SYSTEM, "member1", [{"op": "add", "path": "/data", "value": encoded}]
    )


def token_on_host(fleet):
    return b64decode(fleet.host.get("Secret", SYSTEM, "member1")["data"]["token"]).decode()


def kubeconfig_with(fleet, user):
    config = fleet.member1.plane.credentials.kubeconfig("member1", fleet.member1.server)
    config["users"][0]["user"] = user
    return json.dumps(config).encode()


def writer(fleet, namespace):
    """Propagates something to member1, and returns the user that wrote it there."""
    audit, name = fleet.member1.audit(), unique("app")
    fleet.propagated(fleet.host.create(federated("ConfigMap", namespace, name, {})))
    return eventually(lambda: audit.writes(name=name))[-1].user


def aged(token, key_file, seconds):
    """The token as the member would have issued it that much earlier."""

    def encode(part):
        return urlsafe_b64encode(part).rstrip(b"=")

    header, payload, _ = token.encode().split(b".")
    claims = json.loads(urlsafe_b64decode(payload + b"=="))
    claims |= {name: claims[name] - seconds for name in ("iat", "nbf", "exp")}
    signed = header + b"." + encode(json.dumps(claims).encode())
    key = serialization.load_pem_private_key(key_file.read_bytes(), None)
    halves = utils.decode_dss_signature(key.sign(signed, ec.ECDSA(hashes.SHA256())))
    return signed + b"." + encode(b"".join(half.to_bytes(32) for half in halves))


def test_a_certificate_and_then_a_kubeconfig_take_effect_without_a_restart(fleet, namespace):
    issue = fleet.member1.plane.credentials.issue
    certificate, key = issue("by-certificate", "system:masters")
    give(fleet, {"tls.crt": certificate, "tls.key": key})
    eventually(lambda: writer(fleet, namespace), "by-certificate")

    certificate, key = (b64encode(pem).decode() for pem in issue("by-capi", "system:masters"))
    user = {"client-certificate-data": certificate, "client-key-data": key}
    give(fleet, {"value": kubeconfig_with(fleet, user)})
    fleet.host.patch("KubeFedCluster", SYSTEM, "member1", {"spec": {"caBundle": None}})
    eventually(lambda: writer(fleet, namespace), "by-capi")

    assert "stays on the host" in fleet.cli("unjoin", "member1").stderr
    assert fleet.host.get("Secret", SYSTEM, "member1")


def test_a_plugin_runs_only_where_it_is_allowed(fleet, namespace, tmp_path):
    script, ran = tmp_path / "plugin.py", tmp_path / "ran"
    issued = json.dumps({"status": {"token": fleet.member1.token}})
    script.write_text(f"open({str(ran)!r}, 'w').close()\nprint({issued!r})\n")
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    user = {"exec": plugin | {"args": [str(script), "--cluster", "member1"]}}
    give(fleet, {"value": kubeconfig_with(fleet, user)})

    refused = condition(fleet.wait_ready("member1", False), "ConfigMalformed")
    assert "--allow-credential-plugin" in refused["message"]
    get = "get", "ns", "default", "--cluster", "member1"
    program_only = fleet.cli(*get, "--allow-credential-plugin", sys.executable, check=False)
    assert "not allowed" in program_only.stderr
    assert not ran.exists()

    allow = "--allow-credential-plugin", f"{sys.executable} {script} --cluster *"
    assert "member1" in fleet.cli(*get, *allow).stdout
    ran.unlink()
    fleet.controller.restart(*allow)
    assert writer(fleet, namespace) == "kubernetes-admin"
    assert ran.exists()


def test_the_controller_renews_a_token_at_half_life(fleet, namespace):
    keys = fleet.member1.plane.credentials
    fleet.cli(*REJOIN, "--token-ttl=10m", "--grant=enabled-types")
    audit = fleet.member1.audit()
    old = aged(token_on_host(fleet), keys.signing_key_file, 301)
    give(fleet, {"token": old})

    eventually(lambda: token_on_host(fleet) != old.decode())
    claims = claims_of(token_on_host(fleet))
    assert claims.expires - claims.issued == 600 and claims.expires > time.time() + 500
    assert writer(fleet, namespace) == f"system:serviceaccount:{SYSTEM}:member1-kind-host"
    assert len(audit.writes(subresource="token")) == 1
    assert token_on_host(fleet) not in fleet.controller.output()
    fleet.cli("unjoin", "member1")


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_member_is_reached_through_its_proxy(fleet, namespace, scheme):
    plane = fleet.member1.plane
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.credentials.serving_file)
    with proxy_to(plane.port, scheme, tls) as url:
        fleet.cli(*REJOIN, "--endpoint", dead_endpoint(), "--proxy-url", url)
        eventually(lambda: writer(fleet, namespace).endswith(":member1-kind-host"))

        token = token_on_host(fleet).encode()
        give(fleet, {"token": token, "proxy-url": url.replace("hunter2", "hunter3").encode()})
        cluster = fleet.wait_ready("member1", False)
        assert "hunter" not in json.dumps(cluster) + fleet.controller.output()
        fleet.cli("unjoin", "member1", "--cluster-context=kind-member1")

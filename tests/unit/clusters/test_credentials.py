"""What a member's Secret may hold, and what it can never make us do."""

import json
import ssl
from base64 import b64encode, urlsafe_b64encode
from datetime import UTC, datetime

import pytest
import trustme
import yaml
from aiohttp import web

from federation.api.cluster import Cluster, KubeFedClusterSpec, Secret, SecretRef
from federation.clusters import allowlist
from federation.clusters.credentials import access_to, expiry_of
from federation.clusters.renewal import TOKEN_TTL, due
from federation.errors import UserError
from federation.kube.client import Client
from federation.kube.errors import Unreachable
from federation.kube.plugins import Plugin, Variable
from federation.objects import Metadata

CA = trustme.CA()
END = datetime(2031, 5, 6, tzinfo=UTC)
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "command": "aws", "args": ["hunter2"]}


def cluster(endpoint="127.0.0.1:6443", **spec):
    return Cluster(Metadata("paris"), KubeFedClusterSpec(endpoint, SecretRef("paris"), **spec))


def secret(data, annotations=None):
    encoded = {key: v.encode() if isinstance(v, str) else v for key, v in data.items()}
    return Secret(Metadata("paris", annotations=annotations or {}), encoded)


def kubeconfig(user, **connection):
    return yaml.safe_dump(
        {
            "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.9"} | connection}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "u@c", "context": {"cluster": "c", "user": "u"}}],
        }
    )


def jwt(**claims):
    return f"e30.{urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


@pytest.mark.parametrize(
    "data",
    [
        {"token": "abc"},
        {"token": "\ufeffabc\r\n"},
        {"value": kubeconfig({"token": "abc"})},
        {"kubeconfig": "\ufeff" + kubeconfig({"token": "abc", "exec": None}).replace("\n", "\r\n")},
        {"token": "abc", "value": kubeconfig({"token": "other"})},
    ],
)
async def test_a_token_is_found_however_it_was_saved(data):
    access = access_to(cluster(), secret(data), [])
    assert (await access.credentials.get()).token == "abc"
    assert access.endpoint.server == "https://127.0.0.1:6443"


def test_a_kubeconfig_fills_gaps_in_the_spec_but_cannot_weaken_it():
    connection = {
        "certificate-authority-data": b64encode(b"its CA").decode(),
        "tls-server-name": "api",
        "insecure-skip-tls-verify": True,
    }
    held = secret({"value": kubeconfig({"token": "abc"}, **connection)})
    endpoint = access_to(cluster(), held, []).endpoint
    assert (endpoint.ca, endpoint.server_name, endpoint.verify) == (b"its CA", "api", True)
    assert access_to(cluster(ca_bundle=b"our CA"), held, []).endpoint.ca == b"our CA"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (kubeconfig({"tokenFile": "/hunter2"}), "local file in `tokenFile`"),
        (kubeconfig({"token": "t", "client-certificate": "/hunter2"}), "`client-certificate`"),
        (kubeconfig({"client-certificate-data": "YQ==", "client-key": "/hunter2"}), "`client-key`"),
        (kubeconfig({"token": "t"}, **{"certificate-authority": "/hunter2"}), "local file"),
        (kubeconfig({"auth-provider": {"name": "hunter2"}}), "auth-provider"),
        (kubeconfig({"exec": EXEC}), "--allow-credential-plugin"),
        (kubeconfig({"username": "a", "password": "hunter2"}), "holds no credentials"),
        (kubeconfig({"client-key-data": "hunter2!"}), "is not a kubeconfig"),
        ("current-context: hunter2", "no complete current context"),
        ("token: hunter2: x", "not valid YAML at line 1"),
        ("hunter2: 2020-13-45", "not valid YAML"),
        ("a: !!bool hunter2", "tags"),
        ("hunter2", "is not a kubeconfig"),
        (b"\xff\x00hunter2", "not valid YAML"),
        pytest.param("- " * 60_000, "deeply nested", id="deep"),
        pytest.param("#" * 200_000, "over 128 KiB", id="large"),
        ("a: &a [hunter2]\nb: [*a, *a]", "aliases"),
        ("", "has no `token`"),
    ],
)
def test_a_bad_kubeconfig_is_refused_without_being_quoted(text, complaint):
    with pytest.raises(UserError, match=complaint) as refusal:
        access_to(cluster(), secret({"value": text}), ["aws"])
    assert "hunter2" not in str(refusal.value)
    assert expiry_of(secret({"value": text})) is None


@pytest.mark.parametrize(
    "proxy", ["socks4://127.0.0.1:1", "socks5://", "socks5://a:hunter2@127.0.0.1:x", "hunter2"]
)
def test_an_unusable_proxy_is_refused_without_being_quoted(proxy):
    with pytest.raises(UserError, match="the proxy is not a URL") as refusal:
        access_to(cluster(), secret({"token": "t", "proxy-url": proxy}), [])
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1", "SOCKS5://127.0.0.1:1080"])
async def test_a_socks_proxy_has_a_default_port(proxy):
    async with Client(access_to(cluster(proxy_url=proxy), secret({"token": "t"}), [])) as client:
        assert client.endpoint.proxy == "socks5://127.0.0.1:1080"


EKS = "AWS_PROFILE=* aws eks get-token --cluster-name * --role-arn arn:aws:iam::1:role/*"
ROLE = "--role-arn arn:aws:iam::1:role/sync"


@pytest.mark.parametrize(
    ("command_line", "env", "allowed"),
    [
        (f"aws eks get-token --cluster-name paris-1 {ROLE}", {}, True),
        (f"aws eks get-token --cluster-name paris {ROLE}", {"AWS_PROFILE": "prod"}, True),
        (f"aws eks get-token --cluster-name paris {ROLE}", {"LD_PRELOAD": "x.so"}, False),
        (f"aws eks get-token --cluster-name paris {ROLE}", {"PATH": "bin"}, False),
        (f"aws eks get-token --cluster-name paris {ROLE}", {"AWS_PROFILE": "/etc/x"}, False),
        (f"aws eks get-token --cluster-name paris {ROLE} --debug", {}, False),
        (f"aws eks get-token --cluster-name --debug {ROLE}", {}, False),
        (f"aws eks get-token --cluster-name file://token {ROLE}", {}, False),
        (f"aws eks get-token --cluster-name @token {ROLE}", {}, False),
        (f"aws eks get-token --cluster-name .. {ROLE}", {}, False),
        (f"aws eks get-token --cluster-name paris\n {ROLE}", {}, False),
        ("aws eks get-token --cluster-name paris --role-arn arn:aws:iam::2:role/sync", {}, False),
        (f"./aws eks get-token --cluster-name paris {ROLE}", {}, False),
        (f"aws s3 cp --cluster-name paris {ROLE}", {}, False),
        ("aws eks get-token", {}, False),
        ("gke-gcloud-auth-plugin", {}, True),
        ("gke-gcloud-auth-plugin --impersonate_service_account=admin", {}, False),
    ],
)
def test_a_plugin_is_allowed_only_as_the_operator_spelled_it(command_line, env, allowed):
    command, *args = command_line.split(" ")
    plugin = Plugin("v1", command, args, [Variable(*item) for item in env.items()])
    assert allowlist.allows([EKS, "gke-gcloud-auth-plugin"], plugin) is allowed
    assert not allowlist.allows([], plugin)


@pytest.mark.parametrize("line", ["", "*", "/bin/*", "A=b", "aws 'open", "aws *-*"])
def test_a_malformed_allowance_is_refused(line):
    with pytest.raises(UserError, match="cannot allow the plugin"):
        allowlist.split(line)


def test_expiry_is_that_of_the_token_or_the_certificate():
    leaf = CA.issue_cert("localhost", not_after=END)
    certificate, key = leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()
    embedded = {"client-certificate-data": b64encode(certificate).decode()}
    assert expiry_of(secret({"token": jwt(exp=1234)})) == 1234
    assert expiry_of(secret({"tls.crt": certificate, "tls.key": key})) == END.timestamp()
    assert expiry_of(secret({"value": kubeconfig(embedded)})) == END.timestamp()
    assert expiry_of(secret({"value": kubeconfig(embedded | {"token": jwt(exp=5)})})) == 5
    for token in ("opaque", "a.b.c", "é.é.é", jwt(sub="forever"), jwt(exp="soon")):
        assert expiry_of(secret({"token": token})) is None
    assert expiry_of(secret({"tls.crt": "junk", "tls.key": "junk"})) is None


def test_only_a_marked_service_account_token_is_renewed_and_only_at_half_life():
    marked = {TOKEN_TTL: "1h"}
    token = jwt(sub="system:serviceaccount:ns:sync", iat=1000, exp=2000)
    assert due(secret({"token": token}, marked), 1499) is None
    assert due(secret({"token": token}, marked), 1500) == ("ns", "sync")
    assert due(secret({"token": token}), 1500) is None
    for other in (jwt(sub="alice", iat=1, exp=2), jwt(sub="system:serviceaccount:a:b"), "opaque"):
        assert due(secret({"token": other}, marked), 1500) is None


FLAWED = {
    "sound": CA.issue_cert("127.0.0.1"),
    "misnamed": CA.issue_cert("localhost"),
    "expired": CA.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)),
    "foreign": trustme.CA().issue_cert("127.0.0.1"),
}


@pytest.mark.parametrize(
    ("disabled", "bundle", "accepted"),
    [
        ([], True, {"sound"}),
        (["SubjectName"], True, {"sound", "misnamed"}),
        (["ValidityPeriod"], True, {"sound", "expired"}),
        (["SubjectName", "ValidityPeriod"], True, {"sound", "misnamed", "expired"}),
        (["SubjectName"], False, set()),
        (["*"], False, set(FLAWED)),
    ],
)
async def test_each_tls_setting_turns_off_just_its_own_check(
    disabled, bundle, accepted, unused_tcp_port_factory
):
    async def answer(_):
        return web.Response()

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    spec = {
        "ca_bundle": CA.cert_pem.bytes() if bundle else b"",
        "disabled_tls_validations": disabled,
    }
    connected = set()
    for flaw, certificate in FLAWED.items():
        tls, port = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), unused_tcp_port_factory()
        certificate.configure_cert(tls)
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
        access = access_to(cluster(f"127.0.0.1:{port}", **spec), secret({"token": "t"}), [])
        async with Client(access) as client:
            try:
                await client.request("GET", "/")
                connected.add(flaw)
            except Unreachable as error:
                assert "certificate verify failed" in str(error)
    await runner.cleanup()
    assert connected == accepted

"""The user's own kubeconfig, and the plugins that it runs."""

import asyncio
import json
import os
import sys
from base64 import urlsafe_b64encode

import psutil
import pytest
import yaml

from federation.errors import UserError
from federation.kube import kubeconfig, plugins


def write(path, name, user, server="https://127.0.0.1:1", **context):
    path.parent.mkdir(exist_ok=True)
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server}}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name} | context}],
    }
    path.write_text(yaml.safe_dump(config))
    return path


def with_plugin(folder, code, **section):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    user = {"exec": plugin | {"args": ["-c", code], "env": None} | section}
    return kubeconfig.load(write(folder / "config", "a", user)).access.credentials


async def test_files_merge_as_for_kubectl(tmp_path, monkeypatch):
    files = [
        write(tmp_path / "first", "a", {"token": "first"}, namespace=None),
        tmp_path / "absent",
        write(tmp_path / "second", "a", {"token": "second"}),
        write(tmp_path / "sub/third", "b", {"tokenFile": "token"}, "127.0.0.1:2", namespace="shop"),
    ]
    (tmp_path / "sub/token").write_text("beside its file\n")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    current, other = kubeconfig.load(), kubeconfig.load(context="b")
    assert (current.name, current.namespace, other.namespace) == ("a", "default", "shop")
    assert (await current.access.credentials.get()).token == "first"
    assert (await other.access.credentials.get()).token == "beside its file"
    assert kubeconfig.read().contexts_at("https://127.0.0.1:2") == ["b"]
    with pytest.raises(UserError, match="no context 'c'; choose one of its contexts: a, b"):
        kubeconfig.load(context="c")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=f"no kubeconfig at {tmp_path}/absent"):
        kubeconfig.load(tmp_path / "absent")


async def test_a_plugin_runs_once_for_many_callers_and_again_when_refused(tmp_path):
    code = """import json, os
token = json.dumps([os.getpid(), os.environ["WHO"], json.loads(os.environ["KUBERNETES_EXEC_INFO"])])
print(json.dumps({"status": {"token": token, "expirationTimestamp": "2100-01-01T00:00:00Z"}}))"""
    env = [{"name": "WHO", "value": "me"}]
    credentials = with_plugin(tmp_path, code, env=env, provideClusterInfo=True)
    (first,) = set(await asyncio.gather(*(credentials.get() for _ in range(5))))
    _, who, request = json.loads(first.token)
    assert (who, request["kind"]) == ("me", "ExecCredential")
    assert request["spec"]["cluster"]["server"] == "https://127.0.0.1:1"
    assert first.expires == 4102444800 - 10
    credentials.reject(first)
    assert (await credentials.get()).token != first.token


@pytest.mark.parametrize(
    ("code", "section", "complaint"),
    [
        ("import sys; sys.exit('hunter2')", {}, "exited with status 1"),
        ("print('hunter2')", {}, "printed no ExecCredential"),
        ("print('{\"status\": {}}')", {}, "printed no ExecCredential"),
        ("", {"command": "./absent"}, "cannot start"),
        ("\0", {}, "cannot start"),
    ],
)
async def test_a_failing_plugin_is_reported_but_not_quoted(tmp_path, code, section, complaint):
    with pytest.raises(UserError, match=complaint) as failure:
        await with_plugin(tmp_path, code, **section).get()
    assert "hunter2" not in str(failure.value)


async def test_a_hung_plugin_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "_DEADLINE_SECONDS", 0.1)
    before = psutil.Process().children()
    with pytest.raises(UserError, match="took over"):
        await with_plugin(tmp_path, "import time; time.sleep(600)").get()
    async with asyncio.timeout(30):
        while set(psutil.Process().children()) - set(before):  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_an_oidc_provider_gives_its_id_token(tmp_path):
    token = f"e30.{urlsafe_b64encode(json.dumps({'exp': 4102444800}).encode()).decode()}.c2ln"
    token = token.replace("=", "")
    user = {"auth-provider": {"name": "oidc", "config": {"id-token": token}}}
    context = kubeconfig.load(write(tmp_path / "config", "a", user))
    assert (await context.access.credentials.get()).token == token

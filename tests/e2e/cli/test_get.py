"""`federation get`."""

import json
import subprocess
from base64 import b64encode
from contextlib import contextmanager

import pytest
import yaml

from tests.e2e.harness import CLI, SYSTEM, dead_endpoint, eventually, unique
from tests.e2e.harness.commands import FEDERATION, environment


def core(kind, namespace, name, labels=None, **body):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **body}


def words(text, columns=None):
    return [line.split()[:columns] for line in text.splitlines()]


@pytest.fixture
def widgets(fleet):
    """`install(cluster, column)` gives a cluster the type, with one printer column."""
    group = f"{unique('get')}.example.com"

    class Widgets:
        name = f"widgets.{group}"

        def install(self, cluster, column="color"):
            version = {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
                "additionalPrinterColumns": [
                    {"name": column, "type": "string", "jsonPath": f".{column}"}
                ],
            }
            names = {"kind": "Widget", "plural": "widgets"}
            spec = {"group": group, "scope": "Cluster", "names": names, "versions": [version]}
            crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
            cluster.create(crd | {"metadata": {"name": self.name}, "spec": spec})

        def put(self, cluster, name, **fields):
            widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": name}}
            return cluster.apply(widget | fields)

    yield Widgets()
    for cluster in fleet.members:
        cluster.revive()
        cluster.delete("CustomResourceDefinition", Widgets.name)


@contextmanager
def running(fleet, folder, *args):
    """Yields the process, and the files that take its stdout and stderr."""
    out, err = folder / "out", folder / "err"
    with out.open("w") as stdout, err.open("w") as stderr:
        process = subprocess.Popen(
            [*FEDERATION, "get", *args],
            env=environment(fleet.kubeconfig),
            stdout=stdout,
            stderr=stderr,
        )
    try:
        yield process, out, err
    finally:
        process.kill()
        process.wait()


def test_rows_of_all_members_have_the_servers_columns(fleet, namespace):
    spec = {"clusterIP": "None", "selector": {"app": "web"}}
    fleet.member1.create(core("Service", namespace, "web", {"app": namespace}, spec=spec))
    fleet.member2.create(core("Service", namespace, "web", {"app": namespace}, spec=spec))
    fleet.member2.create(core("Service", namespace, "db", spec=spec))

    header, *rows = words(fleet.cli("get", "svc", "-n", namespace).stdout)
    assert header == ["CLUSTER", "NAME", "TYPE", "CLUSTER-IP", "EXTERNAL-IP", "PORT(S)", "AGE"]
    assert sorted(row[:3] for row in rows) == [
        ["member1", "web", "ClusterIP"],
        ["member2", "db", "ClusterIP"],
        ["member2", "web", "ClusterIP"],
    ]
    wide = "-A", "-l", f"app={namespace}", "--cluster", "member2", "-o", "wide"
    header, row = words(fleet.cli("get", "Service", *wide).stdout)
    assert (header[1], header[-1]) == ("NAMESPACE", "SELECTOR")
    assert (row[:3], row[-1]) == (["member2", namespace, "web"], "app=web")
    named = "-n", namespace, "--field-selector", "metadata.name!=web", "-o", "name"
    assert fleet.cli("get", "services", *named).stdout == "member2 service/db\n"


def test_secret_values_appear_only_when_asked_for(fleet, namespace):
    value = b64encode(b"hunter2").decode()
    manifest = json.dumps(core("Secret", namespace, "key", data={"k": value}))
    fleet.member1.kubectl("apply", "-f", "-", input=manifest)
    get = "get", "secret/key", "-n", namespace, "-o"
    table = fleet.cli(*get, "wide").stdout
    assert "key" in table and value not in table
    for style, parse in ("json", json.loads), ("yaml", yaml.safe_load):
        (secret,) = parse(fleet.cli(*get, style).stdout)["items"]
        assert (secret["kind"], secret["data"]) == ("Secret", {"k": value})
        assert secret["metadata"]["annotations"]["federation.k8s.io/cluster"] == "member1"


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["unicorns"], 1, "type 'unicorns' not found in host, member1, member2"),
        (["unicorns", "-w"], 1, "not found"),
        (["cm", "a,b=c"], 1, "'a,b=c' not found in namespace default"),
        (["cm", "--cluster", "mars"], 1, "no member is called 'mars'"),
        (["cm", "-l", "a b", "-w"], 1, "member1: "),
        (["cm", "-l", "nobody=has-this"], 0, "no cm found in namespace default"),
    ],
)
def test_nothing_to_show_is_explained(fleet, args, status, message):
    result = fleet.cli("get", *args, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_failing_members_are_named_and_delay_no_rows(fleet, tmp_path):
    fleet.join("dead", endpoint=dead_endpoint())
    fleet.join("refused", fleet.member1, token="wrong")
    fleet.join("keyless", fleet.member1)
    fleet.host.delete("Secret", SYSTEM, "keyless")
    fleet.member2.freeze()
    with running(fleet, tmp_path, "ns", "default") as (process, out, err):
        eventually(lambda: len(words(out.read_text())), 3)
        assert "member2" not in err.read_text()
        assert process.wait(60) == 1
    assert sorted(words(out.read_text(), 1)) == [["CLUSTER"], ["host"], ["member1"]]
    errors = dict(line.split(": ", 2)[1:] for line in err.read_text().splitlines())
    assert errors.keys() == {"dead", "refused", "keyless", "member2"}
    assert "cannot reach" in errors["dead"] and "did not answer" in errors["member2"]
    assert "refuses the credentials" in errors["refused"] and "not exist" in errors["keyless"]


def test_a_member_joins_a_watch_when_it_gets_the_kind(fleet, widgets, tmp_path):
    widgets.install(fleet.member1)
    first = widgets.put(fleet.member1, "a", color="red")
    with running(fleet, tmp_path, widgets.name, "-w", "--output-watch-events") as (_, out, err):

        def shown(*row):
            eventually(lambda: list(row) in words(out.read_text()))

        shown("ADDED", "member1", "a", "red")
        widgets.put(fleet.member1, "a", color="\x1b[2J[b]")
        shown("MODIFIED", "member1", "a", r"\x1b[2J[b]")
        widgets.install(fleet.member2, "size")
        widgets.put(fleet.member2, "b")
        shown("ADDED", "member2", "b", "<none>")
        shown("EVENT", "CLUSTER", "NAME", "SIZE")
        fleet.member1.delete(first)
        shown("DELETED", "member1", "a", r"\x1b[2J[b]")
    assert out.read_text().count("member1") == 3
    assert err.read_text() == ""


def test_a_watch_of_whole_objects_goes_on_when_the_kind_comes_back(fleet, widgets, tmp_path):
    widgets.install(fleet.member1)
    widgets.put(fleet.member1, "a", color="red")
    with running(fleet, tmp_path, widgets.name, "-w", "-o", "yaml") as (_, out, err):

        def colors():
            return [widget["color"] for widget in yaml.safe_load_all(out.read_text())]

        eventually(colors, ["red"])
        fleet.member1.delete("CustomResourceDefinition", widgets.name, wait=True)
        widgets.install(fleet.member1)
        eventually(lambda: widgets.put(fleet.member1, "a", color="blue"))
        eventually(colors, ["red", "red", "blue"])
    assert err.read_text() == ""


def test_a_long_list_is_paged_and_ends_quietly_in_a_closed_pipe(fleet, widgets):
    audit = fleet.member1.audit()
    widgets.install(fleet.member1)
    for number in range(501):
        widgets.put(fleet.member1, f"w{number}", color="x" * 200)
    assert len(fleet.cli("get", widgets.name).stdout.splitlines()) == 502
    assert len(audit.requests(CLI, verb="list", resource="widgets")) == 2
    with subprocess.Popen(
        [*FEDERATION, "get", widgets.name],
        env=environment(fleet.kubeconfig),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""

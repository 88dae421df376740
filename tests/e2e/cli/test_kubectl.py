"""Agreement with the real kubectl: its reading of YAML, and its plugin protocol."""

import json
import os
import random
import sys
import tomllib

import pytest

from federation.admin.manifests import read_manifests, to_yaml
from federation.sandbox import program
from tests.e2e.harness.commands import ROOT, run

HEAD = {"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "a"}}
TRICKY = """\
base: &base {p: 1, q: 2}
merge after: {p: 9, <<: *base}
merge before: {<<: [*base, {p: 5, z: 1}], q: 7}
no merge: {"<<": *base}
keys: {1: a, 1.5: b, y: c, 0x10: d, 2001-01-01: e}
words: [y, N, on, Off, yEs, Null, ~, =, <<, 12:30, 2001-01-01, 2001-01-01T00:00:00Z]
numbers: [1e3, 0o755, 0755, 08, 1_000, 0x_1F, .5, ._5, 1., +1, -0b11, 1e400, 1.10]
tags: [!!str 1, !!int "3", !!float 1, !!binary aGk=, !custom 3, ! 12]
twice: {k: 1, k: 1}
last: |
  without a newline"""


def as_kubectl_reads(path):
    command = [program("kubectl"), "patch", "--local", "--type=merge", "-p={}", "-ojson", "-f"]
    text = run([*command, path], os.devnull).stdout
    # Go writes a float below 1e21 without an exponent.
    return json.loads(text, parse_int=lambda n: int(n) if abs(int(n)) < 2**63 else float(n))


def words(alphabet, count=3000):
    draw = random.Random(1)
    return ["".join(draw.choices(alphabet, k=draw.randint(1, 5))) for _ in range(count)]


def test_we_read_what_kubectl_reads(tmp_path):
    plain = [word for word in words("00189._+-eExobynN") if word != "-"]
    path = tmp_path / "sample.yaml"
    path.write_text(to_yaml([HEAD]) + "random:\n" + "".join(f"- {w}\n" for w in plain) + TRICKY)
    (document,) = read_manifests([str(path)])
    theirs = as_kubectl_reads(path)
    assert document.body == theirs


def test_kubectl_reads_back_what_we_write(tmp_path):
    texts = words("0189._+-:eExobyn~") + words("a-#: '\"\n\n\r\t\x00\x1b\x85\xa0\u2028\ufeff😀")
    body = HEAD | {
        "values": [*texts, "a\n---\nb\n", 0.1, 1e-7, 2**62],
        "keys": dict.fromkeys(texts),
    }
    path = tmp_path / "sample.yaml"
    path.write_text(to_yaml([body]), encoding="utf-8")
    assert as_kubectl_reads(path) == body


@pytest.fixture
def kubectl(tmp_path):
    """With the package's scripts on its PATH, as an installer would write them."""
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    for name, entry in scripts.items():
        module, function = entry.split(":")
        (tmp_path / name).write_text(f"#!{sys.executable}\nimport {module}\n{module}.{function}()")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    return lambda *args: run([program("kubectl"), *args], os.devnull, env=env).stdout


def test_it_is_a_kubectl_plugin(kubectl):
    assert kubectl("federation", "version").startswith("federation version: ")
    assert "Usage: kubectl federation sandbox" in kubectl("federation", "sandbox", "--help")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["ver"], ["version"]),
        (["sandbox", ""], ["up", "down"]),
        (["sandbox", "up", "--me"], ["--members"]),
    ],
)
def test_kubectl_completes_the_plugin(kubectl, typed, offered):
    lines = kubectl("__complete", "federation", *typed).splitlines()
    assert [line.split("\t")[0] for line in lines] == [*offered, ":0"]

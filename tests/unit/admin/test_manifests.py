"""Reading and writing manifests. The end-to-end tests compare both with the real kubectl."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.admin.manifests.files import MAX_BYTES, read_manifests, read_settings, to_yaml
from federation.admin.manifests.parser import Parser
from federation.errors import UserError

HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"
FIRST = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "text": "é 😀\nend\n"}
SECOND = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}}
CLEAN = HEAD + "text: |\n  é 😀\n  end\n---\n" + HEAD.replace(": a}", ": b}")
LIST = {"apiVersion": "v1", "kind": "List", "items": [FIRST, SECOND]}
UNTYPED = [{k: v for k, v in item.items() if k in ("metadata", "text")} for item in (FIRST, SECOND)]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        Path("in.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifests(["in.yaml"])

    return read


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "files with a bom, concatenated": "\ufeff" + CLEAN.replace("---\n", "---\n\ufeff"),
    "powershell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": CLEAN.rstrip(),
    "empty documents": "---\n# only a comment\n--- # another\n" + CLEAN + "---\n\n---\nnull\n...\n",
    "a list": to_yaml([LIST]),
    "a list in json": json.dumps(LIST, indent="\t"),
    "a typed list": json.dumps({"apiVersion": "v1", "kind": "SecretList", "items": UNTYPED}),
    "json lines": f"{json.dumps(FIRST)}\n{json.dumps(SECOND)}",
    "a key repeated with its value": CLEAN.replace("{name: a}", "{name: a, name: a}"),
    "the same in json": json.dumps(LIST, ensure_ascii=False).replace('"b"', '"b", "name": "b"'),
    "a key after a merge": CLEAN.replace("{name: a}", "{<<: {name: z}, name: a}"),
    "json between separators": f"---\n{json.dumps(FIRST)}\n---\n{json.dumps(SECOND)}",
}


@pytest.mark.parametrize("form", SAVED)
def test_however_a_file_was_saved_it_reads_the_same(read, form):
    assert [document.body for document in read(SAVED[form])] == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("form", "lines"),
    [("crlf", [1, 8]), ("empty documents", [4, 11]), ("a list", [5, 10]), ("json lines", [1, 2])],
)
def test_each_object_knows_its_line(read, form, lines):
    assert [document.where for document in read(SAVED[form])] == [f"in.yaml:{n}" for n in lines]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (HEAD + "data: {k: 'hunter2}\n", ":5: not valid YAML: .* from line 4"),
        (HEAD + "---\n" + HEAD + "data:\n\tk: hunter2\n", ":9: not valid YAML"),
        (HEAD + "data: hunter2: x\n", ":4: not valid YAML"),
        (HEAD + "data: *hunter2\n", ":4: an alias without an anchor"),
        (HEAD + "data: &a [*a]\n", ":4: an alias without an anchor"),
        (HEAD + "data: !!int hunter2\n", ":4: the value is no !!int"),
        (HEAD + "data: {{ .Values.hunter2 }}\n", ":4: a key is not text"),
        (HEAD + "data: {<<: hunter2}\n", ":4: << takes a mapping"),
        (HEAD + "data: .inf\n", ":4: JSON has no infinity"),
        (HEAD + "data: hunter2\x1b\n", ":4: a control character"),
        (HEAD.encode() + b"data: hunter2\xe9\n", ":4: not UTF-8"),
        (HEAD + "---\nhunter2\n", ":5: not a Kubernetes object"),
        ("kind: Secret\ndata: hunter2\n", ":1: .*`apiVersion`"),
        (HEAD.replace("a}", "a, labels: {v: 1.5}}"), ":1: .*metadata.labels.*quote the value"),
        ('{"apiVersion": "v1",\n"kind": "Secret"\n"data": "hunter2"}', ":3: not valid YAML"),
        ('{"apiVersion": "v1", "kind": "Secret", "data": "\\ud83d"}', ":1: not valid YAML"),
        (HEAD + "data: {k: hunter2}\n" + HEAD, ":5: this key is already set at line 1; .*---"),
        (HEAD + "data:\n  hunter2: a\n  hunter2: b\n", ":6: this key is already set at line 5"),
        (HEAD + "list:\n- name: a\n  name: hunter2\n", ":6: .* at line 5; .*new list item"),
        (HEAD + "data: {k: 1, k: true}\n", ":4: this key is already set"),
        (HEAD + "data: {1: a, '1': b}\n", ":4: this key is already set"),
        (f'{json.dumps(SECOND)}\n{{"data": {{"k": "hunter2",\n\t"k": ""}}}}', ":3: .* at line 2"),
        (HEAD.replace("Secret", "Secret."), ":1: a kind has only letters"),
        ("# nothing\n", "no objects in in.yaml"),
    ],
)
def test_a_fault_is_placed_but_never_quoted(read, content, expected):
    with pytest.raises(UserError, match=expected) as refusal:
        read(content)
    assert "in.yaml" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_folder_is_read_in_order_and_deeply_only_when_asked(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.yml", "a.json", "sub/c.yaml", "notes.md"):
        (tmp_path / name).write_text(json.dumps(SECOND | {"metadata": {"name": name}}))
    for recursive, names in (False, ["a.json", "b.yml"]), (True, ["a.json", "b.yml", "sub/c.yaml"]):
        documents = read_manifests([str(tmp_path)], recursive)
        assert [document.body["metadata"]["name"] for document in documents] == names
    with pytest.raises(UserError, match="cannot read"):
        read_manifests([str(tmp_path / "absent.yaml")])


def test_a_repeated_key_in_a_settings_file_is_refused(tmp_path):
    (tmp_path / "policy.yaml").write_text("overrides: [a]\nreadiness: true\noverrides: [b]\n")
    with pytest.raises(UserError, match=r"policy\.yaml:3: this key is already set at line 1"):
        read_settings(str(tmp_path / "policy.yaml"))


def test_an_alias_is_a_copy(read):
    (document,) = read(HEAD + "one: &labels {a: b}\ntwo: *labels\n")
    document.body["one"].clear()
    assert document.body["two"] == {"a": "b"}


LAUGHS = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
STACKED = "".join(f"a{n + 1}: &a{n + 1} {'[' * 90}*a{n}{']' * 90}\n" for n in range(50))
TOO_MUCH = {
    "aliases": (lambda: f"{HEAD}a0: &a0 lol\n{LAUGHS}", "aliases expand"),
    "depth by aliases": (lambda: f"{HEAD}a0: &a0 x\n{STACKED}", "levels deep"),
    "depth": (lambda: HEAD + "a: " + "[" * 1_000_000, "nest"),
    "depth in json": (lambda: '{"a":' * 1_000_000, "levels deep"),
    "entries": (lambda: '{"a":[' + "{}," * 10_000_000 + "1]}", "lines and entries"),
    "size": (lambda: "#" * (MAX_BYTES + 1), "over 32 MiB"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("excess", TOO_MUCH)
def test_input_past_a_limit_is_refused_within_256_mib(excess):
    make, expected = TOO_MUCH[excess]
    script = "from federation.admin.manifests.files import read_manifests; read_manifests(['-'])"
    result = subprocess.run(
        [sys.executable, "-c", script],
        input=make(),
        cwd=Path(__file__).parents[3],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20)),
        capture_output=True,
        text=True,
    )
    last_line = result.stderr.splitlines()[-1]
    assert "UserError: stdin" in last_line
    assert expected in last_line


texts = st.text() | st.text("01789.e_x+-:yn~<=# \n\r\t\x85\u2028\ufeff", max_size=6)
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e30, 1e30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.dictionaries(texts, values, max_size=3), max_size=3))
def test_what_is_written_reads_back(bodies):
    assert [body for _, body in Parser().documents(to_yaml(bodies))] == bodies

"""Reads manifests as kubectl does, and writes YAML that it reads back unchanged."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec
import yaml

from federation.admin.manifests import scalars
from federation.admin.manifests.parser import Malformed, Parser
from federation.errors import UserError
from federation.objects import Wire
from federation.plan.wrap.manifest import Manifest

MAX_BYTES = 32 << 20
MAX_ENTRIES = 2_000_000

_STDIN = "-"
_SUFFIXES = (".json", ".yaml", ".yml")
# Every value follows one of these marks, so their count limits memory use before parsing.
_ENTRY_MARKS = ("\n", "\r ", ",", "[", "{", "- ", "? ")


class _Metadata(Wire):
    name: str | None = None
    namespace: str | None = None
    labels: dict[str, str | None] | None = None
    annotations: dict[str, str | None] | None = None


class _Header(Wire):
    api_version: str
    kind: str
    metadata: _Metadata | None = None


def read_manifests(sources: Sequence[str], recursive: bool = False) -> list[Manifest]:
    """Reads every object in these files, folders or `-`, unpacking Lists. Any error is fatal."""
    parser = Parser()
    files = [file for source in sources for file in _files(source, recursive)]
    manifests = [
        manifest
        for name, line, value in _values(files, parser)
        for manifest in _objects(value, name, line, parser)
    ]
    if not manifests:
        raise UserError(f"no objects in {', '.join(sources)}; give Kubernetes manifests")
    return manifests


def read_settings(file: str) -> Any:
    """The one document of a file that is not a Kubernetes object."""
    values = [value for _, _, value in _values([file], Parser())]
    if len(values) != 1:
        raise UserError(f"{file} holds {len(values)} documents; it takes exactly one")
    return values[0]


def _values(files: list[str], parser: Parser) -> Iterator[tuple[str, int, Any]]:
    size = entries = 0
    for file in files:
        name = "stdin" if file == _STDIN else file
        raw = _read(file, MAX_BYTES - size + 1)
        if (size := size + len(raw)) > MAX_BYTES:
            raise UserError(f"{name}: the input is over {MAX_BYTES >> 20} MiB; give it in parts")
        text = _decode(raw, name)
        if (entries := entries + sum(map(text.count, _ENTRY_MARKS))) > MAX_ENTRIES:
            raise UserError(
                f"{name}: the input has over {MAX_ENTRIES:,} lines and entries; give it in parts"
            )
        try:
            for line, value in parser.documents(text):
                if value is not None:
                    yield name, line, value
        except Malformed as error:
            raise UserError(f"{name}:{error.line}: {error}") from None


def _files(source: str, recursive: bool) -> list[str]:
    if re.match("https?://", source):
        raise UserError("URLs are not read; download the file, or pipe it to `-f -`")
    if source == _STDIN or not Path(source).is_dir():
        return [source]
    paths = sorted(Path(source).glob("**/*" if recursive else "*"))
    return [str(path) for path in paths if path.suffix in _SUFFIXES and not path.is_dir()]


def _read(source: str, limit: int) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if source == _STDIN else Path(source).open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise UserError(f"cannot read {source}: {error.strerror}; check the path") from None


def _decode(raw: bytes, name: str) -> str:
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}:{line}: not UTF-8 text; save the file as UTF-8") from None


def _objects(value: Any, name: str, line: int, parser: Parser) -> Iterator[Manifest]:
    try:
        header = msgspec.convert(value, _Header)
    except msgspec.ValidationError as error:
        hint = "; quote the value" if "Expected `str" in str(error) else ""
        raise UserError(f"{name}:{line}: not a Kubernetes object: {error}{hint}") from None
    if not (header.kind and header.api_version):
        raise UserError(f"{name}:{line}: not a Kubernetes object: apiVersion or kind is empty")
    if not re.fullmatch("[A-Za-z][-A-Za-z0-9]*", header.kind):
        raise UserError(f"{name}:{line}: a kind has only letters, digits and -; retype it")
    items = value.get("items", False)
    if header.kind.endswith("List") and isinstance(items, list | None):
        # An API server leaves these out of the items of, say, a ConfigMapList.
        implied = {"apiVersion": header.api_version, "kind": header.kind.removesuffix("List")}
        for item in items or ():
            typed = implied | item if implied["kind"] and isinstance(item, dict) else item
            yield from _objects(typed, name, parser.line_of(item) or line, parser)
    else:
        yield Manifest(value | {"metadata": value.get("metadata") or {}}, f"{name}:{line}")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if not text.replace("\n", "").isprintable() or not isinstance(scalars.resolve(text), str):
            style = '"'
        elif "\n" in text:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, _Dumper.represent_text)


def to_yaml(bodies: Iterable[Any], sort_keys: bool = False) -> str:
    """One document for each, after a `---`, so that outputs can be concatenated."""
    return yaml.dump_all(
        bodies,
        Dumper=_Dumper,
        explicit_start=True,
        allow_unicode=True,
        sort_keys=sort_keys,
        width=MAX_BYTES,
    )

"""Turns YAML or JSON text into values as kubectl does, within limits.

Unlike kubectl, it refuses a repeated key that would lose something, as a missing `---` does.

No message here quotes the input, since any line of it may be a Secret's.
"""

import base64
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from federation.admin.manifests import scalars
from federation.objects import depth_of

MAX_DEPTH = 104
"""A template's 100 levels, inside a federated resource, inside a List."""
MAX_ALIAS_BYTES = 4 << 20

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep; flatten it"
_SEPARATOR = re.compile(r"^---[ \t]*(?:#.*)?\n", re.M)
_SPACE = re.compile(r"\s*")
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}


class Malformed(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class Parser:
    """The limit on alias expansion is shared by all the text that one parser reads."""

    def __init__(self) -> None:
        self._alias_bytes = 0
        self._anchors: dict[str, Any] = {}
        self._first_line = 1
        self._item_lines: dict[int, int] = {}

    def documents(self, text: str) -> Iterator[tuple[int, Any]]:
        """Each document with its first line."""
        text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
        self._first_line = 1
        for part in _SEPARATOR.split(text):
            for line, value in self._json(part) or self._yaml(part):
                if depth_of(value) > MAX_DEPTH:
                    raise Malformed(line, _TOO_DEEP)
                yield line, value
            self._first_line += part.count("\n") + 1
            self._item_lines.clear()

    def line_of(self, item: Any) -> int | None:
        """Where an item of the latest document begins, if that is a List in YAML."""
        return self._item_lines.get(id(item))

    def _json(self, text: str) -> list[tuple[int, Any]]:
        """Empty unless the text is a series of JSON objects. YAML can start with { too."""
        repeats = False

        def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            nonlocal repeats
            unique = dict(pairs)
            repeats |= len(unique) < len(pairs)
            return unique

        decoder = json.JSONDecoder(
            object_pairs_hook=mapping, parse_float=_finite, parse_constant=_finite
        )
        found = []
        line, start, end = self._first_line, 0, 0
        while (position := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", start, position)
            start = position
            if text[start] != "{":
                return []
            try:
                value, end = decoder.raw_decode(text, start)
                msgspec.json.encode(value)  # Refuses half a surrogate pair.
            except RecursionError:
                raise Malformed(line, _TOO_DEEP) from None
            except ValueError:
                return []
            if repeats:
                # JSON is also YAML, whose parser knows the line of each key.
                checker, repeats = Parser(), False
                checker._first_line = line
                list(checker._yaml(text[start:end]))
            found.append((line, value))
        return found

    def _yaml(self, text: str) -> Iterator[tuple[int, Any]]:
        encoded = text.encode()
        events = yaml.parse(encoded, yaml.CSafeLoader)
        try:
            for event in events:
                if isinstance(event, yaml.DocumentStartEvent):
                    self._anchors = {}
                    root = next(events)
                    yield self._line(root), self._value(root, events, 1)
        except yaml.MarkedYAMLError as error:
            problem = " ".join(filter(None, (error.problem, error.context)))
            line = self._first_line + (error.problem_mark.line if error.problem_mark else 0)
            if error.context_mark:
                problem += f" from line {self._first_line + error.context_mark.line}"
            raise Malformed(line, f"not valid YAML: {problem}") from None
        except yaml.reader.ReaderError as error:
            line = self._first_line + encoded.count(b"\n", 0, error.position)
            raise Malformed(line, "a control character; remove it, or escape it") from None

    def _value(self, event: Any, events: Iterator[Any], depth: int) -> Any:
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        elif depth > MAX_DEPTH:
            raise Malformed(self._line(event), _TOO_DEEP)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(events, depth + 1)
            if depth == 3:
                self._item_lines[id(value)] = self._line(event)
        else:
            value = []
            while not isinstance(item := next(events), yaml.SequenceEndEvent):
                value.append(self._value(item, events, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, events: Iterator[Any], depth: int) -> dict[str, Any]:
        """If a key is set both directly and by a `<<` merge, the later one wins."""
        mapping: dict[str, Any] = {}
        lines: dict[str, int] = {}
        while not isinstance(event := next(events), yaml.MappingEndEvent):
            key = self._value(event, events, depth)
            if key is None or isinstance(key, dict | list):
                raise Malformed(self._line(event), "a key is not text; quote it, or render it")
            value = self._value(next(events), events, depth)
            if key == "<<" and not getattr(event, "style", None):
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise Malformed(self._line(event), "<< takes a mapping or a list of them")
                    mapping |= merged
                continue
            name, line = scalars.as_key(key), self._line(event)
            if name in lines:
                _check_repeat(line, lines[name], value, mapping[name], top_level=depth == 2)
            mapping[name], lines[name] = value, line
        return mapping

    def _scalar(self, event: yaml.ScalarEvent) -> scalars.Scalar:
        tag = (event.tag or "").removeprefix(_TAG)
        if tag == "binary":
            try:
                return base64.b64decode(event.value).decode()
            except ValueError:
                raise Malformed(self._line(event), "!!binary must be text in base64") from None
        if tag not in _TAGGED_TYPES and (tag or event.style):
            return event.value
        value = scalars.resolve(event.value)
        if tag and type(value) not in _TAGGED_TYPES[tag]:
            raise Malformed(self._line(event), f"the value is no !!{tag}; remove the tag")
        if isinstance(value, float) and not math.isfinite(value):
            raise Malformed(self._line(event), "JSON has no infinity or NaN; quote the value")
        return value

    def _alias(self, event: yaml.AliasEvent) -> Any:
        """Returns a copy, so that an edit in one place does not change the other."""
        if event.anchor not in self._anchors:
            raise Malformed(self._line(event), "an alias without an anchor before it; quote the *")
        value = self._anchors[event.anchor]
        encoded = msgspec.json.encode(value)
        self._alias_bytes += len(encoded)
        if self._alias_bytes > MAX_ALIAS_BYTES:
            problem = f"aliases expand to more than {MAX_ALIAS_BYTES >> 20} MiB; use fewer"
            raise Malformed(self._line(event), problem)
        if depth_of(value) > MAX_DEPTH:
            raise Malformed(self._line(event), _TOO_DEEP)
        return msgspec.json.decode(encoded)

    def _line(self, event: Any) -> int:
        return self._first_line + int(event.start_mark.line)


def _check_repeat(line: int, first_line: int, value: Any, first: Any, top_level: bool) -> None:
    """A chart may repeat a label with the same value, which loses nothing."""
    problem = f"this key is already set at line {first_line}"
    if top_level:
        raise Malformed(line, f"{problem}; put a line with --- between objects, or remove one")
    if msgspec.json.encode(value, order="sorted") != msgspec.json.encode(first, order="sorted"):
        raise Malformed(line, f"{problem}; remove one, or start a new list item with -")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("not a JSON number")
    return scalars.whole(number)

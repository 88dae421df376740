"""Keeps an API server's answers shallow enough to decode.

A server stores JSON that is 10,000 levels deep, and one such object would make a whole list
unreadable. Raising the recursion limit is no cure: since Python 3.12 it does not apply to C code.
"""

import re
from collections.abc import Iterator
from itertools import accumulate

DEEPEST_ANSWER = 256
"""Deeper than any copy that we render, and well below the recursion limit."""

_NOT_STRUCTURE = bytes(byte for byte in range(256) if byte not in b'"{}[]')
# Maps a byte to its change in depth, as a signed byte: +1 for an opening bracket, -1 for a closing.
_STEPS = bytes(1 if byte in b"{[" else 255 if byte in b"}]" else 0 for byte in range(256))
_AFTER_OPENING = re.compile(b"\x01(\x01*)")


def without_deep_parts(text: bytes) -> bytes:
    """The same JSON, but with every map and list that lies deeper than DEEPEST_ANSWER emptied."""
    if text.count(b"{") + text.count(b"[") <= DEEPEST_ANSWER:
        return text
    # Blank out the escapes, keeping the length, so that every quote opens or closes a string.
    plain = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    skeleton = plain.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    if max(_depths(b"".join(skeleton.split(b'"')[::2])), default=0) <= DEEPEST_ANSWER:
        return text

    parts = plain.split(b'"')
    parts[1::2] = map(bytes, map(len, parts[1::2]))
    too_deep = bytes(map(DEEPEST_ANSWER.__lt__, _depths(b'"'.join(parts))))
    kept, start = [], 0
    for run in _AFTER_OPENING.finditer(too_deep):
        kept.append(text[start : run.start(1)])
        start = run.end()
    return b"".join([*kept, text[start:]])


def _depths(text: bytes) -> Iterator[int]:
    """The depth after each byte of a text whose strings hold no brackets."""
    return accumulate(memoryview(text.translate(_STEPS)).cast("b"))

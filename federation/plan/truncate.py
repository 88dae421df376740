"""Keeping messages short, however many members there are."""

from bisect import bisect

import msgspec

_MAX_NAMES = 5
LONGEST_MESSAGE = 1024


def short_list(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def stored_size(value: object) -> int:
    """The size in bytes as an API server writes JSON, where each <, > and & takes six bytes."""
    encoded = msgspec.json.encode(value)
    return len(encoded) + 5 * sum(map(encoded.count, b"<>&"))


def truncate(message: str, limit: int = LONGEST_MESSAGE) -> str:
    """Truncates the message so that its `stored_size` is within the limit."""
    if stored_size(message) <= limit:
        return message
    lengths = range(1, limit)
    fitting = bisect(lengths, limit, key=lambda length: stored_size(f"{message[:length]}…"))
    return f"{message[:fitting]}…"

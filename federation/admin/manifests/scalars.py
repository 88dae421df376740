"""What an unquoted YAML word means to kubectl, which follows neither YAML 1.1 nor 1.2 exactly."""

import math
import re

Scalar = str | int | float | bool | None


def _spellings(words: str, meaning: Scalar) -> dict[str, Scalar]:
    return {form: meaning for word in words.split() for form in (word, word.title(), word.upper())}


_WORDS = {
    "": None,
    ".NaN": math.nan,
    ".nan": math.nan,
    ".NAN": math.nan,
    **_spellings("~ null", None),
    **_spellings("y yes true on", True),
    **_spellings("n no false off", False),
    **_spellings(".inf +.inf -.inf", math.inf),
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)", re.I)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LONGEST_INTEGER = 100


def resolve(word: str) -> Scalar:
    if word in _WORDS:
        return _WORDS[word]
    if word[0] not in "0123456789+-." or word.startswith("._"):
        return word
    digits = word.replace("_", "")
    if len(digits) < _LONGEST_INTEGER and (match := _INTEGER.fullmatch(digits)):
        integer = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= integer < 2**64:
            return integer if integer < 2**63 else float(integer)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return whole(number)
    return word


def whole(number: float) -> int | float:
    """Go writes 1.0 as 1, so an integer field accepts it."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def as_key(value: Scalar) -> str:
    """JSON has only text for keys."""
    return str(value).lower() if isinstance(value, bool) else str(value)

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.kube.nesting import DEEPEST_ANSWER, without_deep_parts

TEXTS = st.text('"\\[]{}é')


def inside(depth, text):
    return ("[" * depth + text + "]" * depth).encode()


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (inside(DEEPEST_ANSWER - 1, '{"a":1},[2]'), None),
        (inside(1, ",".join(["{}"] * 1000)), None),
        (inside(1, json.dumps('"' + "[" * 1000)), None),
        (inside(DEEPEST_ANSWER, '{"a":[1]},2,[3]'), inside(DEEPEST_ANSWER, "{},2,[]")),
        (inside(10_000, "1"), inside(DEEPEST_ANSWER + 1, "")),
    ],
    ids=["at the limit", "wide", "brackets in a string", "one too deep", "a server's limit"],
)
def test_only_what_is_too_deep_is_emptied(text, kept):
    assert without_deep_parts(text) == (kept or text)


@settings(derandomize=True, deadline=None, database=None)
@given(TEXTS, TEXTS, TEXTS)
def test_no_string_hides_or_feigns_depth(before, within, after):
    def document(deep):
        return b"[%b,%b,%b]" % (json.dumps(before).encode(), deep, json.dumps(after).encode())

    cut = without_deep_parts(document(inside(DEEPEST_ANSWER + 1, json.dumps(within))))
    assert cut == document(inside(DEEPEST_ANSWER, ""))

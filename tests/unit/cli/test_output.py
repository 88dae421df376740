import json

from federation.cli.output import to_json


def test_json_output_holds_nothing_that_a_terminal_obeys():
    text = "\x1b[2J\x9b2J\u202e\\\x9b\x7f東京"
    printed = to_json(text)
    assert printed.strip().isprintable() and "東京" in printed
    assert json.loads(printed) == text

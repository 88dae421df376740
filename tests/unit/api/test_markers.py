from federation.api.markers import read_stamp


def test_a_stamp_too_deep_to_read_counts_as_none():
    assert read_stamp('{"unknown":' + "[" * 100_000) is None

"""The order in which a cache takes in events and the answers to our own writes."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.kube.errors import Unreachable
from federation.kube.informer import Informer
from federation.kube.watch import Event
from federation.objects import Metadata, Object

KEY = "shop", "app"


def at(version):
    return Object(Metadata("app", "shop", resource_version=str(version)))


def event(type_, obj):
    return Event(type_, msgspec.Raw(msgspec.json.encode(obj)))


class Cache(Informer):
    def __init__(self):
        self.changes, self.states = [], []
        super().__init__(
            msgspec.json.Decoder(Object).decode,
            lambda *pair: self.changes.append(tuple(obj and obj.numeric_version for obj in pair)),
            lambda: self.states.append(str(self.error)),
        )


def test_events_are_announced_with_what_they_replace():
    cache = Cache()
    for version, type_ in enumerate(["ADDED", "MODIFIED", "DELETED", "DELETED"], start=1):
        assert cache.apply(event(type_, at(version))) == str(version)
    assert (cache.changes, list(cache)) == ([(None, 1), (1, 2), (3, None)], [])


def test_an_event_older_than_our_write_is_skipped():
    cache = Cache()
    cache.record_write(at(9))
    for type_, version in ("ADDED", 5), ("DELETED", 7):
        assert cache.apply(event(type_, at(version))) == str(version)
    assert (cache.get(KEY), cache.changes) == (at(9), [])


def test_a_slow_answer_does_not_bring_a_deleted_object_back():
    cache = Cache()
    cache.apply(event("ADDED", at(5)))
    cache.apply(event("DELETED", at(6)))
    cache.record_write(at(5))
    assert cache.get(KEY) is None


def test_our_delete_does_not_hide_a_successor():
    cache = Cache()
    cache.apply(event("ADDED", at(7)))
    cache.forget(at(5))
    assert cache.get(KEY) == at(7)
    cache.forget(at(7))
    assert cache.get(KEY) is None


def test_a_bookmark_only_moves_the_position():
    cache = Cache()
    assert cache.apply(event("BOOKMARK", {"metadata": {"resourceVersion": "8"}})) == "8"
    cache.record_write(at(7))
    assert (list(cache), cache.changes) == ([], [])


def test_versions_that_are_not_numbers_follow_the_watch_alone():
    cache = Cache()
    for version in ("b", "a"):
        assert cache.apply(event("MODIFIED", at(version))) == version
    cache.record_write(at("c"))
    assert cache.get(KEY) == at("a")


def test_a_failure_keeps_the_objects_and_is_announced_once():
    cache = Cache()
    cache.apply(event("ADDED", at(1)))
    for text in ("down", "down", "refused"):
        cache.fail(Unreachable(text))
    assert (cache.synced, list(cache), cache.states) == (False, [at(1)], ["down", "refused"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_answers_at_any_moment_never_outlast_the_watch(deletions, data):
    cache, events, answers, live = Cache(), [], [], None
    for version, delete in enumerate(deletions, start=1):
        if delete and live:
            events.append(event("DELETED", at(version)))
            answers.append((cache.forget, live))
            live = None
        else:
            events.append(event("MODIFIED" if live else "ADDED", at(version)))
            answers.append((cache.record_write, live := at(version)))
    for step in data.draw(st.permutations([*answers, *[None] * len(events)])):
        take, argument = step or (cache.apply, events.pop(0))
        take(argument)
    assert cache.get(KEY) == live

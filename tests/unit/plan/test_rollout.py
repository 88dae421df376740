from datetime import UTC, datetime, timedelta
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from federation.api import markers
from federation.api.federated import Health
from federation.api.rollout import Rollout, RolloutStatus, Wave
from federation.api.selector import Selector
from federation.plan.placement.selection import ClusterInfo
from federation.plan.rollout import RolloutInput, advance, undo_target
from federation.plan.waves import blocking_wave, empty_waves, promote_annotation

READY, PROGRESSING, FAILED = Health
LABELS = {"c": {"ring": "canary"}, "x": {}, "y": {}, "z": {}}
CANARY, EARLY = (Wave(Selector({"ring": name}), name) for name in ("canary", "early"))


class Run:
    """A rollout whose revision 1 is everywhere. A member is unready when it gets a revision."""

    def __init__(self, labels=LABELS, waves=(CANARY,), **settings):
        self.rollout = Rollout(list(waves), **settings)
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.labels, self.infos, self.away = labels, {}, {}
        self.state, self.health, self.annotations = None, dict.fromkeys(labels, READY), {}
        for name in labels:
            self.restore(name)
        self.step(edit=True)
        self.finish()

    def step(self, seconds=0, edit=False, paused=False, revert=False, **health):
        self.now += timedelta(seconds=seconds)
        self.health |= health
        gone = self.members("drained", "deselected", "unjoined")
        inputs = RolloutInput(
            1,
            self.annotations,
            edit or revert,
            {name: info for name, info in self.infos.items() if self.away[name] != "unjoined"},
            {name: health for name, health in self.health.items() if name not in gone},
            paused,
            self.members("paused"),
            self.members("no replicas"),
            revert,
        )
        before = self.revisions()
        self.state, self.due = advance(self.state, self.rollout, inputs, self.now)
        for name, old, new in zip(self.labels, before, self.revisions(), strict=True):
            if old != new:
                self.health[name] = PROGRESSING
        return self.revisions()

    def members(self, *how):
        return {name for name in self.away if self.away[name] in how}

    def lose(self, name, how):
        self.restore(name)
        identity = "other" if how == "now another cluster" else name
        self.infos[name] = replace(self.infos[name], draining=how == "drained", identity=identity)
        self.away[name] = how

    def restore(self, name):
        self.infos[name] = ClusterInfo(name, self.labels[name], identity=name)
        self.away[name] = ""

    def relabel(self, name, ring):
        self.infos[name] = replace(self.infos[name], labels={"ring": ring})

    def promote(self, index):
        self.annotations[markers.PROMOTE] = promote_annotation(self.state, index)
        return self.step()

    def finish(self):
        for _ in range(20):
            if self.state.phase != "Complete":
                self.step(3600, **dict.fromkeys(self.labels, READY))
        assert self.state.phase == "Complete"

    def revisions(self):
        return [self.state.revision_in(name) if self.state else 0 for name in self.labels]


def test_waves_soak_and_keep_to_their_limit():
    run = Run(soak="1m", max_in_flight=2)
    assert run.step(edit=True) == [2, 1, 1, 1]
    assert run.step(5, c=READY) == [2, 1, 1, 1]
    assert run.due == run.now + timedelta(minutes=1)
    run.step(50, c=PROGRESSING)
    run.step(c=READY)
    assert run.step(59) == [2, 1, 1, 1]
    assert run.step(1) == [2, 2, 2, 1]
    assert run.step(x=READY, c=PROGRESSING) == [2, 2, 2, 1]
    assert run.step(c=READY) == [2, 2, 2, 2]
    run.step(y=READY, z=READY)
    assert run.state.stable == 1
    run.step(60)
    assert (run.state.phase, run.state.stable, run.state.members) == ("Complete", 2, {})


@pytest.mark.parametrize("failure", [{"seconds": 600}, {"c": FAILED}])
@pytest.mark.parametrize(
    ("on_failure", "phase", "revisions"),
    [("Halt", "Halted", [2, 1, 1, 1]), ("Rollback", "RolledBack", [1, 1, 1, 1])],
)
def test_a_failure_lasts_until_retried(failure, on_failure, phase, revisions):
    run = Run(on_failure=on_failure)
    run.step(edit=True)
    run.step(**failure)
    assert (run.step(9999, c=READY), run.state.phase) == (revisions, phase)
    run.annotations[markers.RETRY] = "again"
    run.step()
    run.finish()
    assert run.revisions() == [2] * 4


def test_neither_a_pause_nor_ignorance_runs_out_the_deadline():
    run = Run()
    run.step(edit=True)
    run.step(9999, c=None)
    run.step(9999, paused=True, c=PROGRESSING)
    run.step(9999)
    assert (run.state.phase, run.due) == ("Progressing", run.now + timedelta(minutes=10))


ABSENCES = "paused", "drained", "deselected", "unjoined", "now another cluster", "no replicas"
THREE_WAVES = LABELS | {"x": {"ring": "early"}}, (CANARY, EARLY)


@pytest.mark.parametrize("how", ABSENCES)
def test_a_canary_that_leaves_holds_the_rollout_and_soaks_again_on_its_return(how):
    run = Run(soak="1h", on_failure="Rollback")
    run.step(edit=True)
    run.step(c=READY)
    run.lose("c", how)
    run.step(60)
    assert (run.step(9999), run.state.phase) == ([2, 1, 1, 1], "Progressing")
    assert f"canary: waiting for c ({how})" in run.state.message
    run.restore("c")
    run.step(c=PROGRESSING)
    run.step(c=READY)
    assert run.step(3599) == [2, 1, 1, 1]
    assert run.step(1) == [2] * 4


def test_a_pause_ends_the_soak_even_while_health_is_unknown():
    run = Run(soak="1h")
    run.step(edit=True)
    run.step(c=READY)
    run.lose("c", "paused")
    run.step(c=None)
    run.restore("c")
    assert run.step(3600, c=READY) == [2, 1, 1, 1]


def test_another_cluster_under_the_canarys_name_is_not_given_the_revision():
    run = Run()
    run.step(edit=True, paused=True)
    run.lose("c", "now another cluster")
    assert run.step() == [1] * 4


def test_a_canary_that_is_paused_at_the_start_is_waited_for():
    run = Run()
    run.lose("c", "paused")
    assert run.step(edit=True) == run.step(9999) == [1] * 4


def test_edits_and_retries_change_the_pace_but_not_the_members():
    run = Run(soak="1h")
    run.step(edit=True)
    run.relabel("c", "none")
    run.relabel("x", "canary")
    run.rollout = Rollout([CANARY], soak="1h", deadline="1m")
    assert (run.step(60), run.state.phase) == ([2, 1, 1, 1], "Halted")
    run.rollout, run.annotations[markers.RETRY] = Rollout(), "again"
    assert run.step(c=READY) == run.step(3599) == [2, 1, 1, 1]
    assert run.step(1) == [2] * 4


def test_the_last_wave_keeps_its_limit_but_does_not_wait_for_returns():
    run = Run(waves=(), max_in_flight=1)
    run.lose("y", "deselected")
    run.lose("z", "paused")
    run.step(edit=True)
    run.lose("c", "drained")
    assert run.step(9999) == [2, 1, 1, 1]
    run.restore("c")
    run.restore("y")
    assert run.step(c=READY) == [2, 2, 1, 1]
    assert run.step(x=READY) == [2, 2, 2, 1]
    run.lose("c", "unjoined")
    assert run.step(y=READY) == [2] * 4


def test_no_revision_is_good_that_no_member_has_run():
    run = Run({"x": {}}, waves=())
    run.lose("x", "paused")
    assert (run.step(edit=True), run.state.message) == ([1], "no member to roll out to")


def test_a_promotion_is_for_one_wave_of_one_rollout():
    run = Run(*THREE_WAVES, soak="1h")
    run.step(edit=True)
    assert run.promote(1) == [2, 1, 1, 1]
    run.step(c=FAILED)
    assert run.promote(0) == run.step(60) == [2, 2, 1, 1]
    assert run.state.message == "early: waiting for x; skipped canary (promoted)"
    assert run.step(edit=True) == [3, 2, 1, 1]

    # As when spec.rollout is taken off and put back, revision 2 comes again.
    run.state = None
    run.step(edit=True)
    run.finish()
    assert run.step(edit=True) == run.step() == [2, 1, 1, 1]


def test_a_wave_that_was_passed_can_hold_the_rollout_up_and_be_promoted():
    run = Run(*THREE_WAVES)
    run.step(edit=True)
    run.step(c=READY)
    assert blocking_wave(run.state, {"x"}) == blocking_wave(run.state, set()) == 1
    assert run.step(c=PROGRESSING, x=READY) == [2, 2, 1, 1]
    run.lose("c", "paused")
    assert (run.step(9999), run.state.phase) == ([2, 2, 1, 1], "Progressing")
    assert run.promote(blocking_wave(run.state, {"c"})) == [2] * 4


def test_members_that_a_promoted_wave_had_not_reached_go_last():
    run = Run(LABELS | {"x": LABELS["c"], "y": {"ring": "early"}}, (CANARY, EARLY), max_in_flight=1)
    run.step(edit=True)
    assert run.promote(0) == [2, 1, 2, 1]
    assert run.step(y=READY) == [2, 2, 2, 1]


def test_an_empty_wave_is_skipped_and_named():
    run = Run(waves=(EARLY, CANARY), soak="1h")
    assert empty_waves(run.rollout, LABELS) == ["early"]
    assert empty_waves(run.rollout, {"c": LABELS["c"], "x": {"ring": "early"}}) == []
    assert run.step(edit=True) == [2, 1, 1, 1]
    run.finish()
    assert run.state.message == "skipped early (no member)"


def test_a_rollback_needs_no_evidence_and_an_undo_lapses_with_the_next_edit():
    run = Run(soak="1h")
    run.step(edit=True)
    run.finish()
    run.lose("c", "unjoined")
    run.annotations[markers.UNDO] = f"2:{undo_target(run.state, 0)}"
    assert run.step() == [1] * 4
    run.restore("c")
    run.annotations[markers.UNDO] = f"2:{undo_target(run.state, 0)}"
    assert run.step() == [2, 1, 1, 1]
    assert run.step(edit=True) == [3, 1, 1, 1]
    run.annotations[markers.UNDO] = "3:1"
    run.step()
    assert run.step(edit=True) == [4, 1, 1, 1]
    assert run.step(revert=True) == [5] * 4


def test_an_undo_to_a_revision_that_never_completed_goes_in_waves():
    run = Run()
    run.step(edit=True)
    run.step(edit=True)
    run.annotations[markers.UNDO] = "3:2"
    assert run.step() == [2, 1, 1, 1]


@pytest.mark.parametrize("relabelled", [False, True])
def test_a_status_without_waves_goes_on_from_where_it_was(relabelled):
    run = Run(*THREE_WAVES, soak="1h")
    run.now = datetime(2030, 1, 2, 0, 59, tzinfo=UTC)
    stored = b"""{"revision": 2, "target": 2, "stable": 1, "members": {"c": 2, "x": 2},
        "phase": "Progressing", "message": "early: soaking", "wave": 1,
        "progressedAt": "2030-01-01T23:59:00.000Z", "soakingSince": "2030-01-02T00:00:00.000Z",
        "history": [{"revision": 1, "generation": 1, "createdAt": "", "result": "Complete"},
                    {"revision": 2, "generation": 2, "createdAt": ""}]}"""
    run.state = msgspec.json.decode(stored, type=RolloutStatus)
    if relabelled:
        run.relabel("x", "none")
    assert run.step(c=READY, x=READY) == [2, 2, 1, 1]
    assert run.step(60) == [2] * 4


class Evidence:
    """What the members have shown of one revision, kept apart from the code under test."""

    def __init__(self, run):
        selected = run.infos.keys() - run.members("drained", "deselected", "unjoined")
        self.waves = [
            {
                name: run.infos[name].identity
                for name in selected
                if run.infos[name].labels.get("ring") == ring
            }
            for ring in ("canary", "early")
        ]
        self.passed = [not wave for wave in self.waves]
        self.healthy_since = [None, None]

    def note(self, run):
        for index, wave in enumerate(self.waves):
            healthy = all(
                run.state.revision_in(name) == run.state.target
                and run.away[name] in ("", "now another cluster")
                and run.infos[name].identity == identity
                and run.health[name] in (READY, None)
                for name, identity in wave.items()
            )
            since = self.healthy_since[index] = (
                (self.healthy_since[index] or run.now) if healthy else None
            )
            known = all(run.health[name] for name in wave)
            self.passed[index] |= healthy and known and run.now - since >= timedelta(minutes=1)

    def allows(self, name):
        index = next((i for i, wave in enumerate(self.waves) if name in wave), len(self.waves))
        return all(self.passed[:index])


def test_promise_13_holds_under_random_operations():
    labels = THREE_WAVES[0] | {"d": LABELS["c"]}
    later_members_reached = 0
    for seed in range(300):
        random = Random(seed)
        limit, on_failure = random.choice([None, 1]), random.choice(["Halt", "Rollback"])
        run = Run(labels, THREE_WAVES[1], soak="1m", max_in_flight=limit, on_failure=on_failure)
        evidence = None
        for turn in range(60):
            name, chance = random.choice(list(labels)), random.random()
            edit = turn == 0 or (chance < 0.02 and not any(run.away.values()))
            if chance < 0.1:
                run.lose(name, random.choice(ABSENCES[:-1]))
            elif chance < 0.15:
                run.relabel(name, random.choice(["canary", "early", "none"]))
            elif chance < 0.25:
                run.health[name] = random.choice([PROGRESSING, FAILED, None])
            elif chance < 0.3:
                run.annotations[markers.RETRY] = str(turn)
            elif chance < 0.32 and evidence and run.state.wave < 2:
                run.annotations[markers.PROMOTE] = promote_annotation(run.state, run.state.wave)
                evidence.passed[run.state.wave] = True
            else:
                run.restore(name)
                run.health[name] = READY
            run.now += timedelta(seconds=random.choice([0, 10, 40]))
            if edit:
                evidence = Evidence(run)
            else:
                evidence.note(run)
            before, after = run.revisions(), run.step(edit=edit)
            for member, old, new in zip(labels, before, after, strict=True):
                if old != new == run.state.target:
                    assert evidence.allows(member), f"seed {seed}, turn {turn}: {member}"
                    later_members_reached += member in "yz"
        for name in labels:
            run.restore(name)
        run.annotations[markers.RETRY] = "last"
        if all(identity != "other" for wave in evidence.waves for identity in wave.values()):
            run.step(**dict.fromkeys(labels, READY))
            run.finish()
    assert later_members_reached > 100


steps = st.tuples(
    st.integers(0, 400),
    st.sampled_from([False, False, False, True]),
    st.dictionaries(st.sampled_from(list(LABELS)), st.sampled_from([READY, READY, *Health, None])),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(steps, max_size=30), st.sampled_from(["Halt", "Rollback"]))
def test_nothing_passes_an_unready_canary_and_what_runs_is_kept(script, on_failure):
    run = Run(on_failure=on_failure, max_in_flight=1, history_limit=2)
    for seconds, edit, health in script:
        before = run.revisions()
        after = run.step(seconds, edit, **health)
        moved = [i for i in range(4) if after[i] > before[i]]
        assert len(moved) <= 1
        if moved and moved != [0]:
            assert (after[0], run.health["c"]) == (after[moved[0]], READY)
        kept = {entry.revision for entry in run.state.history}
        assert set(after) <= kept and len(kept) <= 2 + len({*after, run.state.stable})

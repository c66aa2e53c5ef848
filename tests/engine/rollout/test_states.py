from datetime import UTC, datetime
from pathlib import Path

import pytest

from placement.engine.rollout.freezes import frozen
from placement.engine.rollout.states import TRANSITIONS, Event, Hold, Phase, RolloutState
from placement.spec.freezes import Freeze
from tests.engine.rollout.diagram import diagram

ROOT = Path(__file__).parents[3]
STARTED = RolloutState(Phase.PROGRESSING, Hold.NONE, "", "", None)


def test_the_docs_show_the_table():
    assert diagram() in (ROOT / "docs" / "rollouts.md").read_text()


def test_every_phase_can_be_reached_and_every_event_happens():
    assert {phase for events in TRANSITIONS.values() for phase in events.values()} == set(Phase)
    assert {event for events in TRANSITIONS.values() for event in events} == set(Event)


@pytest.mark.parametrize(
    ("event", "details", "outcome", "needs_person", "final"),
    [
        pytest.param(
            Event.ADVANCE, {"waiting_for": Hold.HEALTH}, "running", False, False, id="health"
        ),
        pytest.param(
            Event.WAIT, {"waiting_for": Hold.FREEZE}, "running", False, False, id="freeze"
        ),
        pytest.param(
            Event.WAIT, {"waiting_for": Hold.APPROVAL}, "approval", True, False, id="approval"
        ),
        pytest.param(
            Event.WAIT, {"waiting_for": Hold.SCALE_UP}, "done", False, False, id="count 0"
        ),
        pytest.param(
            Event.BLOCK, {"waiting_for": Hold.APPROVAL}, "blocked", True, False, id="blocked"
        ),
        pytest.param(Event.PAUSE, {}, "paused", True, False, id="paused"),
        pytest.param(Event.PAUSE, {"cause": "x"}, "failed", True, False, id="paused by a failure"),
        pytest.param(Event.SUCCEED, {}, "done", False, True, id="succeeded"),
        pytest.param(Event.RETURN, {}, "rolled_back", True, True, id="rolled back"),
        pytest.param(Event.SUPERSEDE, {}, "superseded", False, True, id="superseded"),
    ],
)
def test_what_a_state_means(event, details, outcome, needs_person, final):
    state = STARTED.after(event, "", **details)

    assert (state.outcome, state.needs_person, state.phase.final) == (outcome, needs_person, final)


@pytest.mark.parametrize("first", [Event.PAUSE, Event.FAIL])
def test_a_paused_or_ended_rollout_cannot_succeed(first):
    with pytest.raises(KeyError):
        STARTED.after(first, "").after(Event.SUCCEED, "")


def test_adjoining_freezes_end_as_one():
    weekend = Freeze(name="weekend", weekly={"days": ["sat", "sun"]})

    end, message = frozen([weekend], "default", datetime(2027, 1, 2, 12, tzinfo=UTC))

    assert (end, "until Mon 04 Jan 00:00" in message) == (datetime(2027, 1, 4, tzinfo=UTC), True)

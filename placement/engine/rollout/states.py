"""A rollout's state machine: its phases, what it can wait for, and the events between them."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Literal, Self

# How `--wait` ends, from the best to the worst.
Outcome = Literal[
    "running", "done", "approval", "paused", "blocked", "failed", "rolled_back", "superseded"
]


class Labelled(StrEnum):
    """A state with its label and colour on pages, its outcome, and whether a person must act."""

    label: str
    tone: str
    outcome: Outcome
    needs_person: bool

    def __new__(
        cls,
        value: str,
        label: str = "",
        tone: str = "",
        outcome: Outcome = "running",
        person: bool = False,
    ) -> Self:
        member = str.__new__(cls, value)
        member._value_, member.label, member.tone = value, label, tone
        member.outcome, member.needs_person = outcome, person
        return member


class Phase(Labelled):
    PROGRESSING = "progressing", "Rolling out", "accent"
    WAITING = "waiting", "Waiting", "accent"
    PAUSED = "paused", "Paused", "warn", "paused", True
    BLOCKED = "blocked", "Blocked", "bad", "blocked", True
    SUCCEEDED = "succeeded", "Succeeded", "good", "done"
    FAILED = "failed", "Failed", "bad", "failed", True
    ROLLED_BACK = "rolled_back", "Rolled back", "bad", "rolled_back", True
    SUPERSEDED = "superseded", "Superseded", "quiet", "superseded"

    @property
    def final(self) -> bool:
        return self not in TRANSITIONS


class Hold(Labelled):
    """What a rollout is waiting for. One with a label is shown in place of the phase."""

    NONE = ""
    HEALTH = "health"  # instances to become available
    EXIT = "exit"  # instances to stop
    PAUSE = "pause"  # the pause between two batches
    BUDGET = "budget"  # a shared budget, which others are using
    ROOM = "room"  # instances of lower priority, or the surge of other services, to leave
    PROXIES = "proxies"  # to apply a step's weights
    WAIT = "wait"  # a step's wait
    GATES = "gates"
    APPROVAL = "approval", "Needs approval", "warn", "approval", True
    SCALE_UP = (
        "scale_up",
        "Waiting for instances",
        "quiet",
        "done",
    )  # the service has no instance to try it on
    NEEDS = "needs"  # the services that it needs or, to roll back, those that need it
    NEEDS_APPROVED = "needs_held", "", "", "approval"  # one of another app, which awaits approval
    FREEZE = "freeze", "Frozen", "quiet"
    RELEASE_COMMAND = "release"
    RESUME = "resume"
    HELD = "hold"  # the stepper knows only that the service is held, and not for what


COUNTS_TOWARD_DEADLINE = (Hold.HEALTH, Hold.EXIT, Hold.GATES)
TIMED = (Hold.PAUSE, Hold.WAIT)
AT_STEP = (Hold.PROXIES, Hold.WAIT, Hold.GATES, Hold.APPROVAL)
PROMOTABLE = (Hold.WAIT, Hold.APPROVAL)
ENDS_BY_ITSELF = (Hold.FREEZE, Hold.RELEASE_COMMAND, Hold.NEEDS)
# How a cause starts when a person turned back a rollout, or the release that holds it. Causes are
# stored as text, so this must match what the two functions below write.
DELIBERATE = re.compile(r"(Release \d+ of \S+ was rolled back\. )?(\S+: )?(Aborted|Undone) by ")


def turned_back_by(verb: Literal["Aborted", "Undone"], person: str) -> str:
    return f"{verb} by {person}."


def rolled_back_with(release_id: int, app: str, cause: str) -> str:
    return f"Release {release_id} of {app} was rolled back. {cause}"


def is_deliberate(cause: str) -> bool:
    return bool(DELIBERATE.match(cause))


class Event(StrEnum):
    """Each value is the event's label in the diagram."""

    ADVANCE = "it can go on"
    WAIT = "a step, a freeze, needs or a count of 0"
    BLOCK = "no room within the budget"
    PROMOTE = "promote"
    PAUSE = "pause, or a failure with on_failure pause"
    RESUME = "resume"
    ROLL_BACK = "abort, or a failure"
    SUCCEED = "all are updated"
    RETURN = "back on good code"
    FAIL = "a failure with no way back"
    SUPERSEDE = "a new revision"


_UNLESS_ENDED = {Event.ROLL_BACK: Phase.PROGRESSING, Event.SUPERSEDE: Phase.SUPERSEDED}
_UNLESS_PAUSED = _UNLESS_ENDED | {
    Event.ADVANCE: Phase.PROGRESSING,
    Event.WAIT: Phase.WAITING,
    Event.BLOCK: Phase.BLOCKED,
    Event.PAUSE: Phase.PAUSED,
    Event.SUCCEED: Phase.SUCCEEDED,
    Event.RETURN: Phase.ROLLED_BACK,
    Event.FAIL: Phase.FAILED,
}
TRANSITIONS = {
    Phase.PROGRESSING: _UNLESS_PAUSED,
    Phase.WAITING: _UNLESS_PAUSED | {Event.PROMOTE: Phase.PROGRESSING},
    # A drain that has nowhere to go does not keep a step from being approved.
    Phase.BLOCKED: _UNLESS_PAUSED | {Event.PROMOTE: Phase.PROGRESSING},
    Phase.PAUSED: _UNLESS_ENDED | {Event.RESUME: Phase.PROGRESSING},
}


@dataclass(frozen=True)
class RolloutState:
    phase: Phase
    waiting_for: Hold
    message: str  # what is happening now
    cause: str  # why it failed or was aborted
    reverting_to: int | None  # set once it rolls back

    def after(
        self, event: Event, message: str, waiting_for: Hold = Hold.NONE, **changes: Any
    ) -> Self:
        """An event that the table does not allow in this phase is a bug, and raises KeyError."""
        phase = TRANSITIONS[self.phase][event]
        waiting_for = Hold.RESUME if phase is Phase.PAUSED else waiting_for
        return replace(self, phase=phase, waiting_for=waiting_for, message=message, **changes)

    @property
    def aborted(self) -> bool:
        """A person turned it back before anything had failed."""
        return is_deliberate(self.cause)

    @property
    def needs_person(self) -> bool:
        if self.phase is Phase.ROLLED_BACK and self.aborted:
            return False
        return self.phase.needs_person or self.waiting_for.needs_person

    @property
    def outcome(self) -> Outcome:
        if self.phase is Phase.PAUSED and self.cause:
            return "failed"
        return self.waiting_for.outcome if self.phase is Phase.WAITING else self.phase.outcome

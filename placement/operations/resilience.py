"""What the loss of one host or zone would do, cached, and narrowed to the reader's projects."""

import threading
from dataclasses import dataclass
from time import monotonic

from django.db import connection

from placement import clock
from placement.access.actors import Actor
from placement.engine.planning.answers import Resilience
from placement.engine.planning.resilience import resilience
from placement.models import Role
from placement.store import cache

# Polling pages reuse an answer for this many times as long as it took to work out.
REUSE_FACTOR = 30


@dataclass(frozen=True)
class _Checked:
    state: object  # of the installation
    answer: Resilience
    reuse_until: float


_last: _Checked | None = None
_checking = threading.Lock()


def check(*, actor: Actor, polling: bool = False) -> Resilience:
    """All readers in a process share one answer. One who is `polling` may get a recent one."""
    actor.require_somewhere(Role.VIEWER)
    last = _last
    reusable = last and (_checking.locked() or monotonic() < last.reuse_until)
    answer = last.answer if last and polling and reusable else _current()
    seen = [risk for risk in answer["risks"] if actor.may(Role.VIEWER, risk["project"])]
    return {"risks": seen, "complete": answer["complete"]}


def _current() -> Resilience:
    global _last
    with _checking:
        with cache.latest() as cached:
            state, fleet = (cached.identity, cached.version), cached.fleet.copy()
        if _last and _last.state == state:
            return _last.answer
        began = monotonic()
        answer = resilience(fleet, clock.now())
        took = monotonic() - began
        if not connection.in_atomic_block:  # what it saw may yet be rolled back
            _last = _Checked(state, answer, monotonic() + REUSE_FACTOR * took)
        return answer

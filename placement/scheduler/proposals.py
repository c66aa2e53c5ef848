"""Steps for several services in a row, worked out before the write lock is taken.

That lets others commit meanwhile. Under the lock each step is checked again, and only one that no
longer holds is worked out afresh.
"""

from collections.abc import Iterable
from typing import NamedTuple

from placement import clock
from placement.engine.placing.recheck import still_fits, takes_room
from placement.engine.reconcile import stepper
from placement.engine.reconcile.effects import carry_out, reserve
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Action, Decision, Key
from placement.models import MODELS, Service
from placement.scheduler import sharing
from placement.store import urgency
from placement.store.cache import Cache
from placement.store.turns import give_way
from placement.store.writing import Write

# A change to one of these kinds may change any step. A change to another kind marks the services
# that it matters to, or is noticed when a step's hosts are checked.
SHARED_BY_ALL = MODELS.keys() - {
    *("Service", "Host", "Secret", "PlacementPolicy", "RolloutPolicy"),
    *("Origin", "Webhook", "Freeze", "Job"),
}
MOST_ACTIONS = 10_000  # with this many, no further service joins a transaction
MOST_AGE = 5.0  # seconds. An older proposal is that of a worker that was paused


class StepSequence:
    """Each step leaves alone the capacity that those before it have taken."""

    def __init__(self, fleet: Fleet, now: float) -> None:
        self.stored = self._fleet = fleet
        self.now = now
        self.unreserved: list[tuple[Key, list[Action]]] = []
        self.taken_so_far: list[tuple[Key, list[Action]]] = []
        self.with_instances = False  # whether later steps see all instances, or only their room
        self.actions = 0
        self.closed = False  # what follows must wait for a commit

    @property
    def fleet(self) -> Fleet:
        """As the next step sees it."""
        if self.unreserved and self._fleet is self.stored:
            self._fleet = self.stored.copy()
        while self.unreserved:
            key, actions = self.unreserved.pop()
            if self.with_instances or self.stored.is_tied(key):  # others look at its instances
                carry_out(self._fleet, key, actions, self.now)
            else:
                reserve(self._fleet, key, actions)
        return self._fleet

    def step(self, key: Key) -> Decision:
        step = stepper.step(self.fleet, key, self.now)
        if step.lacks_resources and self.taken_so_far and not self.with_instances:
            # It has to see whether the steps before it hold the room only for their surge.
            self._fleet, self.unreserved = self.stored, self.taken_so_far.copy()
            self.with_instances = True
            return self.step(key)
        return step

    def take(self, key: Key, step: Decision) -> None:
        if actions := step.actions:
            self.unreserved.append((key, actions))
            self.taken_so_far.append((key, actions))
            self.actions += len(actions)
            self.closed = self.actions >= MOST_ACTIONS
        self.closed |= sharing.must_commit(self.stored, key, step)


class Proposal(NamedTuple):
    steps: dict[int, Decision]  # by the service's id, in order
    version: int  # of the state that they were worked out from
    clock_steps: int | None  # `Installation.clock_steps` by the clock that they were timed with
    at: float


def propose(cached: Cache, service_ids: Iterable[int]) -> Proposal:
    clock_steps = clock.setting.steps
    sequence, steps = StepSequence(cached.fleet, clock.now()), dict[int, Decision]()
    for service_id in service_ids:
        give_way()
        if sequence.closed or (steps and urgency.requested.is_set()):
            break
        if (key := cached.keys.get(service_id)) and key in cached.fleet:
            steps[service_id] = sequence.step(key)
            sequence.take(key, steps[service_id])
    return Proposal(steps, cached.version, clock_steps, sequence.now)


class CheckedSequence(StepSequence):
    """Under the lock: gives each proposed step if it still holds, and otherwise a new one."""

    def __init__(self, write: Write, cached: Cache, proposal: Proposal) -> None:
        super().__init__(cached.fleet, write.now)
        self.keys, self.proposal = cached.keys, proposal
        installation = write.installation
        changed = {name for name, at in installation.changed.items() if at > proposal.version}
        self.all_outdated = (
            bool(changed & SHARED_BY_ALL)
            or proposal.clock_steps != installation.clock_steps
            or write.now - proposal.at > MOST_AGE
        )
        self.hosts_changed = "Host" in changed
        # Whether the fleet may be other than the one that the next step was worked out on.
        self.differs = bool(changed - {"due", "Event", "Agent"})
        self.ties_differ = False
        self.room_left = False  # an earlier step has not taken the room that it was to take

    def step_of(self, service: Service) -> Decision:
        step = self.proposal.steps[service.id]
        return step if self._holds(service, step) else self.step(service.key)

    def taken(self, service_id: int, step: Decision | None) -> None:
        """Call it for every proposed step in turn, with the one that is to be stored, if any."""
        key, proposed = self.keys[service_id], self.proposal.steps[service_id].actions
        actions = step.actions if step else []
        if step:
            self.take(key, step)
        if actions != proposed:
            self.differs = True
            self.ties_differ |= self.stored.is_tied(key)
            self.room_left |= takes_room(proposed) and not takes_room(actions)

    def _holds(self, service: Service, step: Decision) -> bool:
        if self.all_outdated or max(service.touched, service.version) > self.proposal.version:
            return False
        if step.due_at and step.due_at <= self.now:
            return False
        if not self.differs:
            return True
        # What others did may be just what it was waiting for, or may have used up what it shares.
        if step.wants_room or step.lacks_resources or step.reads_others or self.stored.claims:
            return False
        stored = self.stored.service(service.key)
        if self.ties_differ and self.stored.is_tied(stored.key):
            return False
        if self.hosts_changed and service.per_host is not None:
            return False
        if not takes_room(step.actions):
            return True
        if self.room_left or (self.hosts_changed and stored.placement.spread):
            return False
        return still_fits(self.fleet, stored, step.actions, self.now)

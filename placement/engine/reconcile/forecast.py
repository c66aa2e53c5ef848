"""The stepper, run on a copy of the fleet until nothing more happens."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints
from placement.engine.placing.hardest_first import hardest_first, partners_first
from placement.engine.reconcile.effects import apply, settle
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.reconcile.stepper import decide, instance_sets
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.needs import stages
from placement.engine.state.values import Action, Claim, Key, Victim
from placement.spec import limits

# Trying every waiting service after every round would be slow in a large fleet. After this many
# tries, they are tried only once the other services have come to rest.
PROMPT_RETRIES = 100

Columns = tuple[Ints, Any, Any]  # of instances, as `Fleet.reserve` takes them


@dataclass
class ServiceForecast:
    """What happens to one service."""

    wanted: int
    floor: int
    ceiling: int
    steps: list[list[Action]] = field(default_factory=list)
    raised: str = ""  # why max_unavailable was raised to 1, if a step relied on that
    goes_down: bool = False  # that stopped its last available instance, for lack of resources
    cut_short: bool = False
    limited_by: set[str] = field(default_factory=set)  # the shared budgets that held a stop back
    evicts: set[Victim] = field(default_factory=set)  # whose room it has claimed at some point


class Forecast:
    """Services take one step each in a round, as they do in one of the scheduler's transactions.

    Room that a step frees can be used from the next round on. The services that wait for room
    are tried again then, in their usual turn.
    """

    def __init__(self, fleet: Fleet, keys: Iterable[Key], now: float) -> None:
        self.start, self.fleet, self.now = fleet, fleet.copy(), now
        self.services: dict[Key, ServiceForecast] = {}
        self._steps = self._effort = 0
        self._turn: dict[Key, int] = {}
        # Those that wait for other services, each with how many steps it has seen the effects of.
        self._waiting: dict[Key, int] = {}
        self._retries_left = PROMPT_RETRIES
        self.run(keys)

    def run(self, keys: Iterable[Key]) -> None:
        """Step these services until all is at rest. A caller that changes `fleet` can go on so."""
        keys = _in_turn(self.fleet, _with_partners(self.fleet, keys))
        for key in keys:
            self._turn.setdefault(key, len(self._turn))
            self._waiting.pop(key, None)
        for due in stages(self.fleet, keys):
            while due:
                due = self._round(due)

    def ending(self, key: Key) -> StepBuilder:
        """The service as it is at the end."""
        return decide(self.fleet, key, self.now, simulate=True)

    def takes_freed_room(self, key: Key) -> bool:
        """Whether instances of other services must exit before this one's fit.

        Nobody knows in which order they will, so this service's steps are only one possibility.
        """
        if len(self.services) == 1:
            return False
        actions = [action for step in self.services[key].steps for action in step]
        gained = Counter(each.host for each in actions if each.action == "add")
        gained -= Counter(each.host for each in actions if each.action == "remove")
        shared = [host for host in gained if self._exits[host] - {key}]
        if not shared:
            return False
        capacity = instance_sets(self.start, key, self.now).capacity()
        revision, slots = self.start.service(key).facts.revision, self.start.hosts.slots
        room = capacity.fits(revision) * capacity.slots(revision)
        return any(gained[host] > room[slots[host]] for host in shared)

    @cached_property
    def _exits(self) -> defaultdict[str, set[Key]]:
        """By host, the services that stop a process there."""
        exits = defaultdict(set)
        for key, predicted in self.services.items():
            for action in chain.from_iterable(predicted.steps):
                if action.action in ("remove", "replace"):
                    exits[action.host].add(key)
        return exits

    def _round(self, due: list[Key]) -> list[Key]:
        """Returns the services that take part in the next one."""
        self._evicted: set[Key] = set()
        self._freeing: dict[Key, list[Action]] = {}
        self._exiting: list[tuple[Key, Columns, int]] = []  # each with the sign that undoes it
        self._steps_before_round = self._steps
        moving = [key for key in due if self._step(key, last=key == due[-1])]
        for key, columns, sign in self._exiting:
            self.fleet.reserve(self.fleet.service(key), *columns, sign)
        for key, actions in self._freeing.items():
            apply(self.fleet, key, actions, self.fleet.service(key).facts.position, self.now)
        for key in sorted(self._evicted - {*moving}):
            self._turn.setdefault(key, len(self._turn))
            self._waiting.pop(key, None)
            moving.append(key)
        if moving and len(self._waiting) > self._retries_left:
            return moving
        woken = [key for key, steps in self._waiting.items() if steps < self._steps]
        self._retries_left -= len(woken)
        for key in woken:
            del self._waiting[key]
        return sorted([*moving, *woken], key=self._turn.__getitem__) if woken else moving

    def _step(self, key: Key, *, last: bool) -> bool:
        """True if another step may follow."""
        fleet, now, builder = self.fleet, self.now, self.ending(key)
        first = key not in self.services
        if first:
            floor = min(builder.floor, builder.budget_floor)
            self.services[key] = ServiceForecast(builder.wanted, floor, builder.ceiling)
            self.services[key].evicts = {v for c in builder.service.facts.claims for v in c.victims}
        predicted = self.services[key]
        if (
            builder.actions
            and len(predicted.steps) >= limits.FORECAST_SAMPLE
            and self._too_long(builder)
        ):
            predicted.cut_short = True
            return False
        if first or builder.actions:
            self._record(key, builder)
        if first:
            settle(fleet, key, now)
        sets, actions = builder.sets, builder.actions
        tied = fleet.is_tied(key) or fleet.budgets_of(key)
        if actions and not last:
            if tied:  # the scheduler commits its step before it looks at the next service
                self._keep_room_of_exiting(builder)
            else:
                actions = self._put_off_freeing(builder)
        apply(fleet, key, actions, builder.progress.position, now)
        if wait := builder.shared.wait:
            predicted.limited_by.add(wait.budget)
        if builder.claims != builder.service.facts.claims:
            self._claim(key, builder.claims)
        if first or builder.actions:
            return True
        waits = tied or sets.missing or sets.n_leaving or builder.to_start
        if waits and not predicted.cut_short:
            self._waiting[key] = self._steps_before_round
        return False

    def _claim(self, key: Key, claims: tuple[Claim, ...]) -> None:
        """The services of the victims, former and new, take part from the next round on."""
        victims = {each for claim in claims for each in claim.victims}
        self.services[key].evicts |= victims
        self.fleet.amend(key, claims=claims)
        self._steps += 1
        if self._steps < limits.FORECAST_STEPS:
            self._evicted |= {
                each.key for each in self.services[key].evicts if each.key in self.fleet
            }
        else:
            self.services[key].cut_short = True

    def _put_off_freeing(self, builder: StepBuilder) -> list[Action]:
        """Keep what only frees room for the end of the round. Returns the other actions."""
        service = builder.service
        grows = any(service.growth_from(number) for number in builder.sets.old_revisions)
        verbs = ("remove",) if grows else ("remove", "replace", "update")
        if freeing := [action for action in builder.actions if action.action in verbs]:
            self._freeing[service.key] = freeing
        return [action for action in builder.actions if action.action not in verbs]

    def _keep_room_of_exiting(self, builder: StepBuilder) -> None:
        """What it removes or replaces is gone at once, but holds its room until the round ends."""
        service, table = builder.service, builder.sets.table
        if len(rows := builder.touched.get("remove", NO_ROWS)):
            self._reserve(
                service, (table.host[rows], table.revision[rows], table.previous[rows]), +1
            )
        rows = builder.touched.get("replace", NO_ROWS)
        if len(rows) and _updates_to_other_requests(builder):
            # Each holds the larger share of its two revisions, in place of the new one's share.
            old = table.revision[rows]
            new = np.full_like(old, service.facts.revision)
            self._reserve(service, (table.host[rows], new, old), +1)
            self._reserve(service, (table.host[rows], new, np.zeros_like(old)), -1)

    def _reserve(self, service: StoredService, columns: Columns, sign: int) -> None:
        """Until the round ends."""
        self.fleet.reserve(service, *columns, sign)
        self._exiting.append((service.key, columns, -sign))

    def _too_long(self, builder: StepBuilder) -> bool:
        """Judged by the work that is left, so that a hopeless forecast ends early."""
        left = builder.to_start // max(1, builder.ceiling - builder.floor)
        return (
            self._steps + left > limits.FORECAST_STEPS
            or self._effort + left * len(builder.sets.table) > limits.FORECAST_EFFORT
        )

    def _record(self, key: Key, builder: StepBuilder) -> None:
        predicted = self.services[key]
        predicted.steps.append(builder.actions)
        if builder.actions:
            self._steps += 1
            self._effort += len(builder.sets.table)
        if builder.budget.raised and any(a.cause in ("update", "move") for a in builder.actions):
            predicted.raised = builder.budget.raised
            stops = builder.lacks_room_for_now and builder.touched.keys() & {"replace", "remove"}
            predicted.goes_down |= bool(stops and not builder.available)
            predicted.floor = min(predicted.floor, builder.floor)
        if any(action.cause == "preempt" for action in builder.actions):
            predicted.floor = min(predicted.floor, builder.available)
        if builder.actions and builder.wanted < predicted.wanted:
            # Its size can follow another service's hosts, and the floor must hold for every step.
            predicted.floor = min(predicted.floor, builder.floor)


def _updates_to_other_requests(builder: StepBuilder) -> bool:
    requests, target = builder.service.requests, builder.service.facts.revision
    differ = any(requests(number) != requests(target) for number in builder.sets.old_revisions)
    return differ and any(action.cause == "update" for action in builder.actions)


def _in_turn(fleet: Fleet, keys: Iterable[Key]) -> list[Key]:
    """As in the scheduler, where others take the room while a release command runs."""

    def rank(key: Key) -> tuple[int, bool]:
        service = fleet.service(key)
        run, number = service.target.run, service.facts.revision
        has_command = bool(run and run.release) and number != service.facts.last_good
        waits = has_command and number not in fleet.instance_table(key).revision
        return -fleet.priority(service), waits

    return partners_first(fleet, sorted(hardest_first(fleet, keys), key=rank))


def _with_partners(fleet: Fleet, keys: Iterable[Key]) -> set[Key]:
    """With the services that they wait for: those that share a budget, and those being evicted."""
    found = set(keys)
    unseen, budgets = list(found), set()
    while unseen:
        key = unseen.pop()
        claims = fleet.service(key).facts.claims
        partners = {victim.key for claim in claims for victim in claim.victims}
        for budget in fleet.budgets_of(key):
            if budget.ref not in budgets:
                budgets.add(budget.ref)
                partners.update(Key(key.project, name) for name in budget.services)
        unseen += (more := {each for each in partners - found if each in fleet})
        found |= more
    return found

"""Collects one step's actions, and counts them against the budget."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints, Mask, count
from placement.engine.lazy import cached_property
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.reconcile.budget import budget_of
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.reconcile.other_services import OtherServices
from placement.engine.reconcile.rollout_progress import RolloutProgress
from placement.engine.reconcile.shared_budgets import SharedBudgets
from placement.engine.rollout.states import Hold
from placement.engine.state.kept_data import number_of
from placement.engine.state.values import Action, Cause, Claim, Verb


class Want(NamedTuple):
    """Instances that the step could not start, and for which others may be evicted."""

    revision: int
    number: int
    hosts: Mask | None = None  # if only these will do, in which case the spread does not matter
    tried: bool = True  # otherwise they would not have started even with room
    stops_first: Mask | None = None  # one of these must stop before each starts: there is no surge


class StepBuilder:
    def __init__(
        self, sets: InstanceSets, progress: RolloutProgress, others: OtherServices
    ) -> None:
        self.sets, self.progress, self.service = sets, progress, sets.service
        self.others, self.shared = others, SharedBudgets(sets, others)
        self.actions: list[Action] = []
        self.added = self.added_new = 0
        self.repaired = 0  # of those added, how many replace lost ones without waiting for exits
        self.touched: dict[Verb, Ints] = {}  # the rows that each kind of action was given to
        self.obstacle = ""  # why an instance that must leave, change or stop cannot
        self.waiting_for_data = ""  # why a stateful instance cannot start with its data
        self.blocked_restart = ""  # shown only if nothing else holds the service up
        self.behind = ""  # what it waits for other services to do
        # Set if timing could change what later steps choose, so they must wait for this batch.
        self.await_batch = progress.waves is not None
        self.rebalanced = False
        self.idle = False  # it is misconfigured, so nothing was tried
        self.unmovable_new = 0  # new instances that must leave, and have nowhere to go
        self.leaving_last = 0  # per_host instances that stay on a draining host until it is empty
        self.stranded = NO_ROWS  # rows with nowhere to go, on hosts that are drained for patching
        self.to_start = 0  # how many more would start, if the budget allowed
        self.wants: list[Want] = []
        self.to_update = sets.nobody  # the old instances among which the update is to go on
        self.update_lacks_room = False
        self.lacks_resources = False  # an extra instance would fit, but for what is reserved
        self.awaits_surge = False  # and other services' surge is what reserves it
        self.lacks_room_for_now = False  # it would fit, but for that or for hosts' states
        self.unplaced_evicted = NO_ROWS  # evicted instances that fit nowhere else
        self.claims = self.service.facts.claims
        self.places: list[Claim] = []  # for the instances that this step stops before their move
        self.reads_others = sets.quota_room is not None
        self._number = self.service.facts.last_instance
        self._down, self._outside_budget = count(sets.down), count(sets.kind.outside_budget(sets))
        self.resize(sets.wanted)
        self.eviction_allowance = self.stop_allowance  # at full size, whatever fits

    def resize(self, wanted: int) -> None:
        """Set the service's size, and the budget that follows from it."""
        self.wanted = wanted
        size = min(wanted, self.sets.wanted - self.sets.extra)
        self.budget = budget_of(self.service.rollout, size, stateful=self.sets.stateful)

    @cached_property
    def capacity(self) -> FreeCapacity:
        return self.sets.capacity()

    @property
    def ceiling(self) -> int:
        return self.wanted + self.budget.surge

    @property
    def budget_floor(self) -> int:
        """What the budget asks for, however many hosts are down. People are shown this one.
        It leaves out a weighted step's extra instances, which are not there when it begins."""
        return self._floor_for(min(self.wanted, self.sets.wanted - self.sets.extra))

    def _floor_for(self, size: int) -> int:
        return max(0, size - self.budget.unavailable - self._outside_budget)

    @property
    def floor(self) -> int:
        # Instances that are down with their host use up max_unavailable. The floor never asks
        # for more than all the others, though, so an update with surge can always go on.
        return max(0, min(self._floor_for(self.wanted), self.wanted - self._down))

    @property
    def size(self) -> int:
        """The live instances, with those added in this step."""
        return self.sets.n_new + self.sets.n_old + self.sets.n_leaving + self.added

    @property
    def headroom(self) -> int:
        """How many more may be added in this step."""
        sets = self.sets
        stopping = count(sets.stopping) if sets.stateful else sets.n_exiting
        headroom = self.ceiling - self.size - stopping
        if self.budget.batch and sets.n_old:
            headroom = min(headroom, self.budget.batch - self.added)
        return max(0, headroom)

    @property
    def must_wait(self) -> bool:
        """Whether the previous batch, or the pause after it, goes on. The last has no pause."""
        waiting_for = self.progress.waiting_for
        return bool(waiting_for and (waiting_for != Hold.PAUSE or self.to_start))

    @cached_property
    def untouched(self) -> Mask:
        """The instances that this step may still take out."""
        sets = self.sets
        return sets.live & ~(sets.deferred | sets.refusing)

    @cached_property
    def available(self) -> int:
        """How many are available, less those that this step takes out."""
        return count(self.sets.available & self.sets.live)

    @cached_property
    def unready_old(self) -> int:
        sets = self.sets
        return count(sets.live & ~(sets.current | sets.available | sets.deferred))

    @property
    def stop_allowance(self) -> int:
        """How many may be down when nothing can stand in for them, as in maintenance."""
        return self.budget.unavailable if self.budget.given else 1

    def affordable(self, candidates: Mask, limit: int, keep_running: Mask | None = None) -> Ints:
        """Up to `limit` candidates, in stop order, that can be taken out within every budget."""
        if limit <= 0:
            return NO_ROWS
        sets, spare = self.sets, self.available - self.floor
        candidates = candidates & self.untouched
        unready = candidates & ~sets.available
        if spare >= 0:
            rows = sets.stop_order(candidates, min(limit, count(unready) + spare))
            return self.shared.trim(rows, candidates, keep_running)
        # Old instances that are down may yet recover, so they are kept while new ones are unproven.
        new = sets.stop_order(unready & sets.current, limit)
        old = min(limit - len(new), spare + self.unready_old)
        if old <= 0 and not len(new) and self._down and self.is_at_standstill:
            # Hosts that are away use up the budget. One that never worked is no loss, though.
            return sets.stop_order(candidates & ~sets.ready & sets.unproven, 1)
        return np.concatenate([new, sets.stop_order(unready & ~sets.current, old)])

    @property
    def is_at_standstill(self) -> bool:
        """Whether nothing is under way that could let the update go on."""
        sets = self.sets
        return not (self.actions or sets.n_exiting or count(sets.starting & sets.current))

    def remove(self, candidates: Mask, limit: int, cause: Cause) -> None:
        """Remove up to `limit` candidates, as far as the budget allows."""
        self.take_out("remove", self.affordable(candidates, limit), cause)

    def take_out(self, verb: Verb, rows: Ints, cause: Cause) -> None:
        """Take instances out of service, and count that against the budget."""
        if not len(rows):
            return
        sets = self.sets
        available = sets.available[rows]
        self.available -= count(available)
        self.unready_old -= count(~(available | sets.current[rows] | sets.deferred[rows]))
        self.untouched[rows] = False
        if verb != "update":
            self.shared.take(rows)
        self.act(verb, rows, cause)

    def act(self, verb: Verb, rows: Ints, cause: Cause, revision: int = 0) -> None:
        if not len(rows):
            return
        table, hosts = self.sets.table, self.sets.fleet.hosts
        if verb in ("replace", "update") and cause != "restart":
            revision = self.service.facts.revision
        revisions = repeat(revision) if revision else table.revision[rows].tolist()
        names, places = table.names_of(rows), hosts.names_of(table.host[rows])
        actions = map(Action, repeat(verb), names, places, revisions, repeat(cause))
        evicts = verb == "remove" and self.sets.evicted_for
        self.actions += map(self._as_eviction, actions) if evicts else actions
        self.touched[verb] = np.concatenate([self.touched.get(verb, NO_ROWS), rows])

    def _as_eviction(self, action: Action) -> Action:
        """Everyone in this project can read the reason, so it names nothing of another."""
        claimant = self.sets.evicted_for.get(action.instance)
        if not claimant or action.cause not in ("move", "preempt"):
            return action
        own = claimant.project == self.service.key.project
        whom = claimant.name if own else "another project"
        verb = "Moves" if action.cause == "move" else "Stops"
        return action._replace(why=f"{verb} to make room for {whom}, at a higher priority")

    def add(
        self,
        hosts: Ints,
        why: list[str],
        revision: int,
        cause: Cause,
        retired: Ints = NO_ROWS,
        names: list[str] | None = None,
    ) -> None:
        """Add instances on hosts where their capacity is already reserved."""
        retires = self.sets.table.names_of(retired) or repeat("")
        places = self.sets.fleet.hosts.names_of(hosts)
        fields = (
            repeat("add"),
            names or self._names(len(hosts)),
            places,
            repeat(revision),
            repeat(cause),
        )
        self.actions += map(Action._make, zip(*fields, why, retires, strict=False))
        self.added += len(hosts)
        self.added_new += len(hosts) if revision == self.service.facts.revision else 0

    def add_extras(self, hosts: Ints, retired: Ints, where: str = "The host") -> None:
        """Reserve capacity for extra instances, and add them. Each retires one of these rows."""
        target = self.service.facts.revision
        self.capacity.take(hosts, self.service.requests(target), replacing=True)
        why = [f"{where} of {name}, which it retires" for name in self.sets.table.names_of(retired)]
        self.add(hosts, why, target, "update", retired)

    def _names(self, wanted: int) -> list[str]:
        """New ones, above those of any kept data, which a new instance must not start with."""
        kept = self.sets.fleet.kept(self.service.key) if wanted else ()
        self._number = max([self._number, *(number_of(each.instance) for each in kept)])
        names: list[str] = []
        service, in_use = self.service.key.name, self.sets.table.rows
        while missing := wanted - len(names):
            fresh = [f"{service}-{self._number + n}" for n in range(1, missing + 1)]
            names += [name for name in fresh if name not in in_use]
            self._number += missing
        return names

    def block_for_data(self, obstacle: str) -> None:
        self.waiting_for_data = self.waiting_for_data or obstacle
        self.block(obstacle)

    def block(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle

"""Which instances may be evicted together, within their services' budgets."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints, Mask, count, mask_of
from placement.engine.placing.choice import choose
from placement.engine.placing.conditions import missing_policies
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.reconcile.budget_use import BudgetUse
from placement.engine.reconcile.evicted import above_floor, may_stop_for_good
from placement.engine.reconcile.other_services import OtherServices
from placement.engine.reconcile.rollout_progress import RolloutProgress
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.state.allocated import Requests
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Claim, Key
from placement.spec.budgets import Budget


class ChosenVictim(NamedTuple):
    key: Key
    row: int
    to: int | None  # the host that it is expected to move to. None: it stops


def is_evictable(fleet: Fleet, service: StoredService, priority: int) -> bool:
    """Whether something of this priority may evict instances of the service."""
    document = service.document
    if document.stateful or document.unmanaged or service.facts.deleted:
        return False
    if fleet.priority(service) >= priority:
        return False
    idle = missing_policies(fleet, service) or fleet.missing_grants(service, service.facts.revision)
    return not idle


def partners_to_spare(fleet: Fleet, claimant: StoredService) -> set[Key]:
    """The services that the claimant, or a service of at least its priority, must be `beside`,
    directly or through others. Evicting one would take that service off the host too."""
    priority, spared = fleet.priority(claimant), set[Key]()
    tied = (each for each in fleet.services() if each.placement.beside and fleet.wants(each.key))
    dependants = [claimant, *(each for each in tied if fleet.priority(each) >= priority)]
    while dependants:
        service = dependants.pop()
        partners = {Key(service.key.project, name) for name in service.placement.beside} - spared
        spared |= partners
        dependants += [fleet.service(key) for key in partners if key in fleet]
    return spared


class Victims:
    """The evictions that one claimant has chosen so far. Each is carried out by the evicted
    service's own steps, so this only has to foresee what those will allow."""

    def __init__(self, others: OtherServices, earlier: Sequence[Claim]) -> None:
        self.others, self.fleet = others, others.fleet
        # The claimant's claims that it has yet to look at again. No instance can move there.
        self.earlier = earlier
        self.chosen: list[ChosenVictim] = []
        self.reserved: list[tuple[int, Requests]] = []  # for the claims that have been made
        # The claimant, with its instances of which one must stop before it can use the room.
        self.stops_first: tuple[Key, Mask] | None = None
        self._builders: dict[Key, StepBuilder] = {}
        self._uses: dict[Budget, BudgetUse] = {}

    def try_evicting(
        self, instances: Sequence[tuple[Key, int]], host: int, *, under_way: bool = False
    ) -> list[ChosenVictim] | None:
        """What would become of these instances of one host, or None if they cannot all leave.
        Evictions that are `under_way` are not judged again."""
        trial: list[ChosenVictim] = []
        for key, row in instances:
            trial.append(ChosenVictim(key, row, self._place(key, row, host, trial)))
            if not (under_way or self._is_allowed([*self.chosen, *trial])):
                return None
        if under_way or (
            self._is_allowed_if_room_is_taken(trial) and self._spares_claimant(trial, host)
        ):
            return trial
        return None

    def is_exhausted(self, key: Key) -> bool:
        """Whether none of the service's available instances can leave, whichever host it is on."""
        builder = self._builder(key)
        stops = sum(each.key == key and each.to is None for each in self._serving(self.chosen))
        uses = [self._use(budget) for budget in builder.shared.budgets if not budget.per]
        full = any(use.used >= use.allowed for use in uses) and not builder.shared.spare
        if stops < may_stop_for_good(builder) and not full:
            return False
        sets = builder.sets
        revisions = np.unique(sets.table.revision).tolist() if sets.kind.MOVABLE else []
        return not any(builder.capacity.fits(number).any() for number in revisions)

    def requests(self, eviction: ChosenVictim) -> Requests:
        sets = self.others[eviction.key]
        return sets.service.requests(int(sets.table.revision[eviction.row]))

    def _place(self, key: Key, row: int, host: int, trial: list[ChosenVictim]) -> int | None:
        sets = self.others[key]
        if not sets.kind.MOVABLE or sets.table.replacement_revision[row]:
            return None
        capacity = self._capacity(key, [*self.chosen, *trial])
        capacity.discount(np.array([host]))
        capacity.barred = mask_of([host], len(capacity.hosts))
        return next(iter(choose(capacity, int(sets.table.revision[row]), 1).hosts.tolist()), None)

    def _capacity(self, key: Key, evictions: list[ChosenVictim]) -> FreeCapacity:
        """The hosts as the service will see them, after these evictions."""
        builder = self._builder(key)
        capacity = builder.capacity.copy()
        slots = self.fleet.hosts.slots
        claimed = [(slots[c.host], dict(c.needs)) for c in self.earlier if c.host in slots]
        for host, needs in [*self.reserved, *claimed]:
            capacity.grow(np.array([host]), needs)
        for each in evictions:
            if each.key == key:
                capacity.discount(builder.sets.table.host[[each.row]])
            if each.to is not None:
                reserve = capacity.take if each.key == key else capacity.grow
                reserve(np.array([each.to]), self.requests(each))
        return capacity

    def _is_allowed(self, evictions: list[ChosenVictim]) -> bool:
        """Whether the last of these evictions is allowed, once the others have happened."""
        key, row, to = last = evictions[-1]
        builder = self._builder(key)
        sets = builder.sets
        going = mask_of([each.row for each in evictions if each.key == key], len(sets.table))
        if sets.refusing[row] or not sets.outlasts(going | sets.evicted, sets.staying):
            return False
        if not sets.available[row]:
            return True
        if sets.table.replacement_revision[row]:
            # While its service lacks another instance, its replacement only fills that gap.
            stop, uses = {key: sets.table.host[[row]]}, map(self._use, builder.shared.budgets)
            affordable = above_floor(builder) > 0 and all(use.allows(stop) for use in uses)
            lasting = sets.staying & (sets.table.replacement_revision == 0)
            return affordable or count(lasting) >= sets.wanted
        if to is not None and builder.budget.surge:
            return builder.available >= builder.floor
        # Without surge, one that moves is unavailable for a while too.
        stops = self._stops([*(each for each in evictions[:-1] if each.to is None), last])
        return len(stops[key]) <= may_stop_for_good(builder) and all(
            self._use(budget).allows_for_good(stops) for budget in builder.shared.budgets
        )

    def _is_allowed_if_room_is_taken(self, trial: list[ChosenVictim]) -> bool:
        """A service whose instance is expected to stop may take the room that another's was to
        move to. That one then has to stop instead, so its budgets must allow that too."""
        evictions = [*self.chosen, *trial]
        rivals = {each.key: self._fits(each) for each in evictions if each.to is None}
        at_risk = [
            each
            for each in evictions
            if each.to is not None
            and any(fits[each.to] for key, fits in rivals.items() if key != each.key)
        ]
        evictions = [each for each in evictions if each not in at_risk]
        for each in at_risk:
            evictions.append(each._replace(to=None))
            if not self._is_allowed(evictions):
                return False
        return True

    def _spares_claimant(self, trial: list[ChosenVictim], host: int) -> bool:
        """Whether the claimant's shared budgets would still let it make its own stop."""
        if not self.stops_first:
            return True
        key, instances = self.stops_first
        hosts = self.fleet.instance_table(key).host[instances]
        stops = self._stops([each for each in [*self.chosen, *trial] if each.to is None])
        stops[key] = np.array([host]) if host in hosts else hosts[:1]
        return all(
            self._use(budget).allows_for_good(stops) for budget in self.fleet.budgets_of(key)
        )

    def _fits(self, eviction: ChosenVictim) -> Mask:
        builder = self._builder(eviction.key)
        return builder.capacity.fits(int(builder.sets.table.revision[eviction.row]))

    def _stops(self, evictions: list[ChosenVictim]) -> dict[Key, Ints]:
        """By service, the hosts of the available instances that stop. Those that other claimants
        evict count too, until their replacements have started."""
        rows = defaultdict(list)
        for key, row, _ in self._serving(evictions):
            rows[key].append(row)
        stops = {}
        for key in {*rows, *(victim.key for victim in self.fleet.victims())}:
            if self.fleet.wants(key):
                sets = self.others[key]
                stopping: Mask = mask_of(rows[key], len(sets.table)) | sets.evicted
                stopping &= sets.available & (sets.table.replacement_revision == 0)
                stops[key] = sets.table.host[stopping]
        return stops

    def _serving(self, evictions: list[ChosenVictim]) -> list[ChosenVictim]:
        return [each for each in evictions if self.others[each.key].available[each.row]]

    def _builder(self, key: Key) -> StepBuilder:
        if key not in self._builders:
            sets = self.others[key]
            progress = RolloutProgress(sets, sets.service.facts.position)
            self._builders[key] = StepBuilder(sets, progress, self.others)
        return self._builders[key]

    def _use(self, budget: Budget) -> BudgetUse:
        if budget not in self._uses:
            self._uses[budget] = BudgetUse(budget, self.others)
        return self._uses[budget]

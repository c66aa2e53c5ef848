"""How many hosts the budgets let stop together, and the choice of such a set.

This only chooses hosts that are worth asking for. The stepper still judges every stop.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints, Mask, count, mask_of, rows_of
from placement.engine.placing.eligibility import scope_of
from placement.engine.placing.movable import can_move
from placement.engine.reconcile.budget import budget_of
from placement.engine.reconcile.budget_use import BudgetMember, BudgetUse
from placement.engine.reconcile.maintenance import halt_limits
from placement.engine.reconcile.other_services import OtherServices
from placement.engine.reconcile.rollout_progress import RolloutProgress
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.reconcile.stepper import other_services
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.instances import RUN
from placement.engine.state.values import Key
from placement.engine.wording import counted, listed, name_of


class Obstacle(NamedTuple):
    """Why a host cannot go on now."""

    message: str
    lasting: bool = False  # a person has to change something
    outages: tuple[Key, ...] = ()  # the services that would go down, without confirmation
    has_timeout: bool = False  # it ends by itself, however long it takes
    needs_repair: bool = False  # the budget is used by instances that do not recover by themselves

    @property
    def needs_person(self) -> bool:
        """Whether the host could not go on even if every instance were available."""
        return self.lasting or bool(self.outages)


@dataclass(eq=False)
class Allowance:
    """One limit on what may be stopped. Each host uses a number of its units."""

    name: str
    most: int  # while nothing else uses it
    left: int
    uses: dict[int, int] = field(default_factory=dict)  # by the host's slot

    def obstacle(self, host: int) -> Obstacle | None:
        if (needed := self.uses[host]) > self.most:
            return Obstacle(
                f"It would take {counted(needed, 'instance')} of {self.name} out of service, and "
                f"the budget allows {self.most:,}. Make room elsewhere, or raise max_unavailable.",
                lasting=True,
            )
        return self.waiting if needed > self.left else None

    @property
    def waiting(self) -> Obstacle:
        return Obstacle(f"It waits for the budget of {self.name}.")

    def take(self, host: int) -> None:
        self.left -= self.uses[host]

    def rounds(self, hosts: set[int]) -> float:
        """How many rounds these hosts need under this limit alone."""
        return sum(units for host, units in self.uses.items() if host in hosts) / max(self.most, 1)


@dataclass(eq=False, kw_only=True)
class ServiceAllowance(Allowance):
    key: Key
    available: int
    may_go_down: bool
    states: OtherServices

    @cached_property
    def waiting(self) -> Obstacle:
        member = BudgetMember(self.states[self.key])
        user = member if member.spare < 0 else "another host of this rollout"
        return Obstacle(
            f"It waits for the budget of {self.name}, which is used by {user}.",
            needs_repair=member.spare < 0 and not member.recovers(self.states),
        )

    def obstacle(self, host: int) -> Obstacle | None:
        if (obstacle := super().obstacle(host)) or self.may_go_down:
            return obstacle
        if self.uses[host] >= self.available:
            return Obstacle(f"It would take {self.name} down.", outages=(self.key,))
        return None

    def take(self, host: int) -> None:
        super().take(host)
        self.available -= self.uses[host]


class SharedAllowance(Allowance):
    """A `Budget` document, and those of its services that are to stop in place."""

    def __init__(self, use: BudgetUse, stopping: Collection[Key], hosts: Mask) -> None:
        self.use, self.taken = use, list[int]()
        self.members = {key: member for key, member in use.members.items() if key in stopping}
        slots = np.concatenate([NO_ROWS, *(each.on(hosts) for each in self.members.values())])
        name = name_of(Key(use.budget.project, use.budget.name))
        super().__init__(name, use.allowed, use.allowed, _on_each(slots))

    def obstacle(self, host: int) -> Obstacle | None:
        use = self.use
        if (1 if use.budget.per else self.uses[host]) > self.most:
            return Obstacle(
                f"It would take {counted(self.uses[host], 'instance')} out of service, and budget "
                f"{self.name} allows {use.rule}. Move them, or raise its max_unavailable.",
                lasting=True,
            )
        there = mask_of([*self.taken, host], len(use.hosts))
        if use.allows({key: member.on(there) for key, member in self.members.items()}):
            return None
        waiting = f"It waits for budget {self.name}, which allows {use.rule}."
        if self.taken:
            ahead = listed(use.hosts.names_of(np.array(self.taken)))
            return Obstacle(f"{waiting} It is kept for stopping {ahead}.")
        return Obstacle(f"{waiting} {use.usage}", needs_repair=not use.recovers)

    def take(self, host: int) -> None:
        self.taken.append(host)

    def rounds(self, hosts: set[int]) -> float:
        if (domains := self.use.domains) is None:
            return super().rounds(hosts)
        return len({int(domains[host]) for host in hosts & self.uses.keys()}) / max(self.most, 1)


class Unmanaged(Allowance):
    def obstacle(self, host: int) -> Obstacle:
        message = f"It runs {self.name}, which is unmanaged, and so is never stopped."
        return Obstacle(message, lasting=True)


class RoomToMove(Allowance):
    """Half of the hosts that a service may use stay in service, to take what moves."""

    def obstacle(self, host: int) -> Obstacle | None:
        waiting = Obstacle(f"It waits until {self.name} has more hosts to move to.")
        return waiting if self.left < 1 else None


class Allowances:
    def __init__(self, allowances: Iterable[Allowance], taken: Iterable[int]) -> None:
        """`taken` are the slots of the hosts that have been chosen already."""
        self.all = list(allowances)
        self._of_host: dict[int, list[Allowance]] = defaultdict(list)
        for allowance in self.all:
            for host in allowance.uses:
                self._of_host[host].append(allowance)
        for host in taken:
            self.take(host)

    def obstacle(self, host: int) -> Obstacle | None:
        """The most serious one. One that needs confirmation is given only if there is no other."""
        found = [each for allowance in self._of_host[host] if (each := allowance.obstacle(host))]
        if others := [each for each in found if not each.outages]:
            return max(others, key=lambda each: (each.lasting, each.needs_repair))
        outages = tuple(key for each in found for key in each.outages)
        return found[0]._replace(outages=outages) if found else None

    def take(self, host: int) -> None:
        for allowance in self._of_host[host]:
            allowance.take(host)

    def stops(self, host: int) -> float:
        """What stopping the host costs: the share of each service that stops there, summed."""
        services = (each for each in self._of_host[host] if isinstance(each, ServiceAllowance))
        return sum(each.uses[host] / max(each.available, 1) for each in services)

    def hardest_first(self, hosts: list[int]) -> list[int]:
        """Those first whose budgets need the most rounds, so that none is left for the end.

        Example: a database with 3 instances on these hosts, of which 1 may stop, needs 3 rounds.
        Its hosts go before those of a service with 4 instances of which 2 may stop.
        """
        among = set(hosts)
        rounds = {each: each.rounds(among) for each in self.all}

        def hardness(host: int) -> tuple[float, float]:
            needed = [rounds[allowance] for allowance in self._of_host[host]]
            return max(needed, default=0), sum(needed)

        return sorted(hosts, key=hardness, reverse=True)


def services_on(fleet: Fleet, hosts: Mask) -> list[StoredService]:
    return [each for each in fleet.services() if len(running_on(fleet, each.key, hosts))]


def running_on(fleet: Fleet, key: Key, hosts: Mask, goal: int = RUN) -> Ints:
    """The rows of the service's instances on these hosts that have that goal."""
    table = fleet.instance_table(key)
    return rows_of(hosts.take(table.host) & (table.goal == goal))


def to_stop(fleet: Fleet, hosts: Mask, confirmed: Collection[Key], now: float) -> list[Allowance]:
    """The limits on stopping in place all that these hosts still run."""
    return _of_services(fleet, services_on(fleet, hosts), hosts, confirmed, now)


def to_drain(fleet: Fleet, hosts: Mask, confirmed: Collection[Key], now: float) -> list[Allowance]:
    """The limits on emptying these hosts, if all that can move finds a place."""
    staying, scopes = [], dict[str, StoredService]()
    for service in services_on(fleet, hosts):
        if not can_move(fleet, service) or _goes_down_to_move(service):
            staying.append(service)
        else:
            scopes.setdefault(service.signature, service)
    moving = {scope_of(fleet, each).admits.tobytes(): each for each in scopes.values()}
    return [
        *_of_services(fleet, staying, hosts, confirmed, now),
        *(_room_to_move(fleet, service, hosts) for service in moving.values()),
    ]


def _goes_down_to_move(service: StoredService) -> bool:
    """Without surge an instance stops before its replacement starts."""
    size = service.document.count or 0
    budget = budget_of(service.rollout, size, stateful=False)
    return not budget.surge and budget.unavailable >= size


def _of_services(
    fleet: Fleet, services: list[StoredService], hosts: Mask, confirmed: Collection[Key], now: float
) -> list[Allowance]:
    states = other_services(fleet, now, simulate=True)
    wanted = {each.key: each for each in services if not each.facts.deleted}
    budgets = {budget.ref: budget for key in wanted for budget in fleet.budgets_of(key)}
    return [
        *(_of_service(states, each, hosts, key in confirmed) for key, each in wanted.items()),
        *(SharedAllowance(BudgetUse(each, states), wanted, hosts) for each in budgets.values()),
    ]


def _of_service(
    states: OtherServices, service: StoredService, hosts: Mask, confirmed: bool
) -> Allowance:
    fleet, key = states.fleet, service.key
    table = fleet.instance_table(key)
    rows = running_on(fleet, key, hosts)
    if service.document.unmanaged:
        return Unmanaged(name_of(key), 0, 0, _on_each(table.host[rows]))
    sets = states[key]
    builder = StepBuilder(sets, RolloutProgress(sets, service.facts.position), states)
    allowed, floor = halt_limits(builder)
    return ServiceAllowance(
        name_of(key),
        most=allowed,
        left=builder.available - floor,
        uses=_on_each(table.host[rows[sets.ready[rows]]]),
        key=key,
        available=count(sets.ready & sets.live),
        may_go_down=confirmed or not service.target.run,
        states=states,
    )


def _room_to_move(fleet: Fleet, service: StoredService, hosts: Mask) -> Allowance:
    table = fleet.hosts
    usable = scope_of(fleet, service).admits & (table.in_state("active") | table.patching)
    half = max(1, count(usable) // 2)
    return RoomToMove(name_of(service.key), half, half, _on_each(rows_of(usable & hosts)))


def _on_each(slots: Ints) -> dict[int, int]:
    hosts, numbers = np.unique(slots, return_counts=True)
    return dict(zip(hosts.tolist(), numbers.tolist(), strict=True))

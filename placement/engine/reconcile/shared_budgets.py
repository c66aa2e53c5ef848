"""One step's stops, counted against the budgets that its service shares with others."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints, Mask, count, mask_of
from placement.engine.reconcile.budget_use import BudgetMember, BudgetUse
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.reconcile.other_services import OtherServices
from placement.engine.wording import listed


class BudgetWait(NamedTuple):
    budget: str
    message: str
    ends_by_itself: bool
    queued: bool = False  # a host waits its turn to stop in place, behind one that is down


class SharedBudgets:
    def __init__(self, sets: InstanceSets, others: OtherServices) -> None:
        self.sets, self.others, self.key = sets, others, sets.service.key
        self.budgets = sets.fleet.budgets_of(self.key)
        self.taken = NO_ROWS  # the host of each available instance that this step stops
        self.wait: BudgetWait | None = None  # for the first budget that refused a stop

    @cached_property
    def uses(self) -> list[BudgetUse]:
        """Those with `per` come first: they choose instances, and the others only count them."""
        budgets = sorted(self.budgets, key=lambda budget: not budget.per)
        return [BudgetUse(budget, self.others) for budget in budgets]

    @property
    def spare(self) -> int:
        """How many may stop without taking the service below its size."""
        return max(0, BudgetMember(self.sets).spare - len(self.taken))

    def take(self, rows: Ints) -> None:
        if self.budgets:
            serving = rows[self.sets.available[rows]]
            self.taken = np.concatenate([self.taken, self.sets.table.host[serving]])

    def trim(self, rows: Ints, candidates: Mask, keep_running: Mask | None = None) -> Ints:
        """`rows` are the candidates that the service's own budget lets it take out. Returns as many
        candidates as the shared budgets allow too. Those that `keep_running` cost them nothing."""
        if not self.budgets:
            return rows
        sets = self.sets
        costly = sets.available if keep_running is None else sets.available & ~keep_running
        if (number := count(costly[rows])) <= (spare := self.spare):
            return rows
        allowed = ordered = sets.stop_order(candidates & costly, len(sets.table))
        tightest = None
        for use in self.uses:
            before = min(number, len(allowed))
            allowed = allowed[use.affordable(self.key, self.taken, sets.table.host[allowed])]
            tightest = use if len(allowed) < before else tightest
        if tightest:
            self._wait_for(tightest)
        chosen = allowed[:number] if len(allowed) > spare else ordered[:spare]
        return np.concatenate([rows[~costly[rows]], chosen])

    def allows_halt(self, host: int, serving: int) -> bool:
        """Whether the service's `serving` available instances on the host may stop in place."""
        if not self.budgets or serving <= self.spare:
            return True
        hosts = self.sets.fleet.hosts
        for use in self.uses:
            if not use.ever_allows(mask_of([host], len(hosts))):
                message = (
                    f"Stopping {hosts.names[host]} takes more than budget {use.budget.name} has: "
                    f"it allows {use.rule}. Drain the host instead, or raise its max_unavailable."
                )
                self.wait = self.wait or BudgetWait(use.budget.name, message, False)
                return False
            after = {self.key: np.append(self.taken, [host] * serving)}
            if not (host in use.hosts_to_halt and use.allows(after)):
                self._wait_for(use, queued=True)
                return False
        return True

    def _wait_for(self, use: BudgetUse, *, queued: bool = False) -> None:
        if self.wait:
            return
        message = f"Waiting for budget {use.budget.name}, which allows {use.rule}."
        ahead = use.hosts.names_of(np.array(use.hosts_to_halt if queued else [], np.int64))
        if not use.allowed:
            why = "Allow surge, or raise its max_unavailable."
        elif ahead:
            why = f"It is kept for stopping {listed(ahead)}."
        else:
            why = use.usage or f"It is used by {BudgetMember(self.sets)}."
        users = use.users or [use.members[self.key]]
        ends = bool(use.allowed and (ahead or any(each.recovers(self.others) for each in users)))
        queued = queued and any(count(each.sets.down) for each in users)
        self.wait = BudgetWait(use.budget.name, f"{message} {why}", ends, queued)

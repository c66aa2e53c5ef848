"""A service's instances, sorted into the sets that a step treats differently."""

import numpy as np
from numpy.typing import NDArray

from placement.engine.arrays import (
    NO_ROWS,
    Ints,
    Mask,
    count,
    mask_of,
    rank_within,
    rows_of,
    smallest,
    tally,
)
from placement.engine.lazy import cached_property
from placement.engine.placing.eligibility import DEFERS, EVICTS, eligibility_of
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.reconcile.scale_down import shrink, tiers
from placement.engine.reconcile.service_kind import ServiceKind
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.instances import REMOVE
from placement.engine.state.kept_data import KeptState, number_of
from placement.engine.state.values import Key, RolloutPosition
from placement.engine.traffic.canary_set import canary_size, weighted_step
from placement.engine.wording import listed


class InstanceSets:
    """Masks over the rows of its instance table. Every instance is exactly one of these:

    stopping   told to go, and not yet gone
    lost       on a host that has been unreachable for longer than `when_lost` allows
    spare      deferred, and no longer needed: it goes when its host returns
    leaving    must leave its host, is evicted, or is stateful and beyond the count
    staying    the rest, which is `old` or `new`

    The last two are `live`. A `deferred` instance is on a host that is in maintenance or
    unreachable. A forecast (`simulate`) takes all waits and refusals to stop as over.
    """

    def __init__(
        self,
        fleet: Fleet,
        service: StoredService,
        kind: ServiceKind,
        now: float,
        simulate: bool,
        position: RolloutPosition,
    ) -> None:
        self.fleet, self.service, self.now, self.simulate = fleet, service, now, simulate
        self.kind = kind
        self.table = table = fleet.instance_table(service.key)
        self.eligibility = eligibility_of(fleet, service, now)
        self.per_host, self.stateful = service.document.per_host, service.document.stateful
        own, most = self.per_host, service.placement.max_per_host
        self.limit = most if own is None else min(own, most or own)  # on one host
        self.nobody = np.zeros(len(table), np.bool_)

        self.deferred = self.on_host_that(DEFERS)
        self.current = table.revision == service.facts.revision
        self.stopping = table.goal == REMOVE
        self.exiting = self.stopping & ~self.deferred
        self.lost = self.nobody
        if (lost_at := self.eligibility.lost_at) is not None:
            self.lost = (lost_at[table.host] <= now) & ~self.stopping
        self.live = ~(self.stopping | self.lost)

        self.min_ready = service.min_ready
        self.available = self.ready = fleet.ready(service.key)
        if self.min_ready:
            self.available = self.ready & (table.ready_at + self.min_ready <= now)

        self._find_leaving()
        self.quota_room: int | None = None  # how many more a per_host service may start
        self.asked, self.wanted = kind.sizes(self)
        self._add_canary_set(position)
        self._set_spares_aside()
        self.new = self.staying & self.current
        self.old = self.staying & ~self.current
        self.n_new, self.n_old, self.n_leaving = map(count, (self.new, self.old, self.leaving))
        self.n_exiting = count(self.exiting)
        self.down = self.staying & self.deferred & ~self.available
        self.layout = self.staying & ~self.superseded  # those that will be left in the end
        self.missing = max(0, self.wanted - count(self.layout))

    def on_host_that(self, flag: int) -> Mask:
        return (self._host_flags & flag) != 0 if self.eligibility.any_flags else self.nobody

    @cached_property
    def _host_flags(self) -> NDArray[np.int8]:
        return self.eligibility.host_flags.take(self.table.host)

    def hosts_of(self, instances: Mask | Ints) -> str:
        """The names of their hosts, for a message."""
        slots = np.unique(self.table.host[instances])
        return listed(sorted(self.fleet.hosts.names_of(slots)))

    def capacity(self) -> FreeCapacity:
        staying = self.table.host[self.layout]
        return FreeCapacity(self.fleet, self.service, self.eligibility, staying)

    @property
    def unplaced(self) -> int:
        """How many it asks for that have no host to stay on."""
        return max(0, self.asked - self.n_new - self.n_old)

    @cached_property
    def refusing(self) -> Mask:
        return self.nobody if self.simulate else self.table.refusing_until > self.now

    @cached_property
    def old_revisions(self) -> list[int]:
        return list(tally(self.table.revision[self.old]))

    @cached_property
    def unproven(self) -> Mask:
        """Instances of a revision that is neither the target nor the last good one."""
        return ~self.current & (self.table.revision != (self.service.facts.last_good or 0))

    @cached_property
    def superseded(self) -> Mask:
        """Old instances for which an extra one has been started."""
        retired = self.table.replacement_revision == self.service.facts.revision
        return retired & ~(self.current | self.deferred)

    @cached_property
    def starting(self) -> Mask:
        return self.staying & ~(self.deferred | self.available | self.without_data)

    @cached_property
    def expected(self) -> Mask:
        """A revision that never worked, and that no rollout is trying, may never become ready."""
        facts = self.service.facts
        is_tried = not (facts.held or facts.position.failed)
        return (self.table.revision == (facts.last_good or 0)) | (self.current & is_tried)

    @property
    def is_changing(self) -> bool:
        """Whether some instance is exiting, or is expected to become available."""
        return bool(self.n_exiting or count(self.starting & self.expected))

    @cached_property
    def being_patched(self) -> Mask:
        """Those that are down only until a host rollout brings their host back."""
        return self.down & self.fleet.hosts.patching.take(self.table.host)

    @cached_property
    def without_data(self) -> Mask:
        """Those whose data folder is gone. They do not start until a person has seen to it."""
        return self.with_data_that_is("missing") if self.service.target.run else self.nobody

    def with_data_that_is(self, state: KeptState) -> Mask:
        kept = self.fleet.kept(self.service.key) if self.stateful else ()
        names = [each.instance for each in kept if each.state == state]
        return mask_of(self.table.find(names), len(self.table)) if names else self.nobody

    @cached_property
    def moving(self) -> Ints:
        """The leaving instances that still need a replacement, in the order in which they stop."""
        if not (self.n_leaving and self.kind.MOVABLE):
            return NO_ROWS
        rows = self.stop_order(self.leaving, self.n_leaving)
        # If not all need one, replace old ones first. Otherwise a drain could put more instances
        # on the new revision than the current step allows.
        tier = tiers(rows, [self.table.replacement_revision == 0, ~self.current])
        return rows[np.sort(tier.argsort(kind="stable")[: self.missing])]

    def stop_order(self, candidates: Mask, limit: int) -> Ints:
        """Those to take out first: the unready, then standbys, unproven revisions, the oldest."""
        groups, chosen = [candidates], [NO_ROWS]
        size = count(candidates)
        for later in (self.available, self.table.active, ~self.unproven):
            if 0 < count(candidates & later) < size:  # otherwise it tells none of them apart
                groups = [part for g in groups for part in (g & ~later, g & later) if count(part)]
        for group in groups:
            if limit > 0:
                rows = rows_of(group)
                chosen.append(rows[smallest(self.table.order.take(rows), limit)])
                limit -= len(rows)
        return chosen[1] if len(chosen) == 2 else np.concatenate(chosen)

    def shrink(
        self, candidates: Mask, number: int, *first: Mask, layout: Mask | None = None
    ) -> Ints:
        """Those to remove in scaling down. The masks in `first` rank right after the unready."""
        if number <= 0:
            return NO_ROWS
        sooner = [self.pinned, self.superseded, ~self.ready, *first]
        return shrink(
            self.table,
            candidates,
            number,
            sooner=[*sooner, ~self.current, ~self.table.active, self.unproven],
            layout=self.staying if layout is None else layout,
            domains=self.eligibility.domains.codes,
        )

    @property
    def any_outdated(self) -> bool:
        return count(self.current | self.stopping) < len(self.table)

    def _add_canary_set(self, position: RolloutPosition) -> None:
        """At a step with `traffic`, `extra` new instances are wanted on top of the old set."""
        self.weighted_step, self.extra = None, 0
        if self.service.rollout.steps:
            self.weighted_step = weighted_step(
                self.service, position, any_outdated=self.any_outdated
            )
        if self.weighted_step:
            new = count(self.live & self.current)
            self.extra = canary_size(self.service, position, self.asked, new)
            self.wanted += self.extra

    def _find_leaving(self) -> None:
        self.beyond_count = self._beyond_count()
        self.live &= ~(self.beyond_count & self.deferred)
        leaving = self.live & (self.on_host_that(EVICTS) | self.beyond_count)
        if count(self.table.restart):  # once its successor exists, it only has to go
            succeeded = self.table.replacement_revision == self.table.revision
            leaving |= self.live & ~self.deferred & self.table.restart & succeeded
        self.surplus = self.kind.surplus(self, self.live & ~(leaving | self.deferred))
        leaving |= self.surplus
        if self.service.facts.rebalance:
            moved = self.current & (self.table.replacement_revision > 0)
            leaving |= self.live & ~self.deferred & moved
        self._find_evicted(self.live & ~leaving)
        leaving |= self.evicted
        # A stateful instance never moves by itself.
        stays_put = self.stateful and self.kind.MOVABLE
        self.pinned = leaving & ~self.beyond_count if stays_put else self.nobody
        self.leaving = leaving & ~self.pinned
        self.staying = self.live & ~self.leaving

    def _find_evicted(self, staying: Mask) -> None:
        """Those that leave only because something of higher priority has claimed their room."""
        self.evicted = self.nobody
        self.evicted_for: dict[str, Key] = {}
        if not self.fleet.claims or self.stateful:
            return
        claimants = {
            victim.instance: claimant
            for claimant, claim in self.fleet.claims_above(self.fleet.priority(self.service))
            for victim in claim.victims
            if victim.key == self.service.key
        }
        evicted = mask_of(self.table.find(claimants), len(self.table)) & staying & ~self.deferred
        if count(evicted) and self.outlasts(evicted, staying):
            self.evicted = evicted
            self.evicted_for = {n: claimants[n] for n in self.table.names_of(rows_of(evicted))}

    def outlasts(self, evicted: Mask, staying: Mask) -> bool:
        """Whether evicting these spares the service's last instance, and its last available one."""
        left = staying & ~evicted
        return count(left & self.available if count(evicted & self.available) else left) > 0

    @cached_property
    def numbers(self) -> Ints:
        """The number in each one's name."""
        return np.array([number_of(name) for name in self.table.names], np.int64)

    def _beyond_count(self) -> Mask:
        """A stateful service scales down from its highest number, whatever state those are in."""
        asked = self.service.document.count
        if not self.stateful or asked is None or count(self.live) <= asked:
            return self.nobody
        rows = rows_of(self.live)
        rows = rows[np.lexsort((self.table.order[rows], self.numbers[rows]))]
        return mask_of(rows[asked:], len(self.table))

    def over_limit(self, candidates: Mask, first: Mask) -> Mask:
        """The candidates beyond each host's `limit`, taken from `first` before any other.
        Of stateful ones, it is always those with the highest numbers."""
        if self.limit is None:
            return self.nobody
        table = self.table
        excess = np.bincount(table.host[candidates], minlength=len(self.fleet.hosts)) - self.limit
        if excess.max(initial=0) <= 0:
            return self.nobody
        rows = rows_of(candidates & (excess > 0).take(table.host))
        tier = tiers(rows, [first, ~self.ready, ~self.current, ~table.active])
        rank = -self.numbers[rows] if self.stateful else tier
        rows = rows[np.lexsort((table.order[rows], rank))]
        hosts = table.host[rows]
        return mask_of(rows[rank_within(hosts) < excess[hosts]], len(table))

    @cached_property
    def deferred_surplus(self) -> Mask:
        """Those over the limit that cannot leave until their host returns."""
        return self.kind.surplus(self, self.staying & self.deferred)

    def _set_spares_aside(self) -> None:
        """In scaling down, give up deferred instances that are down, must leave or are standbys,
        so that no serving or active instance is stopped in their place."""
        self.spare = rows_of(self.beyond_count & self.deferred) if self.stateful else NO_ROWS
        if count(deferred := self.staying & self.deferred):
            bound = ~self.eligibility.may_stay[self.table.host] | self.deferred_surplus
            layout, standby = self.staying & ~self.superseded, ~self.table.active
            excess = count(layout) - self.wanted
            useless = deferred & (bound | ~self.ready)
            number = min(excess, count(useless))
            if count(layout & ~(deferred | standby)):
                number = max(number, excess - count(layout & standby & ~deferred))
            spare = self.shrink(useless | (deferred & standby), number, bound)
            self.live[spare] = self.staying[spare] = False
            self.spare = np.concatenate([self.spare, spare])

"""The rules for a service with a `count`, whose instances can run on any eligible host."""

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints, Mask, count, mask_of, rank_within
from placement.engine.placing.choice import choose, ranked
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.reconcile.move_claims import claim_places
from placement.engine.reconcile.relocate import not_fitting
from placement.engine.reconcile.rolling_update import RollingUpdate
from placement.engine.reconcile.scale_up import Shortfall, nowhere_to_go
from placement.engine.reconcile.step_builder import StepBuilder

MOVABLE = True


def sizes(sets: InstanceSets) -> tuple[int, int]:
    eligibility, hosts, asked = sets.eligibility, sets.table.host, sets.service.document.count or 0
    places = (sets.limit or asked) * eligibility.n_usable
    if places < asked:
        # A host that takes no more is still a place for what it has, even while it drains.
        kept = (sets.staying | (sets.leaving & eligibility.keeps[hosts])) & ~sets.surplus
        places += count((kept & ~eligibility.usable[hosts]) | sets.deferred_surplus)
    if sets.stateful:  # each keeps its place, even where the policy no longer allows it
        places = max(places, count(sets.staying))
    return asked, min(asked, places)


def surplus(sets: InstanceSets, candidates: Mask) -> Mask:
    return sets.over_limit(candidates, first=sets.superseded)


def outside_budget(sets: InstanceSets) -> Mask:
    return sets.nobody


def remove_leaving(builder: StepBuilder, unfilled: list[Shortfall]) -> None:
    """An instance goes once its replacement exists or, without surge, has a place to start."""
    sets, capacity = builder.sets, builder.capacity
    builder.await_batch |= count(sets.leaving & sets.available) > 0
    replaced = sets.leaving.copy()
    replaced[sets.moving] = False
    replaced[sets.table.find(a.retires for a in builder.actions if a.cause == "move")] = True
    builder.remove(replaced, sets.n_leaving, "move")
    if not any(len(shortfall.retires) for shortfall in unfilled):
        return
    for shortfall in unfilled:
        revision, number, retires = shortfall
        if not len(retires):
            choose(capacity, revision, number)  # missing instances get hosts before moving ones
            continue
        rows = builder.affordable(mask_of(retires, len(sets.table)), number)
        places = choose(capacity, revision, len(rows)).hosts
        builder.take_out("remove", rows[: len(places)], "move")
        claim_places(builder, capacity, revision, places)
        if len(places) < len(rows):
            nowhere_to_go(builder, shortfall.after(len(places)))


def start_extras(update: RollingUpdate, number: int) -> tuple[Ints, bool]:
    builder, sets = update.builder, update.sets
    target, requests = update.target, sets.service.requests
    if not number or sets.n_exiting:
        return NO_ROWS, False
    retired = _add_extras(builder, update.changeable, number)
    update.to_remove = update.to_remove | mask_of(retired, len(sets.table))
    if len(retired) < number:
        # Capacity that the update frees would go to more extras, at a moment that timing decides.
        builder.await_batch |= any(requests(n) != requests(target) for n in sets.old_revisions)
    return retired, not len(retired) and builder.size <= builder.wanted


def _add_extras(builder: StepBuilder, changeable: Mask, number: int) -> Ints:
    """Each starts on the host of the instance that it retires if it fits there, else elsewhere."""
    sets, capacity, target = builder.sets, builder.capacity, builder.service.facts.revision
    fits = capacity.fits(target)
    if not count(fits):
        return NO_ROWS
    candidates = changeable & ~sets.refusing
    layout = sets.staying & (changeable | sets.current | sets.deferred | builder.progress.closed)
    rows = sets.shrink(candidates, number, not_fitting(builder, changeable), layout=layout)
    if count(to_remove := sets.layout & ~layout):
        capacity.discount(sets.table.host[to_remove])

    hosts = sets.table.host[rows]
    beside = fits[hosts] & (rank_within(hosts) < capacity.slots(target)[hosts])
    for skew in capacity.skews():
        # Staying in the same domain changes no skew, so it is fine unless that is too large.
        beside &= skew.by_host()[hosts] <= skew.full
    builder.add_extras(hosts[beside], rows[beside])
    if count(beside) == len(rows):
        return rows
    candidates[rows[beside]] = False
    return np.concatenate([rows[beside], _add_elsewhere(builder, rows[~beside], candidates)])


def _add_elsewhere(builder: StepBuilder, rows: Ints, candidates: Mask) -> Ints:
    target, waves = builder.service.facts.revision, builder.progress.waves
    if waves is not None:
        builder.capacity.barred = waves > builder.progress.position.wave
    capacity = builder.capacity.copy()
    capacity.discount(builder.sets.table.host[rows])
    hosts, reasons = choose(capacity, target, len(rows))
    if len(hosts) < len(rows) and builder.service.placement.spread:
        return _add_within_domains(builder, len(rows), candidates)
    builder.capacity = capacity
    builder.add(hosts, reasons, target, "update", rows)
    return rows[: len(hosts)]


def _add_within_domains(builder: StepBuilder, number: int, candidates: Mask) -> Ints:
    """The spread rule refused the free hosts, so retire old instances in those hosts' domains."""
    sets, capacity, target = builder.sets, builder.capacity, builder.service.facts.revision
    cell = sets.eligibility.domains.cells.of_host
    waiting: dict[int, list[int]] = {}
    for row in sets.stop_order(candidates, count(candidates))[::-1]:
        waiting.setdefault(cell[sets.table.host[row]], []).append(row)
    pairs = [
        (host, waiting[cell[host]].pop())
        for host in ranked(capacity, target)
        if waiting.get(cell[host])
    ]
    hosts, retired = np.array(pairs[:number], np.int64).reshape(-1, 2).T
    builder.add_extras(hosts, retired, "In the domain")
    return retired

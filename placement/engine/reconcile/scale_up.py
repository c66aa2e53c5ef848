"""Adding what a service is short of, and replacements for the instances that must leave."""

from typing import NamedTuple

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints, count, mask_of, rows_of
from placement.engine.placing.choice import choose
from placement.engine.placing.conditions import why_no_room
from placement.engine.reconcile.returning import Returning
from placement.engine.reconcile.step_builder import StepBuilder, Want
from placement.engine.rollout.states import Hold
from placement.engine.wording import counted


class Shortfall(NamedTuple):
    """Instances of one revision that are missing from the final layout."""

    revision: int
    number: int
    retires: Ints = NO_ROWS  # for a move, the rows that they replace

    def after(self, filled: int) -> "Shortfall":
        return Shortfall(self.revision, self.number - filled, self.retires[filled:])


def scale_up(builder: StepBuilder) -> list[Shortfall]:
    """Add what the budget and the hosts allow. Returns what waits for the budget or its data."""
    sets, unfilled, short = builder.sets, [], 0
    returning = Returning(builder) if sets.stateful else None
    for shortfall in _shortfalls(builder):
        revision, number, retires = shortfall
        wanted = min(number, builder.headroom) if _may_add(builder, shortfall) else 0
        repairs = min(number, _repairs(builder)) if not len(retires) else 0
        wanted = max(wanted, repairs)
        if returning:
            started, waiting = returning.start(revision, number, wanted)
            # Those that wait count as down, so that no update takes more of the others out.
            unfilled += [Shortfall(revision, waiting)] if waiting else []
            shortfall = shortfall.after(started + waiting)
            number, wanted = shortfall.number, min(shortfall.number, wanted - started)
        hosts, reasons = choose(builder.capacity, revision, wanted)
        builder.add(hosts, reasons, revision, "move" if len(retires) else "scale", retires)
        if len(hosts) < number:
            in_place = len(retires) and not builder.budget.surge
            stops_first = mask_of(retires, len(sets.table)) if in_place else None
            want = Want(revision, number - len(hosts), None, len(hosts) < wanted, stops_first)
            builder.wants.append(want)
        builder.repaired += min(repairs, len(hosts))
        builder.await_batch |= len(hosts) > 0 and revision != builder.service.facts.revision
        if len(hosts) == wanted:
            unfilled += [shortfall.after(wanted)] if wanted < number else []
        elif len(retires):
            unplaced = shortfall.after(len(hosts))
            builder.unmovable_new += count(sets.current[unplaced.retires])
            nowhere_to_go(builder, unplaced)
        else:
            short += number - len(hosts)
    if returning:
        returning.block_if_a_person_is_needed()
    if sets.n_exiting and (short or unfilled):
        # The instances that are stopping may free the capacity that is needed.
        builder.progress.waiting_for = builder.progress.waiting_for or Hold.EXIT
    if short:
        builder.resize(builder.wanted - short)  # go on at the size that fits
    return unfilled


def _may_add(builder: StepBuilder, shortfall: Shortfall) -> bool:
    sets, progress = builder.sets, builder.progress
    # Adding bit by bit, as others exit, would make the choice of hosts depend on timing.
    partial = progress.position.batch is not None or sets.missing - builder.added > builder.headroom
    if sets.kind.MOVABLE and sets.n_exiting and partial:
        return False
    grows_in_batches = progress.in_batches and builder.budget.batch and sets.n_old
    return not (progress.waiting_for and (len(shortfall.retires) or grows_in_batches))


def _repairs(builder: StepBuilder) -> int:
    """How many lost instances are replaced without waiting for other processes to exit, which a
    silent proxy can hold up for ever. Each takes a lost one's place, so the total does not grow."""
    sets = builder.sets
    lost = count(sets.lost) - builder.repaired
    waits_for_exit = lost and (sets.n_exiting or count(sets.table.previous[~sets.deferred] > 0))
    return lost if waits_for_exit else 0


def _shortfalls(builder: StepBuilder) -> list[Shortfall]:
    """New instances up to the step's share, and the rest old, so that no repair widens a canary."""
    sets, progress, target = builder.sets, builder.progress, builder.service.facts.revision
    if not sets.missing:
        return []
    moving = sets.moving
    stay_old = count(sets.old & (sets.deferred | progress.closed))
    stay_old += count(progress.closed[moving] & ~sets.current[moving])
    share = min(progress.share(builder.wanted), builder.wanted - stay_old)
    new = max(0, share - sets.n_new - count(sets.current[moving]))

    short = sets.missing - len(moving)
    missing = [Shortfall(target, min(new, short))]
    if short > new:
        in_use = sets.table.revision[~(sets.current | sets.stopping)]
        if old := sets.service.facts.last_good or int(in_use.max(initial=0)):
            missing.append(Shortfall(old, short - new))
    if len(moving):
        revisions = sets.table.revision[moving]
        may_change = rows_of((revisions != target) & ~progress.closed[moving])
        revisions[may_change[: max(0, new - short)]] = target
        for revision in dict.fromkeys(revisions.tolist()):
            retires = moving[revisions == revision]
            missing.append(Shortfall(revision, len(retires), retires))
    return [shortfall for shortfall in missing if shortfall.number]


def nowhere_to_go(builder: StepBuilder, shortfall: Shortfall) -> None:
    sets = builder.sets
    evicted = sets.evicted[shortfall.retires]
    builder.unplaced_evicted = np.concatenate(
        [builder.unplaced_evicted, shortfall.retires[evicted]]
    )
    if not len(rows := shortfall.retires[~evicted]):
        return
    where, patching = sets.hosts_of(rows), sets.fleet.hosts.patching[sets.table.host[rows]]
    builder.stranded = np.concatenate([builder.stranded, rows[patching]])
    if patching.all():
        builder.behind = f"No host can take what runs on {where}, so it is to stop there."
        return
    builder.block(
        f"No host can take {counted(len(rows), 'instance')} that must leave {where}"
        f"{why_no_room(builder.capacity, shortfall.revision)}."
    )


def remove_lost(builder: StepBuilder) -> None:
    """Give up lost instances as they are replaced. Any other is kept, in case its host returns."""
    sets = builder.sets
    if lost := count(sets.lost):
        replaced = max(builder.repaired, lost - max(0, sets.wanted - builder.size))
        rows = sets.stop_order(sets.lost, replaced)
        builder.act("remove", rows, "lost")

"""Restarting the single instances that someone has asked for, each with its own revision."""

from placement.engine.arrays import NO_ROWS, Ints, Mask, count
from placement.engine.placing.choice import choose
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.reconcile.surge_room import wait_for_room
from placement.engine.state.instances import RUN


def restart(builder: StepBuilder) -> None:
    """For a step with nothing else in it.

    An instance restarts in place if the budget can spare it. Otherwise a new one starts first, and
    `InstanceSets` then counts the old one as leaving.
    """
    sets, table = builder.sets, builder.sets.table
    if not count(table.restart):
        return
    asked = table.restart & sets.staying & builder.untouched & (table.goal == RUN)
    asked &= table.replacement_revision == 0
    if not builder.progress.paced:  # it goes back, and must not start the failed revision again
        asked &= ~sets.unproven
    _restart_in_place(builder, asked)
    unsettled = sets.starting | sets.leaving | sets.exiting
    if builder.actions or not count(asked) or count(unsettled) or builder.size > builder.ceiling:
        return
    row = sets.stop_order(asked, 1)
    # A stateful service has headroom while an instance is missing, but a successor has no data.
    may_add = builder.headroom and not sets.stateful
    if may_add and _start_successor(builder, row):
        return
    if may_add and wait_for_room(builder, int(table.revision[row][0]), asked):
        return
    if not (builder.budget.given or builder.budget.unavailable):
        builder.budget = builder.budget.without_room_to_surge()
        _restart_in_place(builder, asked)
    if not builder.actions:
        advice = "Raise" if sets.stateful else "Make room for one more, raise"
        builder.blocked_restart = (
            f"{table.names_of(row)[0]} cannot restart: fewer than {builder.floor:,} would be "
            f"available. {advice} max_unavailable, or cancel the restart."
        )


def _restart_in_place(builder: StepBuilder, asked: Mask) -> None:
    """One that is not available costs the budgets nothing."""
    sets = builder.sets
    spare = max(builder.available - builder.floor, 0)
    rows = sets.stop_order(asked, count(asked & ~sets.available) + spare)
    builder.take_out("replace", builder.shared.trim(rows, asked), "restart")


def _start_successor(builder: StepBuilder, row: Ints) -> bool:
    """Beside the instance if there is room, and otherwise on another host. False if none fits."""
    sets, capacity = builder.sets, builder.capacity
    hosts, revision = sets.table.host[row], int(sets.table.revision[row][0])
    reasons = [f"The host of {sets.table.names_of(row)[0]}, which it retires"]
    if not capacity.fits(revision, overlapping=not sets.kind.MOVABLE)[hosts].all():
        elsewhere = capacity.copy()
        elsewhere.discount(hosts)
        hosts, reasons = choose(elsewhere, revision, 1) if sets.kind.MOVABLE else (NO_ROWS, [])
    builder.add(hosts, reasons, revision, "restart", row)
    return len(hosts) > 0

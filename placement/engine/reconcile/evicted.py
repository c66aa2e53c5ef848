"""Stopping evicted instances that fit nowhere else. Those that do fit move, as in a drain."""

from placement.engine.arrays import Mask, count, mask_of
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.state.values import Cause
from placement.engine.wording import listed


def may_stop_for_good(builder: StepBuilder) -> int:
    """How many available instances may stop with no replacement.

    The floor follows the size that the service should have, and not the size that fits. Otherwise
    each eviction would lower the floor for the next.
    """
    sets = builder.sets
    retiring = builder.untouched & sets.available & (sets.table.replacement_revision > 0)
    return max(0, above_floor(builder) - count(retiring))


def above_floor(builder: StepBuilder) -> int:
    sets = builder.sets
    floor = sets.wanted - builder.eviction_allowance - count(sets.kind.outside_budget(sets))
    return max(0, builder.available - max(1, floor))


def stop_evicted(builder: StepBuilder) -> None:
    sets = builder.sets
    if not len(builder.unplaced_evicted):
        return
    candidates = mask_of(builder.unplaced_evicted, len(sets.table)) & builder.untouched
    # One that has a replacement is here only because the service lacks another instance as well.
    replaced = candidates & (sets.table.replacement_revision > 0)
    if not count(sets.starting & sets.expected):
        _stop(builder, replaced, above_floor(builder), "move")
    _stop(builder, candidates & ~replaced, may_stop_for_good(builder), "preempt")
    if count(left := candidates & builder.untouched) and not builder.shared.wait:
        names = listed(sorted(sets.table.names_of(left.nonzero()[0])))
        builder.behind = f"The budget does not let {names} stop for a service of higher priority."


def _stop(builder: StepBuilder, candidates: Mask, most_available: int, cause: Cause) -> None:
    sets = builder.sets
    rows = sets.stop_order(candidates, count(candidates & ~sets.available) + most_available)
    builder.take_out("remove", builder.shared.trim(rows, candidates), cause)

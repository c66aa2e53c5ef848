"""The rules for a `per_host` service, whose instances each belong to one host."""

from placement.engine.arrays import Ints, Mask, count, mask_of, rank_within, rows_of
from placement.engine.placing.quota import most_instances
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.reconcile.rolling_update import RollingUpdate
from placement.engine.reconcile.scale_up import Shortfall
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.state.allocated import COUNTED

MOVABLE = False


def sizes(sets: InstanceSets) -> tuple[int, int]:
    accepts = sets.eligibility.accepts
    size = (sets.limit or 0) * count(accepts) + count(sets.staying & ~accepts.take(sets.table.host))
    present = count(sets.staying)
    if size > present and (most := most_instances(sets.fleet, sets.service)) is not None:
        # Hosts join and change labels whatever the quota, so it is applied here.
        sets.quota_room = max(0, most - present)
    return size, size if sets.quota_room is None else min(size, present + sets.quota_room)


def surplus(sets: InstanceSets, candidates: Mask) -> Mask:
    # Old ones go first: a new one may be an extra, which must not be dropped as it starts.
    retired = candidates & sets.superseded
    return retired | sets.over_limit(candidates & ~retired, first=~sets.current)


def outside_budget(sets: InstanceSets) -> Mask:
    return sets.down


def remove_leaving(builder: StepBuilder, unfilled: list[Shortfall]) -> None:
    sets, hosts = builder.sets, builder.sets.table.host
    # An old instance runs until the new one on its host is available.
    starting = mask_of(hosts[sets.starting & sets.current], len(sets.fleet.hosts))
    outdated = sets.surplus & ~sets.current
    free = sets.leaving & ~(sets.evicted | (outdated & sets.available & starting.take(hosts)))
    builder.unplaced_evicted = rows_of(sets.evicted)
    if sets.n_leaving > count(sets.surplus):
        still_draining = sets.eligibility.draining & (builder.capacity.reserved(COUNTED) > 0)
        if count(last := free & still_draining[hosts]):
            free &= ~last
            builder.leaving_last = count(last)
            where = sets.hosts_of(last)
            builder.behind = f"Waiting for other services to leave {where}: per_host goes last."
    rows = builder.affordable(free, sets.n_leaving)
    builder.take_out("remove", rows[outdated[rows]], "update")
    builder.take_out("remove", rows[~outdated[rows]], "scale")


def start_extras(update: RollingUpdate, number: int) -> tuple[Ints, bool]:
    """Each starts on the host of the instance that it retires, and the two overlap."""
    builder, sets, capacity = update.builder, update.sets, update.builder.capacity
    hosts = sets.table.host
    fits = capacity.fits(update.target, overlapping=True).take(hosts)
    candidates = update.changeable & fits & ~sets.refusing
    rows = sets.stop_order(candidates, number if sets.limit == 1 else count(candidates))
    if sets.limit != 1:
        slots = capacity.slots(update.target, overlapping=True)
        rows = rows[rank_within(hosts[rows]) < slots[hosts[rows]]][:number]
    builder.add_extras(hosts[rows], rows)
    on_full_host = update.changeable & ~fits
    if count(on_full_host):  # a host is not full for good if an overlap is under way there
        on_full_host &= ~mask_of(hosts[sets.surplus | sets.exiting], len(capacity.hosts))[hosts]
    update.must_overlap = update.changeable & ~on_full_host
    # The order is the same at any timing only if each host has one instance, and fits another.
    builder.await_batch |= sets.limit != 1 or sets.missing > 0 or count(on_full_host) > 0
    return rows, not count(update.must_overlap | sets.surplus)

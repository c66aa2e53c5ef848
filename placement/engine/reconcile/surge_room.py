"""Room that other services hold only for their surge. An update waits for it, rather than stop an
instance that has no successor."""

from collections.abc import Iterator

from placement.engine.arrays import Ints, Mask, count, rows_of
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.state.fleet import StoredService
from placement.engine.state.instances import REMOVE

WAITING = "Waiting for room for an extra instance, which other services hold for their own."


def wait_for_room(builder: StepBuilder, revision: int, instances: Mask) -> bool:
    """For a step in which none of these instances can have a successor. Notes whether that can
    pass, and says whether others are about to free enough."""
    sets, capacity = builder.sets, builder.capacity.copy()
    overlapping = not sets.kind.MOVABLE
    full = ~capacity.fits(revision, overlapping=overlapping)
    if overlapping:
        full &= capacity.on_each(sets.table.host[instances]) > 0
    at_best = capacity.with_any_resources()
    full &= at_best.fits(revision, overlapping=overlapping, among=_in_any_state(capacity))
    builder.lacks_room_for_now = bool(full.any())
    full &= capacity.eligibility.accepts
    builder.lacks_resources = bool(full.any())
    if not builder.lacks_resources:
        return False
    for service, rows in _surplus_of_others(builder, full):
        table = sets.fleet.instance_table(service.key)
        for row in rows.tolist():
            held = service.requests(int(table.revision[row]), int(table.previous[row]))
            capacity.grow(table.host[[row]], {item: -amount for item, amount in held.items()})
        if count(full & capacity.fits(revision, overlapping=overlapping)):
            builder.awaits_surge = True
            return True
    return False


def _in_any_state(capacity: FreeCapacity) -> Mask:
    """The hosts that would accept the service if all were active and reachable. A taint that came
    after its instance is like a cordon, but one on another host may be there for good."""
    eligibility = capacity.eligibility
    own = (capacity.on_each(capacity.present) > 0) & eligibility.keeps
    return (eligibility.allows | own) & eligibility.state.agent_ok


def _surplus_of_others(builder: StepBuilder, hosts: Mask) -> Iterator[tuple[StoredService, Ints]]:
    """The instances on these hosts that go once their own service's step or rollout is over."""
    fleet = builder.sets.fleet
    for service in fleet.services():
        table, document = fleet.instance_table(service.key), service.document
        if (
            document.count is not None
            and len(table) <= document.count
            and not service.facts.deleted
        ):
            continue
        if service.key == builder.service.key or document.unmanaged:
            continue
        going = (table.goal == REMOVE) | (table.replacement_revision > 0)
        # Two services that both keep a second set of instances must not wait for each other.
        second_set = service.rollout.splits_traffic and not builder.sets.extra
        if not count((going | second_set) & hosts[table.host]):
            continue
        sets = builder.others[service.key]
        going = sets.exiting | sets.superseded | (sets.old & bool(second_set and sets.extra))
        yield service, rows_of(going & hosts[table.host])

"""Updates that would take a service down, because no host has room for an extra instance."""

from dataclasses import replace

from placement.engine.admission.losses import Loss, LossKind
from placement.engine.arrays import count
from placement.engine.placing.eligibility import eligibility_of
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.reconcile.budget import budget_of
from placement.engine.reconcile.forecast import Forecast
from placement.engine.reconcile.stepper import instance_sets
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key

MESSAGE = (
    "It would be down during its update, because no host has room for an extra instance. "
    "Make room, or allow that with max_unavailable: 1."
)


def downtime_losses(before: Fleet, after: Fleet, affected: list[Key], now: float) -> list[Loss]:
    exposed = [key for key in affected if _is_exposed(before, after, key)]
    if not exposed:
        return []
    # Each instance takes room on one host, so more hosts with room than that leave one free.
    takers = sum(_may_take_room(before, after, key, now) for key in affected if after.wants(key))
    if not (doubtful := [key for key in exposed if _hosts_with_room(after, key, now) <= takers]):
        return []
    fleet = after.copy()
    for key in filter(after.wants, affected):
        fleet.amend(key, held=False)
    for key in doubtful:
        allow_downtime(fleet, key)
    forecast = Forecast(fleet, affected, now).services
    going_down = (key for key in doubtful if key in forecast and forecast[key].goes_down)
    return [Loss(key, LossKind.DOWNTIME, MESSAGE) for key in going_down]


def allow_downtime(fleet: Fleet, key: Key) -> None:
    fleet.amend(key, position=replace(fleet.service(key).facts.position, keep_serving=False))


def _is_exposed(before: Fleet, after: Fleet, key: Key) -> bool:
    """Whether its only instance gets a new revision under the default budget."""
    if not (before.wants(key) and after.wants(key)):
        return False
    was, service = before.service(key), after.service(key)
    if was.facts.revision == service.facts.revision or not was.target.run:
        return False
    if service.document.count not in (1, None) or service.document.stateful:
        return False
    return count(after.ready(key)) == 1 and not budget_of(service.rollout, 1, stateful=False).given


def _may_take_room(before: Fleet, after: Fleet, key: Key, now: float) -> int:
    """How many instances the service may start or enlarge for good."""
    service, running = after.service(key), len(after.instance_table(key))
    was = before.service(key) if before.wants(key) else None
    stays = was and was.signature == service.signature and before.hosts is after.hosts
    keeps_its_room = was and stays and not service.growth_from(was.facts.revision)
    return max(0, _size(after, key, now) - (running if keeps_its_room else 0))


def _size(fleet: Fleet, key: Key, now: float) -> int:
    size = fleet.service(key).document.count
    return instance_sets(fleet, key, now).wanted if size is None else size


def _hosts_with_room(fleet: Fleet, key: Key, now: float) -> int:
    service, hosts = fleet.service(key), fleet.instance_table(key).host
    if service.document.per_host is not None:  # only its own host will do
        return 0
    capacity = FreeCapacity(fleet, service, eligibility_of(fleet, service, now), hosts)
    return count(capacity.fits(service.facts.revision))

"""Changes that would stop or move instances unasked, and so need confirmation."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.engine.admission.host_losses import host_losses
from placement.engine.admission.losses import Loss, LossKind
from placement.engine.admission.merging import key_of, with_fields
from placement.engine.arrays import count, rows_of
from placement.engine.placing.conditions import misconfigured, missing_policies
from placement.engine.reconcile.forecast import Forecast
from placement.engine.reconcile.stepper import instance_sets
from placement.engine.state.fleet import Fleet
from placement.engine.state.instances import REMOVE
from placement.engine.state.values import Key
from placement.engine.wording import counted
from placement.spec.fields import Ref
from placement.spec.inventory import Host
from placement.spec.policies import RolloutStrategy
from placement.spec.services import Service

# Only where a service ends matters here, so it is taken there in a few strides.
AT_ONCE = RolloutStrategy(max_surge=0, max_unavailable="100%")


class Projection(NamedTuple):
    size: int  # at the end
    evicted: set[str]


def instance_losses(
    before: Fleet, after: Fleet, refs: Sequence[Ref], affected: list[Key], now: float
) -> list[Loss]:
    running = {key: size for key in affected if before.wants(key) and (size := _size(before, key))}
    found = host_losses(before, after, refs, list(running), now)
    for key, size in running.items():
        if not after.wants(key):
            found[key] = f"Deleting it stops {counted(size, 'instance')}."
        elif before.service(key).target.run and not after.service(key).target.run:
            found[key] = (
                f"Without `run`, it would run nothing in its {counted(size, 'instance')}. "
                "A document replaces the stored one whole."
            )
    suspects = [key for key in running if key not in found and _at_risk(before, after, key, now)]
    if suspects and not all(_is_a_drain(before, after, ref) for ref in refs):
        found |= _forecast_harm(before, after, refs, {key: running[key] for key in suspects}, now)
    return [Loss(key, LossKind.INSTANCES, message) for key, message in found.items()]


def _forecast_harm(
    before: Fleet, after: Fleet, refs: Sequence[Ref], running: dict[Key, int], now: float
) -> dict[Key, str]:
    projections = _projections(before, after, list(running), now)
    doubtful = [key for key in running if _harm(running[key], projections[key], None)]
    # Lowering one service's count does not excuse what that does to another beside it.
    tied = [key for key in doubtful if after.service(key).placement.beside]
    harm: dict[Key, str] = {}
    for keys in filter(None, [sorted({*doubtful} - {*tied}), *([key] for key in tied)]):
        usual = _projections(before, _as_asked(before, after, refs, keys), keys, now)
        harm |= {key: _harm(running[key], projections[key], usual[key]) for key in keys}
    return {key: message for key, message in harm.items() if message}


def _harm(running: int, projection: Projection, usual: Projection | None) -> str:
    """`usual` is its outcome without the change."""
    if projection.size < min(running, usual.size if usual else running):
        return f"It would shrink from {counted(running, 'instance')} to {projection.size:,}."
    evicted = len(projection.evicted - usual.evicted if usual else projection.evicted)
    if evicted > 1 and 2 * evicted > running:
        return f"{evicted:,} of its {running:,} instances would have to leave their hosts."
    return ""


def _size(fleet: Fleet, key: Key) -> int:
    return count(fleet.instance_table(key).goal != REMOVE)


def _at_risk(before: Fleet, after: Fleet, key: Key, now: float) -> bool:
    """A quick look, which spares most changes a forecast."""
    was, service = before.service(key), after.service(key)
    if len(after.instance_table(key)) < len(before.instance_table(key)) or service.placement.beside:
        return True
    if (was.document.per_host is None) != (service.document.per_host is None):
        return True
    if was.document.unmanaged or misconfigured(before, was).status:
        return True
    if service.growth_from(was.facts.revision) or (service.target.run and not was.target.run):
        return True
    return instance_sets(after, service.key, now).n_leaving > 0


def _is_a_drain(before: Fleet, after: Fleet, ref: Ref) -> bool:
    was, host = before.get(ref), after.get(ref)
    if not (isinstance(was, Host) and isinstance(host, Host)):
        return False
    return host == with_fields(was, state="draining")


def _with_companions(fleet: Fleet, keys: list[Key]) -> list[Key]:
    """With the services that they are beside, or avoid: where those end decides where these can."""
    found = list(keys)
    for key in found:
        placement = fleet.service(key).placement
        named = (Key(key.project, name) for name in (*placement.beside, *placement.avoid))
        found += [other for other in named if fleet.wants(other) and other not in found]
    return found


def _as_asked(before: Fleet, after: Fleet, refs: Sequence[Ref], resized: list[Key]) -> Fleet:
    """The fleet with only the change's drains and the new sizes of these services."""
    fleet = before.copy()
    for ref in refs:
        was, document = before.get(ref), after.get(ref)
        if isinstance(was, Host) and isinstance(document, Host) and document.state == "draining":
            fleet.put_host(with_fields(was, state="draining"), before.host_facts(ref.name))
        elif isinstance(was, Service) and isinstance(document, Service):
            # Going from a count to per_host names no size, so it may well shrink unasked.
            names_a_size = document.per_host is None or was.per_host is not None
            if names_a_size and key_of(was) in resized:
                sized = with_fields(was, count=document.count, per_host=document.per_host)
                fleet.put_service(sized, before.service(key_of(was)).facts)
    return fleet


def _projections(before: Fleet, fleet: Fleet, keys: list[Key], now: float) -> dict[Key, Projection]:
    fleet = fleet.copy()
    keys = _with_companions(fleet, keys)
    evicted = {}
    for budget in fleet.documents("Budget"):
        fleet.drop(budget.ref)
    for key in keys:
        service = fleet.service(key)
        fleet.put_service(with_fields(service.document, rollout=AT_ONCE), service.facts)
        fleet.amend(key, held=False, skip_steps=True)
        evicted[key] = _bound_to_leave(before, fleet, key, now)
    forecast = Forecast(fleet, keys, now)
    for key in keys:
        actions = (action for step in forecast.services[key].steps for action in step)
        evicted[key] |= {a.instance for a in actions if a.action == "remove" and a.cause == "move"}
    return {key: Projection(_size(forecast.fleet, key), evicted[key]) for key in keys}


def _bound_to_leave(before: Fleet, fleet: Fleet, key: Key, now: float) -> set[str]:
    service, table = fleet.service(key), fleet.instance_table(key)
    gone = set()
    if len(table) < len(known := before.instance_table(key)):
        gone = set(known.names_of(rows_of(known.goal != REMOVE))) - table.rows.keys()
    if service.document.unmanaged or missing_policies(fleet, service):
        return gone
    return gone | set(table.names_of(rows_of(instance_sets(fleet, service.key, now).leaving)))

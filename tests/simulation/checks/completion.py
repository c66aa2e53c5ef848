"""Once operators have removed every obstacle, only its own policy keeps a service incomplete."""

from tests.model.service import ServiceModel
from tests.model.state import ports
from tests.simulation.excuses import Excuse
from tests.simulation.stored import ENDED


def is_complete(model):
    service, instances = model.service, model.instances
    return (
        len(instances) == model.asked == model.layout.total()
        and all(each.revision == service.revision and model.available(each) for each in instances)
        and all(map(model.may_stay, instances))
        and has_nothing_left_to_roll_out(model)
        and service.status["state"] == "settled"
    )


def has_nothing_left_to_roll_out(model):
    """With no instance to try its revision on, a rollout waits until the service is scaled up."""
    rollout = model.state.rollouts[model.service.id]
    return rollout.state in ENDED or (rollout.waiting_for == "scale_up" and not model.asked)


def require_complete(time, model):
    if not is_complete(model):
        problem = f"{model.service.name} is not complete: {model.service.status['message']}"
        reasons = {
            Excuse.RELEASE_HAS_NO_HOST: cannot_release(model),
            Excuse.NEEDS_ARE_INCOMPLETE: waits_for_incomplete_needs(model),
        } | _reasons(model)
        time.excuse(problem, reasons | {Excuse.DATA_OUT_OF_REACH: data_is_out_of_reach(model)})


def waits_for_incomplete_needs(model):
    state = model.state
    waits = state.rollouts[model.service.id].waiting_for in ("needs", "needs_held")
    needed = (ServiceModel(state, each, model.now) for each in state.needed_by(model.service))
    # A per_host service that no host accepts has all that it asks for, and serves nobody.
    lacks = not all(is_complete(each) and each.instances for each in needed)
    return waits and (lacks or _waits_for_a_blocked_rollback(model))


def _waits_for_a_blocked_rollback(model):
    """A release goes back in the reverse order, so those that need the service go first."""
    state = model.state
    users = (each for each in state.services.values() if model.service in state.needed_by(each))
    blocked = any(state.rollouts[each.id].state == "blocked" for each in users)
    return blocked and "to roll back first" in state.rollouts[model.service.id].message


def data_is_out_of_reach(model):
    """A stateful instance that is missing can start only on the host that has its data."""
    state, service = model.state, model.service
    slots = {host.name: model.slots(host, service.revision) for host in model.hosts}
    stopped = [
        each
        for each in state.own_data.values()
        if each.service == service.name and each.instance not in state.instances
    ]
    short = service.stateful and model.layout.total() < model.asked
    return short and any(not slots.get(each.host) for each in stopped)


def cannot_release(model):
    """A release command runs only where its revision could, even when no instance is asked for."""
    number = model.service.revision
    fits = any(model.slots(host, number, overlapping=True) for host in model.hosts)
    return model.state.rollouts[model.service.id].waiting_for == "release" and not fits


def _reasons(model):
    if not model.kept and not any(map(model.accepts, model.hosts)):
        return {Excuse.NO_HOST_ALLOWED: True}
    over_the_limit = model.layout.total() < len(model.lasting)
    if over_the_limit or _is_pinned(model) or not all(map(model.may_stay, model.kept)):
        return _reasons_not_to_move(model)
    if model.outdated:
        return _reasons_not_to_update(model)
    short = len(model.kept) < model.asked
    return {Excuse.NO_ROOM_TO_GROW: short and not model.room(model.service.revision)}


def _is_pinned(model):
    crowded = model.limit is not None and max(model.layout.values(), default=0) > model.limit
    misplaced = crowded or not all(map(model.may_stay, model.kept))
    return model.service.stateful and model.counted and misplaced


def _reasons_not_to_move(model):
    return {
        Excuse.STATEFUL_CANNOT_MOVE: _is_pinned(model),
        Excuse.BUDGET_IS_ZERO: not model.counted and model.budget(model.wanted) == (0, 0),
        Excuse.NO_ROOM_TO_MOVE: model.counted and not model.sure_room,
    }


def _reasons_not_to_update(model):
    state, service, outdated = model.state, model.service, model.outdated
    surge, unavailable = model.budget(model.wanted)
    needed = ports(state.requests(service.id, service.revision))
    port_is_taken = any(
        (needed - ports(state.requests(service.id, each.revision)))
        & ports(state.reserved(state.hosts[each.host_id]))
        for each in outdated
    )
    if model.counted and not service.stateful:
        stays_put, overlaps = not _can_move(model), model.extra_fits()
    else:
        stays_put, overlaps = True, all(model.extra_fits([each.host_id]) for each in outdated)
    return {
        Excuse.BUDGET_IS_ZERO: (surge, unavailable) == (0, 0),
        Excuse.NO_ROOM_TO_OVERLAP: unavailable == 0 and not overlaps,
        Excuse.ROOM_IN_OTHER_WAVE: unavailable == 0
        and model.placement.get("waves")
        and not all(model.extra_fits([each.host_id]) for each in outdated),
        Excuse.PORT_IS_TAKEN: port_is_taken and stays_put,
        Excuse.HELD_BY_LATER_WAVE: model.placement.get("waves") and needed,
    }


def _can_move(model):
    """Whether an outdated instance has a place for its successor, once it has stopped."""
    revision = model.service.revision
    free = [host for host in model.hosts if model.slots(host, revision)]
    return model.room(revision) and any(
        model.keeps_spread(host, each) for host in free for each in model.outdated
    )

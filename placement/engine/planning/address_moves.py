"""The restarts that follow when a change gives a needed service another address or port.

A host's new address applies at once, so its restarts begin before the forecast. A new port applies
once the needed service's process has started, so the forecast goes on with those afterwards.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain

from placement.engine.admission.changes import Change
from placement.engine.admission.impact import with_dependents
from placement.engine.reconcile.forecast import Forecast
from placement.engine.state.addresses import addressed_by, stale_revisions
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key, RolloutPosition
from placement.engine.wording import listed
from placement.spec.inventory import Host

Moves = dict[Key, set[str]]  # for each service, its needs whose address changes


def edited_addresses(change: Change) -> dict[str, tuple[str | None, str | None]]:
    """By host, the address that its document gives before and after the change."""
    return {
        new.name: (old.address, new.address)
        for new in change.documents
        if isinstance(new, Host)
        and isinstance(old := change.replaced.get(new.ref), Host)
        and old.address != new.address
    }


def host_moves(change: Change, reported: Mapping[Key, str]) -> Moves:
    """For the services that have a process with a host's address that the change makes stale.

    `reported` is where a needed service is reached if its host's document gives no address.
    """
    fleet = change.fleet
    moves: Moves = defaultdict(set)
    for key in _on_readdressed_hosts(change, reported):
        for user in _users(fleet, key):
            if stale_revisions(fleet, user, [key.name], other_host=True):
                moves[user].add(key.name)
    return dict(moves)


def _on_readdressed_hosts(change: Change, reported: Mapping[Key, str]) -> set[Key]:
    """The needed services whose instance is reached at another address afterwards."""
    fleet, edited, found = change.fleet, edited_addresses(change), set()
    for key in filter(fleet.needing, change.affected) if edited else ():
        instances = fleet.instances(key) if fleet.service(key).document.stateful else []
        old, new = edited.get(instances[0].host, (None, None)) if instances else (None, None)
        if (old or reported.get(key)) != (new or reported.get(key)):
            found.add(key)
    return found


def _users(fleet: Fleet, key: Key) -> Iterator[Key]:
    """The managed services that are given its one address."""
    for user in filter(fleet.wants, fleet.needing(key)):
        service = fleet.service(user)
        if not service.document.unmanaged and key.name in addressed_by(fleet, service):
            yield user


def with_restarts(change: Change, moves: Moves) -> Change:
    """A copy to forecast, in which those services have the restart that the scheduler begins."""
    if not moves:
        return change
    fleet = change.fleet.copy()
    for key in moves:
        if not _is_rolling_out(fleet, key):
            _begin_restart(fleet, key)
    return replace(
        change,
        fleet=fleet,
        revised=change.revised | {key: fleet.service(key).target for key in moves},
        affected=with_dependents(fleet, [*change.affected, *moves]),
    )


def follow_new_ports(forecast: Forecast, keys: Iterable[Key]) -> Moves:
    """Take the forecast on through the restarts that these services' new ports cause.

    A service that restarts can get a new port itself, and its own users then follow.
    """
    start, moves = forecast.start, defaultdict[Key, set[str]](set)
    while needed := [key for key in keys if _has_new_port(forecast, key)]:
        restarting = set()
        for key in needed:
            for user in _users(start, key):
                # A rollout waits for the needed service, and has its old instances until then.
                rolling_out = _is_rolling_out(start, user)
                fleet = start if rolling_out else forecast.fleet
                if stale_revisions(fleet, user, [key.name], other_host=False):
                    moves[user].add(key.name)
                    if not rolling_out:
                        restarting.add(user)
        for user in restarting:
            _begin_restart(forecast.fleet, user)
        forecast.run(with_dependents(forecast.fleet, moves))
        keys = restarting
    return dict(moves)


def _has_new_port(forecast: Forecast, key: Key) -> bool:
    """An agent picks an `auto` port anew for each start."""
    if not forecast.start.needing(key):
        return False
    service, end = forecast.start.service(key), forecast.fleet.service(key)
    if not service.document.stateful:
        return False
    running = forecast.start.instance_table(key).revision.tolist()
    last = running[0] if running else service.facts.last_good
    old = service.revision(last).run if last else None
    actions = chain.from_iterable(forecast.services[key].steps)
    starts = (each for each in actions if each.action in ("add", "replace", "resume"))
    runs = (end.revision(each.revision).run for each in starts)
    return any(run and (run.port == "auto" or not old or run.port != old.port) for run in runs)


def restart_warning(fleet: Fleet, key: Key, needs: set[str]) -> str:
    cause = f"the address of {listed(sorted(needs))} changes"
    if not _is_rolling_out(fleet, key):
        return f"It restarts, because {cause}."
    return (
        "Its instances that still have the old address restart when its rollout waits or ends, "
        f"because {cause}."
    )


def _is_rolling_out(fleet: Fleet, key: Key) -> bool:
    facts = fleet.service(key).facts
    return facts.held or facts.revision != facts.last_good


def _begin_restart(fleet: Fleet, key: Key) -> None:
    service = fleet.service(key)
    number = service.facts.last_revision + 1
    facts = replace(
        service.facts,
        revision=number,
        last_revision=number,
        last_good=service.facts.revision,  # which may be an earlier restart of the same forecast
        revisions={**service.facts.revisions, number: service.target.restarted(number)},
        position=RolloutPosition(),
        skip_steps=True,
    )
    fleet.put_service(service.document, facts)

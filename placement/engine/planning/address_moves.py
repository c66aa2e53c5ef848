"""The restarts that follow when a change gives a needed service another address or port."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from placement.engine.admission.changes import Change
from placement.engine.admission.impact import with_dependents
from placement.engine.planning.answers import ServicePlan
from placement.engine.state.addresses import addressed_by, stale_revisions
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key, RolloutPosition
from placement.engine.wording import listed
from placement.spec.inventory import Host

Moves = dict[Key, list[str]]  # for each service, its needs whose address changes


def edited_addresses(change: Change) -> dict[str, tuple[str | None, str | None]]:
    """By host, the address that its document gives before and after the change."""
    return {
        new.name: (old.address, new.address)
        for new in change.documents
        if isinstance(new, Host)
        and isinstance(old := change.replaced.get(new.ref), Host)
        and old.address != new.address
    }


def address_moves(change: Change, reported: Mapping[Key, str]) -> Moves:
    """For the services that have a process with an address that the change makes stale.

    `reported` is where a needed service is reached if its host's document gives no address.
    """
    fleet, other_host = change.fleet, _on_readdressed_hosts(change, reported)
    moves: Moves = defaultdict(list)
    for key in sorted(other_host | _with_other_port(change)):
        for user in filter(fleet.wants, fleet.needing(key)):
            service = fleet.service(user)
            if (
                not service.document.unmanaged
                and key.name in addressed_by(fleet, service)
                and stale_revisions(fleet, user, [key.name], other_host=key in other_host)
            ):
                moves[user].append(key.name)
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


def _with_other_port(change: Change) -> set[Key]:
    return {
        key
        for key, new in change.revised.items()
        if change.before.wants(key)
        and (old := change.before.service(key).target.run)
        and new.run
        and old.port != new.run.port
    }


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


def warn_of_restarts(change: Change, moves: Moves, services: list[ServicePlan]) -> None:
    for planned in services:
        if names := moves.get(key := Key(planned["project"], planned["name"])):
            cause = f"the address of {listed(names)} changes"
            planned["warnings"].append(
                f"Its instances that still have the old address restart when its rollout waits or "
                f"ends, because {cause}."
                if _is_rolling_out(change.fleet, key)
                else f"It restarts, because {cause}."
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
        revisions={**service.facts.revisions, number: service.target.restarted(number)},
        position=RolloutPosition(),
        skip_steps=True,
    )
    fleet.put_service(service.document, facts)

"""Keeps the addresses that a service uses up to date, and replaces its processes when one moves.

Addresses are not part of a revision. Every process gets those of the moment when it is started, so
a rollback or a repair never brings back an old one.
"""

from collections.abc import Sequence

from placement.engine.rollout.states import Phase
from placement.engine.state.addresses import addressed_by, stale_revisions
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key, Revision
from placement.engine.wording import listed
from placement.models import Instance, Rollout, Service
from placement.scheduler import instance_lists
from placement.store import rollouts
from placement.store.addresses import current_addresses
from placement.store.writing import Write

MOVED = "An address that it uses has moved."


def refresh(write: Write, fleet: Fleet, service: Service) -> None:
    """While a needed service has no ready instance, its last address stays."""
    stored = fleet.service(service.key)
    instance_lists.subscribe(write, fleet, service)
    if not (names := addressed_by(fleet, stored)):
        return
    before, current = service.addresses, current_addresses(service.project_id, names)
    if not (moved := sorted(name for name in current if current[name] != before.get(name))):
        return
    # A name that is new to it needs no restart.
    other_host = any(current[n]["host"] != before.get(n, current[n])["host"] for n in moved)
    stale = stale_revisions(fleet, service.key, moved, other_host=other_host)
    service.addresses = before | current
    service.stale_revisions = sorted({*service.stale_revisions, *stale})
    write.save(service, "addresses", "stale_revisions")
    write.send_orders(service.instances.values_list("host_id", flat=True))
    if stale:
        news = listed([f"{name} is now at {current[name]['address']}" for name in moved])
        write.record("service.address_moved", service.ref, f"For {service.name}, {news}.")


def _is_address_restart(rollout: Rollout) -> bool:
    """Only the stored reason for passing freezes marks one, so `MOVED` must not be reworded."""
    return rollout.freeze_override == MOVED


def restart_is_due(rollout: Rollout) -> bool:
    """A rollout that is progressing comes first, and usually replaces the processes itself."""
    service = rollout.service
    if not service.stale_revisions or service.deleted:
        return False
    if rollout.under_way:
        return rollout.state != Phase.PROGRESSING and not _is_address_restart(rollout)
    return not service.held


def restart_if_stale(write: Write, fleet: Fleet, rollout: Rollout) -> bool:
    """Have the processes that have an old address replaced. True if it did anything for that."""
    if not restart_is_due(rollout):
        return False
    service = rollout.service
    stored = fleet.service(service.key)
    stale = [stored.revision(number) for number in service.stale_revisions]
    if rollout.under_way:
        _restart_instances(write, fleet, service, stale)
        return True
    needed = len(fleet.instance_table(service.key)) and any(map(stored.target.same_process, stale))
    # A restart that failed or was aborted asks for attention, and is not tried over and over.
    if not needed or (_is_address_restart(rollout) and rollout.cause):
        service.stale_revisions = []
        write.update(service, "stale_revisions")
        return False
    started = rollouts.begin_restart(write, service, stored.target, skip_steps=True, needs_met=True)
    started.freeze_override = MOVED  # this is repair, which no freeze holds
    write.update(started, "freeze_override")
    return True


def _restart_instances(write: Write, fleet: Fleet, service: Service, stale: list[Revision]) -> None:
    """Each on its own revision, so that a canary neither grows nor keeps a dead address."""
    numbers = set(fleet.instance_table(service.key).revision.tolist())
    started = map(fleet.service(service.key).revision, numbers)
    outdated = [each.number for each in started if any(map(each.same_process, stale))]
    instances = service.instances.filter(goal="run", revision__in=outdated)
    instances.update(restart=True, version=write.stamp(Instance))
    service.stale_revisions = []
    write.update(service, "stale_revisions")


def wake_users(write: Write, fleet: Fleet, services: Sequence[Service]) -> None:
    """These services have had a pass, so their addresses may have changed."""
    for service in services:
        users = fleet.needing(service.key) if service.stateful else []
        names = [user.name for user in users if _uses(fleet, user, service.name)]
        if names and (
            address := current_addresses(service.project_id, [service.name]).get(service.name)
        ):
            rows = Service.objects.filter(project=service.project_id, name__in=names)
            write.mark_due(
                id_
                for id_, known in rows.values_list("id", "addresses")
                if known.get(service.name) != address
            )


def _uses(fleet: Fleet, user: Key, name: str) -> bool:
    return fleet.wants(user) and name in addressed_by(fleet, fleet.service(user))

"""A rollout begins once the services that it needs have changed, and are available."""

from collections.abc import Iterable
from typing import NamedTuple

from placement.engine.reconcile.service_status import ServicePhase
from placement.engine.rollout.members import MemberState
from placement.engine.rollout.states import Event, Hold, Phase
from placement.engine.state.addresses import in_placeholders
from placement.engine.state.fleet import Fleet
from placement.engine.state.needs import all_needed, all_needing
from placement.engine.state.values import Key
from placement.engine.wording import listed
from placement.models import ReleaseMember, Rollout, Service
from placement.store import bulk
from placement.store.writing import Write


class Unmet(NamedTuple):
    event: Event  # FAIL if the rollout must not begin at all
    message: str
    waiting_for: Hold = Hold.NEEDS


def unmet(fleet: Fleet, rollout: Rollout, member: ReleaseMember | None) -> Unmet | None:
    """What the rollout must still wait for.

    It follows the rollouts of its own release and of its own apply. Any other service that it
    needs, such as one in the middle of someone else's canary, only has to be available.
    """
    key = rollout.service.key
    if not (names := [other.name for other in all_needed(fleet, key)]):
        return None
    # A failing reload holds the stops of a service that it needs, so the fix cannot wait for that.
    if rollout.service.lists and rollout.service.instances.filter(reload_failed=True).exists():
        return None
    members = member.release.members.filter(name__in=names) if member else []
    states = {
        each.name: each.member_state
        for each in members
        if each.member_state is not MemberState.LEFT
    }
    finished = MemberState.DONE, MemberState.UNTRIED
    # If one of these fails or needs a person, their release says so and acts on it.
    if ahead := [name for name, state in states.items() if state not in finished]:
        return Unmet(Event.WAIT, f"Waiting for {listed(ahead)}.")
    services = Service.objects.filter(project=rollout.service.project_id, name__in=names)
    latest = list(Rollout.objects.latest_of(services).select_related("service").order_by("id"))
    for other in latest:
        same_apply = other.batch == rollout.batch and other.service.name not in states
        if same_apply and (found := _behind(other)):
            return found
    direct = fleet.service(key).document.needs
    down = (_unavailable(fleet, each.service) for each in latest if each.service.name in direct)
    return next(filter(None, down), None) or _without_address(fleet, rollout.service)


def _without_address(fleet: Fleet, service: Service) -> Unmet | None:
    if not (
        names := sorted(in_placeholders(fleet.service(service.key)) - service.addresses.keys())
    ):
        return None
    return Unmet(Event.BLOCK, f"Waiting for the address of {listed(names)}, which has not run yet.")


def _behind(other: Rollout) -> Unmet | None:
    name = other.service.name
    if other.reverting_to or other.state == Phase.FAILED:
        return Unmet(Event.FAIL, f"It needs {name}, whose rollout failed. {other.cause}")
    if other.state == Phase.SUCCEEDED or other.waiting_for == Hold.SCALE_UP:
        return None
    if other.current.outcome == "approval":
        return Unmet(Event.WAIT, f"Waiting for {name} to be approved.", Hold.NEEDS_APPROVED)
    if other.needs_person:
        return Unmet(Event.BLOCK, f"Waiting for {name}, which is {other.state}.")
    return Unmet(Event.WAIT, f"Waiting for {name}.")


def _unavailable(fleet: Fleet, service: Service) -> Unmet | None:
    status = service.figures
    if status["available"] or 0 in (service.count, service.per_host):
        return None
    message = f"Waiting for {service.name}, which has no available instance."
    starting = status["outcome"] == "running" and not ServicePhase(status["phase"]).needs_person
    being_patched = fleet.hosts.patching[fleet.instance_table(service.key).host].any()
    if starting or being_patched or service.due:
        return Unmet(Event.WAIT, message)
    return Unmet(Event.BLOCK, f"{message} {status['reason']}")


def wake_waiting(write: Write, fleet: Fleet, keys: Iterable[Key]) -> None:
    """These services have had a pass, which may be what others are waiting for."""
    if users := {user for key in keys for user in all_needing(fleet, key)}:
        waiting = Rollout.objects.under_way().filter(
            needs_met=False, service__name__in={user.name for user in users}
        )
        rows = bulk.select(waiting, "service_id", "service__project__name", "service__name")
        write.mark_due(id_ for id_, project, name in rows if (project, name) in users)

"""Stores each service's status after a pass, and records when trouble begins and ends."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import F, Q

from placement.engine.reconcile.service_status import (
    LOOP_SECONDS,
    Restarted,
    ServicePhase,
    service_status,
)
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Decision
from placement.models import Failure, Rollout, Service
from placement.store.writing import Write, writing

# The value that each condition has when all is well.
HEALTHY = {"Satisfied": True, "Misconfigured": False, "CrashLoop": False, "OldSecret": False}


def restarted_instances(service_ids: Collection[int]) -> dict[int, list[Restarted]]:
    """Found through their failures, since there are usually none, and many instances."""
    found: dict[int, list[Restarted]] = defaultdict(list)
    if not service_ids:
        return found
    instance = "service__instances__"
    its_own = {
        f"{instance}name": F("instance"),
        f"{instance}start": F("start"),
        f"{instance}goal": "run",
    }
    columns = (
        f"{instance}{name}"
        for name in ("failures", "ready_at", "host__state", "host__agent__reachable")
    )
    failures = Failure.objects.filter(Q(service__in=service_ids, **its_own))
    for (
        service_id,
        name,
        streak,
        at,
        message,
        restarts,
        ready_at,
        state,
        reachable,
    ) in failures.values_list("service_id", "instance", "streak", "at", "message", *columns):
        down = ready_at is None and bool(reachable) and state != "maintenance"
        found[service_id].append(Restarted(name, restarts, down, streak, at.timestamp(), message))
    return found


def save(
    write: Write, fleet: Fleet, rollout: Rollout, step: Decision, restarted: list[Restarted]
) -> float | None:
    """Returns when a crash loop will be over, if nothing fails again."""
    service = rollout.service
    status = service_status(
        fleet, fleet.service(service.key), step, rollout.current, restarted, write.now
    )
    status["troubles"] = _record_trouble(write, rollout, status)
    if step.actions or status != service.status:
        service.status = status
        write.update(service, "status")
        write.touch([service.id])
    if step.wants_room != service.wants_room:
        service.wants_room = step.wants_room
        write.save(service, "wants_room")
    return max(
        (each.at + LOOP_SECONDS for each in restarted if each.loops(write.now)), default=None
    )


def _record_trouble(write: Write, rollout: Rollout, status: dict[str, Any]) -> list[str]:
    """Returns the conditions whose trouble has been announced, and has not ended."""
    service, troubles = rollout.service, []
    # These pass by themselves: instances that wait for their turn to be placed, and the failures
    # of a revision that is being rolled back.
    passing = {
        "Satisfied": status["phase"] != ServicePhase.UNPLACED
        and (service.held or status["state"] == "progressing"),
        "CrashLoop": rollout.under_way and rollout.going_back,
    }
    for name, fine in HEALTHY.items():
        condition, known = status["conditions"][name], name in service.figures["troubles"]
        troubled = condition["status"] != fine and (known or not passing.get(name))
        if troubled:
            troubles.append(name)
        if troubled != known and not service.deleted:
            event = "service.troubled" if troubled else "service.recovered"
            write.record(event, service.ref, f"{service.name}: {condition['message']}")
    return troubles


def save_failed_pass(service_id: int, retry: float) -> None:
    """Until a pass succeeds the status is out of date, and nobody may take it for an answer."""
    reason = (
        "The scheduler failed on this service, and will try again. The server's log has the error."
    )
    failed = {"phase": ServicePhase.PASS_FAILED, "reason": reason, "outcome": "running"}
    with writing() as write:
        for service in Service.objects.filter(id=service_id):
            service.status = service.figures | failed | {"settled": False, "needs_person": True}
            service.due_at = write.now + retry
            write.update(service, "status", "due_at")
            write.touch([service.id])

"""The label and colour that pages show for a service, a rollout, an instance or a host."""

from typing import NamedTuple

from dashboard.display import scheduling
from placement.engine.reconcile.service_status import ServicePhase
from placement.engine.rollout.states import Hold, Labelled, Phase, is_deliberate
from placement.models import AppRelease, HostRollout, Instance, Rollout, Service


class Badge(NamedTuple):
    word: str
    tone: str


HOSTS = {
    "active": Badge("Active", "good"),
    "cordoned": Badge("Cordoned", "warn"),
    "draining": Badge("Draining", "accent"),
    "maintenance": Badge("In maintenance", "quiet"),
    "unreachable": Badge("Unreachable", "bad"),
}
BEFORE_ROLLOUT = (ServicePhase.UNMANAGED, ServicePhase.PASS_FAILED, ServicePhase.CRASH_LOOP)
HELD = Badge("Scheduling held", "warn")
FAILING = ("failed", "unhealthy")


def of_state(state: Labelled) -> Badge:
    return Badge(state.label, state.tone)


def waits_for_scheduling(rollout: Rollout) -> bool:
    """What it was waiting for when the backup was made may no longer be true."""
    return rollout.under_way and not rollout.paused and scheduling.is_held()


def of_rollout(rollout: Rollout) -> Badge:
    if waits_for_scheduling(rollout):
        return HELD
    state = rollout.current
    if state.waiting_for.label:
        return of_state(state.waiting_for)
    if state.phase is Phase.ROLLED_BACK and state.aborted:
        return Badge("Aborted", "quiet")
    if state.phase is Phase.PROGRESSING and rollout.going_back:
        return Badge("Rolling back", "warn")
    if rollout.paused and rollout.cause and not rollout.going_back:
        return Badge("Paused by a failure", "bad")
    return of_state(state.phase)


def of_release(release: AppRelease) -> Badge:
    if release.under_way and scheduling.is_held():
        return HELD
    if release.cause and release.under_way and release.outcome == "running":
        return Badge("Rolling back", "warn")
    if release.state == Phase.ROLLED_BACK and is_deliberate(release.cause):
        return Badge(Phase.ROLLED_BACK.label, "quiet")
    hold = Hold(release.waiting_for)
    return of_state(hold if hold.label else Phase(release.state))


def of_host_rollout(rollout: HostRollout) -> Badge:
    state = rollout.current
    if state.aborted:
        return Badge("Aborting", "warn") if rollout.under_way else Badge("Aborted", "quiet")
    if rollout.paused and rollout.cause:
        return Badge("Stopped by a failure", "bad")
    return of_state(state.waiting_for if state.waiting_for.label else state.phase)


def of_service(service: Service, rollout: Rollout | None) -> Badge:
    """`rollout` is the one under way."""
    phase = ServicePhase(service.figures["phase"])
    return of_rollout(rollout) if rollout and phase not in BEFORE_ROLLOUT else of_state(phase)


def of_instance(instance: Instance) -> Badge:
    if not instance.host.reachable:
        return HOSTS["unreachable"]
    if instance.goal != "run":
        return Badge("Stopped" if instance.state == "gone" else "Stopping", "quiet")
    if instance.ready:
        return Badge("Ready", "good")
    if instance.failures and instance.state not in FAILING:
        return Badge("Restarting", "bad")
    return Badge(instance.state.capitalize(), "bad" if instance.state in FAILING else "accent")


def of_host(state: str | None, reachable: bool) -> Badge:
    return HOSTS[(state or "active") if reachable else "unreachable"]


def of_webhook(last_error: str | None) -> Badge:
    """`last_error` is that of its last call: empty after a success, and None before any call."""
    if last_error is None:
        return Badge("Nothing sent yet", "quiet")
    return Badge("Failing", "bad") if last_error else Badge("Delivered", "good")


def icon_of(outcome: str, badge: Badge) -> str:
    """For the banner of a release or a host rollout."""
    return {"approval": "pause", "paused": "pause", "rolled_back": "undo"}.get(outcome, badge.tone)

"""Takes instances off a host where they keep failing, and avoids that host for a time."""

from placement.engine.reconcile import failing
from placement.engine.reconcile.service_status import Restarted
from placement.engine.state.values import Decision
from placement.engine.wording import listed
from placement.models import Service
from placement.scheduler.actions import store_actions
from placement.spec.units import format_duration
from placement.store.cache import Cache
from placement.store.rollouts import steer
from placement.store.writing import Write

AVOID_FOR = 600.0  # seconds


def replace_failing(
    write: Write, cached: Cache, service: Service, step: Decision, restarted: list[Restarted]
) -> float | None:
    """Call it after the step is stored. Returns when the next avoided host may be used again."""
    avoided = {
        host: entry for host, entry in service.failed_hosts.items() if entry["until"] > write.now
    }
    # The cached fleet does not show what this pass has changed. If it did, another pass follows.
    if restarted and not step.actions:
        avoided |= _remove_failing(write, cached, service, restarted)
    if avoided != service.failed_hosts:
        steer(write, service, failed_hosts=avoided)
        write.mark_due([service.id])
    return min((entry["until"] for entry in avoided.values()), default=None)


def _remove_failing(
    write: Write, cached: Cache, service: Service, restarted: list[Restarted]
) -> dict[str, dict[str, float]]:
    if not (actions := failing.removals(cached.fleet, service.key, restarted, write.now)):
        return {}
    _, first, host, revision, *_ = actions[0]
    cause = next(each.message for each in restarted if each.name == first)
    write.record(
        "instance.rescheduled",
        service.ref,
        f"Berth replaces {listed([each.instance for each in actions])} on another host, and keeps "
        f"revision {revision} off {host} for {format_duration(AVOID_FOR)}. "
        f"{first} kept failing there: {cause}",
    )
    store_actions(write, cached, {service: actions})
    write.mark_due([service.id])
    return {host: {"revision": revision, "until": write.now + AVOID_FOR}}

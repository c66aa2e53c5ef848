"""When a service gets its next pass.

A busy scheduler leaves out the passes that would only update a service's status: the one straight
after a stop, and the one between an instance becoming ready and, within a second, available.
"""

from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Action, Decision
from placement.models import Service
from placement.store.writing import Write

# Seconds until the pass after a start. The agent's report usually brings it sooner.
REPORT_EXPECTED, REPORT_EXPECTED_WHEN_BUSY = 1.0, 5.0
LONGEST_READY_DELAY = 1.0


def set_due(
    write: Write,
    fleet: Fleet,
    service: Service,
    step: Decision,
    times: list[float | None],
    *,
    busy: bool,
) -> None:
    """`times` are those at which the pass's other parts want the next one."""
    if not all(_awaits_report(service, action, busy) for action in step.actions):
        write.mark_due([service.id])
    is_bulk = busy and not service.head_start and step.state == "progressing"
    expected = REPORT_EXPECTED_WHEN_BUSY if is_bulk else REPORT_EXPECTED
    times = [*times, step.due_at, write.now + expected if step.actions else None]
    service.due_at = min((time for time in times if time is not None), default=None)
    write.update(service, "due_at")
    min_ready = fleet.service(service.key).rollout.min_ready
    if (delay := min(min_ready, LONGEST_READY_DELAY) if is_bulk else 0.0) != service.ready_delay:
        service.ready_delay = delay
        write.update(service, "ready_delay")
    if service.head_start and step.state == "settled":
        service.head_start = 0
        write.update(service, "head_start")


def _awaits_report(service: Service, action: Action, busy: bool) -> bool:
    starts = action.action in ("add", "replace") and action.revision == service.revision
    stops = action.action == "remove" and action.cause == "update"
    return bool(service.run) and (starts or (stops and busy))

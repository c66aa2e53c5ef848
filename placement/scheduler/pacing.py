"""When a service gets its next pass.

A busy scheduler leaves out the passes that would only update a service's status: the one straight
after a stop, the one between an instance becoming ready and, within a second, available, and those
between the reports about the instances of one batch, if they come within a second.
It also rounds such times up to a tick, so that many passes share a transaction.
"""

from collections.abc import Collection

from placement.engine.rollout.states import Phase
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Action, Decision
from placement.models import Rollout, Service
from placement.store import urgency
from placement.store.queries import Rows
from placement.store.writing import Write

# Seconds until the pass after a start. The agent's report usually brings it sooner.
REPORT_EXPECTED, REPORT_EXPECTED_WHEN_BUSY = 1.0, 5.0
LONGEST_READY_DELAY = 1.0


_progressing = Rows(
    lambda: Rollout.objects.filter(state=Phase.PROGRESSING).order_by("-id")[: urgency.FEW + 1], "id"
)


def is_busy(services: Collection[Service]) -> bool:
    """Whether more than a few services are changing. These are having their passes."""
    if len(services) > urgency.FEW:
        return True
    return any(each.ready_delay for each in services) and len(_progressing()) > urgency.FEW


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
    stored = fleet.service(service.key)
    if not all(_awaits_report(stored, action, busy) for action in step.actions):
        write.mark_due([service.id])
    is_bulk = busy and not service.head_start and step.state == "progressing"
    expected = REPORT_EXPECTED_WHEN_BUSY if is_bulk else REPORT_EXPECTED
    next_step = urgency.next_tick(step.due_at) if is_bulk and step.due_at else step.due_at
    times = [*times, next_step, write.now + expected if step.actions else None]
    service.due_at = min((time for time in times if time is not None), default=None)
    write.update(service, "due_at")
    delay = min(stored.min_ready, LONGEST_READY_DELAY) if is_bulk else 0.0
    if delay != service.ready_delay:
        service.ready_delay = delay
        write.update(service, "ready_delay")
    if service.head_start and step.state == "settled":
        service.head_start = 0
        write.update(service, "head_start")


def _awaits_report(service: StoredService, action: Action, busy: bool) -> bool:
    starts = action.action in ("add", "replace") and action.revision == service.facts.revision
    stops = action.action == "remove" and action.cause == "update"
    return bool(service.target.run) and (starts or (stops and busy))

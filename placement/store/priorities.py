"""Which services and runs are waiting, and must be offered room before one of lower priority."""

from django.db.models import QuerySet

from placement.engine.admission.impact import is_at_rest
from placement.engine.placing.jobs import jobs_of
from placement.engine.reconcile.service_status import ServicePhase
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.models import JobRun, RunState, Service, Task
from placement.store import bulk
from placement.store.queries import Rows

# Every pass asks both, and the answer is nearly always "none".
_due_above = Rows(lambda priority, now: _due(priority, now)[:1], "id")
_waiting_runs = Rows(lambda now: startable(Task.objects.all(), now), "job_run_id")


def in_use(fleet: Fleet) -> bool:
    """Whether any priority is other than 0. If none is, nothing here makes a query."""
    return bool(fleet.prioritized) or any(job.priority for job in jobs_of(fleet))


def services_above(fleet: Fleet, priority: int, now: float) -> list[int]:
    """The ids of those that are due and may want room."""
    if not in_use(fleet) or not _due_above(priority, now):
        return []
    due = _due(priority, now)
    columns = ("id", "project__name", "name", "status__phase")
    return [
        service_id
        for service_id, project, name, phase in due.order_by(*columns[1:3]).values_list(*columns)
        if (key := Key(project, name)) in fleet
        and fleet.priority(fleet.service(key)) > priority
        and phase != ServicePhase.PASS_FAILED  # or its error would hold the others up too
        and not is_at_rest(fleet, fleet.service(key))
    ]


def _due(priority: int, now: float) -> QuerySet[Service]:
    return Service.objects.filter(due_at__lte=now, priority__gt=priority)


def runs_above(fleet: Fleet, priority: int, now: float) -> list[JobRun]:
    """Those with a task that waits for a host, the highest first."""
    if not in_use(fleet) or not (waiting := _waiting_runs.column(now)):
        return []
    rows = JobRun.objects.filter(id__in=bulk.among(waiting), priority__gt=priority)
    rows = rows.exclude(trigger=JobRun.Trigger.RELEASE).select_related("project").order_by("id")
    above = [run for run in rows if priority_of(fleet, run) > priority]
    return sorted(above, key=lambda run: -priority_of(fleet, run))


def startable(tasks: QuerySet[Task], now: float) -> QuerySet[Task]:
    return tasks.filter(state=RunState.PENDING, not_before__lte=now).order_by("index")


def priority_of(fleet: Fleet, run: JobRun) -> int:
    return fleet.capped(run.project.name, run.priority)

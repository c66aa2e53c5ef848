"""Starts the jobs that are due, and moves unfinished runs on.

A job's due time is read and moved on under the write lock, in the transaction that stores its run.
So however many workers look, and whenever they restart, each due time gets at most one run.
"""

import logging
from collections.abc import Callable
from functools import partial

from django.db import InterfaceError, OperationalError
from django.db.models import Exists, OuterRef, QuerySet

from placement import clock
from placement.engine.state.fleet import Fleet
from placement.models import Installation, Job, JobRun
from placement.store import bulk, jobs, run_placing, runs
from placement.store.queries import earliest
from placement.store.writing import Write, writing

TOGETHER = 50  # runs, and again jobs, in one transaction
RETRY = 10.0  # seconds after work on one of them raised

log = logging.getLogger(__name__)
_failed_until: dict[int, float] = {}  # by job id. Its due time must stay as it is


def run_some() -> bool:
    """Says whether there was anything to do."""
    now = clock.now()
    if (first := next_due()) is None or first > now:
        return False
    due_runs = JobRun.objects.filter(due_at__lte=now).order_by("-priority", "id")
    due_jobs = _idle_jobs().filter(due_at__lte=now).order_by("-priority", "due_at", "id")
    failed = [id_ for id_, until in _failed_until.items() if until > now]
    run_ids = bulk.column(due_runs[:TOGETHER], "id")
    job_ids = bulk.column(due_jobs.exclude(id__in=failed)[:TOGETHER], "id")
    if not (run_ids or job_ids) or Installation.holds_scheduling():
        return False
    _try(run_ids, job_ids)
    return True


def next_due() -> float | None:
    return min([*_first_run.column(), *_first_job.column()], default=None)


def _idle_jobs() -> QuerySet[Job]:
    """By name, since a deleted job of the same name may still be stopping."""
    same_job = JobRun.objects.unfinished().of_jobs()
    return Job.objects.filter(
        ~Exists(same_job.filter(project=OuterRef("project"), name=OuterRef("name")))
    )


_first_run, _first_job = earliest(JobRun.objects.all, "due_at"), earliest(_idle_jobs, "due_at")


def _try(run_ids: list[int], job_ids: list[int]) -> None:
    try:
        _work(run_ids, job_ids)
    except (OperationalError, InterfaceError):
        raise  # the database is away or full, which is no fault of these jobs
    except Exception:
        if len(run_ids) + len(job_ids) > 1:  # find the one at fault, and let the others go on
            for run_id in run_ids:
                _try([run_id], [])
            for job_id in job_ids:
                _try([], [job_id])
            return
        log.exception("Work on run %s or job %s failed, and will be tried again.", run_ids, job_ids)
        _failed_until.update(dict.fromkeys(job_ids, clock.now() + RETRY))
        with writing() as write:
            JobRun.objects.unfinished().filter(id__in=run_ids).update(due_at=write.now + RETRY)


def _work(run_ids: list[int], job_ids: list[int]) -> None:
    with writing() as write:
        if write.installation.restored:
            return
        fleet = write.fleet()
        due_jobs = _idle_jobs().filter(id__in=job_ids, due_at__lte=write.now)
        turns: list[tuple[int, Callable[[], None]]] = [
            (run.priority, partial(run_placing.advance, write, fleet, run))
            for run in runs.with_ids(run_ids).filter(due_at__lte=write.now)
        ]
        turns += [
            (row.priority, partial(_start_on_schedule, write, fleet, row))
            for row in due_jobs.select_related("project").order_by("due_at", "id")
        ]
        for _, take_turn in sorted(turns, key=lambda turn: -turn[0]):
            take_turn()


def _start_on_schedule(write: Write, fleet: Fleet, row: Job) -> None:
    latest, missed = jobs.note_missed(write, row, catching_up=True)
    about = {"job": row, "scheduled_for": clock.moment(latest), "missed": missed}
    run_placing.begin(write, fleet, row.document(), JobRun.Trigger.SCHEDULE, **about)

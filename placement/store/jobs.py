"""What follows from storing or deleting a job's document."""

from django.db import transaction
from django.db.models import Max

from placement import models
from placement.spec.jobs import Job
from placement.spec.schedules import MOST_COUNTED, Schedule
from placement.store import notify, runs
from placement.store.writing import Write


def reschedule(write: Write, job_id: int, job: Job, before: Job | None) -> None:
    """A new or changed schedule counts from now. Any other edit leaves the next due time alone."""
    if job.active_schedule != (before.active_schedule if before else None):
        # If the clock was set back, a due time that lies ahead may have had its run already.
        last = models.JobRun.objects.filter(job=job_id).aggregate(at=Max("scheduled_for"))["at"]
        after = max(write.now, last.timestamp() if last else 0)
        due_at = job.active_schedule.next_after(after) if job.active_schedule else None
        models.Job.objects.filter(id=job_id).update(due_at=due_at)
        transaction.on_commit(notify.notify_scheduler)


def cancel_runs(write: Write, job_ids: list[int]) -> None:
    for run in models.JobRun.objects.unfinished().filter(job__in=job_ids).select_related("project"):
        runs.cancel(write, run, "The job was deleted.")


def note_missed(write: Write, row: models.Job, *, catching_up: bool) -> tuple[float, str]:
    """Move an overdue job on to its next due time, and record the ones that get no run.

    Returns the latest due time, which `catching_up` is about to run, and what was missed.
    """
    schedule, first = Schedule(row.schedule, row.time_zone), row.due_at or write.now
    latest, earlier = schedule.overdue(first, write.now)
    models.Job.objects.filter(id=row.id).update(due_at=schedule.next_after(write.now))
    if not (missed := earlier + (not catching_up)):
        return latest, ""
    if missed == 1:
        message = f"It missed the run that was due at {schedule.local(first)}."
    else:
        number = f"{MOST_COUNTED:,} or more" if earlier == MOST_COUNTED else f"{missed:,}"
        message = f"It missed {number} runs, the first of them due at {schedule.local(first)}."
    write.record("job.missed", row.ref, f"{row.name}: {message}", after={"missed": missed})
    return latest, message


def resume_after_restore(write: Write) -> None:
    """The server that was lost may have run anything that was unfinished or due since the backup,
    so none of it is started again."""
    note = "The server was restored from a backup."
    unfinished = models.JobRun.objects.unfinished()
    tasks = models.Task.objects.unfinished()
    runs.end_tasks(write, tasks, models.RunState.UNKNOWN, note)
    for run in unfinished.select_related("project"):
        runs.end(write, run, models.RunState.UNKNOWN, f"Its result is unknown. {note}")
    for row in models.Job.rows().filter(due_at__lte=write.now):
        note_missed(write, row, catching_up=False)

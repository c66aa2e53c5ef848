"""The only code that changes the state of a run or a task: of jobs, commands and releases alike.

Whatever ends a task calls `end_tasks`, and then `settle` on its run.
"""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from placement.engine.state.values import Claim, Revision, evicted_services
from placement.engine.wording import counted
from placement.models import Host, JobRun, RunState, Task
from placement.models.jobs import UNSUCCESSFUL
from placement.spec.fields import plain_resources
from placement.store import bulk, notify
from placement.store.cached_tasks import RUN_CLAIMS
from placement.store.writing import Write

FIRST_RETRY, LONGEST_RETRY = 10.0, 300.0  # seconds; the wait doubles with each attempt
NO_AGENT = "Its host was deleted, dismissed or declared lost."


def create(write: Write, revision: Revision | None, hosts: Sequence[str], **columns: Any) -> JobRun:
    """With a pending task for each of `hosts`. An empty name lets the task go to any host."""
    if revision and revision.run:
        columns |= {
            "revision": revision.number,
            "run": revision.run.plain(),
            "resources": plain_resources(dict(revision.resources)),
            "secrets": dict(revision.secrets),
        }
    run = JobRun.objects.create(author=write.actor.name, created_at=write.moment, **columns)
    Task.objects.bulk_create(
        Task(job_run=run, index=index, token=_token(), host_name=host, pinned=bool(host))
        for index, host in enumerate(hosts)
    )
    write.stamp(JobRun)
    return run


def start_tasks(write: Write, run: JobRun, placed: Sequence[tuple[Task, int, str]]) -> None:
    """Each task comes with the id and the name of its host."""
    if not placed:
        return
    rows = [(RunState.RUNNING, host, name, write.moment, task.id) for task, host, name in placed]
    bulk.update(Task, ("state", "host_id", "host_name", "started_at"), rows)
    write.stamp(Task)
    write.send_orders(host for _, host, _ in placed)
    update(write, run, state=RunState.RUNNING, started_at=run.started_at or write.moment)


def end_tasks(write: Write, tasks: Iterable[Task], state: str, note: str = "") -> None:
    """`note` is added to the output, as the reason for an end that no agent reported."""
    rows = []
    for task in tasks:
        task.state, task.ended_at = state, write.moment
        if note:
            task.output = f"{task.output.rstrip()}\n{note}\n".lstrip()
        rows.append((task.state, task.exit, task.output, task.ended_at, task.id))
        write.stamp(Task)
        write.send_orders([task.host_id] if task.host_id else [])
    bulk.update(Task, ("state", "exit", "output", "ended_at"), rows)


def cancel(write: Write, run: JobRun, reason: str) -> None:
    """The run goes on until the agents have said that its processes are gone."""
    if run.finished or run.cancel_reason:
        return
    update(write, run, cancel_reason=reason, message=f"Stopping. {reason}")
    set_claims(write, run, ())
    end_tasks(write, run.tasks.filter(state=RunState.PENDING), RunState.CANCELLED)
    write.send_orders(bulk.column(run.tasks.running().exclude(host=None), "host_id"))
    settle(write, run)


def settle(write: Write, run: JobRun) -> None:
    """Add the retries that are owed, and end the run if no task is left."""
    if run.finished:
        return
    latest = {task.index: task for task in run.tasks.defer("output").order_by("attempt")}
    owed = [task for task in latest.values() if _is_retried(run, task)]
    if retries := Task.objects.bulk_create(_retry(write, task) for task in owed):
        write.stamp(JobRun)
        mark_due(write, JobRun.objects.filter(id=run.id))
    if not retries and all(task.finished for task in latest.values()):
        _conclude(write, run, list(latest.values()))


def end(write: Write, run: JobRun, state: str, message: str, exit: int | None = None) -> None:
    update(write, run, state=state, message=message, exit=exit, ended_at=write.moment, due_at=None)
    set_claims(write, run, ())
    if run.service_id and run.is_release_command:
        write.mark_due([run.service_id])
    elif not run.is_release_command:
        ending = RunState.FAILED if state in UNSUCCESSFUL else state
        verb = "was cancelled" if state == RunState.CANCELLED else ending
        announce(write, run, ending, f"{verb}. {message}")
        transaction.on_commit(notify.notify_scheduler)  # its job may be due again


def set_claims(write: Write, run: JobRun, claims: tuple[Claim, ...]) -> None:
    if claims != (before := tuple(map(Claim.from_plain, run.claims))):
        update(write, run, claims=[claim.plain() for claim in claims])
        write.note_use(RUN_CLAIMS)
        write.mark_keys_due(evicted_services([*before, *claims]))


def announce(write: Write, run: JobRun, event: str, text: str) -> None:
    subject = "job" if run.ref.kind == "Job" else "command"
    after = {"run": run.id, "state": str(run.state), "exit": run.exit}
    write.record(f"{subject}.{event}", run.ref, f"{run} {text}".strip(), after=after)


def update(write: Write, run: JobRun, **columns: Any) -> None:
    if changed := {name: value for name, value in columns.items() if getattr(run, name) != value}:
        vars(run).update(changed)
        JobRun.objects.filter(id=run.id).update(**changed)
        if changed.keys() != {"due_at"}:
            write.stamp(JobRun)


def mark_due(write: Write, runs: QuerySet[JobRun]) -> None:
    if runs.update(due_at=write.now):
        transaction.on_commit(notify.notify_scheduler)


def hosts_changed(write: Write, hosts: QuerySet[Host]) -> None:
    """These hosts have fallen silent or returned."""
    tasks = Task.objects.running().filter(host__in=hosts)
    mark_due(write, JobRun.objects.filter(id__in=tasks.values("job_run_id")))


def give_up_hosts(write: Write, hosts: QuerySet[Host]) -> None:
    """No agent will report on these hosts' tasks."""
    give_up(write, Task.objects.running().filter(host__in=hosts), NO_AGENT)


def give_up(write: Write, tasks: QuerySet[Task], note: str) -> None:
    ended = list(tasks)
    end_tasks(write, ended, RunState.UNKNOWN, note)
    for run in with_ids({task.job_run_id for task in ended}):
        settle(write, run)


def with_ids(ids: Iterable[int]) -> QuerySet[JobRun]:
    return JobRun.objects.filter(id__in=bulk.among(ids)).select_related("project").order_by("id")


def _token() -> str:
    return secrets.token_hex(12)


def _is_retried(run: JobRun, task: Task) -> bool:
    """One that never got a host is not: it has waited for one as long as it may."""
    failed = task.state in UNSUCCESSFUL and task.started_at is not None
    return failed and task.attempt <= run.retries and not run.cancel_reason


def _retry(write: Write, task: Task) -> Task:
    return Task(
        job_run_id=task.job_run_id,
        index=task.index,
        attempt=task.attempt + 1,
        token=_token(),
        host_name=task.host_name if task.pinned else "",
        pinned=task.pinned,
        not_before=write.now + min(FIRST_RETRY * 2 ** (task.attempt - 1), LONGEST_RETRY),
    )


def _conclude(write: Write, run: JobRun, tasks: list[Task]) -> None:
    states = Counter(task.state for task in tasks)
    bad = [task for task in tasks if task.state in UNSUCCESSFUL]
    if states[RunState.SUCCEEDED] == len(tasks):
        message = f"All {len(tasks):,} tasks succeeded." if len(tasks) > 1 else ""
        end(write, run, RunState.SUCCEEDED, message, 0)
    elif run.cancel_reason:
        end(write, run, RunState.CANCELLED, run.cancel_reason)
    elif bad:
        first = min(bad, key=lambda task: (task.state != RunState.FAILED, task.index))
        share = f"{len(bad):,} of {len(tasks):,} tasks failed. " if len(tasks) > 1 else ""
        end(write, run, first.state, share + _why_it_failed(first), first.exit)
    else:  # the others' hosts were taken out of service before they started
        done = states[RunState.SUCCEEDED]
        message = f"It ran {counted(done, 'time')} of {len(tasks):,}. Hosts left before their turn."
        end(
            write,
            run,
            RunState.SUCCEEDED if done else RunState.FAILED,
            message,
            0 if done else None,
        )


def _why_it_failed(task: Task) -> str:
    where = f" on {task.host_name}" if task.started_at else ""
    where += f", in attempt {task.attempt}" if task.attempt > 1 else ""
    if task.exit is not None:
        return f"It exited with status {task.exit}{where}."
    reason = task.output.strip().rpartition("\n")[2][:500]  # the agent's or the server's note
    if task.state == RunState.UNKNOWN:
        return f"Its result is unknown{where}. {reason}"
    return f"It failed{where}. {reason}" if where else reason

"""Starting a job or a single command by hand, and stopping a run."""

from collections.abc import Sequence

from django.db.models import QuerySet

from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.engine.placing.jobs import workload_of
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.errors import Conflict, NotFound
from placement.models import JobRun, Role, Stream, Task
from placement.operations import documents
from placement.operations.restoring import require_scheduling
from placement.operations.streams import why_no_stream
from placement.spec.documents import parse_value
from placement.spec.fields import Ref
from placement.spec.jobs import Job
from placement.store import run_placing, runs, streams
from placement.store.writing import Write, writing


def visible_runs(actor: Actor) -> QuerySet[JobRun]:
    actor.require_somewhere(Role.VIEWER)
    return actor.within(JobRun.objects.select_related("project").defer("run"))


def find_run(actor: Actor, run_id: int) -> JobRun:
    return first_or_not_found(visible_runs(actor).filter(id=run_id), f"Run {run_id}")


def run_job(*, actor: Actor, key: Key) -> JobRun:
    """Whatever its schedule says, and without changing when that is next due."""
    with writing(actor) as write:
        row = actor.find(Ref("Job", *key))
        actor.require(Role.OPERATOR, key.project)
        same_job = JobRun.objects.of_jobs().filter(project=row.project_id, name=key.name)
        if earlier := same_job.unfinished().first():
            raise Conflict(f"{earlier} has not ended, and a job never overlaps itself.")
        fleet, job = write.fleet(), row.document()
        _require_startable(write, fleet, job)
        return run_placing.begin(write, fleet, job, JobRun.Trigger.MANUAL, job=row)


def run_command(*, actor: Actor, key: Key, command: Sequence[str], timeout: float) -> JobRun:
    """Like a job that is `from` the service. Several may run side by side."""
    fields = {"project": key.project, "name": key.name, "from": key.name}
    job = parse_value(Job, fields | {"command": command, "timeout": timeout})
    with writing(actor) as write:
        actor.find(Ref("Service", *key))
        actor.require(Role.OPERATOR, key.project)
        fleet = write.fleet()
        _require_startable(write, fleet, job)
        return run_placing.begin(write, fleet, job, JobRun.Trigger.COMMAND)


def _require_startable(write: Write, fleet: Fleet, job: Job) -> None:
    require_scheduling(write)
    if not workload_of(fleet, job):
        raise Conflict(run_placing.no_revision(job))


def cancel_run(*, actor: Actor, run_id: int) -> JobRun:
    """Its processes get their stop signal, and nothing is retried. Asking twice is harmless."""
    with writing(actor) as write:
        run = find_run(actor, run_id)
        actor.require(Role.OPERATOR, run.project.name)
        if run.is_release_command:
            raise Conflict("A release command is never stopped halfway. It ends at its timeout.")
        runs.cancel(write, run, f"Cancelled by {actor.name}.")
        return run


def open_output(*, actor: Actor, run_id: int, task_id: int, position: int) -> Stream:
    """From the task's host, which has more of its log than the server keeps."""
    with writing(actor) as write:
        run = find_run(actor, run_id)
        if not (task := run.tasks.filter(id=task_id).select_related("host__agent").first()):
            raise NotFound(f"{run} has no task with the id {task_id}.")
        if obstacle := why_no_output(task):
            raise Conflict(obstacle)
        requests = {task.host_id or 0: {"kind": "output", "task": task.token, "position": position}}
        project = run.project.name
        return streams.open_stream(write, project=project, role=Role.VIEWER, requests=requests)


def why_no_output(task: Task) -> str:
    if not (host := task.host):
        return "Its host was deleted." if task.started_at else "It has not started."
    return why_no_stream(host)


def set_paused(*, actor: Actor, key: Key, paused: bool) -> None:
    """The times that pass while its schedule is paused are not made up for."""

    def edited(stored: documents.Lookup) -> list[object]:
        if not (job := stored("Job", *key)):
            raise NotFound(f"{Ref('Job', *key)} does not exist.")
        if "schedule" not in job:
            raise Conflict(f"{key.name} has no schedule.")
        return [job | {"paused": paused}]

    documents.apply(actor=actor, documents=edited)

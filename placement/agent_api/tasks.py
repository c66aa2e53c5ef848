"""The tasks in agents' orders and reports. The protocol calls them all `releases`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from placement.models import JobRun, Revision, RunState, Task
from placement.spec.messages import ReleaseReport
from placement.spec.placeholders import Addresses
from placement.store import bulk, runs
from placement.store.queries import Rows
from placement.store.writing import Write

_REVISIONS = Revision.objects.filter(service=OuterRef("job_run__service"))
# As `ordered_revisions` takes them. No task is stateful, so none gets a data folder.
REVISION_COLUMNS = (
    *("job_run__service_id", "job_run__project_id", "job_run__project__grants"),
    "job_run__secrets",
    Subquery(_REVISIONS.filter(number=OuterRef("job_run__revision")).values("digest")),
    Subquery(_REVISIONS.filter(number=OuterRef("job_run__service__last_good")).values("digest")),
    *("job_run__revision", "job_run__run", "job_run__resources", "job_run__project__name"),
    Coalesce("job_run__service__name", "job_run__name"),
)


class OrderedTask(NamedTuple):
    """Columns of a task."""

    host_id: int
    token: str
    index: int  # type: ignore[assignment]
    attempt: int
    job_run_id: int
    job_run__trigger: str
    job_run__name: str
    job_run__command: list[str]
    job_run__timeout: float
    job_run__cancel_reason: str
    job_run__needs: list[str]
    job_run__service__needs: list[str] | None
    job_run__addresses: Addresses

    @property
    def needs(self) -> list[str]:
        """It has the files and names of the service that it is from, so also that one's needs."""
        return sorted({*self.job_run__needs, *(self.job_run__service__needs or ())})

    @property
    def order(self) -> dict[str, Any]:
        cancel = {"cancel": True} if self.job_run__cancel_reason else {}
        return {"id": self.token, "revision": f"task.{self.token}", **cancel}

    def revision(self, revision: dict[str, Any]) -> dict[str, Any]:
        """Every version of the agent runs what it finds in `run.release`."""
        run = revision["run"]
        command = {"command": self.job_run__command, "timeout": self.job_run__timeout}
        if self.job_run__trigger == JobRun.Trigger.RELEASE:
            return revision | {"run": run | {"release": command}}
        variables = {"RUN": self.job_run_id, "TASK": self.index, "ATTEMPT": self.attempt}
        env = run["env"] | {f"BERTH_{name}": str(value) for name, value in variables.items()}
        if self.job_run__trigger in JobRun.OF_JOBS:
            env["BERTH_JOB"] = self.job_run__name
            revision = revision | {"job": self.job_run__name, "task": self.token}
        command["is_job"] = True
        return revision | {"run": run | {"release": command, "env": env}}


_running = Rows(
    lambda hosts: Task.objects.running().filter(host_id__in=hosts).order_by("id"),
    *OrderedTask._fields,
    *REVISION_COLUMNS,
)


def ordered_tasks(host_ids: list[int]) -> list[tuple[OrderedTask, Sequence[Any]]]:
    """The tasks that these hosts are to run, each with the columns of what it runs."""
    rows, own = _running(host_ids), len(OrderedTask._fields)
    return [(OrderedTask._make(row[:own]), (*row[own:], False, None)) for row in rows]


def stray_jobs(write: Write, reported: Mapping[int, Mapping[str, str]]) -> dict[int, list[str]]:
    """By the host's id, the jobs of which it runs a task that the server is not waiting for.

    `reported` has each host's running tasks, as the job's name by the task's token. After a restore
    they all count, since every unfinished task is given up when scheduling resumes.
    """
    known: set[str] = set()
    if reported and not write.installation.restored:
        tasks = Task.objects.running().filter(host__in=bulk.among(reported))
        known.update(bulk.column(tasks, "token"))
    return {
        host: sorted({job for token, job in jobs.items() if token not in known})
        for host, jobs in reported.items()
    }


def take_task_reports(write: Write, reports: Mapping[int, Sequence[ReleaseReport]]) -> set[str]:
    """`reports` are by the host's id. Returns the hosts on which a task has ended."""
    told = {(host, each.id): each for host, its in reports.items() for each in its}
    if not told:
        return set()
    ended: dict[str, list[Task]] = {}
    for task in Task.objects.running().filter(host__in=bulk.among(reports)):
        if not (report := told.get((task.host_id or 0, task.token))):
            continue
        if report.state != RunState.RUNNING:
            task.exit, task.output = report.exit, report.output
            ended.setdefault(report.state, []).append(task)
        elif report.output != task.output:
            task.output = report.output
            write.update(task, "output")
            write.stamp(JobRun)
    for state, tasks in ended.items():
        runs.end_tasks(write, tasks, state)
    if not (tasks := [task for each in ended.values() for task in each]):
        return set()
    for run in runs.with_ids({task.job_run_id for task in tasks}):
        runs.settle(write, run)
    waiting = Task.objects.filter(state=RunState.PENDING).values("job_run_id")
    runs.mark_due(write, JobRun.objects.filter(id__in=waiting))
    return {task.host_name for task in tasks}

"""Jobs, their runs, and the tasks of each run."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self

from django.db import models

from placement import clock
from placement.engine.placing.jobs import Workload
from placement.engine.state import tasks as engine
from placement.engine.state.values import Key
from placement.models.base import Ids
from placement.models.inventory import Host, InProject, Project
from placement.models.rollouts import Rollout
from placement.models.services import Revision, Service
from placement.spec.fields import Ref
from placement.spec.policies import Placement
from placement.spec.units import parse_quantity


class RunState(models.TextChoices):
    """Of a run, and of each of its tasks. All but the first two are final."""

    PENDING = "pending"  # it waits for a host, or for the time of its retry
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"  # it was cut off, so it may or may not have done its work
    CANCELLED = "cancelled"


UNFINISHED = (RunState.PENDING, RunState.RUNNING)
UNSUCCESSFUL = (RunState.FAILED, RunState.UNKNOWN)
WHOLE_OUTPUT = 2_000  # bytes. An agent cuts output only at several times this


class Job(InProject):
    source = models.CharField(max_length=100, blank=True)  # the document's `from`
    app = models.CharField(max_length=100, blank=True)
    needs = models.JSONField(default=list, blank=True)
    command = models.JSONField(null=True, blank=True)
    env = models.JSONField(default=dict, blank=True)
    run = models.JSONField(null=True, blank=True)
    count = models.PositiveIntegerField(null=True, blank=True)
    per_host = models.PositiveIntegerField(null=True, blank=True)
    schedule = models.CharField(max_length=1024, blank=True)
    time_zone = models.CharField(max_length=64, default="UTC")
    paused = models.BooleanField(default=False)
    timeout = models.CharField(max_length=24)
    retries = models.PositiveIntegerField(default=0)
    priority = models.IntegerField(default=0)
    resources = models.JSONField(default=dict, blank=True)
    placement = models.JSONField(default=dict, blank=True)  # a policy's name, or its fields

    # The first due time that has had no run. It stays in the past while an earlier run goes on.
    due_at = models.FloatField(null=True, db_index=True, editable=False)

    @classmethod
    def columns_for(cls, document: Any, plain: dict[str, Any], ids: Ids) -> dict[str, Any]:
        return super().columns_for(document, plain, ids) | {"source": document.from_service or ""}

    def values(self) -> dict[str, Any]:
        return super().values() | {"from": self.source or None}

    @property
    def next_run_at(self) -> datetime | None:
        return None if self.due_at is None else clock.moment(self.due_at)


class Timed(models.Model):
    state = models.CharField(max_length=10, choices=RunState, default=RunState.PENDING)
    exit = models.IntegerField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def duration(self) -> float | None:
        """In seconds, so far. None if it has not started, or nobody noted when it ended."""
        end = self.ended_at if self.finished else clock.moment()
        return (end - self.started_at).total_seconds() if self.started_at and end else None


class RunQuerySet(models.QuerySet["JobRun"]):
    def unfinished(self) -> Self:
        return self.filter(state__in=UNFINISHED)

    def concluded(self) -> Self:
        """Those whose outcome says something about the job. A cancelled one does not."""
        return self.filter(state__in=(RunState.SUCCEEDED, *UNSUCCESSFUL))

    def of_jobs(self) -> Self:
        return self.filter(trigger__in=JobRun.OF_JOBS)

    def latest_of(self, jobs: Any) -> Self:
        """The last one among these runs of each of the jobs."""
        last = self.filter(job__in=jobs).values("job_id").annotate(last=models.Max("id"))
        return self.filter(id__in=last.values("last"))


class JobRun(Timed):
    """One run of a job, of `berth run` or of a release command.

    It holds a copy of all that it runs, so that no edit or deploy changes it halfway.
    """

    class Trigger(models.TextChoices):
        MANUAL = "manual"
        SCHEDULE = "schedule"
        COMMAND = "command"
        RELEASE = "release"

    OF_JOBS = (Trigger.MANUAL, Trigger.SCHEDULE)

    project = models.ForeignKey(Project, models.CASCADE, "+")
    name = models.CharField(max_length=100)  # of its job, or else of its service
    trigger = models.CharField(max_length=8, choices=Trigger)
    # It outlasts each of these, for as long as its processes may.
    job = models.ForeignKey(Job, models.SET_NULL, "runs", null=True)
    service = models.ForeignKey(Service, models.SET_NULL, "runs", null=True)
    rollout = models.ForeignKey(Rollout, models.SET_NULL, "runs", null=True)
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField()
    scheduled_for = models.DateTimeField(null=True)
    missed = models.TextField(blank=True)  # says which earlier due times had no run
    message = models.TextField(blank=True)
    cancel_reason = models.TextField(blank=True)
    due_at = models.FloatField(null=True, db_index=True)

    revision = models.PositiveIntegerField(default=0)  # of `service`
    command = models.JSONField(default=list)  # empty: that of its image
    run = models.JSONField(null=True)
    resources = models.JSONField(default=dict)
    secrets = models.JSONField(default=dict)  # the version of each
    needs = models.JSONField(default=list)
    addresses = models.JSONField(default=dict)
    placement = models.JSONField(default=dict)
    timeout = models.FloatField()
    retries = models.PositiveIntegerField(default=0)
    priority = models.IntegerField(default=0)
    claims = models.JSONField(default=list)  # the room that is being freed for its tasks

    objects = RunQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["state"], name="runs_by_state")]

    def __str__(self) -> str:
        return f"Run {self.id} of {self.name}"

    @property
    def ref(self) -> Ref:
        kind = "Job" if self.trigger in self.OF_JOBS else "Service"
        return Ref(kind, self.project.name, self.name)

    @property
    def is_release_command(self) -> bool:
        return self.trigger == self.Trigger.RELEASE

    def workload(self) -> Workload:
        revision = Revision(number=self.revision, run=self.run, resources=self.resources).value()
        key = Key(self.project.name, self.name)
        return Workload(key, revision, Placement.model_validate(self.placement), self.priority)


class TaskQuerySet(models.QuerySet["Task"]):
    def running(self) -> Self:
        return self.filter(state=RunState.RUNNING)

    def unfinished(self) -> Self:
        return self.filter(state__in=UNFINISHED)


class Task(Timed):
    """One start of a run's command on one host. A retry is another task with the same `index`."""

    job_run = models.ForeignKey(JobRun, models.CASCADE, "tasks")
    index = models.PositiveIntegerField(default=0)
    attempt = models.PositiveIntegerField(default=1)
    # Its agent starts the command at most once for each token.
    token = models.CharField(max_length=32, unique=True)
    host = models.ForeignKey(Host, models.SET_NULL, "+", null=True)
    host_name = models.CharField(max_length=250, blank=True)  # while pending: the one it must use
    pinned = models.BooleanField(default=False)  # to its host, as in a per_host job
    not_before = models.FloatField(default=0)
    output = models.TextField(blank=True)

    objects = TaskQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["state", "host"], name="tasks_by_state")]

    def __str__(self) -> str:
        return f"task {self.index}, attempt {self.attempt}"

    @property
    def whole(self) -> bool:
        """Whether `output` is exactly what the command printed: not cut, mended or added to."""
        is_short = len(self.output.encode()) < WHOLE_OUTPUT
        return self.exit is not None and is_short and "\ufffd" not in self.output


def engine_task(
    project: str, name: str, host: str, trigger: str, resources: Mapping[str, str]
) -> engine.Task:
    amounts = {resource: parse_quantity(resource, text) for resource, text in resources.items()}
    return engine.Task(project, name, host, None if trigger == JobRun.Trigger.RELEASE else amounts)

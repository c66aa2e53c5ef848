"""Jobs, and the runs of jobs, commands and release commands."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.response import Response
from typing_extensions import TypedDict

from dashboard.api.base import Numbered, route
from dashboard.api.documents import ProjectDocuments
from dashboard.api.inputs import Id, InProject, Listing, Lookup
from dashboard.api.schema import PageOf
from dashboard.api.serializers import many
from dashboard.api.waiting import WaitParams, hold_until
from placement.engine.state.values import Key
from placement.models import JobRun, RunState, Task
from placement.operations import jobs
from placement.spec.checks import Command
from placement.spec.fields import Duration, Name, Value, refuse
from placement.spec.jobs import DEFAULT_TIMEOUT

# Seconds. Most commands end sooner, and their output then comes with the answer, without a stream.
BRIEF = 0.25


class Jobs(ProjectDocuments):
    """Commands that run to completion, by hand or on a schedule."""

    kind = "Job"


class RunSerializer(serializers.ModelSerializer[JobRun]):
    project = serializers.CharField(source="project.name")
    duration = serializers.FloatField(allow_null=True, help_text="In seconds, so far.")
    finished = serializers.BooleanField()

    class Meta:
        model = JobRun
        ref_name = "JobRun"  # a document's `run` is the schema's Run
        fields = (
            *("id", "project", "name", "trigger", "state", "finished", "exit", "message", "missed"),
            *("command", "revision", "author", "scheduled_for", "created_at", "started_at"),
            *("ended_at", "duration"),
        )


class TaskSerializer(serializers.ModelSerializer[Task]):
    host: Any = serializers.CharField(source="host_name")
    duration = serializers.FloatField(allow_null=True, help_text="In seconds, so far.")
    whole = serializers.BooleanField(help_text="It has ended, and `output` is its whole log.")

    class Meta:
        model = Task
        fields = (
            *("id", "index", "attempt", "host", "state", "exit"),
            *("started_at", "ended_at", "duration", "output", "whole"),
        )


class NextTaskSerializer(serializers.Serializer[Any]):
    run = RunSerializer()
    task = TaskSerializer(allow_null=True)
    tasks = serializers.IntegerField(help_text="How many the run has so far, with retries.")
    last = serializers.BooleanField(help_text="The run has ended, and no task follows this one.")


class Following(WaitParams):
    after: Id = Field(0, description="The id of the task that was read last.")


class OutputWanted(Value):
    task: Id
    position: Id = Field(0, description="How many bytes to leave out.")


class OpenedOutput(TypedDict):
    stream: str


class RunFilters(Listing):
    project: Annotated[Name | None, Lookup("project__name")] = None
    name: Annotated[Name | None, Lookup("name")] = Field(None, description="A job's or service's.")
    job: Annotated[Name | None, Lookup("job__name")] = None
    state: Annotated[RunState | None, Lookup("state")] = None
    trigger: Annotated[JobRun.Trigger | None, Lookup("trigger")] = None


class Starting(InProject):
    job: Name | None = None
    service: Name | None = Field(None, description="Run `command` in its last good revision.")
    command: Command | None = None
    timeout: Duration | None = Field(None, description="Of `command`. Absent: 1h.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.given("job", "service")) != 1:
            refuse("job", "Give either job or service.")
        if self.job and (unused := self.given("command", "timeout")):
            refuse(unused[0], "Only used with service. A job has its own.")
        if self.service and not self.command:
            refuse("command", "Is required with service.")
        return self


class Runs(Numbered):
    """Each run of a job, of a single command, or of a release command."""

    @route(PageOf(RunSerializer))
    def list(self, given: RunFilters) -> Response:
        """List them, newest first."""
        return self.page(jobs.visible_runs(self.actor), given, ("-id",), many(RunSerializer))

    @route(RunSerializer)
    def retrieve(self, id: str) -> Any:
        """Read one."""
        return RunSerializer(jobs.find_run(self.actor, int(id))).data

    @route(RunSerializer, creates=True)
    def create(self, given: Starting) -> Response:
        """Start a job, or a command. If the job is running, the answer is 409."""
        key = Key(given.project_name, given.job or given.service or "")
        if given.command:
            timeout = DEFAULT_TIMEOUT if given.timeout is None else given.timeout
            run = jobs.run_command(
                actor=self.actor, key=key, command=given.command, timeout=timeout
            )
        else:
            run = jobs.run_job(actor=self.actor, key=key)
        return Response(RunSerializer(run).data, 201)

    @action(["get"], detail=True)
    @route(PageOf(TaskSerializer))
    def tasks(self, id: str, given: Listing) -> Response:
        """List its tasks and their retries, oldest first, with the end of each one's log."""
        rows = jobs.find_run(self.actor, int(id)).tasks.all()
        return self.page(rows, given, ("id",), many(TaskSerializer))

    @action(["get"], detail=True)
    @route(RunSerializer)
    def wait(self, id: str, given: WaitParams) -> Response:
        """Wait until it has ended."""
        return hold_until(
            lambda: RunSerializer(jobs.find_run(self.actor, int(id))).data,
            lambda shown: shown["finished"],
            given.timeout,
        )

    @action(["get"], detail=True)
    @route(NextTaskSerializer)
    def follow(self, id: str, given: Following) -> Response:
        """Wait until its next task has started, or the run has ended."""

        def look() -> Any:
            run = jobs.find_run(self.actor, int(id))
            later = list(run.tasks.filter(id__gt=given.after).order_by("id")[:2])
            task = later[0] if later and later[0].state != RunState.PENDING else None
            about = {"tasks": run.tasks.count(), "last": run.finished and len(later) < 2}
            return NextTaskSerializer({"run": run, "task": task, **about}).data

        def has_ended(shown: Any) -> bool:
            return bool(shown["task"]["ended_at"])

        answer = hold_until(look, lambda shown: shown["task"] or shown["last"], given.timeout)
        task = answer.data["task"]
        if task and not task["ended_at"] and task["duration"] < BRIEF:
            return hold_until(look, has_ended, min(BRIEF, given.timeout))
        return answer

    @action(["post"], detail=True)
    @route()
    def output(self, id: str, given: OutputWanted) -> OpenedOutput:
        """Open a stream of all that one of its tasks has printed, and will."""
        stream = jobs.open_output(
            actor=self.actor, run_id=int(id), task_id=given.task, position=given.position
        )
        return {"stream": stream.token}

    @action(["post"], detail=True)
    @route(RunSerializer)
    def cancel(self, id: str) -> Any:
        """Stop its processes, and retry nothing."""
        return RunSerializer(jobs.cancel_run(actor=self.actor, run_id=int(id))).data

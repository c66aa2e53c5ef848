"""Work that runs to completion."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, create_model, model_validator

from placement.spec import limits
from placement.spec.auth import Setting
from placement.spec.checks import Command
from placement.spec.fields import (
    MAPPING,
    TEXT,
    TEXT_OR_MAPPING,
    Count,
    Document,
    Duration,
    Entries,
    Items,
    Name,
    Positive,
    Priority,
    Resources,
    refuse,
)
from placement.spec.freezes import TimeZone
from placement.spec.policies import Placement
from placement.spec.run import Run, Variable
from placement.spec.schedules import Cron, Schedule

DEFAULT_TIMEOUT = 3_600.0
# The fields of `run` that are about a process that keeps running.
ONLY_FOR_SERVICES = (
    *("hooks", "port", "ports", "container_port", "publish", "volumes", "health", "liveness"),
    *("image_health", "active", "ok_to_stop", "release"),
)

if TYPE_CHECKING:
    _WithFrom = Document
else:
    # `from` is a keyword, so a class body cannot declare it. With an alias, every piece of code
    # that reads a document's fields by name would need to know both names.
    _source = Field(None, description="The service whose last good revision it runs.")
    _WithFrom = create_model("_WithFrom", __base__=Document, **{"from": (Name | None, _source)})


class Job(_WithFrom):
    """A command that runs to completion, by hand or on a schedule."""

    kind: Literal["Job"] = "Job"
    project: Name = "default"
    app: Name | None = Field(None, description="It is promoted with this app's services.")
    needs: Items[Name] = Field((), description="It waits for these, and may use their addresses.")
    command: Command | None = Field(None, description="With `from`: what to run. No shell.")
    env: Entries[Variable, Setting] = Field({}, description="With `from`: more variables.")
    run: Run | None = None
    count: Annotated[Positive, Field(le=limits.TASKS)] | None = Field(
        None, description="How many times each run starts it, side by side. Absent: once."
    )
    per_host: Annotated[Positive, Field(le=limits.PER_HOST)] | None = Field(
        None, description="How many times each run starts it on every eligible host."
    )
    schedule: Cron | None = Field(None, description="In cron's five fields. Absent: only by hand.")
    time_zone: TimeZone = Field("UTC", description="Of the schedule.")
    paused: bool = Field(False, description="The schedule starts nothing. It still runs by hand.")
    timeout: Duration = Field(DEFAULT_TIMEOUT, description="For each attempt.")
    retries: Annotated[Count, Field(le=limits.RETRIES)] = Field(
        0, description="How often it is started again after a failure."
    )
    priority: Priority = Field(
        0, description="A higher one gets room first, and evicts lower services."
    )
    resources: Resources = Field({}, description="Absent with `from`: the service's.")
    placement: Annotated[Annotated[Name, TEXT] | Annotated[Placement, MAPPING], TEXT_OR_MAPPING] = (
        Field(Placement(), description="A policy's name, or its fields. Absent: as in `from`.")
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.from_service) == bool(self.run):
            refuse("from", "Give either from or run.")
        if self.from_service and not self.command:
            refuse("command", "Is required with from.")
        for name in ("command", "env") if self.run else ():
            if getattr(self, name):
                refuse(name, f"Only used with from. Write it as run.{name}.")
        for name in ONLY_FOR_SERVICES:
            if getattr(self.run, name, None):
                refuse(f"run.{name}", "Only a service has this. A job runs to completion.")
        if self.from_service and len(self.model_dump_json(include={"command", "env"})) > limits.RUN:
            refuse("env", f"Larger than {limits.RUN >> 20} MiB.")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.count and self.per_host:
            refuse("per_host", "Cannot be combined with count.")
        if not self.timeout:
            refuse("timeout", "Must be above 0.")
        if "instances" in self.resources:
            refuse("resources.instances", "Is a capacity of hosts; each task takes one.")
        return self

    @property
    def from_service(self) -> str | None:
        """Its `from`."""
        return getattr(self, "from")

    @property
    def own_run(self) -> Run:
        """What the job itself says about its process: its `run`, or its `command` and `env`."""
        return self.run or Run.model_construct(command=self.command, env=self.env)

    @property
    def run_prefix(self) -> str:
        """What the paths of the fields of `own_run` begin with."""
        return "run." if self.run else ""

    @property
    def active_schedule(self) -> Schedule | None:
        """None while nothing starts it but a person."""
        return (
            Schedule(self.schedule, self.time_zone) if self.schedule and not self.paused else None
        )

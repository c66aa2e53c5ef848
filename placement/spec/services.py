"""What runs, and how many of it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from placement.spec import limits
from placement.spec.checks import UrlPath
from placement.spec.fields import (
    MAPPING,
    TEXT,
    TEXT_OR_MAPPING,
    Count,
    Document,
    Duration,
    Entries,
    HostName,
    Integer,
    Items,
    Line,
    Name,
    Positive,
    Priority,
    Resources,
    SignedAmount,
    Text,
    Value,
    refuse,
)
from placement.spec.policies import Placement, RolloutStrategy
from placement.spec.run import Run
from placement.spec.scaling_target import ScalingTarget


class Adjustment(Value):
    """A named change of the count, for an alarm to trigger."""

    name: Name
    by: SignedAmount | None = Field(None, description="A number or a percentage, up or down.")
    to: Count | None = None
    min_step: Positive | None = Field(None, description="The least that a percentage changes.")
    cooldown: Duration | None = Field(None, description="Absent: that of `scaling`.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.given("by", "to")) != 1:
            refuse("", "Give either by or to.")
        if self.min_step and not isinstance(self.by, str):
            refuse("min_step", "Only used with a percentage.")
        return self


class Scaling(Value):
    min: Count = 0
    max: Count = limits.COUNT
    cooldown: Duration = 0.0
    adjustments: Items[Adjustment] = ()
    target: ScalingTarget | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min > self.max:
            refuse("min", f"Cannot be above max, {self.max}.")
        if len({each.name for each in self.adjustments}) < len(self.adjustments):
            refuse("adjustments", "Two have the same name.")
        if self.target and self.max == limits.COUNT:
            refuse("max", f"A target needs a limit, below {limits.COUNT:,}.")
        if self.target and self.target.cpu and not self.min:
            refuse(
                "min", "Must be at least 1 with a cpu target, which needs an instance to measure."
            )
        return self

    def clamp(self, count: int) -> int:
        return max(self.min, min(count, self.max))


class ReplaceLost(Value):
    replace_after: Duration = 120.0


class Expose(Value):
    host: HostName
    aliases: tuple[HostName, ...] = Field(
        (), max_length=limits.ALIASES, description="More host names for the same route."
    )
    path: UrlPath | None = Field(None, description="Only requests under this prefix.")
    certificate: bool = Field(False, description="Serve HTTPS, with a certificate by ACME.")
    sticky: bool = Field(False, description="A cookie keeps each visitor on one revision.")

    @model_validator(mode="after")
    def _each_name_once(self) -> Self:
        if len({name.lower() for name in (self.host, *self.aliases)}) <= len(self.aliases):
            refuse("aliases", "Repeats a host name.")
        return self


class OtherRevision(Value):
    number: Positive
    run: Run | None = None
    resources: Resources = {}
    restarts: Integer = Field(0, description="Revisions that differ in this never update in place.")


class ServiceSnapshot(Value):
    """What a server knew about a service when it wrote a snapshot."""

    revisions: Items[OtherRevision] = Field(
        (), fail_fast=True, description="The last good one, and those in use."
    )
    last_revision: Count = 0
    last_good: Positive | None = None
    last_instance: Annotated[Integer, Field(ge=0, le=limits.QUANTITY)] = 0
    step: Count = 0
    approved: Count = 0
    wave: Count = 0
    size: Annotated[Integer, Field(ge=0, le=limits.QUANTITY)] = 0
    keep_serving: bool = False
    held: bool = False
    urgent: bool = False
    rebalance: bool = False
    failed_hosts: Entries[HostName, Positive] = Field(
        {}, description="By host, the revision that is kept off it because it kept failing there."
    )


class Service(Document):
    """What to run, how many, where, and how it changes."""

    kind: Literal["Service"] = "Service"
    project: Name = "default"
    app: Name | None = Field(None, description="Services of one app are released together.")
    needs: Items[Name] = Field((), description="It changes after these, once they are available.")
    count: Count | None = Field(None, description="Absent: as it is, or scaling.min.")
    per_host: Annotated[Count, Field(le=limits.PER_HOST)] | None = None
    scaling: Scaling | None = None
    placement: Annotated[Annotated[Name, TEXT] | Annotated[Placement, MAPPING], TEXT_OR_MAPPING] = (
        Field(Placement(), description="A policy's name, or its fields.")
    )
    rollout: Annotated[
        Annotated[Name, TEXT] | Annotated[RolloutStrategy, MAPPING], TEXT_OR_MAPPING
    ] = Field(RolloutStrategy(), description="A policy's name, or its fields.")
    when_lost: Annotated[
        Annotated[Literal["wait"], TEXT] | Annotated[ReplaceLost, MAPPING], TEXT_OR_MAPPING
    ] = ReplaceLost()
    priority: Priority = Field(
        0, description="A higher one gets room first, and evicts lower ones."
    )
    stateful: bool = Field(False, description="Keeps its host and data, and never runs twice.")
    unmanaged: bool = Field(False, description="The scheduler leaves it alone.")
    resources: Resources = {}
    run: Run | None = Field(None, description="Absent: placement only.")
    expose: Expose | None = None
    revision: Positive | None = Field(None, description="In snapshots. A server ignores it.")
    snapshot: ServiceSnapshot | None = Field(None, description="In snapshots. A server ignores it.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.per_host is not None and (others := self.given("count", "scaling")):
            refuse("per_host", f"Cannot be combined with {others[0]}.")
        if self.expose and not (self.run and self.run.port):
            refuse("expose", "Needs run.port, to route to.")
        if "instances" in self.resources:
            refuse("resources.instances", "Is a capacity of hosts; each instance takes one.")
        target = self.scaling_target
        if target and target.cpu and self.run and not self.resources.get("cpu"):
            refuse("scaling.target.cpu", "Is a share of resources.cpu, so that must be given.")
        return self

    @property
    def scaling_target(self) -> ScalingTarget | None:
        return self.scaling.target if self.scaling else None


class Secret(Document):
    """Written, never read back."""

    kind: Literal["Secret"] = "Secret"
    project: Name = "default"
    value: Text | None = Field(None, repr=False, exclude=True, description="Absent: as it is.")


class Instance(Document):
    """One placed copy of a service. Only snapshots hold these."""

    kind: Literal["Instance"] = "Instance"
    name: Line
    project: Name = "default"
    service: Name
    host: HostName
    revision: Positive | None = Field(None, description="Absent: the service's.")
    ready: bool = True
    just_ready: bool = Field(False, description="It has not been ready for min_ready yet.")
    active: bool = Field(False, description="The leader of an active/standby service.")
    goal: Literal["run", "halt", "remove"] = Field("run", description="Stopped in place, or going.")
    previous: Positive | None = Field(None, description="The revision that it is still replacing.")
    retires: Line = Field("", description="The instance that it was added to take over from.")
    restart: bool = Field(False, description="Someone has asked for its restart.")


class KeptFolder(Value):
    instance: Line
    host: HostName
    state: Literal["kept", "missing", "moving", "found", "unused"] = "kept"


class KeptData(Document):
    """The data that hosts keep for the service of this name. Only snapshots hold these."""

    kind: Literal["KeptData"] = "KeptData"
    project: Name = "default"
    folders: tuple[KeptFolder, ...] = Field((), max_length=limits.COUNT, fail_fast=True)

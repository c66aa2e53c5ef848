"""Projects, groups, hosts and their agents."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar, Literal, Self, TypedDict

from django.db import models

from placement.engine.state.values import HostFacts
from placement.models.base import Stored, choices
from placement.spec import inventory as spec

MOST_INSTANCES = 110  # on a host whose agent reports no limit


class Project(Stored):
    grants = models.JSONField(default=list, blank=True)
    quota = models.JSONField(default=dict, blank=True)
    max_priority = models.PositiveIntegerField(default=0)


class InProject(Stored):
    name = models.CharField(max_length=100)
    project = models.ForeignKey(Project, models.PROTECT, related_name="+")

    related: ClassVar[tuple[str, ...]] = ("project",)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_%(class)s")]


class HostGroup(Stored):
    selector = models.JSONField(null=True, blank=True)
    projects = models.ManyToManyField(Project, blank=True, related_name="groups")
    exclusive = models.BooleanField(default=False)

    @classmethod
    def rows(cls) -> models.QuerySet[Self]:
        return super().rows().prefetch_related("projects")

    def values(self) -> dict[str, Any]:
        return super().values() | {"projects": sorted(each.name for each in self.projects.all())}


class Host(Stored):
    name = models.CharField(max_length=250, unique=True)
    address = models.CharField(max_length=253, blank=True)
    group = models.ForeignKey(HostGroup, models.PROTECT, "hosts", null=True, blank=True)
    labels = models.JSONField(default=dict, blank=True)
    taints = models.JSONField(default=list, blank=True)
    capacity = models.JSONField(default=dict, blank=True)
    scores = models.JSONField(default=dict, blank=True)
    state = models.CharField(max_length=12, choices=choices(spec.HostState), default="active")
    shared = models.BooleanField(default=False)

    tainted_at = models.JSONField(default=list, editable=False)  # a time for each taint
    halt = models.BooleanField(default=False, editable=False)  # maintenance stops its instances
    patching = models.BooleanField(default=False, editable=False)  # it has its turn in a rollout

    related = ("group", "agent")

    @property
    def joined(self) -> "Agent | None":
        return getattr(self, "agent", None)

    @property
    def reachable(self) -> bool:
        return not self.joined or self.joined.reachable

    @property
    def known_address(self) -> str:
        return self.address or (self.joined.address if self.joined else "")

    def facts(self, document: spec.Host) -> HostFacts:
        tainted_at = dict(zip(document.taints, self.tainted_at, strict=False)) or UNTAINTED
        if not (agent := self.joined):
            return HostFacts(
                agent=False, tainted_at=tainted_at, halt=self.halt, patching=self.patching
            )
        return HostFacts(
            reachable=agent.reachable,
            lost_at=agent.lost_at,
            capacity=_shared_capacity(*agent.capacity.items()),
            tainted_at=tainted_at,
            halt=self.halt,
            patching=self.patching,
            version=agent.version,
            features=_shared_features(*agent.features),
            root=agent.root is not False,
        )


# Most hosts have the same facts as many others. A copy for each would take 5 kB.
UNTAINTED: Mapping[spec.Taint, float] = {}


@lru_cache(maxsize=64)
def _shared_features(*features: str) -> frozenset[str]:
    return frozenset(features)


@lru_cache(maxsize=256)
def _shared_capacity(*reported: tuple[str, int]) -> Mapping[str, int]:
    return {"instances": MOST_INSTANCES} | dict(reported)


class RivalMachine(TypedDict):
    """Another seat that has used an agent's credential."""

    seat: str
    address: str
    since: float
    same_machine: bool  # by its own account
    concurrent: bool  # the seat's holder was heard while it ran
    # new: it may yet turn out to be a reboot. waiting: for an administrator.
    state: Literal["new", "waiting", "refused"]


ANY_JOB = "*"


class Agent(models.Model):
    """What a host's agent has told us. It stands beside the host, where no edit reaches it."""

    # It outlives a deleted host, to be told to stop what it runs.
    host = models.OneToOneField(Host, models.SET_NULL, null=True, related_name="agent")
    credential_digest = models.CharField(max_length=64, unique=True)
    joined_at = models.DateTimeField()
    join_token = models.ForeignKey("Token", models.SET_NULL, "+", null=True)
    address = models.CharField(max_length=253, blank=True)
    # What `address` was when orders were last held, which after a restore is the backup's.
    address_when_held = models.CharField(max_length=253, db_default="")
    capacity = models.JSONField(default=dict)
    # The first agents report none of these three.
    version = models.CharField(max_length=64, blank=True)
    features = models.JSONField(default=list)
    root = models.BooleanField(null=True)
    outdated = models.BooleanField(default=False)  # it speaks another version of the protocol
    asked_labels = models.JSONField(default=dict)  # beyond its join token, until someone answers

    # The agent's name for the machine that it is on. It lasts across reboots, unlike the seat.
    machine = models.CharField(max_length=64, blank=True)
    claims = models.JSONField(default=list)
    seat = models.CharField(max_length=64, blank=True)
    sequence = models.BigIntegerField(default=0)  # of the seat's last report
    seen_at = models.FloatField()
    reachable = models.BooleanField(default=True)
    # From when `when_lost` counts. Null on an unreachable host while most hosts are silent.
    lost_at = models.FloatField(null=True)
    declared_lost = models.BooleanField(default=False)  # by an administrator

    orders_version = models.BigIntegerField(db_index=True)
    # What it runs that no instance accounts for, as {instance: [start, state, port]}. One with a
    # former address has that as a fourth item.
    strays = models.JSONField(default=dict)
    evicting = models.BooleanField(default=False)  # a person has ordered its strays to stop
    # The jobs, as project/name, of which it runs a task that the server gave up or never knew.
    # From a restore until its next report, that may be ANY_JOB.
    stray_jobs = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"agent of {self.host or 'a deleted host'}"

    @classmethod
    def of_hosts(cls) -> "models.QuerySet[Agent]":
        """Without those that were dismissed, or whose hosts were deleted."""
        return cls.objects.filter(host__isnull=False)

    @property
    def rivals(self) -> list[RivalMachine]:
        """The claims that are known to come from other machines."""
        return [claim for claim in self.claims if claim["state"] != "new"]

"""Services, their revisions and their instances."""

from collections.abc import Mapping
from typing import Any, Self

from django.db import models
from django.utils.functional import cached_property

from placement import clock
from placement.engine.reconcile.service_status import UNSCHEDULED, ServicePhase
from placement.engine.state import values as engine
from placement.models.base import Ids
from placement.models.inventory import Host, InProject
from placement.models.policies import PlacementPolicy, RolloutPolicy
from placement.spec.fields import Ref
from placement.spec.run import Run
from placement.spec.units import parse_quantity

POLICY_KINDS = {"placement": "PlacementPolicy", "rollout": "RolloutPolicy"}
FACTS = (
    "revision",
    "last_revision",
    "last_good",
    "last_instance",
    "held",
    "skip_steps",
    "rebalance",
    "deleted",
)


class Service(InProject):
    app = models.CharField(max_length=100, null=True, blank=True)  # noqa: DJ001
    needs = models.JSONField(default=list, blank=True)
    count = models.PositiveIntegerField(null=True, blank=True)
    per_host = models.PositiveIntegerField(null=True, blank=True)
    scaling = models.JSONField(null=True, blank=True)
    placement_policy = models.ForeignKey(PlacementPolicy, models.SET_NULL, "services", null=True)
    placement = models.JSONField(default=dict, blank=True)  # used when no policy is named
    rollout_policy = models.ForeignKey(RolloutPolicy, models.SET_NULL, "services", null=True)
    rollout = models.JSONField(default=dict, blank=True)
    when_lost = models.JSONField(default=dict, blank=True)
    priority = models.IntegerField(default=0)
    stateful = models.BooleanField(default=False)
    unmanaged = models.BooleanField(default=False)
    expose = models.JSONField(null=True, blank=True)
    # The revision to reach, with a copy of what it holds.
    revision = models.PositiveIntegerField(default=1)
    resources = models.JSONField(default=dict, blank=True)
    run = models.JSONField(null=True, blank=True)

    # engine.state.values.ServiceFacts explains these.
    last_revision = models.PositiveIntegerField(default=1)
    last_good = models.PositiveIntegerField(null=True)
    last_instance = models.BigIntegerField(default=0)
    position = models.JSONField(default=dict)
    held = models.BooleanField(default=False)
    skip_steps = models.BooleanField(default=False)
    rebalance = models.BooleanField(default=False)
    deleted = models.BooleanField(default=False)
    claims = models.JSONField(default=list)
    failed_hosts = models.JSONField(default=dict)  # {host: {"revision": number, "until": time}}
    earlier_needs = models.JSONField(default=list)  # of [revision, names]

    # `scheduler.addresses` keeps these: by needed service, what is filled in for it, and the
    # revisions that had processes when one of those addresses moved.
    addresses = models.JSONField(default=dict)
    stale_revisions = models.JSONField(default=list)
    lists = models.JSONField(default=list)  # the services whose `InstanceList` its instances get

    cooldown_until = models.FloatField(default=0)
    due_at = models.FloatField(null=True, db_index=True)
    head_start = models.PositiveSmallIntegerField(default=0, editable=False)  # see `store.urgency`
    # Seconds between the report of a ready instance and the next pass. See `scheduler.pacing`.
    ready_delay = models.FloatField(default=0, editable=False)
    wants_room = models.BooleanField(default=False)
    # Its last step depended on other services, so any change to the fleet brings another pass.
    reads_others = models.BooleanField(default=False, db_index=True)
    status = models.JSONField(default=dict)  # see `service_status`
    traffic = models.JSONField(null=True, editable=False)  # a `Split`, while it has weights
    # Rises whenever anything shown about it may have changed, its instances and rollouts included.
    touched = models.BigIntegerField(default=0)

    related = ("project", "placement_policy", "rollout_policy")

    class Meta(InProject.Meta):
        indexes = [
            models.Index(fields=["id"], condition=models.Q(wants_room=True), name="wanting_room")
        ]

    @classmethod
    def rows(cls) -> models.QuerySet[Self]:
        return super().rows().filter(deleted=False)

    @classmethod
    def columns_for(cls, document: Any, plain: dict[str, Any], ids: Ids) -> dict[str, Any]:
        columns = super().columns_for(document, plain, ids)
        for field, kind in POLICY_KINDS.items():
            columns[f"{field}_policy_id"] = None
            if isinstance(name := columns[field], str):
                columns |= {field: {}, f"{field}_policy_id": ids[Ref(kind, document.project, name)]}
        return columns

    @staticmethod
    def columns_for_facts(facts: engine.ServiceFacts) -> dict[str, Any]:
        nested: dict[str, Any] = {
            "position": facts.position.plain(),
            "claims": [c.plain() for c in facts.claims],
        }
        nested["earlier_needs"] = [[number, names] for number, names in facts.earlier_needs.items()]
        return {name: getattr(facts, name) for name in FACTS} | nested

    def values(self) -> dict[str, Any]:
        policies = {field: getattr(self, f"{field}_policy") for field in POLICY_KINDS}
        named = {field: policy.name for field, policy in policies.items() if policy}
        return super().values() | named | {"revision": None}

    def facts(self, revisions: Mapping[int, engine.Revision]) -> engine.ServiceFacts:
        known = {name: getattr(self, name) for name in FACTS}
        known["claims"] = tuple(map(engine.Claim.from_plain, self.claims))
        known["failed_hosts"] = {host: each["revision"] for host, each in self.failed_hosts.items()}
        known["earlier_needs"] = dict(self.earlier_needs)
        return engine.ServiceFacts(
            revisions=revisions, position=engine.RolloutPosition(**self.position), **known
        )

    @property
    def due(self) -> bool:
        return self.due_at is not None and self.due_at <= clock.now()

    @property
    def pending(self) -> bool:
        """Whether a pass is owed, so that `status` may be out of date."""
        return self.due or self.status.get("phase") == ServicePhase.PASS_FAILED

    @property
    def figures(self) -> dict[str, Any]:
        """Its status, with something to show before its first pass."""
        return self.status or UNSCHEDULED | dict.fromkeys(("asked", "wanted"), self.count or 0)

    @cached_property
    def key(self) -> engine.Key:
        return engine.Key(self.project.name, self.name)


class Revision(models.Model):
    service = models.ForeignKey(Service, models.CASCADE, "revisions", db_index=False)
    number = models.PositiveIntegerField()
    run = models.JSONField(null=True)
    resources = models.JSONField(default=dict)
    secrets = models.JSONField(default=dict)  # the version of each that it pins
    restarts = models.PositiveIntegerField(default=0)
    # Of its image. Empty until the first host has pulled it, and null if it pins none.
    digest = models.CharField(max_length=140, null=True)  # noqa: DJ001
    good = models.BooleanField(default=False)  # it was once rolled out whole
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["service", "number"], name="one_revision")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    def value(self, document: Any = None) -> engine.Revision:
        """A `document` that is known to have the same `run` and `resources` saves parsing them."""
        if document:
            return engine.Revision(
                self.number, document.run, document.resources, self.secrets, self.restarts
            )
        return engine.Revision(
            self.number,
            Run.model_validate(self.run) if self.run else None,
            {name: parse_quantity(name, text) for name, text in self.resources.items()},
            self.secrets,
            self.restarts,
        )


class InstanceQuerySet(models.QuerySet["Instance"]):
    def with_readiness(self) -> Self:
        """Adds `ready`. This is `Fleet.ready`, for rows."""
        unready = models.Q(ready_at=None) | models.Q(host__agent__reachable=False)
        return self.annotate(ready=models.Case(models.When(unready, then=False), default=True))

    def listed(self) -> Self:
        """Those to send traffic to. When most hosts fall silent at once, theirs stay listed."""
        return self.filter(ready_at__isnull=False, host__agent__lost_at=None)


class Instance(models.Model):
    """engine.state.values.Instance explains the fields that it shares with this row."""

    service = models.ForeignKey(Service, models.CASCADE, "instances", db_index=False)
    host = models.ForeignKey(Host, models.CASCADE, "instances")
    name = models.CharField(max_length=128)
    revision = models.PositiveIntegerField()
    previous = models.PositiveIntegerField(null=True)
    # Reports about any other start are ignored. Empty when there is nothing to start.
    start = models.CharField(max_length=64, blank=True)
    goal = models.CharField(max_length=6, db_default="run")
    retires = models.CharField(max_length=128, db_default="")
    why = models.TextField(db_default="")
    refusing_until = models.FloatField(db_default=0)
    restart = models.BooleanField(db_default=False)
    version = models.BigIntegerField(db_index=True)

    # `pending` until its agent reports one of the protocol's states.
    state = models.CharField(max_length=10, db_default="pending")
    started_at = models.FloatField(null=True)  # when its start's first process was reported
    ready_at = models.FloatField(null=True)  # null too from the moment that it is told to stop
    active = models.BooleanField(db_default=False)
    port = models.PositiveIntegerField(null=True)
    ports = models.JSONField(null=True)  # the number of each named port, if it has any
    # Where it listens, if its agent's address has changed since it started.
    former_address = models.CharField(max_length=253, db_default="")
    failures = models.PositiveIntegerField(db_default=0)
    message = models.TextField(db_default="")

    # The version of the write that unlisted it, for as long as its stop is held.
    unlisted_in = models.BigIntegerField(null=True)
    # The version of the other services' lists that its process uses, if it uses any.
    list_version = models.BigIntegerField(null=True)
    reload_failed = models.BooleanField(db_default=False)

    ready: bool  # see `with_readiness`

    objects = InstanceQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["service", "name"], name="one_instance")]
        indexes = [
            models.Index(
                fields=["service", "unlisted_in"],
                condition=models.Q(unlisted_in__isnull=False),
                name="held_stops",
            )
        ]

    def __str__(self) -> str:
        return self.name


class InstanceList(models.Model):
    """A service's instances that are fit for traffic, while other services' files list them."""

    service = models.OneToOneField(Service, models.CASCADE, related_name="instance_list")
    instances = models.JSONField(default=list)  # each as a `spec.instance_lists.Listed`
    version = models.BigIntegerField()  # of the write that last changed it

    def __str__(self) -> str:
        return f"instances of service {self.service_id}"


class Ask(models.Model):
    """A question to an agent: may this instance be taken out, and is its successor at hand?"""

    # No constraint, so that instances can be deleted in bulk. The service's next pass tidies up.
    instance = models.OneToOneField(Instance, models.DO_NOTHING, db_constraint=False)
    service = models.ForeignKey(Service, models.CASCADE, "asks")
    token = models.CharField(max_length=32)
    revision = models.PositiveIntegerField(null=True)  # to fetch
    verdict = models.CharField(max_length=10, blank=True)
    message = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.token


class LogTail(models.Model):
    """The end of an instance's log, which its agent sends while someone is reading."""

    instance = models.OneToOneField(Instance, models.DO_NOTHING, db_constraint=False)
    wanted_until = models.FloatField()
    end = models.BigIntegerField(null=True)  # null until the agent has answered
    text = models.TextField(blank=True)
    times = models.JSONField(null=True)  # places in the log, each with when it was printed

    def __str__(self) -> str:
        return f"log of instance {self.instance_id}"

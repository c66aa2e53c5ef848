"""Rollouts, and the record of how each one went."""

from typing import Any, Self

from django.db import models

from placement.engine.reconcile.service_status import UNSCHEDULED
from placement.engine.rollout.states import Hold, Phase, RolloutState
from placement.models.services import Service


class RolloutQuerySet(models.QuerySet["Rollout"]):
    def under_way(self) -> Self:
        return self.filter(ended_at=None)

    def latest_of(self, services: Any) -> Self:
        """The last rollout of each of these services."""
        by_service = Rollout.objects.filter(service__in=services).values("service_id")
        return self.filter(id__in=by_service.annotate(last=models.Max("id")).values("last"))


class Rollout(models.Model):
    class Kind(models.TextChoices):
        DEPLOY = "deploy"
        RESTART = "restart"
        UNDO = "undo"

    service = models.ForeignKey(Service, models.CASCADE, "rollouts")
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.DEPLOY)
    revision = models.PositiveIntegerField()
    from_revision = models.PositiveIntegerField(null=True)
    replaces = models.JSONField(default=list)  # the revisions that instances ran when it began
    author = models.CharField(max_length=200)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    # `RolloutState` explains these. Only `store.rollouts.fire` changes them.
    state = models.CharField(max_length=12, default="progressing")
    waiting_for = models.CharField(max_length=10, blank=True)
    message = models.TextField(blank=True)
    cause = models.TextField(blank=True)
    reverting_to = models.PositiveIntegerField(null=True)
    needs_person = models.BooleanField(default=False)  # cleared when a later rollout begins

    batch = models.BigIntegerField(default=0)  # the same for the rollouts of one apply
    # False until it may begin: see `scheduler.needs`.
    needs_met = models.BooleanField(default=True)
    # The service's other fields as they were before the same edit, for a rollback to restore.
    fields_before = models.JSONField(default=dict)
    freeze_override = models.TextField(blank=True)  # the reason why it may go on during a freeze

    # The policy's steps and how far it got, kept here so that history outlasts policy edits.
    steps = models.JSONField(default=list)
    step = models.PositiveIntegerField(default=0)
    wave = models.PositiveIntegerField(default=0)
    counts = models.JSONField(default=dict)  # as in its service's status
    approvals = models.JSONField(default=list)  # of {step, by, at}
    gates = models.JSONField(default=list)  # of {step, name, verdict, message, at}: the last tries
    gates_due_at = models.FloatField(null=True)
    comparisons = models.JSONField(default=list)  # what `compare` gates keep between their looks
    watch_until = models.FloatField(null=True)  # set while those go on after its success
    regression = models.TextField(blank=True)  # what they found then

    # The deadline's clock runs (`deadline_at`) or stands still (`deadline_left`).
    deadline_at = models.FloatField(null=True)
    deadline_left = models.FloatField(null=True)
    best = models.PositiveIntegerField(default=0)  # the most new instances available so far
    failures_since = models.DateTimeField()

    objects = RolloutQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["service"], condition=models.Q(ended_at=None), name="one_rollout_at_a_time"
            )
        ]

    def __str__(self) -> str:
        return f"rollout of revision {self.revision}"

    @property
    def current(self) -> RolloutState:
        phase, hold = Phase(self.state), Hold(self.waiting_for)
        return RolloutState(phase, hold, self.message, self.cause, self.reverting_to)

    @property
    def under_way(self) -> bool:
        return self.ended_at is None

    @property
    def paused(self) -> bool:
        return self.state == Phase.PAUSED

    @property
    def figures(self) -> dict[str, Any]:
        """Its counts or, before its first pass, its service's."""
        if self.counts or not self.under_way:
            return UNSCHEDULED | self.counts
        return self.service.figures | {"updated": 0, "updated_available": 0}

    @property
    def going_back(self) -> bool:
        """It heads for code that is known to be good, past steps, gates and freezes."""
        return self.kind == self.Kind.UNDO or self.reverting_to is not None


class Frame(models.Model):
    """A moment of a rollout, for its chart and its replay."""

    MOST_BLOCKS = 200

    rollout = models.ForeignKey(Rollout, models.CASCADE, "frames")
    at = models.FloatField()
    step = models.PositiveIntegerField()
    old = models.PositiveIntegerField()
    new = models.PositiveIntegerField()  # of the rollout's revision, even during a rollback
    available = models.PositiveIntegerField()
    floor = models.PositiveIntegerField()
    asked = models.PositiveIntegerField(null=True)  # null in frames from older versions
    message = models.TextField()
    # [name, host, revision, starting | failing | ready | stopping] each. Empty above MOST_BLOCKS.
    blocks = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.message


class Failure(models.Model):
    """The last failure of one start. It outlasts the instance, and so a rollback."""

    service = models.ForeignKey(Service, models.CASCADE, "failures", db_index=False)
    start = models.CharField(max_length=64)
    instance = models.CharField(max_length=128)
    host = models.CharField(max_length=250)
    revision = models.PositiveIntegerField()
    message = models.TextField()
    exit = models.IntegerField(null=True)
    output = models.TextField(blank=True)
    at = models.DateTimeField()
    streak = models.PositiveIntegerField(default=1)  # see `service_status.Restarted`

    class Meta:
        constraints = [models.UniqueConstraint(fields=["service", "start"], name="one_failure")]

    def __str__(self) -> str:
        return f"{self.instance} on {self.host} failed: {self.message}"

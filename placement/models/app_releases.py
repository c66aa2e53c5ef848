"""The services of one app that changed together, and how far each has got."""

from django.db import models

from placement.engine.rollout.members import MemberState
from placement.models.inventory import Project
from placement.models.rollouts import Rollout
from placement.models.services import Service
from placement.spec.fields import Ref


class AppRelease(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, "+", db_index=False)
    app = models.CharField(max_length=100)
    author = models.CharField(max_length=200)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, db_index=True)

    # These follow its members' rollouts. Only `store.app_releases` changes them.
    state = models.CharField(max_length=12, default="progressing")
    waiting_for = models.CharField(max_length=10, blank=True)
    outcome = models.CharField(max_length=12, default="running")
    message = models.TextField(blank=True)
    cause = models.TextField(blank=True)  # set once it rolls back

    # Each member passes this many of its steps that ask for approval.
    approved = models.PositiveIntegerField(default=0)
    approved_by = models.CharField(max_length=200, blank=True)

    class Meta:
        indexes = [models.Index(fields=["project", "app"], name="releases_of_app")]

    def __str__(self) -> str:
        return f"release {self.id} of {self.app}"

    @property
    def ref(self) -> Ref:
        return Ref("App", self.project.name, self.app)

    @property
    def under_way(self) -> bool:
        return self.ended_at is None


class ReleaseMember(models.Model):
    """One service's part in a release. It outlasts the service."""

    release = models.ForeignKey(AppRelease, models.CASCADE, "members")
    name = models.CharField(max_length=100)
    service = models.ForeignKey(Service, models.SET_NULL, "+", null=True)
    rollout = models.ForeignKey(Rollout, models.SET_NULL, "memberships", null=True)
    undo = models.ForeignKey(Rollout, models.SET_NULL, "undone_memberships", null=True)
    stage = models.PositiveIntegerField()  # from 0
    after = models.JSONField(default=list)  # the names of the members that it needs
    revision = models.PositiveIntegerField()
    # What going back restores. `from_revision` is null for a first deploy.
    from_revision = models.PositiveIntegerField(null=True)
    fields_before = models.JSONField(default=dict)

    state = models.CharField(max_length=12, default="waiting")
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["stage", "name"]

    def __str__(self) -> str:
        return self.name

    @property
    def member_state(self) -> MemberState:
        return MemberState(self.state)

"""Releases of apps, to list, steer and wait for."""

from typing import Annotated, Any

from pydantic import Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.response import Response

from dashboard.api import shapes
from dashboard.api.base import Numbered, route, single_page
from dashboard.api.inputs import Listing, Lookup
from dashboard.api.schema import PageOf
from dashboard.api.serializers import many
from dashboard.api.waiting import WaitParams, wait_for
from placement.engine.rollout.members import MemberState
from placement.engine.rollout.states import Phase
from placement.models import AppRelease, ReleaseMember
from placement.operations import app_releases
from placement.operations.release_preview import MemberPreview, preview
from placement.spec.fields import Name, Positive, Value


class MemberSerializer(serializers.ModelSerializer[ReleaseMember]):
    state = serializers.ChoiceField([state.value for state in MemberState])

    class Meta:
        model = ReleaseMember
        fields = (
            *("name", "stage", "after", "state", "note"),
            *("revision", "from_revision", "rollout", "undo"),
        )


class AppReleaseSerializer(serializers.ModelSerializer[AppRelease]):
    project = serializers.CharField(source="project.name")
    members = MemberSerializer(many=True)

    class Meta:
        model = AppRelease
        fields = (
            *("id", "project", "app", "state", "waiting_for", "outcome", "message", "cause"),
            *("author", "started_at", "ended_at", "approved", "approved_by", "members"),
        )


class ReleaseFilters(Listing):
    project: Annotated[Name | None, Lookup("project__name")] = None
    app: Annotated[Name | None, Lookup("app")] = None
    state: Annotated[Phase | None, Lookup("state")] = None


class Approving(Value):
    approval: Positive | None = Field(None, description="Refuse any other. The first is 1.")


class Releases(Numbered):
    """The services of one app that changed in one apply."""

    @route(PageOf(AppReleaseSerializer))
    def list(self, given: ReleaseFilters) -> Response:
        """List them, newest first."""
        rows = app_releases.visible_releases(self.actor).prefetch_related("members")
        return self.page(rows, given, ("-id",), many(AppReleaseSerializer))

    @route(AppReleaseSerializer)
    def retrieve(self, id: str) -> Any:
        """Read one."""
        return AppReleaseSerializer(app_releases.find_release(self.actor, int(id))).data

    @action(["get"], detail=True)
    @route(shapes.Progress)
    def wait(self, id: str, given: WaitParams) -> Response:
        """Wait until it has ended, or needs a person."""
        release = app_releases.find_release(self.actor, int(id))
        watched: list[shapes.Watch] = [
            {"project": release.project.name, "name": member.name, "rollout": member.rollout_id}
            for member in release.members.exclude(rollout=None)
        ]
        return wait_for(self.actor, watched, given.timeout)

    @action(["post"], detail=True)
    @route(AppReleaseSerializer)
    def approve(self, id: str, given: Approving) -> Any:
        """Approve the waiting steps, and the same approval of the services that follow."""
        release = app_releases.approve(actor=self.actor, release_id=int(id), **given.plain())
        return AppReleaseSerializer(release).data

    @action(["post"], detail=True)
    @route(AppReleaseSerializer)
    def abort(self, id: str) -> Any:
        """Roll its services back, in reverse order."""
        return AppReleaseSerializer(app_releases.abort(actor=self.actor, release_id=int(id))).data

    @action(["post"], detail=True)
    @route(AppReleaseSerializer)
    def undo(self, id: str) -> Any:
        """Roll back an app's latest release, even after it has succeeded."""
        return AppReleaseSerializer(app_releases.undo(actor=self.actor, release_id=int(id))).data

    @abort.mapping.get
    @route(PageOf(MemberPreview))
    def preview_abort(self, id: str) -> shapes.Json:
        """List what an abort would change in each service, in order."""
        return single_page(preview(app_releases.abort, actor=self.actor, release_id=int(id)))

    @undo.mapping.get
    @route(PageOf(MemberPreview))
    def preview_undo(self, id: str) -> shapes.Json:
        """List what an undo would change in each service, in order."""
        return single_page(preview(app_releases.undo, actor=self.actor, release_id=int(id)))

"""Host rollouts, to preview, start, steer and wait for."""

from operator import itemgetter
from typing import Annotated, Any, get_args

from django.db.models import Count
from pydantic import Field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.response import Response
from typing_extensions import TypedDict

from dashboard.api.base import Numbered, route
from dashboard.api.inputs import Id, Listing, Lookup, WithPlan
from dashboard.api.schema import PageOf
from dashboard.api.serializers import many
from dashboard.api.waiting import WaitParams, hold_until
from placement.engine.patching.preview import HostRolloutPlan
from placement.engine.patching.stages import Stage
from placement.engine.rollout.states import Outcome, Phase
from placement.models import HostRollout, HostTurn, Role
from placement.operations import host_rollouts
from placement.spec.fields import HostName, Line, Value
from placement.spec.patching import HostRolloutRequest


class HostRolloutSerializer(serializers.ModelSerializer[HostRollout]):
    outcome = serializers.ChoiceField(get_args(Outcome), source="current.outcome")
    done = serializers.SerializerMethodField(help_text="It has ended, or needs a person.")
    stages = serializers.SerializerMethodField(help_text="How many of its hosts are in each.")

    class Meta:
        model = HostRollout
        fields = (
            *("id", "request", "state", "waiting_for", "outcome", "done", "message", "cause"),
            *("stages", "version", "author", "started_at", "ended_at"),
        )

    def get_done(self, rollout: HostRollout) -> bool:
        return rollout.current.outcome != "running"

    def get_stages(self, rollout: HostRollout) -> dict[str, int]:
        return dict(rollout.turns.values_list("stage").annotate(Count("id")))


class TurnSerializer(serializers.ModelSerializer[HostTurn]):
    stage = serializers.ChoiceField([stage.value for stage in Stage])

    class Meta:
        model = HostTurn
        fields = ("name", "stage", "wave", "note", "output")


class StartedHostRollout(TypedDict):
    id: int
    plan: HostRolloutPlan


class StartingHostRollout(WithPlan, HostRolloutRequest):
    pass


class HostRolloutFilters(Listing):
    state: Annotated[Phase | None, Lookup("state")] = None


class TurnFilters(Listing):
    host: Annotated[HostName | None, Lookup("name")] = None
    stage: Annotated[Stage | None, Lookup("stage")] = None


class ApprovingOutage(Value):
    version: Id | None = Field(None, description="Refuse if it has changed since this one.")


class SkippingHost(Value):
    host: HostName


class PassingFreeze(Value):
    reason: Line


class HostRollouts(Numbered):
    """Patching hosts, or upgrading their agents, a few at a time."""

    def initial(self, *arguments: Any, **options: Any) -> None:
        super().initial(*arguments, **options)
        self.actor.require(Role.ADMIN)

    @route(PageOf(HostRolloutSerializer))
    def list(self, given: HostRolloutFilters) -> Response:
        """List them, newest first."""
        rows = host_rollouts.visible(self.actor)
        return self.page(rows, given, ("-id",), many(HostRolloutSerializer))

    @route()
    def create(self, given: StartingHostRollout) -> StartedHostRollout:
        """Start one. It needs confirmation if a service must go down, or a host is left out."""
        request = HostRolloutRequest(**given.model_dump(mode="json", exclude={"confirm"}))
        rollout, plan = host_rollouts.start(
            actor=self.actor, request=request, confirm=given.confirm
        )
        return {"id": rollout.id, "plan": plan}

    @action(["post"], detail=False)
    @route()
    def preview(self, given: HostRolloutRequest) -> HostRolloutPlan:
        """Forecast one. Nothing is changed."""
        return host_rollouts.preview(actor=self.actor, request=given)

    @route(HostRolloutSerializer)
    def retrieve(self, id: str) -> Any:
        """Read one."""
        return self.read(id)

    @action(["get"], detail=True)
    @route(PageOf(TurnSerializer))
    def hosts(self, id: str, given: TurnFilters) -> Response:
        """List its hosts by name, each with the end of its command's output."""
        turns = host_rollouts.find(self.actor, int(id)).turns.all()
        return self.page(turns, given, ("name",), many(TurnSerializer))

    @action(["get"], detail=True)
    @route(HostRolloutSerializer)
    def wait(self, id: str, given: WaitParams) -> Response:
        """Wait until it has ended, or needs a person."""
        return hold_until(lambda: self.read(id), itemgetter("done"), given.timeout)

    @action(["post"], detail=True)
    @route(HostRolloutSerializer)
    def pause(self, id: str) -> Any:
        """Begin no more commands. Hosts that have not begun theirs go back into service."""
        return self.steer(host_rollouts.pause, id)

    @action(["post"], detail=True)
    @route(HostRolloutSerializer)
    def resume(self, id: str) -> Any:
        """Go on after a pause, or with the other hosts after a failure."""
        return self.steer(host_rollouts.resume, id)

    @action(["post"], detail=True)
    @route(HostRolloutSerializer)
    def abort(self, id: str) -> Any:
        """End it, once the hosts whose command has begun are back."""
        return self.steer(host_rollouts.abort, id)

    @action(["post"], detail=True)
    @route(HostRolloutSerializer)
    def approve(self, id: str, given: ApprovingOutage) -> Any:
        """Let the services that its message names go down."""
        return self.steer(host_rollouts.approve, id, version=given.version)

    @action(["post"], detail=True)
    @route(HostRolloutSerializer)
    def skip(self, id: str, given: SkippingHost) -> Any:
        """Leave a host out."""
        return self.steer(host_rollouts.skip, id, host=given.host)

    @action(["post"], detail=True, url_path="override-freeze")
    @route(HostRolloutSerializer)
    def override_freeze(self, id: str, given: PassingFreeze) -> Any:
        """Let it go on during freezes. The reason is recorded."""
        return self.steer(host_rollouts.override_freeze, id, reason=given.reason)

    def read(self, id: str) -> Any:
        return HostRolloutSerializer(host_rollouts.find(self.actor, int(id))).data

    def steer(self, operation: Any, id: str, **arguments: Any) -> Any:
        rollout = operation(actor=self.actor, rollout_id=int(id), **arguments)
        return HostRolloutSerializer(rollout).data

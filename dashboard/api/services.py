"""Services, their rollouts' controls, and the questions that they answer."""

from collections.abc import Callable
from typing import Any

from pydantic import Field
from rest_framework.decorators import action
from rest_framework.response import Response

from dashboard.api import progress, shapes, showing
from dashboard.api.base import NAME, route, single_page
from dashboard.api.documents import ProjectDocuments
from dashboard.api.inputs import Confirming, Few, InProject, Listing, ShortSelector
from dashboard.api.rollouts import show_rollout
from dashboard.api.schema import IGNORED, PageOf
from dashboard.api.serializers import (
    FailureSerializer,
    RevisionSerializer,
    RolloutSerializer,
    many,
)
from dashboard.api.usage import LastHour, last_hour
from dashboard.api.waiting import WaitParams, wait_for
from placement import clock
from placement.engine.placing import waves
from placement.engine.planning import explain, host_selection
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.errors import NotFound
from placement.models import Rollout, Service
from placement.operations import documents, rollout_previews, rollouts, scaling
from placement.operations.autoscaling import Autoscaling, autoscaling
from placement.spec.fields import Count, HostName, Line, Positive, Ref
from placement.store.cache import fleet_now


class RolloutAction(InProject):
    revision: Positive | None = Field(None, description="Refuse if it has become another.")


class Promoting(RolloutAction):
    step: Count | None = Field(None, description="From 0. Refuse if another is waiting.")


class Undoing(RolloutAction):
    to: Positive | None = Field(None, description="Absent: the last good revision.")


class FreezeOverride(RolloutAction):
    reason: Line = Field(description="Why it cannot wait. It is recorded.")


class Size(InProject):
    count: Count = Field(description="For a `per_host` service, the number on each host.")


class Resizing(Size, Confirming):
    pass


class Asking(InProject):
    host: Few[HostName] = Field((), description="Absent: all that match `selector`.")
    selector: ShortSelector | None = None
    limit: Positive | None = Field(None, description="The most verdicts to give.")


class History(Listing, InProject):
    pass


class Services(ProjectDocuments):
    """What runs, and how many of it."""

    kind = "Service"

    @action(["post"], detail=True)
    @route(RolloutSerializer)
    def pause(self, name: str, given: RolloutAction) -> Any:
        """Hold the rollout. Repair and scaling go on."""
        return self.steer(rollouts.pause, name, given)

    @action(["post"], detail=True)
    @route(RolloutSerializer)
    def resume(self, name: str, given: RolloutAction) -> Any:
        """Let a paused rollout go on. After a failure, it tries again."""
        return self.steer(rollouts.resume, name, given)

    @action(["post"], detail=True)
    @route(RolloutSerializer)
    def promote(self, name: str, given: Promoting) -> Any:
        """Approve the step that is waiting."""
        return self.steer(rollouts.promote, name, given)

    @action(["post"], detail=True, url_path="override-freeze")
    @route(RolloutSerializer)
    def override_freeze(self, name: str, given: FreezeOverride) -> Any:
        """Let the rollout go on during a freeze."""
        return self.steer(rollouts.override_freeze, name, given)

    @action(["post"], detail=True)
    @route(RolloutSerializer)
    def abort(self, name: str, given: RolloutAction) -> Any:
        """Turn the rollout back to the last good revision."""
        return self.steer(rollouts.abort, name, given)

    @action(["post"], detail=True)
    @route(RolloutSerializer)
    def undo(self, name: str, given: Undoing) -> Any:
        """Go to a good revision, past steps, gates and freezes."""
        return self.steer(rollouts.undo, name, given)

    @action(["post"], detail=True)
    @route(RolloutSerializer)
    def restart(self, name: str, given: RolloutAction) -> Any:
        """Replace every process, as an update would."""
        return self.steer(rollouts.restart, name, given)

    @abort.mapping.get
    @route()
    def preview_abort(self, name: str, given: RolloutAction) -> documents.Plan:
        """Forecast an abort."""
        return self.forecast(rollouts.abort, name, given)

    @undo.mapping.get
    @route()
    def preview_undo(self, name: str, given: Undoing) -> documents.Plan:
        """Forecast an undo."""
        return self.forecast(rollouts.undo, name, given)

    @restart.mapping.get
    @route()
    def preview_restart(self, name: str, given: RolloutAction) -> documents.Plan:
        """Forecast a restart."""
        return self.forecast(rollouts.restart, name, given)

    @action(["post"], detail=True)
    @route()
    def scale(self, name: str, given: Resizing) -> shapes.Acted:
        """Set the count, which `scaling` bounds."""
        key = self.find(name, given).key
        outcome = scaling.scale(actor=self.actor, key=key, count=given.count, confirm=given.confirm)
        return _acted(key, outcome)

    @scale.mapping.get
    @route()
    def preview_scale(self, name: str, given: Size) -> documents.Plan:
        """Forecast setting the count."""
        key = self.find(name, given).key
        return scaling.preview_scale(actor=self.actor, key=key, count=given.count)

    @action(["get"], detail=True)
    @route()
    def autoscaling(self, name: str, given: InProject) -> Autoscaling:
        """Show what its scaling target last measured, and the figures behind its latest changes."""
        return autoscaling(actor=self.actor, service=self.find(name, given))

    @action(["post"], detail=True, url_path=f"adjustments/(?P<adjustment>{NAME})")
    @route(body=IGNORED)
    def adjust(self, name: str, adjustment: str, given: Confirming) -> shapes.Acted:
        """Make a named adjustment. The body is ignored, so an alarm can post its own."""
        key = self.find(name, given).key
        outcome = scaling.adjust(actor=self.actor, key=key, name=adjustment, confirm=given.confirm)
        return _acted(key, outcome)

    @action(["post"], detail=True)
    @route()
    def rebalance(self, name: str, given: InProject) -> shapes.Acted:
        """Make the fewest moves that restore the spread and even out the hosts."""
        key = self.find(name, given).key
        scaling.rebalance(actor=self.actor, key=key)
        return _acted(key, "Rebalancing.")

    @rebalance.mapping.get
    @route()
    def preview_rebalance(self, name: str, given: InProject) -> documents.Plan:
        """Forecast the moves of a rebalance."""
        return scaling.preview_rebalance(actor=self.actor, key=self.find(name, given).key)

    @action(["get"], detail=True)
    @route(shapes.Progress)
    def wait(self, name: str, given: WaitParams) -> Response:
        """Wait until its latest rollout has ended or needs a person, and it has settled."""
        service = self.find(name, given)
        latest = list(service.rollouts.order_by("-id").values_list("id", flat=True)[:1])
        watched = progress.watches([service.key], started=latest)
        return wait_for(self.actor, watched, given.timeout)

    @action(["get"], detail=True)
    @route(PageOf(RevisionSerializer))
    def revisions(self, name: str, given: History) -> Response:
        """List its revisions, newest first."""
        rows = self.find(name, given).revisions.all()
        return self.page(rows, given, ("-number",), many(RevisionSerializer))

    @action(["get"], detail=True)
    @route(PageOf(FailureSerializer))
    def failures(self, name: str, given: History) -> Response:
        """List how its instances failed, with their last lines, newest first."""
        rows = self.find(name, given).failures.all()
        return self.page(rows, given, ("-id",), many(FailureSerializer))

    @action(["get"], detail=True)
    @route()
    def usage(self, name: str, given: InProject) -> LastHour:
        """Read the cpu and memory that its instances used in each minute of the last hour."""
        return last_hour(self.find(name, given).id)

    @action(["get"], detail=True)
    @route(PageOf(waves.Decision))
    def decisions(self, name: str, given: InProject) -> shapes.Json:
        """List its hosts in pages of 100, wave by wave, for outside tools to act on."""
        return single_page(waves.decisions(*self.in_fleet(name, given)))

    @action(["get"], detail=True)
    @route(PageOf(waves.Wave))
    def waves(self, name: str, given: InProject) -> shapes.Json:
        """List its hosts in the order in which an update reaches them."""
        return single_page(waves.waves(*self.in_fleet(name, given)))

    @action(["get"], detail=True)
    @route(shapes.Explanation)
    def why(self, name: str, given: Asking) -> shapes.Json:
        """Count the hosts left after each filter, and give each host's verdict."""
        fleet, key = self.in_fleet(name, given)
        for host in given.host:
            self.actor.find(Ref("Host", "", host))
        hosts = (
            given.host or host_selection.select_hosts(fleet, given.selector or "")[: given.limit]
        )
        return {
            "status": showing.service_status(self.find(name, given)),
            "funnel": explain.funnel(fleet, key, clock.now()),
            "hosts": explain.verdicts(fleet, key, clock.now(), hosts),
        }

    def find(self, name: str, given: InProject) -> Service:
        return self.actor.find(self.ref(name, given))

    def in_fleet(self, name: str, given: InProject) -> tuple[Fleet, Key]:
        key, fleet = self.find(name, given).key, fleet_now()
        if not fleet.wants(key):
            raise NotFound(f"Service {name} has just been deleted.")
        return fleet, key

    def steer(self, operation: Callable[..., Rollout], name: str, given: RolloutAction) -> Any:
        return show_rollout(self.actor, operation(**self.arguments(name, given)).id)

    def forecast(
        self, operation: Callable[..., Rollout], name: str, given: RolloutAction
    ) -> documents.Plan:
        return rollout_previews.preview(operation, **self.arguments(name, given))

    def arguments(self, name: str, given: RolloutAction) -> dict[str, Any]:
        key = Key(given.project_name, name)
        return {"actor": self.actor, "key": key} | given.model_dump(exclude={"project"})


def _acted(key: Key, message: str) -> shapes.Acted:
    return {"message": message, "services": progress.watches([key], named=[key])}

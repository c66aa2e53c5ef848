"""Rollouts, to list and to wait for."""

from typing import Annotated, Any

from django.db.models import F, QuerySet
from rest_framework.decorators import action
from rest_framework.response import Response

from dashboard.api import shapes
from dashboard.api.base import Numbered, route
from dashboard.api.inputs import PROJECT, Listing, Lookup, OfServices
from dashboard.api.schema import PageOf
from dashboard.api.serializers import (
    ReleaseCommandSerializer,
    RolloutSerializer,
    many,
)
from dashboard.api.waiting import WaitParams, wait_for
from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.engine.rollout.states import Phase
from placement.models import Rollout, Task


class RolloutFilters(OfServices):
    state: Annotated[Phase | None, Lookup("state")] = None
    ended: bool | None = None


class Rollouts(Numbered):
    """Each attempt to bring a service to a revision."""

    @route(PageOf(RolloutSerializer))
    def list(self, given: RolloutFilters) -> Response:
        """List them, newest first."""
        rows = rollouts(self.actor)
        if given.ended is not None:
            rows = rows.filter(ended_at__isnull=not given.ended)
        return self.page(rows, given, ("-id",), many(RolloutSerializer))

    @route(RolloutSerializer)
    def retrieve(self, id: str) -> Any:
        """Read one."""
        return show_rollout(self.actor, int(id))

    @action(["get"], detail=True)
    @route(shapes.Progress)
    def wait(self, id: str, given: WaitParams) -> Response:
        """Wait until it has ended, or needs a person."""
        shown = show_rollout(self.actor, int(id))
        return wait_for(self.actor, [watch_of(shown)], given.timeout)

    @action(["get"], detail=True)
    @route(PageOf(ReleaseCommandSerializer))
    def releases(self, id: str, given: Listing) -> Response:
        """List the runs of its release command, with their output, newest first."""
        rollout = first_or_not_found(rollouts(self.actor).filter(id=id), f"Rollout {id}")
        rows = Task.objects.filter(job_run__rollout=rollout)
        return self.page(
            rows.select_related("host"), given, ("-id",), many(ReleaseCommandSerializer)
        )


def rollouts(actor: Actor) -> QuerySet[Any]:
    rows = actor.within(Rollout.objects.all(), PROJECT)
    return rows.annotate(
        project=F(PROJECT),
        service_name=F("service__name"),
        split=F("service__traffic"),
        expose=F("service__expose"),
    )


def show_rollout(actor: Actor, number: int) -> Any:
    return RolloutSerializer(
        first_or_not_found(rollouts(actor).filter(id=number), f"Rollout {number}")
    ).data


def watch_of(rollout: Any) -> shapes.Watch:
    return {"project": rollout["project"], "name": rollout["service"], "rollout": rollout["id"]}

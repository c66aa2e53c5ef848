"""Instances, their logs and usage, restarting them, and moving stateful ones."""

from dataclasses import asdict
from typing import Annotated, Any

from django.db.models import F, QuerySet
from pydantic import Field
from rest_framework.decorators import action
from rest_framework.response import Response

from dashboard.api import progress, shapes
from dashboard.api.base import Routes, route
from dashboard.api.inputs import PROJECT, Id, InProject, Lookup, OfServices
from dashboard.api.rendering import JsonWithAmounts
from dashboard.api.schema import PageOf
from dashboard.api.usage import LastHour, last_hour
from dashboard.display.usage import add_usage
from placement import clock
from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.agent_api import logs
from placement.models import Instance
from placement.operations import moves
from placement.operations.instances import restart_instance, restart_message
from placement.spec.fields import HostName, Line
from placement.store.addresses import INSTANCE_ADDRESS
from placement.store.usage import Start

COLUMNS = (
    *("name", "service__name", "host__name", "revision", "ready", "port", "ports", "state"),
    *("goal", "active", "failures", "message", "why", "started_at", "restart"),
    *Start._fields,  # for finding its usage
)


class InstanceFilters(OfServices):
    name: Annotated[Line | None, Lookup("name")] = None
    host: Annotated[HostName | None, Lookup("host__name")] = None
    ready: Annotated[bool | None, Lookup("ready")] = None
    state: Annotated[Line | None, Lookup("state")] = None


class Reading(InProject):
    after: Id = Field(0, description="The `end` of the last answer, to get only what follows.")
    timestamps: bool = Field(False, description="Put the time, in UTC, before each line.")


class Restarting(InProject):
    cancel: bool = Field(False, description="Withdraw a restart that is still waiting.")


class Moving(InProject):
    to: HostName = Field(description="The host that is to have it.")


class Instances(Routes):
    """The placed copies of services."""

    renderer_classes = (JsonWithAmounts,)

    @route(PageOf(shapes.Instance))
    def list(self, given: InstanceFilters) -> Response:
        """List them, oldest first."""
        return self.page(instances(self.actor), given, ("id",), _shown)

    @route(shapes.Instance)
    def retrieve(self, name: str, given: InProject) -> Any:
        """Read one."""
        return _shown([self._find(name, given)])[0]

    @action(["get"], detail=True)
    @route(shapes.Log)
    def logs(self, name: str, given: Reading) -> shapes.Json:
        """Read the end of its log. While `pending`, its host has been asked: try again."""
        return asdict(
            logs.read_log(
                actor=self.actor,
                project=given.project_name,
                name=name,
                after=given.after,
                timestamps=given.timestamps,
            )
        )

    @action(["get"], detail=True)
    @route()
    def usage(self, name: str, given: InProject) -> LastHour:
        """Read the cpu and memory that it used in each minute of the last hour."""
        row = self._find(name, given)
        return last_hour(row["service_id"], row["id"])

    @action(["post"], detail=True)
    @route()
    def restart(self, name: str, given: Restarting) -> shapes.Acted:
        """Restart it, as soon as its service's budget allows."""
        asked = restart_instance(
            actor=self.actor, project=given.project_name, name=name, cancel=given.cancel
        )
        message, key = restart_message(asked), asked.service.key
        return {"message": message, "services": progress.watches([key])}

    @action(["post"], detail=True)
    @route(moves.Move)
    def move(self, name: str, given: Moving) -> shapes.Json:
        """Stop a stateful instance, so that you can copy its data to another host."""
        return asdict(moves.begin_move(to=given.to, **self._about(name, given)))

    @move.mapping.get
    @route(moves.Move)
    def read_move(self, name: str, given: InProject) -> shapes.Json:
        """Read its move. Copy the data once the `state` is `copying`."""
        return asdict(moves.read_move(**self._about(name, given)))

    @action(["post"], detail=True, url_path="finish-move")
    @route(moves.Move)
    def finish_move(self, name: str, given: InProject) -> shapes.Json:
        """Say that the data has been copied. The instance then starts on its new host."""
        return asdict(moves.finish_move(**self._about(name, given)))

    @action(["post"], detail=True, url_path="cancel-move")
    @route(moves.Move)
    def cancel_move(self, name: str, given: InProject) -> shapes.Json:
        """Start it again where it was."""
        return asdict(moves.cancel_move(**self._about(name, given)))

    def _find(self, name: str, given: InProject) -> Any:
        rows = instances(self.actor).filter(name=name, **{PROJECT: given.project_name})
        return first_or_not_found(rows, f"Instance {name}")

    def _about(self, name: str, given: InProject) -> dict[str, Any]:
        return {"actor": self.actor, "project": given.project_name, "instance": name}


def _shown(rows: list[shapes.Json]) -> list[shapes.Json]:
    add_usage(rows)
    for row in rows:
        row["service"], row["host"] = row["service__name"], row["host__name"]
        row["started_at"] = row["started_at"] and clock.moment(row["started_at"])
    names = tuple(shapes.Instance.__annotations__)
    return [{name: row[name] for name in names} for row in rows]


def instances(actor: Actor) -> QuerySet[Any]:
    """As plain values: building four models a row would take most of a list's time."""
    return actor.within(Instance.objects.with_readiness(), PROJECT).values(
        *COLUMNS, project=F(PROJECT), address=INSTANCE_ADDRESS
    )

"""The history: who did what, and what happened."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field
from rest_framework.response import Response

from dashboard.api.base import Numbered, route
from dashboard.api.inputs import Id, Listing, Lookup
from dashboard.api.schema import PageOf
from dashboard.api.serializers import (
    EventSerializer,
)
from placement.access.lookups import first_or_not_found
from placement.models import Event
from placement.spec.fields import HostName, Line, Name
from placement.spec.freezes import Moment


class EventFilters(Listing):
    project: Annotated[Name | None, Lookup("project")] = None
    kind: Annotated[Line | None, Lookup("kind__iexact")] = None
    name: Annotated[Line | None, Lookup("name")] = None
    service: Name | None = None
    host: HostName | None = None
    type: Annotated[Line | None, Lookup("type__startswith")] = Field(
        None, description="Or its beginning, such as `rollout.`"
    )
    actor: Annotated[Line | None, Lookup("actor")] = None
    after: Annotated[Id | None, Lookup("id__gt")] = Field(None, description="An event's id.")
    since: Annotated[Moment | None, Lookup("at__gte")] = None


class Events(Numbered):
    """Who did what, and what happened."""

    @route(PageOf(EventSerializer))
    def list(self, given: EventFilters) -> Response:
        """List them, newest first."""
        rows = self.actor.events()
        for kind, name in (("Service", given.service), ("Host", given.host)):
            rows = rows.filter(kind=kind, name=name) if name else rows
        return self.page(rows, given, ("-id",), self.shown)

    @route(EventSerializer)
    def retrieve(self, id: str) -> Any:
        """Read one."""
        return self.shown([first_or_not_found(self.actor.events().filter(id=id), f"Event {id}")])[0]

    def shown(self, events: Sequence[Event]) -> Any:
        return [
            each | {side: self.actor.redacted(each[side]) for side in ("before", "after")}
            for each in EventSerializer(events, many=True).data
        ]

"""The data that hosts keep for stateful instances."""

from typing import Annotated, Any, Literal

from rest_framework.response import Response
from rest_framework.serializers import (
    CharField,
    ChoiceField,
    DateTimeField,
    ModelSerializer,
)
from typing_extensions import TypedDict

from dashboard.api.base import Numbered, route
from dashboard.api.inputs import Listing, Lookup, WithPlan
from dashboard.api.schema import PageOf
from dashboard.api.serializers import many
from placement import models
from placement.operations import kept_data
from placement.spec.fields import HostName, Line, Name


class KeptDataSerializer(ModelSerializer[models.KeptData]):
    path = CharField()
    state = ChoiceField(kept_data.STATES)
    last_used_at = DateTimeField(allow_null=True)

    class Meta:
        model = models.KeptData
        ref_name = "DataFolder"  # KeptData is the kind of document in a snapshot
        fields = (
            *("id", "project", "service", "instance", "host", "path", "size", "last_used_at"),
            *("state", "moving_to", "error"),
        )


class DataFilters(Listing):
    project: Annotated[Name | None, Lookup("project")] = None
    service: Annotated[Name | None, Lookup("service")] = None
    instance: Annotated[Line | None, Lookup("instance")] = None
    host: Annotated[HostName | None, Lookup("host")] = None
    state: Annotated[Literal[*kept_data.STATES] | None, Lookup("state")] = None  # type: ignore[valid-type]


class DataDeleted(TypedDict):
    message: str


class Data(Numbered):
    """The folders that hosts keep for stateful instances, running or not."""

    @route(PageOf(KeptDataSerializer))
    def list(self, given: DataFilters) -> Response:
        """List them, oldest first."""
        rows = kept_data.visible_data(self.actor)
        return self.page(rows, given, ("id",), many(KeptDataSerializer))

    @route(KeptDataSerializer)
    def retrieve(self, id: str) -> Any:
        """Read one."""
        return KeptDataSerializer(kept_data.find_data(self.actor, int(id))).data

    @route()
    def destroy(self, id: str, given: WithPlan) -> DataDeleted:
        """Delete one from its host, or give up on one that is gone. It always needs `confirm`."""
        message = kept_data.delete_data(actor=self.actor, data_id=int(id), confirm=given.confirm)
        return {"message": message}

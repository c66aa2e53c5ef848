"""Rows that are only ever read. Their fields come from the models."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypedDict

from rest_framework import serializers
from rest_framework.serializers import CharField, ModelSerializer, SlugRelatedField

from dashboard.display.traffic import current_split
from placement import clock, models
from placement.engine.rollout.states import Phase


def many(serializer: type[serializers.BaseSerializer[Any]]) -> Callable[[list[Any]], Any]:
    return lambda rows: serializer(rows, many=True).data


class Traffic(TypedDict):
    shares: dict[str, float]  # percentages, by revision
    preview: str | None  # for the header Berth-Preview
    preview_url: str | None


class RolloutSerializer(ModelSerializer[models.Rollout]):
    project = CharField()
    service = CharField(source="service_name")
    state = serializers.ChoiceField([phase.value for phase in Phase])
    tally = serializers.JSONField(source="counts")
    traffic = serializers.SerializerMethodField()
    watch_until = serializers.SerializerMethodField()

    class Meta:
        model = models.Rollout
        ref_name = "ServiceRollout"  # a service's inline policy is the schema's Rollout
        fields = (
            *("id", "project", "service", "revision", "state", "waiting_for", "message", "cause"),
            *("kind", "from_revision", "reverting_to", "author", "started_at", "ended_at"),
            *(
                "steps",
                "step",
                "wave",
                "tally",
                "approvals",
                "gates",
                "needs_person",
                "freeze_override",
            ),
            *("traffic", "watch_until", "regression"),
        )

    def get_traffic(self, rollout: Any) -> Traffic | None:
        if not (rollout.expose and (split := current_split(rollout, rollout.split))):
            return None
        return {
            "shares": {str(n): round(100 * split.share(n), 1) for n in split.weights},
            "preview": split.preview or None,
            "preview_url": split.preview_link(rollout.expose),
        }

    def get_watch_until(self, rollout: models.Rollout) -> datetime | None:
        return clock.moment(rollout.watch_until) if rollout.watch_until else None


class RevisionSerializer(ModelSerializer[models.Revision]):
    class Meta:
        model = models.Revision
        fields = ("number", "good", "author", "created_at", "run", "resources", "secrets", "digest")


class FailureSerializer(ModelSerializer[models.Failure]):
    class Meta:
        model = models.Failure
        fields = ("instance", "host", "revision", "at", "message", "exit", "output")


class ReleaseCommandSerializer(ModelSerializer[models.Task]):
    host: Any = SlugRelatedField(slug_field="name", read_only=True, allow_null=True)

    class Meta:
        model = models.Task
        ref_name = "ReleaseRun"
        fields = ("host", "state", "started_at", "exit", "output")


class EventSerializer(ModelSerializer[models.Event]):
    class Meta:
        model = models.Event
        fields = (
            *("id", "at", "type", "actor", "kind", "project", "name", "message"),
            *("before", "after", "batch"),
        )

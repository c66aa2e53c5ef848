"""Documents about the outside servers that Berth may call."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from placement.spec.fields import (
    Document,
    Items,
    Line,
    Name,
    Text,
    Url,
    origin_of,
)


class Origin(Document):
    """A server that gates and webhooks may call."""

    kind: Literal["Origin"] = "Origin"
    url: Annotated[Url, AfterValidator(origin_of)]


class Webhook(Document):
    """Tells another system about events."""

    kind: Literal["Webhook"] = "Webhook"
    url: Url | None = Field(None, repr=False, exclude=True, description="Written, never read back.")
    secret: Text | None = Field(
        None, repr=False, exclude=True, description="Signs each call. Never read back."
    )
    format: Literal["json", "slack", "discord", "mattermost"] = "json"
    events: Items[Line] = Field(
        (
            "rollout.*",
            "host.*",
            "service.troubled",
            "service.recovered",
            "token.expiring",
            "job.failed",
            "job.missed",
            "installation.behind",
        ),
        description="Globs over event types.",
    )
    projects: Items[Name] = Field((), description="Absent: every project.")

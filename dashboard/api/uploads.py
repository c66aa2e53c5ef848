"""Artifacts that the server stores for its hosts."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from dashboard.api import inputs
from dashboard.api.base import Routes, route
from dashboard.api.schema import BYTES
from placement.operations import uploads
from placement.spec.artifacts import Sha256
from placement.spec.fields import Integer


class Announcement(inputs.InProject):
    sha256: Sha256
    size: Annotated[Integer, Field(description="In bytes.")]


class UploadState(TypedDict):
    sha256: str
    stored: bool


class Uploads(Routes):
    """What `berth apply` sends for an artifact's `path`. Each belongs to one project."""

    lookup_field = "sha256"
    lookup_value_regex = "[0-9A-Fa-f]{64}"

    @route()
    def create(self, given: Announcement) -> UploadState:
        """Ask whether an upload is needed. One that is stored is kept for at least another day."""
        stored = uploads.announce(
            actor=self.actor,
            project=given.project_name,
            sha256=given.sha256,
            size=given.size,
        )
        return {"sha256": given.sha256.lower(), "stored": stored}

    @route(body=BYTES)
    def update(self, sha256: str, given: inputs.InProject) -> UploadState:
        """Upload the content that has this digest."""
        uploads.upload(
            actor=self.actor,
            project=given.project_name,
            sha256=sha256,
            size=inputs.content_length(self.request),
            read=self.request._request.read,
        )
        return {"sha256": sha256.lower(), "stored": True}

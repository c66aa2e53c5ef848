"""The caller: who they are, and their own sessions and tokens."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from rest_framework.response import Response

from dashboard.api.base import Numbered, Routes, route, single_page
from dashboard.api.inputs import Listing
from dashboard.api.schema import PageOf
from dashboard.api.serializers import many
from dashboard.api.tokens import TokenSerializer
from placement.access.actors import RANK
from placement.access.sessions import BrowserSession
from placement.errors import NotFound
from placement.operations import own_access
from placement.operations.users import Assignment

ROLE_OF_RANK: dict[int, Any] = {rank: str(role) for role, rank in RANK.items()}


class Caller(BaseModel):
    name: str = Field(description="As events show it.")
    user: str | None = Field(description="Who is signed in, or owns the token.")
    roles: list[Assignment]
    token_id: int | None
    expires_at: datetime | None = Field(description="The token's.")


class Me(Routes):
    """The caller."""

    @route(Caller)
    def list(self) -> Any:
        """Say who is calling, and which roles they hold now."""
        actor, token = self.actor, self.actor.token
        return Caller(
            name=actor.name,
            user=actor.user.username if actor.user else None,
            roles=[
                Assignment(role=ROLE_OF_RANK[rank], project=project or None)
                for project, rank in sorted(actor.ranks.items())
            ],
            token_id=token.pk if token else None,
            expires_at=token.expires_at if token else None,
        ).model_dump(mode="json")


class OwnTokens(Numbered):
    """The tokens of the person who is signed in, or has used `berth login`."""

    @route(PageOf(TokenSerializer))
    def list(self, given: Listing) -> Response:
        """List your own, newest first."""
        return self.page(own_access.own_tokens(self.actor), given, ("-id",), many(TokenSerializer))

    @route(TokenSerializer)
    def destroy(self, id: str) -> Any:
        """Revoke one of your own."""
        return TokenSerializer(own_access.revoke_own_token(actor=self.actor, token_id=int(id))).data


class OwnSessions(Routes):
    """The browsers in which that person is signed in."""

    lookup_field = "id"

    @route(PageOf(BrowserSession))
    def list(self) -> Any:
        """List your own, all on one page."""
        return single_page([vars(each) for each in own_access.own_sessions(self.actor)])

    @route(BrowserSession)
    def destroy(self, id: str) -> Any:
        """Sign one of your browsers out."""
        for session in own_access.own_sessions(self.actor):
            if session.id == id:
                own_access.end_own_session(actor=self.actor, session_id=id)
                return vars(session)
        raise NotFound(f"Session {id} does not exist.")

"""Tokens, for scripts and for joining hosts."""

from typing import Annotated, Any

from rest_framework.response import Response
from rest_framework.serializers import CharField, ListField, ModelSerializer, SlugRelatedField

from dashboard.api.base import Numbered, route
from dashboard.api.inputs import Listing, Lookup
from dashboard.api.schema import PageOf
from dashboard.api.serializers import many
from placement import models
from placement.access.lookups import first_or_not_found
from placement.operations import tokens
from placement.spec.access import TokenRequest
from placement.spec.fields import Line, Name


class TokenSerializer(ModelSerializer[models.Token]):
    project: Any = SlugRelatedField(slug_field="name", read_only=True, allow_null=True)
    group: Any = SlugRelatedField(slug_field="name", read_only=True, allow_null=True)
    owner: Any = SlugRelatedField(slug_field="username", read_only=True, allow_null=True)

    class Meta:
        model = models.Token
        fields: tuple[str, ...] = (
            *("id", "name", "role", "project", "group", "labels", "max_uses", "uses", "valid"),
            *("author", "owner", "parent", "proxy"),
            *("created_at", "expires_at", "revoked_at", "used_at"),
        )


class NewTokenSerializer(TokenSerializer):
    token = CharField()
    warnings = ListField(child=CharField(), required=False)

    class Meta(TokenSerializer.Meta):
        fields = (*TokenSerializer.Meta.fields, "token", "warnings")


class TokenFilters(Listing):
    project: Annotated[Name | None, Lookup("project__name")] = None
    name: Annotated[Line | None, Lookup("name")] = None


class Tokens(Numbered):
    """Credentials for scripts, and for joining hosts."""

    @route(PageOf(TokenSerializer))
    def list(self, given: TokenFilters) -> Response:
        """List them, newest first."""
        return self.page(tokens.visible_tokens(self.actor), given, ("-id",), many(TokenSerializer))

    @route(TokenSerializer)
    def retrieve(self, id: str) -> Any:
        """Read one, without its text."""
        rows = tokens.visible_tokens(self.actor).filter(id=id)
        return TokenSerializer(first_or_not_found(rows, f"Token {id}")).data

    @route(NewTokenSerializer, creates=True)
    def create(self, given: TokenRequest) -> Response:
        """Create one. Only this answer holds its text."""
        token, text = tokens.create_token(actor=self.actor, request=given)
        answer = {**TokenSerializer(token).data, "token": text}
        if warnings := list(tokens.warnings(token, given)):
            answer["warnings"] = warnings
        return Response(answer, 201)

    @route(TokenSerializer)
    def destroy(self, id: str) -> Any:
        """Revoke one, and the tokens that it made."""
        return TokenSerializer(tokens.revoke_token(actor=self.actor, token_id=int(id))).data

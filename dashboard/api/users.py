"""Users and their roles."""

from datetime import datetime
from typing import Any

from django.contrib.auth.models import User
from pydantic import BaseModel, Field
from rest_framework.response import Response

from dashboard.api import inputs
from dashboard.api.base import Routes, route
from dashboard.api.documents import merge_patch
from dashboard.api.schema import PageOf
from placement.access.lookups import first_or_not_found
from placement.operations import users
from placement.spec.documents import parse_value


class UserStatus(BaseModel):
    last_login: datetime | None
    issuer: str | None = Field(description="The provider that they sign in through, if any.")
    subject: str | None = Field(description="The provider's id for them.")


class StoredUser(BaseModel):
    username: str
    disabled: bool
    roles: list[users.Assignment]
    status: UserStatus


def shown(user: User) -> dict[str, Any]:
    account, identity = users.account_of(user), users.identity_of(user)
    status = UserStatus(
        last_login=user.last_login,
        issuer=identity.issuer if identity else None,
        subject=identity.subject if identity else None,
    )
    return StoredUser(**account.model_dump(), status=status).model_dump(mode="json")


class Users(Routes):
    """People who sign in, and their roles. A password is written, and never read back."""

    lookup_value_regex = r"[\w.@+-]+"

    @route(PageOf(StoredUser))
    def list(self, given: inputs.Listing) -> Response:
        """List them by name."""
        rows = users.visible_users(self.actor)
        return self.page(rows, given, ("username",), lambda found: map(shown, found))

    @route(StoredUser)
    def retrieve(self, name: str) -> Any:
        """Read one."""
        return shown(self._find(name))

    @route(StoredUser, body=users.Account, creates=True)
    def create(self) -> Response:
        """Create one, with a password."""
        account = parse_value(users.Account, self._body())
        return Response(shown(users.save_user(actor=self.actor, account=account)), 201)

    @route(StoredUser, body=users.Account)
    def update(self, name: str) -> Any:
        """Replace one. Without a password, the one that is set stays."""
        user = self._find(name)
        account = parse_value(users.Account, {"username": name} | self._body())
        return shown(users.save_user(actor=self.actor, account=account, user_id=user.pk))

    @route(StoredUser, body=dict[str, Any])
    def partial_update(self, name: str) -> Any:
        """Change some fields, as a JSON merge patch. A list of roles replaces all of them."""
        user = self._find(name)
        stored = users.account_of(user).plain()
        account = parse_value(users.Account, merge_patch(stored, self._body()))
        return shown(
            users.save_user(actor=self.actor, account=account, user_id=user.pk, based_on=stored)
        )

    @route(StoredUser)
    def destroy(self, name: str) -> Any:
        """Delete one, and end their sessions and tokens."""
        user = self._find(name)
        answer = shown(user)
        users.delete_users(actor=self.actor, user_ids=[user.pk])
        return answer

    def _find(self, name: str) -> User:
        return first_or_not_found(
            users.visible_users(self.actor).filter(username=name), f"User {name}"
        )

    def _body(self) -> dict[str, Any]:
        """Without `status`, so that what was read can be sent back."""
        return {k: v for k, v in inputs.mapping(self.request).items() if k != "status"}

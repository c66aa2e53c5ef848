"""People who sign in, and their roles."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import Prefetch, Q, QuerySet
from pydantic import Field

from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.access.sessions import end_sessions
from placement.access.usernames import users_named
from placement.errors import Conflict, Outdated
from placement.models import Identity, Membership, Role
from placement.operations.tokens import revoke_owned
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Items, Line, Name, Ref, Value
from placement.store.writing import Write, writing


class Assignment(Value):
    role: Literal["viewer", "operator", "admin"]
    project: Name | None = Field(None, description="Absent: everywhere.")

    def __str__(self) -> str:
        return f"{self.role} of {self.project}" if self.project else f"{self.role} everywhere"


class Account(Value):
    username: Line
    password: Line | None = Field(None, repr=False, exclude=True)
    disabled: bool = Field(False, description="Cannot sign in. Their sessions and tokens end.")
    roles: Items[Assignment] = ()


def visible_users(actor: Actor) -> QuerySet[User]:
    actor.require(Role.ADMIN)
    return User.objects.select_related("identity").prefetch_related(
        Prefetch("memberships", Membership.objects.select_related("project"))
    )


def identity_of(user: User) -> Identity | None:
    return getattr(user, "identity", None)


def account_of(user: Any) -> Account:
    held = {
        (each.project.name if each.project else "", each.role) for each in user.memberships.all()
    }
    if user.is_superuser:
        held.add(("", Role.ADMIN.value))
    roles = tuple(Assignment(role=role, project=project or None) for project, role in sorted(held))
    return Account(username=user.username, disabled=not user.is_active, roles=roles)


def save_user(
    *, actor: Actor, account: Account, user_id: int | None = None, based_on: Any = None
) -> User:
    """Create a user, or change one. `based_on` is the plain account that the edit started from."""
    actor.require(Role.ADMIN)
    if account.password:
        actor.require_lasting("set a password")
    hashed = _hashed_password(account, required=user_id is None)  # slow, so not under the lock
    with writing(actor) as write, _keeping_an_administrator():
        user = User() if user_id is None else _find(actor, user_id)
        before = account_of(user).plain() if user.pk else None
        if based_on is not None and before not in (based_on, account.plain()):
            raise Outdated(f"{user} has changed since you opened this page. Open it again.")
        if identity_of(user):
            _refuse_provider_fields(account_of(user), account)
        if user.pk and user.is_active == account.disabled:
            # On enabling too, since stored data may hold sessions of a disabled user.
            _end_access(write, user, f"{user} was disabled")
        _rename(user, account.username)
        user.is_active = not account.disabled
        user.password = hashed or user.password
        user.is_superuser &= Assignment(role="admin") in account.roles
        try:
            user.full_clean()
        except ValidationError as error:
            raise _invalid(error, "username") from None
        user.save()
        assign_roles(actor, user, account.roles)
        user = _find(actor, user.pk)
        record_change(
            write, user.username, before, account_of(user).plain(), new_password=bool(hashed)
        )
    return user


def delete_users(*, actor: Actor, user_ids: Sequence[int]) -> None:
    users = visible_users(actor).filter(pk__in=user_ids)
    with writing(actor) as write, _keeping_an_administrator():
        for user in users:
            ref, before = Ref("User", "", user.username), account_of(user).plain()
            _end_access(write, user, f"{user} was deleted")
            write.record("user.deleted", ref, f"Deleted {ref}.", before)
        users.delete()


def _end_access(write: Write, user: User, reason: str) -> None:
    end_sessions(user)
    revoke_owned(write, user, reason)


def _refuse_provider_fields(stored: Account, wanted: Account) -> None:
    if wanted.password:
        raise Invalid(Problem("This user signs in through the provider, and has none.", "password"))
    if set(wanted.roles) != set(stored.roles):
        raise Invalid(Problem("These come from the user's groups at the provider.", "roles"))


def _rename(user: User, name: str) -> None:
    name = User.normalize_username(name)
    if name != user.username and (others := [u for u in users_named(name) if u != user]):
        raise Invalid(Problem(f"The user {others[0]} already exists.", "username"))
    user.username = name


def _find(actor: Actor, user_id: int) -> User:
    return first_or_not_found(visible_users(actor).filter(pk=user_id), f"User {user_id}")


def _hashed_password(account: Account, *, required: bool) -> str:
    if not account.password:
        if required:
            raise Invalid(Problem("Is required for a new user.", "password"))
        return ""
    try:
        validate_password(account.password, User(username=account.username))
    except ValidationError as error:
        raise _invalid(error, "password") from None
    return make_password(account.password)


def _invalid(error: ValidationError, field: str) -> Invalid:
    return Invalid(*(Problem(message, field) for message in error.messages))


def assign_roles(actor: Actor, user: User, roles: Sequence[Assignment]) -> None:
    Membership.objects.filter(user=user).delete()
    for each in dict.fromkeys(roles):
        project = actor.find(Ref("Project", "", each.project)) if each.project else None
        Membership.objects.create(user=user, role=each.role, project=project)


def record_change(
    write: Write, name: str, before: Any, after: Any, *, new_password: bool = False
) -> None:
    ref = Ref("User", "", name)
    if not before:
        write.record("user.created", ref, f"Created {ref}.", None, after)
        return
    fields = [field for field in before | after if before.get(field) != after.get(field)]
    if fields := fields + ["password"] * new_password:
        write.record("user.updated", ref, f"Updated {ref}: {', '.join(fields)}.", before, after)


@contextmanager
def _keeping_an_administrator() -> Iterator[None]:
    """Refuses a change that leaves no administrator with a password, since only such a one can
    sign in while the provider is down."""
    by_role = Q(memberships__role=Role.ADMIN, memberships__project=None)
    local = User.objects.filter(is_active=True, identity=None)
    administrators = local.filter(Q(is_superuser=True) | by_role)
    had_one = administrators.exists()
    yield
    if had_one and not administrators.exists():
        raise Conflict(
            "That would leave no administrator with a password. First give another such user "
            "the role admin everywhere."
        )

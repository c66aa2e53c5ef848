"""Who is asking, and what they may see and do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from placement.access.lookups import first_or_not_found
from placement.errors import Forbidden
from placement.models import MODELS, Event, Membership, Role, Token
from placement.spec.fields import Ref
from placement.spec.token_text import digest

RANK: dict[str, int] = {Role.VIEWER: 1, Role.OPERATOR: 2, Role.ADMIN: 3}
EVERYWHERE = ""
ADMINS_ONLY = ("Origin", "Webhook", "Token", "User", "HostRollout")  # others cannot even see these

Rows = TypeVar("Rows", bound=QuerySet[Any])


@dataclass(frozen=True)
class Actor:
    name: str
    ranks: Mapping[str, int]  # by project, or EVERYWHERE
    user: User | None = field(default=None, compare=False)  # signed in, or the token's owner
    token: Token | None = field(default=None, compare=False)

    def may(self, role: str, project: str = EVERYWHERE) -> bool:
        return max(self.ranks.get(project, 0), self.ranks.get(EVERYWHERE, 0)) >= RANK[role]

    def may_somewhere(self, role: str) -> bool:
        return max(self.ranks.values(), default=0) >= RANK[role]

    def may_edit(self, ref: Ref) -> bool:
        return self.may(*_needed_to_edit(ref))

    def may_see(self, ref: Ref) -> bool:
        if ref.kind in ADMINS_ONLY:
            return self.may(Role.ADMIN)
        project = ref.name if ref.kind == "Project" else ref.project
        return self.may(Role.VIEWER, project) if project else self.may_somewhere(Role.VIEWER)

    def require(self, role: str, project: str = EVERYWHERE) -> None:
        if not self.may(role, project):
            where = f"in project {project}" if project else "for the whole installation"
            raise Forbidden(f"This needs the role {role} {where}.")

    def require_somewhere(self, role: str) -> None:
        if not self.may_somewhere(role):
            raise Forbidden(f"This needs the role {role}.")

    def require_edit(self, ref: Ref) -> None:
        self.require(*_needed_to_edit(ref))

    def require_lasting(self, action: str) -> None:
        """Keeps a token that expires from making a credential that would outlast it."""
        if self.token and self.token.expires_at:
            raise Forbidden(
                f"A token that expires cannot {action}. That needs the dashboard, or a token "
                "that never expires."
            )

    def within(self, rows: Rows, project: str = "project__name") -> Rows:
        """The rows whose project, reached by this lookup, the actor may see."""
        return rows if self.may(Role.VIEWER) else rows.filter(**{f"{project}__in": self.ranks})

    def rows(self, kind: str) -> QuerySet[Any]:
        """The stored documents of one kind that the actor may see. The inventory is shared."""
        self.require_somewhere(Role.VIEWER)
        model: Any = MODELS[kind]
        if kind in ADMINS_ONLY:
            self.require(Role.ADMIN)
        if kind == "Project":
            return self.within(model.rows(), "name")
        if kind == "Freeze" and not self.may(Role.VIEWER):
            holds = model.rows().values_list("pk", "projects")
            ours = [pk for pk, names in holds if not names or self.ranks.keys() & names]
            return model.rows().filter(pk__in=ours)
        return self.within(model.rows()) if hasattr(model, "project") else model.rows()

    def find(self, ref: Ref) -> Any:
        """One stored document's row. What the actor may not see does not exist."""
        project = {"project__name": ref.project} if ref.project else {}
        return first_or_not_found(self.rows(ref.kind).filter(name=ref.name, **project), ref)

    def redacted(self, document: Any) -> Any:
        """Groups and freezes are shared, but the names of other projects in them are not."""
        if not document or "projects" not in document:
            return document
        seen = [name for name in document["projects"] if self.may(Role.VIEWER, name)]
        return document | {"projects": seen}

    def events(self) -> QuerySet[Event]:
        self.require_somewhere(Role.VIEWER)
        events = Event.objects.all()
        if not self.may(Role.ADMIN):
            events = events.exclude(kind__in=ADMINS_ONLY)
        if not self.may(Role.VIEWER):
            shared = Q(project="") & (~Q(kind="Project") | Q(name__in=self.ranks))
            shared &= ~Q(kind="Freeze") | Q(name__in=self.rows("Freeze").values("name"))
            events = events.filter(shared | Q(project__in=self.ranks))
        return events


BERTH = Actor("berth", {EVERYWHERE: RANK[Role.ADMIN]})  # the scheduler, and local commands


def _needed_to_edit(ref: Ref) -> tuple[str, str]:
    return (Role.OPERATOR, ref.project) if ref.project else (Role.ADMIN, EVERYWHERE)


def actor_of_user(user: Any) -> Actor:
    if user.is_superuser:
        return Actor(user.get_username(), BERTH.ranks, user)
    ranks: dict[str, int] = {}
    for project, role in Membership.objects.filter(user=user).values_list("project__name", "role"):
        where = project or EVERYWHERE
        ranks[where] = max(ranks.get(where, 0), RANK[role])
    return Actor(user.get_username(), ranks, user)


def actor_of_token(token: Token) -> Actor:
    if token.role == Role.USER:
        return replace(actor_of_user(token.owner), token=token)
    where = token.project.name if token.project else EVERYWHERE
    ranks = {where: RANK[token.role]} if token.role in RANK else {}
    if token.owner:
        ranks = _held_by_both(ranks, actor_of_user(token.owner).ranks)
    return Actor(f"token {token.name}", ranks, token.owner, token)


def _held_by_both(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    """Example: admin everywhere, and operator of shop, have operator of shop in common."""
    common = {
        where: min(max(each.get(where, 0), each.get(EVERYWHERE, 0)) for each in (first, second))
        for where in (*first, *second)
    }
    return {where: rank for where, rank in common.items() if rank}


def find_token(secret: str) -> Token | None:
    """The token with this text, unless it has ended or its owner may no longer use it."""
    token = Token.objects.select_related("project", "owner").filter(digest=digest(secret)).first()
    if not token or not token.valid:
        return None
    if owner := token.owner:
        demoted = token.role == Role.JOIN and not actor_of_user(owner).may(Role.ADMIN)
        if demoted or not owner.is_active:
            return None
    return token

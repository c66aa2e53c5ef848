"""Tokens for people, scripts, proxies and joining hosts."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from placement.access.actors import RANK, Actor
from placement.errors import Conflict, Forbidden, NotFound
from placement.models import Identity, Role, Token
from placement.spec.access import NEVER, TokenRequest
from placement.spec.fields import Ref
from placement.spec.token_text import digest, new_token_text
from placement.spec.units import format_duration, parse_duration
from placement.store.writing import Write, writing

PERSONAL_LIFETIME = timedelta(days=90)


def visible_tokens(actor: Actor) -> QuerySet[Token]:
    actor.require_somewhere(Role.ADMIN)
    tokens = Token.objects.select_related("project", "group", "owner")
    if actor.may(Role.ADMIN):
        return tokens
    managed = [project for project, rank in actor.ranks.items() if rank == RANK[Role.ADMIN]]
    return tokens.filter(project__name__in=managed)


def create_token(*, actor: Actor, request: TokenRequest, form_id: str = "") -> tuple[Token, str]:
    """The token and its text, which is not stored and cannot be shown again.

    `form_id` names one showing of a form. Sent again, as by a reload, it makes no second token.
    """
    actor.require(Role.ADMIN, request.project or "")
    shared = request.shared or request.proxy
    if shared:
        actor.require_lasting("make a token that belongs to nobody")
    text = new_token_text()
    with writing(actor) as write:
        _require_unsent(form_id)
        require_still_valid(actor)
        token = Token(
            name=request.name or f"{'proxy' if request.proxy else request.role}-{digest(text)[:6]}",
            digest=digest(text),
            role=request.role,
            project=actor.find(Ref("Project", "", request.project)) if request.project else None,
            group=actor.find(Ref("HostGroup", "", request.group)) if request.group else None,
            labels=request.labels or {},
            max_uses=request.max_uses,
            owner=None if shared else actor.user,
            parent=None if shared else actor.token,
            proxy=request.proxy,
            form_id=form_id and digest(form_id),
            author=actor.name,
            created_at=write.moment,
        )
        ends = [_asked_end(token, request), *(end for end, _ in _latest_ends(token))]
        token.expires_at = min(filter(None, ends), default=None)
        token.save()
        write.record("token.created", token.ref, f"Created the {token.role} token {token.name}.")
    return token, text


def warnings(token: Token, request: TokenRequest) -> Iterator[str]:
    """Where a new token's expiry may not be what its maker meant."""
    if request.expires and request.lacks_unit:
        meant = format_duration(parse_duration(request.expires))
        yield f"expires: {request.expires} counts seconds, so it means {meant}. Days are like 30d."
    if request.expires and token.expires_at != _asked_end(token, request):
        end, reason = min(_latest_ends(token))
        yield f"It expires at {end:%Y-%m-%d %H:%M} UTC, sooner than asked: {reason}."


def _asked_end(token: Token, request: TokenRequest) -> datetime | None:
    if request.expires is None:
        return token.created_at + PERSONAL_LIFETIME if token.owner else None
    if request.expires == NEVER:
        return None
    return token.created_at + timedelta(seconds=parse_duration(request.expires))


def _latest_ends(token: Token) -> Iterator[tuple[datetime, str]]:
    """The times that a token may not outlast, each with its reason."""
    if token.parent and token.parent.expires_at:
        yield token.parent.expires_at, "a token never outlasts the one that made it"
    # Berth hears nothing when the provider removes a person, so their tokens must end anyway.
    if token.owner and Identity.objects.filter(user=token.owner).exists():
        yield token.created_at + PERSONAL_LIFETIME, "that is the most with single sign-on"


def _require_unsent(form_id: str) -> None:
    if form_id and (made := Token.objects.filter(form_id=digest(form_id)).first()):
        raise Conflict(
            f"This form has already made the token {made.name}, whose text is shown only once. "
            "If you have not copied it, revoke it and make another."
        )


def require_still_valid(actor: Actor) -> None:
    """Call it under the write lock, so that nothing is made just after its maker was ended."""
    revoked = actor.token and not Token.objects.valid().filter(pk=actor.token.pk).exists()
    if actor.user:
        actor.user.refresh_from_db(fields=["is_active"])
    if revoked or (actor.user and not actor.user.is_active):
        raise Forbidden("Your access has just ended.")


def revoke_token(*, actor: Actor, token_id: int, among: QuerySet[Token] | None = None) -> Token:
    """`among` are the tokens that it may be. By default, those that the actor administers."""
    with writing(actor) as write:
        rows = (visible_tokens(actor) if among is None else among).filter(pk=token_id)
        if not rows.exists():
            raise NotFound(f"Token {token_id} does not exist.")
        _revoke(write, list(rows.filter(revoked_at=None)))
        return rows.get()


def revoke_owned(write: Write, user: Any, reason: str) -> None:
    _revoke(write, list(Token.objects.valid().filter(owner=user)), reason)


def descendants(tokens: list[Token]) -> list[Token]:
    """The valid tokens that these made, and that those made in turn, other than these."""
    found, parents = [], tokens
    while parents:
        children = Token.objects.valid().filter(parent__in=parents)
        parents = list(children.exclude(pk__in=[token.pk for token in tokens]))
        found += parents
    return found


def _revoke(write: Write, tokens: list[Token], reason: str = "") -> None:
    reasons = dict.fromkeys(tokens, reason)
    reasons |= dict.fromkeys(descendants(tokens), "the token that made it was revoked")
    for token, why in reasons.items():
        token.revoked_at = write.moment
        token.save(update_fields=["revoked_at"])
        message = f"Revoked the token {token.name}" + (f", because {why}." if why else ".")
        write.record("token.revoked", token.ref, message)

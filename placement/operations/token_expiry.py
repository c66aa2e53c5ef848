"""Tokens that will soon expire although something still uses them."""

from datetime import timedelta

from django.db.models import F, Q, QuerySet

from placement import clock
from placement.access.actors import Actor
from placement.models import Role, Token
from placement.operations.tokens import visible_tokens
from placement.store.writing import writing

NOTICE = timedelta(days=7)
RECENT_USE = timedelta(days=35)  # so that a monthly job counts
SHORT_LIVED = timedelta(days=1)  # such a token is meant to end soon, so its end is not announced


def expiring_for(actor: Actor) -> list[Token]:
    """Those that the actor owns or administers, the soonest first."""
    concerned = Q(owner=actor.user) if actor.user else Q(pk__in=[])
    if actor.may_somewhere(Role.ADMIN):
        concerned |= Q(pk__in=visible_tokens(actor).values("pk"))
    return _expiring(Token.objects.filter(concerned))


def announce_expiring() -> None:
    """Records one event for each, which webhooks can pass on."""
    unannounced = Token.objects.filter(expiry_announced=False)
    if not _expiring(unannounced):
        return
    with writing() as write:
        for token in _expiring(unannounced):  # again, since every worker gets here
            token.expiry_announced = True
            write.update(token, "expiry_announced")
            end = f"{token.expires_at:%Y-%m-%d %H:%M} UTC"
            message = f"The token {token.name} is in use, and expires at {end}."
            write.record("token.expiring", token.ref, message)


def _expiring(tokens: QuerySet[Token]) -> list[Token]:
    now = clock.moment()
    joins_more = Q(uses__gt=0) & (Q(max_uses=None) | Q(uses__lt=F("max_uses")))
    soon = tokens.filter(
        Q(used_at__gt=now - RECENT_USE) | joins_more,
        revoked_at=None,
        expires_at__gt=now,
        expires_at__lte=now + NOTICE,
    )
    ordered = soon.select_related("project", "owner").order_by("expires_at")
    return [token for token in ordered if _is_near_its_end(token)]


def _is_near_its_end(token: Token) -> bool:
    """Whether it is in the last third of its life. Otherwise a token that is made for a week would
    need attention at once."""
    assert token.expires_at
    lifetime = token.expires_at - token.created_at
    return lifetime > SHORT_LIVED and token.expires_at - clock.moment() <= lifetime / 3

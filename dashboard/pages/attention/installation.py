"""What needs a person in the installation itself: scheduling, proxies, webhooks and tokens."""

from collections.abc import Iterator

from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from dashboard.pages.attention.items import LOOKED_AT, Item
from placement.access.actors import Actor
from placement.agent_api import silence
from placement.engine.wording import counted, listed
from placement.models import Installation, Role, Webhook
from placement.operations.proxies import visible_proxies
from placement.operations.token_expiry import expiring_for
from placement.scheduler import stalls

FAILED_CALLS = 3  # in a row, before a webhook needs attention


def halted_scheduling(actor: Actor) -> Iterator[Item]:
    installation = Installation.objects.get()
    if stalls.stalled(installation):
        detail = (
            "No worker is making progress, so nothing is repaired or rolled out. See their logs."
        )
        yield Item("bad", "The scheduler has stalled", detail, "", "", None)
    if installation.restored:
        detail = (
            "The database is behind the hosts, after a restore or a failover that lost changes. "
            "An administrator must resume it."
        )
        url = reverse("restored") if actor.may(Role.ADMIN) else ""
        yield Item("bad", "Scheduling is held", detail, url, "Compare")
    if silence.in_outage():
        detail = (
            "That looks like a network fault, so no instance is replaced or unlisted. "
            "Check the network from the hosts to this server. "
            "If they are really off, declare them lost."
        )
        url = reverse("declare-all-lost") if actor.may(Role.ADMIN) else ""
        yield Item("bad", "Most hosts fell silent together", detail, url, "Declare lost…")


def failing_webhooks(actor: Actor) -> Iterator[Item]:
    if not actor.may(Role.ADMIN):
        return
    gave_up = Q(attempts=0) & ~Q(error="")
    failing = Webhook.objects.filter(Q(attempts__gte=FAILED_CALLS) | gave_up).order_by("name")
    for name, error, delivered in failing.values_list("name", "error", "delivered")[:LOOKED_AT]:
        title, url = f"The webhook {name} is failing", reverse("deliveries", args=[name])
        yield Item("bad", title, error, url, "See deliveries", occurrence=(error, delivered))


def silent_proxies(actor: Actor) -> Iterator[Item]:
    if not actor.may_somewhere(Role.ADMIN):
        return
    if names := [str(proxy) for proxy in visible_proxies(actor).filter(silent=True)]:
        title = f"The {'proxy' if len(names) == 1 else 'proxies'} {listed(names)} fell silent"
        detail = (
            "Instances that a silent proxy routes to are not stopped until it is back or forgotten."
        )
        yield Item("bad", title, detail, reverse("proxies"), "See proxies")


def expiring_tokens(actor: Actor) -> Iterator[Item]:
    if not (tokens := expiring_for(actor)):
        return
    one = len(tokens) == 1
    title = f"{counted(len(tokens), 'token')} in use {'expires' if one else 'expire'} soon"
    first = f"{timezone.localtime(tokens[0].expires_at):%Y-%m-%d %H:%M %Z}"
    detail = (
        f"Whatever uses {listed([token.name for token in tokens])} will be refused"
        f"{'' if one else ', the first'} from {first}. Give it a new token, and revoke the old one."
    )
    administers = actor.may_somewhere(Role.ADMIN)
    url = reverse("admin:placement_token_changelist") if administers else reverse("account")
    yield Item("warn", title, detail, url, "See tokens")

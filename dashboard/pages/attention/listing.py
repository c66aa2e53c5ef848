"""What needs a person, the most pressing first."""

from collections.abc import Iterator
from typing import NamedTuple

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from dashboard.middleware import Request
from dashboard.pages.attention import hosts, installation, services
from dashboard.pages.attention.items import LOOKED_AT, Item
from placement.access.actors import Actor
from placement.engine.state.fleet import Fleet
from placement.models import Acknowledgement, Role
from placement.operations import acknowledgements
from placement.store.cache import fleet_now

MOST_SHOWN = 6  # of each kind


class Kind(NamedTuple):
    items: Iterator[Item]
    more: str = ""  # what to call those that are not shown
    page: str = ""  # the list that has them all


def needs_attention(
    actor: Actor, fleet: Fleet
) -> tuple[list[Item], list[tuple[Item, Acknowledgement]]]:
    """The items that are open, and those that someone has acknowledged."""
    kinds = (
        Kind(installation.halted_scheduling(actor)),
        Kind(installation.silent_proxies(actor)),
        Kind(services.waiting_rollouts(actor), "rollouts", "rollouts"),
        Kind(hosts.waiting_host_rollout(actor)),
        Kind(services.troubled_services(actor), "services", "services"),
        Kind(
            services.services_with_failing_instances(actor),
            "services with failing instances",
            "services",
        ),
        Kind(services.failed_jobs(actor), "jobs", "jobs"),
        Kind(
            services.conflicting_routes(actor, fleet),
            "services with conflicting routes",
            "services",
        ),
        Kind(services.targets_without_data(actor)),
        Kind(hosts.unreachable_hosts(fleet)),
        Kind(hosts.troubled_agents(actor)),
        Kind(hosts.waiting_hosts(actor, fleet)),
        Kind(installation.failing_webhooks(actor)),
        Kind(installation.expiring_tokens(actor)),
    )
    items, seen, acknowledged = [], [], acknowledgements.current()
    for found, noun, page in kinds:
        every = list(found)
        seen += [(each, acknowledged[each.key]) for each in every if each.key in acknowledged]
        unseen = [each for each in every if each.key not in acknowledged]
        items += unseen[:MOST_SHOWN]
        if page and (len(unseen) > MOST_SHOWN or len(every) == LOOKED_AT):
            url = f"{reverse(page)}?state=attention"
            items.append(Item("quiet", f"More {noun} need attention", "", url, "See all", None))
    return items, seen


@require_POST
def acknowledge(request: Request) -> HttpResponse:
    request.actor.require_somewhere(Role.OPERATOR)
    for item in needs_attention(request.actor, fleet_now())[0]:
        if item.about and item.key == request.POST.get("item"):
            acknowledgements.acknowledge(
                actor=request.actor, item=item.key, about=item.about, title=item.title
            )
    return redirect("overview")

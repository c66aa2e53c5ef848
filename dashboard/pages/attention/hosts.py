"""The hosts and agents that need a person."""

from collections.abc import Iterator

from django.db.models import Max, Q
from django.urls import reverse

from dashboard.display import badges
from dashboard.pages.attention.items import Item
from placement.access.actors import Actor
from placement.engine.arrays import count
from placement.engine.state.allocated import INSTANCES
from placement.engine.state.fleet import Fleet
from placement.engine.wording import counted, listed
from placement.models import Agent, Instance, Role
from placement.store.host_rollouts import under_way


def unreachable_hosts(fleet: Fleet) -> Iterator[Item]:
    silent = fleet.hosts.exists & ~fleet.hosts.reachable
    if number := count(silent):
        title = f"{counted(number, 'host')} {'is' if number == 1 else 'are'} unreachable"
        url = f"{reverse('fleet')}?state=unreachable"
        detail = f"No word from {listed(fleet.hosts.sorted_names(silent))}."
        last_heard = Agent.of_hosts().filter(reachable=False).aggregate(at=Max("seen_at"))["at"]
        yield Item("bad", title, detail, url, "See hosts", occurrence=(detail, last_heard))


def troubled_agents(actor: Actor) -> Iterator[Item]:
    odd = Agent.objects.filter(Q(outdated=True) | ~Q(strays={}), host__isnull=False)
    found = sorted(odd.values_list("host__name", "outdated"))
    if names := [name for name, outdated in found if outdated]:
        detail = f"Upgrade by running the install command again on {listed(names)}."
        title = f"{counted(len(names), 'agent')} cannot speak to this version of the server"
        yield _item("bad", title, detail, names)
    if actor.may(Role.ADMIN) and (names := [name for name, outdated in found if not outdated]):
        title = f"Unknown processes on {counted(len(names), 'host')}"
        detail = f"No instance accounts for them, and nothing stops them: {listed(names)}."
        yield _item("warn", title, detail, names)


def waiting_hosts(actor: Actor, fleet: Fleet) -> Iterator[Item]:
    if names := _without_agent(actor, fleet):
        detail = f"They start once an agent joins: {listed(names)}."
        yield _item(
            "bad",
            f"Instances wait on {counted(len(names), 'host')} without an agent",
            detail,
            names,
        )
    if not actor.may(Role.ADMIN):
        return
    asking = Agent.of_hosts().filter(~Q(claims=[]) | ~Q(asked_labels={})).order_by("host__name")
    rows = list(asking.values_list("host__name", "claims", "asked_labels"))
    if names := [n for n, claims, _ in rows if any(c["state"] == "waiting" for c in claims)]:
        detail = f"It looks like a copy, and is refused until you decide: {listed(names)}."
        yield _item("bad", f"Another machine claims {counted(len(names), 'host')}", detail, names)
    if names := [name for name, _, labels in rows if labels]:
        detail = f"Their join tokens do not allow them: {listed(names)}."
        yield _item(
            "warn", f"Labels of {counted(len(names), 'host')} wait for approval", detail, names
        )


def _without_agent(actor: Actor, fleet: Fleet) -> list[str]:
    occupied = fleet.allocated.reserved(INSTANCES, len(fleet.hosts)) > 0
    if not count(occupied & ~fleet.hosts.has_agent):
        return []
    waiting = Instance.objects.filter(host__agent=None, goal="run").exclude(start="")
    visible = actor.within(waiting, "service__project__name")
    return sorted(visible.values_list("host__name", flat=True).distinct())


def _item(tone: str, title: str, detail: str, names: list[str]) -> Item:
    return Item(tone, title, detail, reverse("host", args=names[:1]), "See host")


def waiting_host_rollout(actor: Actor) -> Iterator[Item]:
    if actor.may(Role.ADMIN) and (shown := under_way()) and shown.current.needs_person:
        badge, url = badges.of_host_rollout(shown), reverse("host-rollout", args=[shown.id])
        yield Item(badge.tone, f"{shown}: {badge.word.lower()}", shown.message, url, "See it")

"""The hosts: their map, each one's page, and what if some were lost."""

import numpy as np
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.display import badges, fleet_labels
from dashboard.middleware import Request
from dashboard.pages import fleetmap, silent_hosts
from dashboard.pages.activity import newest_events
from dashboard.pages.grouping import grouped
from dashboard.pages.live import Context, asked, live, page_of
from placement import clock
from placement.engine.arrays import Mask
from placement.engine.planning import explain, host_selection
from placement.engine.planning.answers import Use
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.models import Host, Instance, Role, Service, Task
from placement.operations import host_rollouts, hosts
from placement.operations.jobs import visible_runs
from placement.spec.errors import Invalid
from placement.spec.fields import Ref
from placement.spec.patching import HostRolloutRequest
from placement.store.cache import fleet_now

GROUPS = 24  # on a page
SUGGESTIONS = 12
COLOURS = [("state", "State"), ("load", "Load"), ("revision", "Revision")]


@live("pages/fleet.html")
def fleet(request: Request) -> Context:
    fleet = fleet_now()
    keys, states = fleet_labels.keys(fleet), fleetmap.by_state(fleet)
    shown, problem = _matching_hosts(request, fleet, states)
    grouping = grouped(fleet, asked(request, "by") or "zone")
    indexes = np.unique(grouping.of_host[shown]).tolist()
    group_page = page_of(request, indexes, GROUPS, "groups")
    colouring = _colouring(request, fleet) or states
    scale, groups = fleetmap.groups(fleet, shown, grouping, list(group_page), colouring)
    page = page_of(request, fleet.hosts.sorted_names(shown))
    return {
        "any_hosts": fleet.hosts.exists.any(),
        "keys": sorted({*keys, grouping.key}),
        "by": grouping.key,
        "colours": COLOURS,
        "states": [(name, each.word) for name, each in badges.HOSTS.items()],
        "problem": problem,
        "legend": colouring.legend(shown),
        "scale": scale,
        "groups": groups,
        "group_page": group_page,
        "page": page,
        "rows": _rows(fleet, list(page)),
    }


def _matching_hosts(request: Request, fleet: Fleet, states: fleetmap.Colouring) -> tuple[Mask, str]:
    """The hosts to show, and what is wrong with the selector."""
    shown = fleet.hosts.exists
    if text := asked(request, "q").lower():
        shown = shown & np.array([text in name.lower() for name in fleet.hosts.names], np.bool_)
    if (state := asked(request, "state")) in badges.HOSTS:
        shown = shown & (states.of_host == list(badges.HOSTS).index(state))
    try:
        return shown & fleet.hosts.selected([asked(request, "selector")]), ""
    except ValueError as error:
        return shown, str(error)


def _colouring(request: Request, fleet: Fleet) -> fleetmap.Colouring | None:
    if asked(request, "colour") == "load":
        return fleetmap.by_load(fleet)
    if asked(request, "colour") != "revision":
        return None
    actor, name = request.actor, asked(request, "service")
    visible = (key for key in fleet if actor.may(Role.VIEWER, key.project))
    return fleetmap.by_revision(fleet, (key for key in visible if name in ("", key.name)))


def _rows(fleet: Fleet, names: list[str]) -> list[Context]:
    rows = []
    for name, load in explain.host_loads(fleet, names).items():
        slot = fleet.hosts.slots[name]
        document, facts = fleet.hosts.documents[slot], fleet.hosts.facts[slot]
        rows.append(
            {
                "name": name,
                "badge": badges.of_host(document.state, facts.reachable),
                "agent": facts.agent,
                "labels": sorted(document.labels.items()),
                "instances": load["instances"],
                "usage": _usage(load, ("cpu", "memory")),
            }
        )
    return rows


def _usage(load: Context, names: tuple[str, ...] = ()) -> list[fleetmap.Usage]:
    resources = names or {*load["capacity"], *load["reserved"]} - {"instances"}
    offered, reserved = load["capacity"].get, load["reserved"].get
    return fleetmap.usage(
        {r: Use(capacity=offered(r, 0), reserved=reserved(r, 0)) for r in resources}
    )


@live("pages/host.html")
def host(request: Request, name: str) -> Context:
    actor = request.actor
    stored: Host = actor.find(Ref("Host", "", name))
    instances = actor.within(stored.instances.all(), "service__project__name")
    lean = (
        instances.with_readiness()
        .select_related("service__project", "host__agent")
        .defer("service__run")
    )
    load = explain.host_loads(fleet_now(), [name]).get(name, {"capacity": {}, "reserved": {}})
    running = Task.objects.running().filter(host=stored)
    outlooks = [] if stored.reachable else _outlooks(name, instances)
    return {
        "outlooks": outlooks,
        "ticking": any(each.counting for each in outlooks),
        "host": stored,
        "badge": badges.of_host(stored.state, stored.reachable),
        "labels": sorted(stored.labels.items()),
        "last_heard": stored.joined and clock.moment(stored.joined.seen_at),
        "asked_labels": sorted(stored.joined.asked_labels.items()) if stored.joined else [],
        "claims": [
            {**claim, "since": clock.moment(claim["since"])}
            for claim in (stored.joined.claims if stored.joined else ())
            if claim["state"] == "waiting"
        ],
        "scores": sorted(stored.scores.items()),
        "resources": _usage(load),
        "page": page_of(request, lean.order_by("service__name", "id")),
        "events": newest_events(actor).filter(kind="Host", name=name)[:6],
        "runs": list(visible_runs(actor).filter(tasks__in=running).distinct()[:SUGGESTIONS]),
        "emptying": _emptying(request, stored),
    }


def _outlooks(host: str, instances: QuerySet[Instance]) -> list[silent_hosts.Outlook]:
    keys = instances.values_list("service__project__name", "service__name").distinct()
    return silent_hosts.on_host(fleet_now(), host, sorted(map(Key._make, keys)))


def _emptying(request: Request, host: Host) -> Context | None:
    """How far a drain, or a stop for maintenance, has come."""
    if host.state != "draining" and not (host.state == "maintenance" and host.halt):
        return None
    left = host.instances.exclude(goal="halt", state="gone")
    services = request.actor.within(Service.objects.filter(instances__in=left))
    waiting = services.select_related("project").defer("run").annotate(left=Count("instances"))
    tasks = Task.objects.running().filter(host=host).count()
    return {
        "left": left.count() + tasks,
        "tasks": tasks,
        "services": waiting.order_by("name")[:SUGGESTIONS],
    }


@require_safe
def what_if(request: Request) -> HttpResponse:
    request.actor.require_somewhere(Role.VIEWER)
    fleet, target = fleet_now(), asked(request, "hosts")
    event = asked(request, "event")
    zones = grouped(fleet, "zone")
    named = [index for index, value in enumerate(zones.values) if value is not None]
    context: Context = {"event": event, "examples": list(map(zones.selector, named[:SUGGESTIONS]))}
    if target:
        try:
            is_host = fleet.hosts.find(target) is not None
            names = [target] if is_host else host_selection.select_hosts(fleet, target)
            context["names"] = names
            if names and request.htmx:
                context["plan"] = _forecast(request, event, names)
        except Invalid as error:
            context["problem"] = error.problems[0].message
    return render(request, "pages/what_if.html", context)


def _forecast(request: Request, event: str, names: list[str]) -> object:
    if event == "patch":
        patching = HostRolloutRequest(hosts=tuple(names), command="true")
        return host_rollouts.preview(actor=request.actor, request=patching)
    return hosts.what_if(
        actor=request.actor, event="drain" if event == "drain" else "lose", hosts=names
    )

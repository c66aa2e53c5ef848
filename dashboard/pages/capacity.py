"""Which hosts to add or give back, and what the loss of a host or a zone would do."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.middleware import Request
from dashboard.pages import fleetmap
from dashboard.pages.live import Context, asked, page_of
from placement import clock
from placement.engine.planning import advice, explain, spare_hosts
from placement.engine.planning.answers import Risk
from placement.models import Role
from placement.operations.capacity import fleet_for_advice
from placement.operations.resilience import check
from placement.spec.errors import Invalid

RISKS_ON_OVERVIEW = 3


@require_safe
def capacity(request: Request) -> HttpResponse:
    fleet = fleet_for_advice(actor=request.actor)
    names = fleet.hosts.sorted_names(fleet.hosts.exists)
    context: Context = {"resources": fleetmap.usage(explain.totals(fleet)), "examples": names[:50]}
    try:
        if request.htmx and asked(request, "spare"):
            context["spare"] = spare_hosts.emptiable(fleet, clock.now())
        elif request.htmx:
            needed = advice.hosts_needed(fleet, asked(request, "like") or None, clock.now())
            context["needed"] = needed
            context["unplaced"] = sum(each["unplaced"] for each in needed["unhelped"])
    except Invalid as error:
        context["problem"] = error.problems[0].message
    return render(request, "pages/capacity.html", context)


@require_safe
def resilience(request: Request) -> HttpResponse:
    request.actor.require_somewhere(Role.VIEWER)
    context: Context = {"any_services": request.actor.rows("Service").exists()}
    if request.htmx:
        answer = check(actor=request.actor)
        context |= {"page": page_of(request, answer["risks"]), "complete": answer["complete"]}
    return render(request, "pages/resilience.html", context)


@require_safe
def resilience_summary(request: Request) -> HttpResponse:
    """The overview asks for this apart from its own content, and far less often."""
    risks = check(actor=request.actor, polling=True)["risks"]
    worst: dict[tuple[str, str], Risk] = {}
    for risk in risks:
        if risk["unplaced"] or not risk["left"]:
            worst.setdefault((risk["project"], risk["service"]), risk)
    effects = {
        "Go down": [risk for risk in risks if not risk["left"]],
        "Not fit again": [risk for risk in risks if risk["unplaced"]],
        "Fall below their floor": [risk for risk in risks if risk["left"] < risk["floor"]],
    }
    context = {
        "counts": [
            (label, [_services(found, unit) for unit in ("host", "zone")])
            for label, found in effects.items()
            if found
        ],
        "worst": list(worst.values())[:RISKS_ON_OVERVIEW],
    }
    return render(request, "pages/parts/resilience.html", context)


def _services(risks: list[Risk], lost: str) -> int:
    return len({(risk["project"], risk["service"]) for risk in risks if risk["lost"] == lost})

"""Operators' pages for services, policies, budgets, secrets and freezes."""

from functools import cache, partial
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from dashboard.display import summaries
from dashboard.display.outlines import noun_of
from dashboard.forms import layouts
from dashboard.forms.pages import PageOptions, delete_page, edit_page
from dashboard.middleware import Request
from dashboard.pages.live import asked, page_of
from placement import clock
from placement.engine.admission.in_use import secret_users
from placement.operations.budgets import budget_statuses
from placement.operations.quotas import quota_use
from placement.spec.fields import Ref
from placement.store.cache import fleet_now

PAGE = 100
# The start of the names of each kind's addresses, and the list that it belongs to.
ROUTES = {
    "Service": ("service", "services"),
    "Job": ("job", "jobs"),
    "PlacementPolicy": ("placement-policy", "policies"),
    "RolloutPolicy": ("rollout-policy", "policies"),
    "Budget": ("budget", "policies"),
    "Secret": ("secret", "secrets"),
    "Freeze": ("freeze", "freezes"),
}
WITH_OWN_PAGE = ("Service", "Job")


def address(ref: Ref, page: str) -> str:
    name = "-".join(filter(None, [ROUTES[ref.kind][0], page]))
    return reverse(name, args=[ref.project, ref.name] if ref.project else [ref.name])


def _crumbs(kind: str, ref: Ref | None = None) -> list[tuple[str, str]]:
    listing = ROUTES[kind][1]
    own = [(ref.name, address(ref, ""))] if ref and kind in WITH_OWN_PAGE else []
    return [(listing.capitalize(), reverse(listing)), *own]


def new(request: Request, kind: str) -> HttpResponse:
    verb = "Deploy" if kind == "Service" else "Create"
    page_options = PageOptions(f"New {noun_of(kind)}", _crumbs(kind), verb=verb)
    return edit_page(request, kind, None, page_options)


def edit(request: Request, kind: str, name: str, project: str = "") -> HttpResponse:
    row = request.actor.find(ref := Ref(kind, project, name))
    if kind in ("Service", "Job", "Secret"):  # these forms show a viewer nothing new
        request.actor.require_edit(ref)
    page_options = PageOptions(
        f"Edit {name}" if kind in WITH_OWN_PAGE else name,
        _crumbs(kind, ref),
        about=noun_of(kind).capitalize() + (f" in project {project}" if project else ""),
        delete=address(ref, "delete"),
    )
    return edit_page(request, kind, row, page_options)


def deploy(request: Request, project: str, name: str) -> HttpResponse:
    service = request.actor.find(ref := Ref("Service", project, name))
    request.actor.require_edit(ref)
    page_options = PageOptions(
        f"Deploy {name}",
        _crumbs("Service", ref),
        about=f"Starting from revision {service.revision}.",
        verb="Deploy",
        links=[("All settings", address(ref, "edit"))],
    )
    return edit_page(
        request, "Service", service, page_options, layout=layouts.deploy(service.run or {})
    )


def delete(request: Request, kind: str, name: str, project: str = "") -> HttpResponse:
    request.actor.find(ref := Ref(kind, project, name))
    page_options = PageOptions(f"Delete {noun_of(kind)} {name}", _crumbs(kind, ref), verb="Delete")
    return delete_page(request, [ref], page_options, then=page_options.crumbs[0][1])


@require_safe
def policies(request: Request) -> HttpResponse:
    users = Count("services", filter=Q(services__deleted=False))
    tables = []
    for kind, parameter in (("PlacementPolicy", "placement"), ("RolloutPolicy", "rollout")):
        page = _page(request, request.actor.rows(kind).annotate(users=users), parameter)
        rows = [(row, summaries.of(row.document()), address(row.ref, "edit")) for row in page]
        tables.append({"noun": parameter, "rows": rows, "page": page})
    page = _page(request, request.actor.rows("Budget"), "budgets")
    budgets = {"rows": list(budget_statuses(page).items()), "page": page}
    page = _page(request, request.actor.rows("Project").exclude(quota={}), "quotas")
    fleet = fleet_now()
    used = [(project.name, quota_use(fleet, project.name)) for project in page]
    quotas = {"rows": used, "page": page}
    context = {"tables": tables, "budgets": budgets, "quotas": quotas}
    return render(request, "forms/policies.html", context)


@require_safe
def secrets(request: Request) -> HttpResponse:
    page = _page(request, request.actor.rows("Secret"))
    users_in = cache(partial(secret_users, fleet_now()))
    rows = []
    for row in page:
        users = users_in(row.project.name).get(row.name, {})
        links = [
            (ref.name, address(ref, "" if ref.kind in WITH_OWN_PAGE else "edit")) for ref in users
        ]
        rows.append((row, links))
    return render(request, "forms/secrets.html", {"rows": rows, "page": page})


@require_safe
def freezes(request: Request) -> HttpResponse:
    page = _page(request, request.actor.rows("Freeze"))
    rows = [
        (request.actor.redacted(each.plain()), *summaries.freeze(each, clock.moment()))
        for each in (row.document() for row in page)
    ]
    return render(request, "forms/freezes.html", {"rows": rows, "page": page})


def _page(request: Request, rows: QuerySet[Any], parameter: str = "page") -> Any:
    found = rows.filter(name__icontains=asked(request, "q"))
    return page_of(request, found.order_by("name", "id"), PAGE, parameter)

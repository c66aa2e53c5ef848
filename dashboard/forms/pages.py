"""The two pages that every kind of document has, in the dashboard and in the admin."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers

from dashboard.display.outlines import count_of, noun_of
from dashboard.forms import layouts
from dashboard.forms.base import DeleteForm
from dashboard.forms.documents import DocumentForm
from dashboard.forms.matching import matches
from dashboard.forms.starting_points import STARTING_POINTS
from dashboard.middleware import Request
from placement.access.actors import Actor
from placement.engine.state.fleet import Fleet
from placement.models import MODELS, Role, Stored
from placement.spec.fields import Ref
from placement.store.cache import fleet_now
from placement.store.documents import Applied

LARGE_FLEET = 10_000  # instances


@dataclass(frozen=True)
class PageOptions:
    """What a form's page shows around the form: its title, breadcrumbs, links and button."""

    title: str
    crumbs: Sequence[tuple[str, str]]  # label and address; cancelling goes to the last
    about: str = ""
    verb: str = "Apply"
    links: Sequence[tuple[str, str]] = ()
    delete: str = ""  # the address of the page that deletes it
    at_once: bool = False  # a change that needs no confirmation may skip its preview

    @property
    def back(self) -> str:
        return self.crumbs[-1][1]


def may_create(actor: Actor, kind: str) -> bool:
    if hasattr(MODELS[kind], "project"):
        return actor.may_somewhere(Role.OPERATOR)
    return actor.may(Role.ADMIN)


def edit_page(
    request: Request,
    kind: str,
    row: Stored | None,
    page_options: PageOptions,
    *,
    then: str = "",
    layout: Sequence[layouts.Section] | None = None,
) -> HttpResponse:
    """Whoever may only see the document gets its fields, disabled."""
    actor, data = request.actor, request.POST if request.method == "POST" else None
    if not row and not may_create(actor, kind):
        actor.require(Role.OPERATOR if hasattr(MODELS[kind], "project") else Role.ADMIN)
    form = DocumentForm(actor, data, kind, row, layout=layout, query=request.GET)
    if data and "matching" in data:
        return render(request, "forms/matching.html", {"form": form, "matches": matches(form)})
    if data is not None and row:
        actor.require_edit(row.ref)
    if data and "switch" in data:
        form.switch(yaml=data["switch"] == "yaml")
    elif applied := form.save(at_once=page_options.at_once and "preview" not in request.POST):
        return redirect_after_apply(request, applied, then or page_options.back)
    context: dict[str, Any] = {
        "read_only": row and not actor.may_edit(row.ref),
        "matches": matches(form),
    }
    if kind in ("Service", "Job") and not row and data is None:
        context["starting_points"] = STARTING_POINTS
    return form_page(request, "forms/document.html", form, page_options, **context)


def delete_page(
    request: Request, refs: Sequence[Ref], page_options: PageOptions, then: str, **context: Any
) -> HttpResponse:
    if request.method == "GET" and not request.htmx and _is_large(fleet_now()):
        for ref in refs:
            request.actor.require_edit(ref)
        return form_page(request, "forms/confirm.html", None, page_options, loading=True)
    form = DeleteForm(request.actor, request.POST or QueryDict(), refs)
    if applied := form.save():
        return redirect_after_apply(request, applied, then)
    return form_page(request, "forms/confirm.html", form, page_options, danger=True, **context)


def _is_large(fleet: Fleet) -> bool:
    """Whether a forecast may take so long that its page should load without it."""
    return sum(len(fleet.instance_table(each.key)) for each in fleet.services()) > LARGE_FLEET


def form_page(
    request: Request, template: str, form: Any, page_options: PageOptions, **context: Any
) -> HttpResponse:
    response = render(request, template, {"form": form, "page_options": page_options} | context)
    add_never_cache_headers(response)
    return response


def redirect_after_apply(request: Request, applied: Applied, otherwise: str) -> HttpResponse:
    """Says what was stored, and goes to watch the rollout that it started, if any."""
    if not applied.rollouts or len(applied.outcomes) > 1:
        messages.success(request, summary(applied))
    if len(applied.rollouts) == 1:
        return redirect("rollout", applied.rollouts[0])
    return redirect(reverse("rollouts") if applied.rollouts else otherwise)


def summary(applied: Applied) -> str:
    changed = {ref: outcome for ref, outcome in applied.outcomes.items() if outcome != "unchanged"}
    if len(changed) == 1:
        [(ref, outcome)] = changed.items()
        return f"{outcome.capitalize()} the {noun_of(ref.kind)} {ref.name}."
    totals = Counter((outcome, ref.kind) for ref, outcome in changed.items())
    parts = [f"{outcome} {count_of(kind, number)}" for (outcome, kind), number in totals.items()]
    return f"{', '.join(parts).capitalize() or 'Nothing needed to change'}."

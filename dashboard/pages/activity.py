"""Who changed what, and what happened."""

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.middleware import Request
from dashboard.pages.live import ROWS, Context, asked, asked_number, live
from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.models import MODELS, Event, Installation
from placement.spec.fields import Ref

FILTERS = {
    "q": "message__icontains",
    "actor": "actor__iexact",
    "kind": "kind",
    "project": "project",
    "name": "name",
}
AUTOMATIC = ("berth", "agent")


def newest_events(actor: Actor) -> QuerySet[Event]:
    return actor.events().defer("before", "after").order_by("-id")


def _any_event(request: Request) -> object:
    return Installation.objects.values_list("changed__Event").get()


@live("pages/activity.html", _any_event)
def activity(request: Request) -> Context:
    actor = request.actor
    wanted = {lookup: text for name, lookup in FILTERS.items() if (text := asked(request, name))}
    events = newest_events(actor).filter(**wanted)
    if people := asked(request, "people"):
        events = events.exclude(actor__in=AUTOMATIC)
    if before := asked_number(request, "before"):
        events = events.filter(id__lt=before)
    found = list(events[: ROWS + 1])
    projects = list(actor.rows("Project").order_by("name").values_list("name", flat=True))
    kinds = [kind for kind in (*MODELS, "Token", "User") if actor.may_see(Ref(kind, "", ""))]
    return {
        "events": found[:ROWS],
        "older": found[ROWS - 1].id if len(found) > ROWS else None,
        "kinds": sorted({*kinds, "Project"}),
        "projects": projects,
        "filtered": wanted or people or before,
    }


@require_safe
def change(request: Request, id: int) -> HttpResponse:
    """Before and after, which the list fetches only for the row that is opened."""
    event = first_or_not_found(request.actor.events().filter(id=id), f"Event {id}")
    sides = {side: request.actor.redacted(getattr(event, side)) for side in ("before", "after")}
    return render(request, "plans/diff.html", sides)

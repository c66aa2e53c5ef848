"""One address serves a page and, to the page's own polling, its content or "nothing new"."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.middleware import Request
from placement import clock
from placement.models import Installation, Role, Service

Context = dict[str, Any]
ROWS = 50
REDRAW = 30  # seconds after which "5 min ago" is worked out again, though nothing has changed


def any_change(request: Request, **_: Any) -> object:
    return Installation.objects.values_list("version").get()


def the_service(request: Request, project: str, name: str, **_: Any) -> object:
    found = Service.objects.filter(project__name=project, name=name)
    return found.values_list("touched", "version").first()


def live(template: str, changes_with: Callable[..., object] = any_change) -> Callable[..., Any]:
    """Makes a view of a function that gives a context.

    `changes_with` must be cheap. A context with `ticking` shows a clock, and is always redrawn.
    """

    def decorate(build: Callable[..., Context]) -> Callable[..., HttpResponse]:
        @require_safe
        @never_cache
        @wraps(build)
        def view(request: Any, **arguments: Any) -> HttpResponse:
            state = request.get_full_path(), changes_with(request, **arguments)
            # Signed, so that it says nothing about what its reader may not see.
            stamp = salted_hmac("live", f"{state} {clock.now() // REDRAW}").hexdigest()
            if request.headers.get("Berth-Stamp") == stamp:
                return HttpResponse(status=204)
            request.actor.require_somewhere(Role.VIEWER)
            context = build(request, **arguments)
            stamped = {"stamp": "ticking" if context.get("ticking") else stamp}
            return render(request, template, context | stamped)

        return view

    return decorate


def asked(request: Request, name: str) -> str:
    """A filter's text. PostgreSQL cannot compare text that holds a NUL."""
    return request.GET.get(name, "").replace("\0", "").strip()


def asked_number(request: Request, name: str) -> int | None:
    text = asked(request, name)
    return int(text) if text.isdecimal() and len(text) < 18 else None


def page_of(request: Request, rows: Any, size: int = ROWS, name: str = "page") -> Page[Any]:
    return Paginator(rows, size).get_page(asked_number(request, name))

"""The proxies that stops and steps wait for."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboard.middleware import Request
from dashboard.pages.live import Context, live, page_of
from placement.operations.proxies import forget_proxy, visible_proxies


@live("pages/proxies.html")
def proxies(request: Request) -> Context:
    rows = visible_proxies(request.actor).order_by("-silent", "token__name")
    return {"page": page_of(request, rows), "ticking": True}


@require_POST
def forget(request: Request, id: int) -> HttpResponse:
    proxy = forget_proxy(actor=request.actor, token_id=id)
    messages.success(request, f"Nothing waits for {proxy} any more.")
    return redirect("proxies")

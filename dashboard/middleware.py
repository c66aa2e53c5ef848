"""What every page shares: who is asking, how a refusal looks, and what a browser may load."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.cache import patch_vary_headers
from django.utils.functional import SimpleLazyObject
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails

from dashboard.display import scheduling
from dashboard.display.problems import unnumbered
from placement.access.actors import Actor, actor_of_user
from placement.errors import Forbidden, NotFound, Refused
from placement.spec.errors import Invalid

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


class Request(HttpRequest):
    """A request as views get it, for annotations."""

    actor: Actor
    htmx: HtmxDetails


class PageMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponse:
        request.actor = SimpleLazyObject(lambda: _actor(request.user))
        with timezone.override(_readers_zone(request)), scheduling.looked_up_once():
            response = self.get_response(request)
        if response.get("Location", "").startswith(f"{settings.LOGIN_URL}?"):
            response = _after_session_ended(request, response)
        elif response.status_code == 403 and request.htmx and not request.user.is_authenticated:
            # Without any cookie, the CSRF check refuses before the missing session is noticed.
            response = _after_session_ended(request, response)
        if response.status_code == 405 and request.method == "GET" and not response.content:
            allowed = response["Allow"]
            reason = "This address belongs to a button, and has no page. Nothing was done."
            response = _refusal(request, 405, "Nothing to show", reason)
            response["Allow"] = allowed
        # Or the Back button would show a fragment, kept under its page's address.
        patch_vary_headers(response, ["HX-Request"])
        response.setdefault("Content-Security-Policy", POLICY)
        return response

    def process_exception(self, request: Request, error: Exception) -> HttpResponse | None:
        """Views let an operation's refusal rise, unless they have a better place to show it."""
        if not isinstance(error, Refused | Invalid):
            return None
        if isinstance(error, Forbidden):
            return _refusal(request, 403, "Not allowed", error, "An administrator can grant it.")
        if isinstance(error, NotFound):
            return _refusal(request, 404, "Not found", error)
        if request.method != "POST":
            status = 400 if isinstance(error, Invalid) else 409
            return _refusal(request, status, "That cannot be shown", error)
        messages.error(request, str(unnumbered(error) if isinstance(error, Invalid) else error))
        return HttpResponseClientRefresh() if request.htmx else back(request)


def _readers_zone(request: HttpRequest) -> ZoneInfo | None:
    """The browser's zone, which theme.js puts in a cookie. The API's answers never vary by it."""
    name = request.COOKIES.get("berth_zone")
    try:
        return ZoneInfo(name) if name and not request.path.startswith("/api/") else None
    except (KeyError, ValueError, OSError):
        return None


def _after_session_ended(request: Request, to_sign_in: HttpResponse) -> HttpResponse:
    if request.htmx:
        # A poll reloads its page. Anything else may stand beside typed text, which must stay.
        polling = request.method == "GET" and request.htmx.target != "matches"
        return HttpResponseClientRefresh() if polling else HttpResponse(status=401)
    if request.method != "POST":
        return to_sign_in
    # After signing in, go to the page that held the form. Its action may take only POST.
    messages.warning(
        request, "Your session had ended, so that was not done. Sign in, and try again."
    )
    page = urlsplit(back(request)["Location"])._replace(scheme="", netloc="")
    return redirect_to_login(page.geturl())


def back(request: HttpRequest, otherwise: str = "/") -> HttpResponse:
    """To the page whose form was sent."""
    came_from = request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(came_from, request.get_host())
    return redirect(came_from if ours else otherwise)


def _actor(user: Any) -> Actor:
    return actor_of_user(user) if user.is_authenticated else Actor("", {})


def _refusal(
    request: Request, status: int, heading: str, error: Exception | str, advice: str = ""
) -> HttpResponse:
    context = {"heading": heading, "reason": str(error), "advice": advice}
    return render(request, "refused.html", context, status=status)


def server_url(request: HttpRequest) -> str:
    """The address at which others reach this server, without a final slash."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")

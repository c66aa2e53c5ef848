"""Signing in through the OpenID Connect provider."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from dashboard.middleware import server_url
from dashboard.sso.config import Provider
from placement.errors import Forbidden
from placement.operations import sso

# Roles are read from the provider only at sign-in, so a session must not last long.
SESSION_LIFETIME = timedelta(hours=12)
TIME_TO_SIGN_IN = timedelta(minutes=30)
NEXT = "berth_next"  # the session's entry for the page that was asked for


def _step(view: Callable[[HttpRequest, Provider], HttpResponse]) -> Callable[..., HttpResponse]:
    """A view for anyone, whose refusal is shown on the sign-in page."""

    @login_not_required
    @never_cache
    @require_GET
    @wraps(view)
    def serve(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC_PROVIDER:
            return redirect("login")
        try:
            return view(request, settings.OIDC_PROVIDER)
        except Forbidden as error:
            messages.error(request, str(error))
            return redirect(f"{reverse('login')}?{urlencode({'next': _next(request)})}")

    return serve


@_step
def begin(request: HttpRequest, provider: Provider) -> HttpResponse:
    from dashboard.sso import client  # Authlib is slow to import, and most starts do not need it

    request.session[NEXT] = request.GET.get("next", "")
    if not request.user.is_authenticated:
        request.session.set_expiry(TIME_TO_SIGN_IN)
    return client.begin(provider, request, server_url(request) + reverse("sso-callback"))


@_step
def callback(request: HttpRequest, provider: Provider) -> HttpResponse:
    from dashboard.sso import client

    destination = _next(request)
    user = sso.sign_in(client.finish(provider, request))
    auth.login(request, user)
    request.session.set_expiry(SESSION_LIFETIME)
    return redirect(destination)


def _next(request: HttpRequest) -> str:
    asked = request.session.get(NEXT, "")
    ours = asked.startswith("/") and url_has_allowed_host_and_scheme(asked, None)
    return asked if ours else settings.LOGIN_REDIRECT_URL

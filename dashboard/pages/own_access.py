"""One's own password, sessions and tokens, and the page that lets `berth login` in."""

import re

from django import forms
from django.contrib import messages
from django.contrib.auth import views
from django.contrib.messages.views import SuccessMessageMixin
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from dashboard.middleware import Request
from placement.access.sessions import public_id
from placement.errors import Conflict, NotFound
from placement.models import Role
from placement.operations import own_access, users
from placement.spec.token_text import login_code

# The first match wins, since each browser's User-Agent also names those that it imitates.
BROWSERS = {"Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"}
SYSTEMS = {
    "Android": "Android",
    "iPhone": "iOS",
    "iPad": "iOS",
    "Windows": "Windows",
    "Mac OS": "macOS",
    "Linux": "Linux",
}


@never_cache
@require_GET
def account(request: Request) -> HttpResponse:
    sessions = own_access.own_sessions(request.actor)
    context = {
        "roles": users.account_of(request.user).roles,
        "sessions": [(each, _browser_name(each.browser)) for each in sessions],
        "current": public_id(request.session.session_key or ""),
        "tokens": own_access.own_tokens(request.actor).valid().order_by("-id"),
        "makes_tokens": request.actor.may_somewhere(Role.ADMIN),
    }
    return render(request, "pages/account.html", context)


@require_POST
def end_session(request: Request, id: str) -> HttpResponse:
    own_access.end_own_session(actor=request.actor, session_id=id)
    messages.success(request, "That browser is signed out.")
    return redirect("account")


@require_POST
def revoke_token(request: Request, id: int) -> HttpResponse:
    token = own_access.revoke_own_token(actor=request.actor, token_id=id)
    messages.success(request, f"Revoked the token {token.name}.")
    return redirect("account")


class LoginForm(forms.Form):
    """The code is typed, not just confirmed, so that opening a link is not enough."""

    code = forms.CharField(
        label="Code from your terminal",
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off", "inputmode": "numeric"}),
    )

    def __init__(self, request: Request, digest: str) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        self.expected = login_code(digest).replace("-", "")

    def clean_code(self) -> None:
        if re.sub(r"[\s-]", "", self.cleaned_data["code"]) != self.expected:
            raise forms.ValidationError("That is not the code that berth login shows.")


@never_cache
@require_http_methods(["GET", "POST"])
def approve_login(request: Request, digest: str) -> HttpResponse:
    request.actor.require_somewhere(Role.VIEWER)
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise NotFound("That link is not whole. Copy it again from berth login.")
    machine = re.sub(r"[^A-Za-z0-9_.-]", "", request.GET.get("machine", ""))[:60]
    form, token = LoginForm(request, digest), None
    if form.is_valid():
        try:
            token = own_access.approve_login(actor=request.actor, digest=digest, machine=machine)
        except Conflict as error:
            form.add_error("code", str(error))
    context = {"form": form, "token": token, "lifetime": own_access.LOGIN_LIFETIME.total_seconds()}
    return render(request, "pages/approve_login.html", context)


def _browser_name(user_agent: str) -> str:
    found = [
        next((name for mark, name in names.items() if mark in user_agent), None)
        for names in (BROWSERS, SYSTEMS)
    ]
    return " on ".join(filter(None, found)) or user_agent[:40] or "Unknown browser"


class ChangePassword(SuccessMessageMixin, views.PasswordChangeView):
    template_name = "pages/password.html"
    success_url = reverse_lazy("overview")
    success_message = "Your password is changed."

"""Adding a host: a short-lived token, and the one command to paste."""

import hashlib
import re
import shlex
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from dashboard.agent_download import agent_zipapp
from dashboard.middleware import Request, server_url
from dashboard.pages.live import Context, live
from placement.access.lookups import first_or_not_found
from placement.agent.control.server_url import is_loopback
from placement.agent_api.join_scope import ANY_VALUE
from placement.models import Host, Role
from placement.operations import tokens
from placement.spec import inventory, limits
from placement.spec.access import TokenRequest
from placement.spec.documents import parse_value
from placement.spec.errors import Invalid
from placement.spec.selectors import KEY

LIFETIME = 3_600
FILE = "berth-agent.pyz"
# Root may have no sudo. With -E, the agent gets the proxy settings of the shell.
AS_ROOT = '$([ "$(id -u)" = 0 ] || echo sudo -E)'


class JoinForm(forms.Form):
    labels = forms.CharField(
        required=False,
        help_text="Optional, and separated by commas. Policies pick hosts by them. "
        "With zone=*, each host adds its own --label.",
        widget=forms.TextInput({"placeholder": "zone=a, tier=web"}),
    )
    group = forms.ChoiceField(label="Home group", required=False)
    hosts = forms.IntegerField(
        label="Number of hosts",
        initial=1,
        min_value=1,
        max_value=limits.COUNT,
        help_text="The command works on this many machines, for one hour.",
    )

    def __init__(self, data: Any, groups: list[str]) -> None:
        super().__init__(data)
        self.fields["group"].choices = [("", "No group"), *zip(groups, groups, strict=True)]  # type: ignore[attr-defined]

    def clean_labels(self) -> dict[str, str]:
        text = re.sub(r"\s*=\s*", "=", self.cleaned_data["labels"])
        # A space ends a label only before another key=, so site=New York is one label.
        pairs = filter(None, map(str.strip, re.split(rf"[,;]|\s(?={KEY}=)", text)))
        labels = {key: value.strip('"') for key, _, value in (p.partition("=") for p in pairs)}
        try:
            parse_value(inventory.Host, {"name": "new", "labels": labels})
        except Invalid as error:
            raise forms.ValidationError(error.problems[0].message) from None
        return labels


@never_cache
@require_http_methods(["GET", "POST"])
def add_host(request: Request) -> HttpResponse:
    actor = request.actor
    actor.require(Role.ADMIN)
    groups = actor.rows("HostGroup").order_by("name").values_list("name", flat=True)
    form = JoinForm(request.POST or None, list(groups))
    server = server_url(request)
    context: Context = {"form": form, "server": server}
    context["local"] = is_loopback(urlsplit(server).hostname or "")
    if form.is_valid():
        given = form.cleaned_data
        wanted = TokenRequest(
            role="join",
            expires=LIFETIME,
            max_uses=given["hosts"],
            group=given["group"] or None,
            labels=given["labels"] or None,
        )
        form_id = request.POST.get("csrfmiddlewaretoken", "")
        context["token"], text = tokens.create_token(actor=actor, request=wanted, form_id=form_id)
        context["command"] = _command(server, text, given["labels"])
    return render(request, "pages/add_host.html", context)


@live("pages/parts/joined.html")
def joined(request: Request, id: int) -> Context:
    """The hosts that have joined with a token."""
    request.actor.require(Role.ADMIN)
    token = first_or_not_found(tokens.visible_tokens(request.actor).filter(id=id), f"Token {id}")
    newcomers = Host.objects.filter(agent__join_token=token).order_by("-id")
    return {"token": token, "newcomers": newcomers[:10]}


def _command(server: str, token: str, labels: dict[str, str]) -> str:
    digest = hashlib.sha256(agent_zipapp()).hexdigest()
    install = ["python3", FILE, "install", "--server", server, "--join", token]
    install += (f"--label={key}={value}" for key, value in labels.items() if value != ANY_VALUE)
    steps = (
        shlex.join(["curl", "-fsS", "-o", FILE, server + reverse("agent-download")]),
        f"echo '{digest}  {FILE}' | sha256sum -c",
        f"{AS_ROOT} {shlex.join(install)}",
    )
    return " &&\n".join(steps)

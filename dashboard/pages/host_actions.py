"""The buttons that change a host's state, dismiss its agent, and answer what it asks for."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.middleware import Request, back
from dashboard.pages.posting import confirmed
from placement.engine.admission.host_events import HostEvent
from placement.engine.wording import listed
from placement.errors import NeedsConfirmation
from placement.models import Role
from placement.operations import host_requests, hosts
from placement.spec.fields import Ref

DISMISSING = (
    "The agent stops all that it runs, at once, or as soon as it is heard again. The host stays, "
    "and a new agent may join under its name."
)
LOSING = (
    "Do this only for machines that are really off. Their instances leave the proxies and are "
    "replaced now. If such a machine is only cut off, they run twice until it returns."
)


@require_http_methods(["GET", "POST"])
def dismiss(request: Request, name: str) -> HttpResponse:
    request.actor.require(Role.ADMIN)
    request.actor.find(Ref("Host", "", name))
    words = {"title": f"Dismiss the agent of {name}", "about": DISMISSING, "verb": "Dismiss it"}
    return _previewed(request, "dismissed", [name], words, reverse("host", args=[name]))


@require_http_methods(["GET", "POST"])
def declare_lost(request: Request, name: str | None = None) -> HttpResponse:
    """Without a name, for every silent host."""
    request.actor.require(Role.ADMIN)
    if name:
        request.actor.find(Ref("Host", "", name))
    then = reverse("host", args=[name]) if name else reverse("fleet")
    if not (names := [name] if name else hosts.silent_hosts()):
        messages.info(request, "No host is silent.")
        return redirect(then)
    words = {"title": f"Declare {listed(names)} lost", "about": LOSING, "verb": "Declare lost"}
    return _previewed(request, "lost", names, words, then)


def _previewed(
    request: Request, event: HostEvent, names: list[str], words: dict[str, str], then: str
) -> HttpResponse:
    actor, context = request.actor, {**words, "back": then}
    if request.method == "GET":
        plan = hosts.preview_event(actor=actor, names=names, event=event) if request.htmx else None
        return render(request, "pages/host_event.html", {**context, "plan": plan})
    try:
        hosts.apply_event(
            actor=actor, names=names, event=event, confirm=request.POST.get("confirm")
        )
    except NeedsConfirmation as question:
        asked = {**context, "plan": question.plan, "question": question}
        return render(request, "pages/host_event.html", asked, status=409)
    return redirect(then)


@require_POST
def answer_labels(request: Request, name: str, approve: bool) -> HttpResponse:
    def change(confirm: str | None) -> str:
        actor = request.actor
        host_requests.answer_labels(actor=actor, names=[name], approve=approve, confirm=confirm)
        return ""

    return confirmed(request, f"Label {name}", change) or redirect("host", name)


@require_POST
def answer_machine(request: Request, name: str, accept: bool) -> HttpResponse:
    operation = host_requests.hand_over if accept else host_requests.refuse_machines
    operation(actor=request.actor, name=name, machine=request.POST.get("machine"))
    return back(request)


@require_http_methods(["GET", "POST"])
def drain(request: Request, name: str) -> HttpResponse:
    if request.method == "POST":
        return set_host_state(request, name, "drain")
    request.actor.require(Role.ADMIN)
    host = request.actor.find(Ref("Host", "", name))
    plan = hosts.what_if(actor=request.actor, event="drain", hosts=[name]) if request.htmx else None
    return render(request, "pages/drain.html", {"host": host, "plan": plan})


@require_POST
def set_host_state(request: Request, name: str, action: str) -> HttpResponse:
    def change(confirm: str | None) -> str:
        state, stop = hosts.STATES[action], action == "maintain" and "stop" in request.POST
        hosts.set_state(actor=request.actor, names=[name], state=state, stop=stop, confirm=confirm)
        return ""

    return confirmed(request, f"{action.capitalize()} {name}", change) or redirect("host", name)


@require_POST
def stop_strays(request: Request, name: str) -> HttpResponse:
    hosts.stop_strays(actor=request.actor, name=name)
    return back(request)

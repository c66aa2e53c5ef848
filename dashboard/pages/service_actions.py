"""The buttons that steer a service's rollout, scale it and rebalance it."""

from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.middleware import Request
from dashboard.pages.live import asked_number
from dashboard.pages.posting import confirmed, posted_number, posted_values
from placement.engine.state.values import Key
from placement.errors import Conflict, Forbidden
from placement.models import Role
from placement.operations import rollout_previews, rollouts, scaling
from placement.spec.errors import Invalid
from placement.spec.fields import Ref

# Each operation, and the values that it takes from the form. They are those that were on the page.
STEERING: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "pause": (rollouts.pause, ("revision",)),
    "resume": (rollouts.resume, ("revision",)),
    "promote": (rollouts.promote, ("revision", "step")),
    "override-freeze": (rollouts.override_freeze, ("revision", "reason")),
    "abort": (rollouts.abort, ("revision",)),
    "undo": (rollouts.undo, ("revision", "to")),
    "restart": (rollouts.restart, ("revision",)),
}
PREVIEWED = ("abort", "undo", "restart")  # these change what instances run


@require_http_methods(["GET", "POST"])
def steer_after_preview(request: Request, project: str, name: str, action: str) -> HttpResponse:
    if request.method == "POST":
        return steer(request, project, name, action)
    actor, key = request.actor, Key(project, name)
    service = actor.find(Ref("Service", *key))
    actor.require(Role.OPERATOR, project)
    operation, names = STEERING[action]
    seen = {"revision": service.revision}
    if action == "abort":  # during a rollback, the rollout's revision is not the service's
        seen["revision"] = service.rollouts.latest("id").revision
    if "to" in names:
        seen["to"] = asked_number(request, "to") or 0
    context = {"service": service, "action": action, "seen": seen}
    if request.htmx:
        try:
            context["plan"] = rollout_previews.preview(operation, actor=actor, key=key, **seen)
        except (Conflict, Forbidden, Invalid) as refusal:
            context["refusal"] = str(refusal)
    return render(request, "pages/steering.html", context)


@require_POST
def steer(request: Request, project: str, name: str, action: str) -> HttpResponse:
    operation, names = STEERING[action]
    seen = posted_values(request, names)
    rollout = operation(actor=request.actor, key=Key(project, name), **seen)
    return redirect("rollout", rollout.id)


@require_POST
def scale(request: Request, project: str, name: str) -> HttpResponse:
    actor, key = request.actor, Key(project, name)

    def change(confirm: str | None) -> str:
        ask_if = scaling.stops_every_instance
        if adjustment := request.POST.get("adjustment"):
            return scaling.adjust(
                actor=actor, key=key, name=adjustment, confirm=confirm, ask_if=ask_if
            )
        count = posted_number(request, "count")
        return scaling.scale(actor=actor, key=key, count=count, confirm=confirm, ask_if=ask_if)

    return confirmed(request, f"Scale {name}", change) or redirect("service", project, name)


@require_http_methods(["GET", "POST"])
def rebalance(request: Request, project: str, name: str) -> HttpResponse:
    actor, key = request.actor, Key(project, name)
    if request.method == "POST":
        scaling.rebalance(actor=actor, key=key)
        return redirect("service", project, name)
    context = {"service": actor.find(Ref("Service", *key))}
    if request.htmx:
        plan = scaling.preview_rebalance(actor=actor, key=key)
        context |= {"plan": plan, "moves": any(any(each["steps"]) for each in plan["services"])}
    return render(request, "pages/rebalance.html", context)

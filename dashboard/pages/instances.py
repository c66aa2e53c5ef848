"""An instance's page, and the logs of all of a service's instances."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from dashboard.middleware import Request
from dashboard.pages.live import Context, live, the_service
from dashboard.pages.services import failures_of, heading
from placement.agent_api import logs
from placement.errors import Conflict, NotFound
from placement.models import Instance, Role
from placement.operations.instances import restart_instance, restart_message
from placement.operations.rollout_previews import preview_instance_restart
from placement.spec.fields import Ref
from placement.store import streams

RANGES = (
    ("15m", "Last 15 minutes"),
    ("1h", "Last hour"),
    ("24h", "Last day"),
    ("previous", "Crashed or replaced"),
)


@live("pages/logs.html", the_service)
def service_logs(request: Request, project: str, name: str) -> Context:
    return heading(request, project, name) | {"ranges": RANGES}


def _its_log(request: Request, project: str, name: str, instance: str) -> object:
    """An agent without streams sends its log only while someone reads it, so each poll does."""
    request.actor.find(Ref("Service", project, name))
    log = _reported_log(request, project, instance)
    return log and (log.end, log.pending), the_service(request, project, name)


def _reported_log(request: Request, project: str, instance: str) -> logs.Log | None:
    """None if the page can open a stream instead."""
    rows = Instance.objects.filter(service__project__name=project, name=instance).exclude(start="")
    host = rows.values_list("host__name", "host__agent__features", "host__agent__reachable").first()
    if host and not streams.why_no_stream(*host):
        return None
    try:
        return logs.read_log(actor=request.actor, project=project, name=instance, timestamps=True)
    except NotFound:
        if not request.htmx:
            raise
        # A page that is open when its instance goes keeps what it shows, so its poll gets no 404.
        return logs.Log("", 0, live=False)


@live("pages/instance.html", _its_log)
def instance(request: Request, project: str, name: str, instance: str) -> Context:
    stored = request.actor.find(Ref("Service", project, name))
    rows = stored.instances.with_readiness().filter(name=instance)
    found = rows.select_related("host__agent").first()
    kept = list(failures_of(stored).filter(instance=instance)[:3])
    if not (found or kept or request.htmx):
        raise NotFound(f"Instance {instance} does not exist.")
    return {
        "service": stored,
        "name": instance,
        "instance": found,
        "failures": kept,
        "log": _reported_log(request, project, instance),
        "ranges": RANGES,
    }


@require_http_methods(["GET", "POST"])
def restart(request: Request, project: str, name: str, instance: str) -> HttpResponse:
    if request.method == "GET":
        return _restart_preview(request, Ref("Service", project, name), instance)
    cancel = "cancel" in request.POST
    asked = restart_instance(actor=request.actor, project=project, name=instance, cancel=cancel)
    messages.success(request, restart_message(asked))
    return redirect("service", project, asked.service.name)


def _restart_preview(request: Request, ref: Ref, name: str) -> HttpResponse:
    actor, service = request.actor, request.actor.find(ref)
    actor.require(Role.OPERATOR, ref.project)
    context: Context = {"service": service, "name": name}
    if request.htmx:
        try:
            context["plan"] = preview_instance_restart(actor=actor, key=service.key, name=name)
        except (Conflict, NotFound) as refusal:
            context["refusal"] = str(refusal)
    return render(request, "pages/instance_restart.html", context)

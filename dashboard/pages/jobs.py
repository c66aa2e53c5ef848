"""The list of jobs, a job's page with its runs, and a run's page with its logs."""

from typing import Any

from django.db.models import Count, Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from dashboard.display import job_summaries
from dashboard.middleware import Request
from dashboard.pages.live import Context, asked, asked_number, live, page_of, the_service
from dashboard.pages.services import heading
from placement.access.actors import Actor
from placement.engine.state.values import Key
from placement.models import JobRun, Role, RunState, Task
from placement.models.jobs import UNSUCCESSFUL
from placement.operations import jobs as operations
from placement.spec.fields import Ref
from placement.spec.jobs import DEFAULT_TIMEOUT

RUNS_SHOWN, EVENTS_SHOWN, TASKS_SHOWN = 20, 6, 20


def failing_runs(actor: Actor) -> Any:
    """Each job's last run that succeeded or failed, if it failed."""
    last = JobRun.objects.concluded().latest_of(actor.rows("Job"))
    return last.filter(state__in=UNSUCCESSFUL).select_related("project").defer("run")


@live("pages/jobs.html")
def jobs(request: Request) -> Context:
    actor, text, state = request.actor, asked(request, "q"), asked(request, "state")
    rows = actor.rows("Job").filter(name__icontains=text).defer("run", "env")
    if state:
        rows = rows.filter(id__in=failing_runs(actor).values("job_id"))
    page = page_of(request, rows.order_by("project__name", "name"))
    last = {run.job_id: run for run in JobRun.objects.latest_of(list(page)).defer("run")}
    others = operations.visible_runs(actor).filter(trigger=JobRun.Trigger.COMMAND)
    return {
        "page": page,
        "rows": [(job, job_summaries.when(job), last.get(job.id)) for job in page],
        "filtered": text or state,
        "runs": list(others.order_by("-id")[:EVENTS_SHOWN]),
    }


@live("pages/job.html")
def job(request: Request, project: str, name: str) -> Context:
    shown = request.actor.find(Ref("Job", project, name))
    runs = shown.runs.select_related("project").defer("run").order_by("-id")
    latest = runs.first()
    events = request.actor.events().filter(kind="Job", project=project, name=name)
    return {
        "job": shown,
        "document": shown.document(),
        "when": job_summaries.when(shown),
        "latest": latest,
        "page": page_of(request, runs, RUNS_SHOWN),
        "events": list(events.order_by("-id")[:EVENTS_SHOWN]),
        "ticking": latest and not latest.finished,
    }


@live("pages/run.html")
def run(request: Request, id: int) -> Context:
    shown = operations.find_run(request.actor, id)
    tasks = shown.tasks.order_by("index", "attempt")
    # The log that is shown at first is that of the task that the run's message is about.
    retried = tasks.filter(index=OuterRef("index"), attempt__gt=OuterRef("attempt"))
    chosen = (
        tasks.filter(id=asked_number(request, "task") or 0).first()
        or tasks.filter(~Exists(retried), state=shown.state).first()
        or tasks.exclude(state=RunState.PENDING).order_by("index", "-attempt").first()
    )
    counts = dict(tasks.order_by().values_list("state").annotate(Count("id")))
    return {
        "run": shown,
        "task": chosen,
        "several": sum(counts.values()) > 1,
        "opener": chosen and _opener(chosen),
        "page": page_of(request, tasks.defer("output"), TASKS_SHOWN),
        "counts": [(state, counts[state]) for state in RunState.values if state in counts],
        "ticking": not shown.finished,
    }


def _opener(task: Task) -> str:
    """The route that opens a stream of its output, while it runs on a host that can send that."""
    if task.state != RunState.RUNNING or operations.why_no_output(task):
        return ""
    return f"{reverse('api-runs-output', args=[task.job_run_id])}?task={task.id}"


@require_POST
def start(request: Request, project: str, name: str) -> HttpResponse:
    return redirect("run", operations.run_job(actor=request.actor, key=Key(project, name)).id)


@live("pages/run_command.html", the_service)
def command_form(request: Request, project: str, name: str) -> Context:
    context = heading(request, project, name)
    request.actor.require(Role.OPERATOR, project)
    return context


@require_POST
def start_command(request: Request, project: str, name: str) -> HttpResponse:
    command = ["sh", "-c", request.POST.get("command", "")]
    started = operations.run_command(
        actor=request.actor, key=Key(project, name), command=command, timeout=DEFAULT_TIMEOUT
    )
    return redirect("run", started.id)


@require_POST
def pause(request: Request, project: str, name: str, paused: bool) -> HttpResponse:
    operations.set_paused(actor=request.actor, key=Key(project, name), paused=paused)
    return redirect("job", project, name)


@require_POST
def cancel(request: Request, id: int) -> HttpResponse:
    operations.cancel_run(actor=request.actor, run_id=id)
    return redirect("run", id)

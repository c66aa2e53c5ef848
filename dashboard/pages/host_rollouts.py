"""The pages on which a host rollout is previewed, started, watched, steered and replayed."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.display import badges
from dashboard.forms.host_rollouts import HostRolloutForm
from dashboard.middleware import Request
from dashboard.pages import stages
from dashboard.pages.live import Context, asked_number, live, page_of
from dashboard.pages.posting import posted_values
from placement.engine.patching.stages import ORDERED, UNDER_WAY, Stage
from placement.engine.patching.waves import wave_ends
from placement.engine.wording import counted
from placement.errors import Conflict, NeedsConfirmation, NotFound
from placement.models import Event, HostRollout, Role
from placement.operations import host_rollouts
from placement.spec.errors import Invalid
from placement.store import bulk

EVENTS_SHOWN = 12
MOST_TILES, MOST_SQUARES = 60, 2_000
# Each with the fields of the request that it takes.
CONTROLS: dict[str, tuple[Callable[..., object], tuple[str, ...]]] = {
    "pause": (host_rollouts.pause, ()),
    "resume": (host_rollouts.resume, ()),
    "abort": (host_rollouts.abort, ()),
    "approve": (host_rollouts.approve, ("version",)),
    "skip": (host_rollouts.skip, ("host",)),
    "override-freeze": (host_rollouts.override_freeze, ("reason",)),
}
# The hosts that need a look come first.
ORDER = (Stage.FAILED, *reversed(UNDER_WAY), Stage.PENDING, Stage.SKIPPED, Stage.DONE)


class Cell(NamedTuple):
    id: int
    name: str
    stage: Stage


@live("pages/host_rollouts.html")
def listing(request: Request) -> Context:
    page = page_of(request, host_rollouts.visible(request.actor).order_by("-id"))
    return {"page": page, "rows": [(each, badges.of_host_rollout(each)) for each in page]}


@never_cache
@require_http_methods(["GET", "POST"])
def new(request: Request) -> HttpResponse:
    actor, confirm = request.actor, request.POST.get("confirm")
    actor.require(Role.ADMIN)
    form = HostRolloutForm(request.POST or None, initial=request.GET.dict())
    context: Context = {"form": form}
    try:
        if form.is_valid() and confirm:
            rollout, _ = host_rollouts.start(actor=actor, request=form.request, confirm=confirm)
            return redirect("host-rollout", rollout.id)
        if form.is_valid():
            context["plan"] = host_rollouts.preview(actor=actor, request=form.request)
    except NeedsConfirmation as question:
        context |= {"plan": question.plan, "question": question}
    except (Conflict, NotFound) as refusal:
        form.add_error(None, str(refusal))
    except Invalid as error:
        form.refuse(error)
    status = 400 if form.errors else 409 if "question" in context else 200
    return render(request, "pages/host_rollout_new.html", context, status=status)


@live("pages/host_rollout.html")
def rollout(request: Request, id: int) -> Context:
    shown = host_rollouts.find(request.actor, id)
    turns = bulk.select(shown.turns.order_by("name"), "id", "name", "stage", "history")
    now = [Cell(id_, name, Stage(stage)) for id_, name, stage, _ in turns]
    cells, replay = (now, None) if shown.under_way else _replay(request, shown, turns)
    tally, badge = Counter(cell.stage for cell in cells), badges.of_host_rollout(shown)
    page = page_of(request, sorted(now, key=lambda cell: ORDER.index(cell.stage)))
    rows = shown.turns.defer("history", "awaited").in_bulk([cell.id for cell in page])
    return {
        "rollout": shown,
        "badge": badge,
        "icon": badges.icon_of(shown.current.outcome, badge),
        "waves": list(_waves(shown, tally)),
        "replay": replay,
        "tally": [(stage, tally[stage]) for stage in Stage if tally[stage]],
        "parts": [(stage.tone, tally[stage]) for stage in reversed(Stage)],
        "cells": cells if len(cells) <= MOST_SQUARES else [],
        "scale": "tiles" if len(cells) <= MOST_TILES else "squares",
        "page": page,
        "turns": [(rows[cell.id], badges.of_state(cell.stage)) for cell in page],
        "skippable": {Stage.PENDING, *UNDER_WAY} - set(ORDERED) if shown.under_way else (),
        "events": Event.objects.filter(kind="HostRollout", name=shown.id).order_by("-id")[
            :EVENTS_SHOWN
        ],
    }


def _replay(request: Request, shown: HostRollout, turns: list[Any]) -> tuple[list[Cell], Context]:
    """The hosts at the moment that the reader has chosen, which by default is the last."""
    began = shown.started_at.timestamp()
    moments = sorted({at for *_, history in turns for at, _ in history})
    chosen = asked_number(request, "moment")
    index = len(moments) if chosen is None else min(chosen, len(moments))
    at, cells = moments[index - 1] if index else float("-inf"), []
    for id_, name, stage, history in turns:
        passed = bisect_right(history, at, key=lambda entry: entry[0])
        first = Stage.PENDING if history else stage  # one that was left out has no history
        cells.append(Cell(id_, name, Stage(history[passed - 1][1] if passed else first)))
    return cells, {"index": index, "last": len(moments), "after": max(at - began, 0)}


def _waves(shown: HostRollout, tally: Counter[Stage]) -> Iterator[stages.Stage]:
    ends = wave_ends(shown.asked, tally.total() - tally[Stage.SKIPPED])
    ended = tally[Stage.DONE] + tally[Stage.FAILED] if tally[Stage.DONE] else 0
    for number, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        state = "done" if ended >= end else "current" if ended >= start else "ahead"
        if state == "current" and tally[Stage.FAILED] and shown.cause:
            state = "stopped"
        title, size = f"Wave {number}" if number else "Canary", end - start
        yield stages.Stage(title, counted(size, "host"), state, ended - start, size)


@require_POST
def steer(request: Request, id: int, action: str) -> HttpResponse:
    operation, fields = CONTROLS[action]
    given = posted_values(request, fields)
    operation(actor=request.actor, rollout_id=id, **given)
    return redirect("host-rollout", id)

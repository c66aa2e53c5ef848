"""The list of rollouts, and the page on which one is watched, steered and replayed."""

from datetime import timedelta
from math import ceil

from django.db.models import Q, QuerySet
from django.db.models.functions import Right

from dashboard.display import scheduling
from dashboard.display.diffs import diff
from dashboard.display.edit_diffs import TitledDiff, against
from dashboard.middleware import Request
from dashboard.pages import blocks, stages
from dashboard.pages.banner import banner, wait_left
from dashboard.pages.chart import Chart, moments_of
from dashboard.pages.live import Context, asked, asked_number, live, page_of
from dashboard.pages.traffic import traffic_card
from dashboard.templatetags.figures import span
from placement import clock
from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.engine.planning.revisions import content_of, running_revisions
from placement.engine.rollout.states import COUNTS_TOWARD_DEADLINE, TIMED, Hold, Phase
from placement.engine.wording import counted
from placement.models import Event, Failure, Frame, Rollout, Task
from placement.spec.policies import Step
from placement.store.cache import fleet_now

FAILURES_SHOWN, EVENTS_SHOWN = 3, 12
OUTPUT_SHOWN = 8_000  # characters of each failure's output
ATTENTION_AFTER_END = timedelta(days=1)  # after a rollback or a regression


def visible_rollouts(actor: Actor) -> QuerySet[Rollout]:
    rollouts = Rollout.objects.filter(service__deleted=False).select_related("service__project")
    lean = rollouts.defer("service__run", "service__placement", "service__rollout")
    return actor.within(lean, "service__project__name").order_by("-id")


def rollouts_needing_attention() -> Q:
    excluded = Q(
        state__in=[Phase.ROLLED_BACK, Phase.SUCCEEDED],
        ended_at__lt=clock.moment() - ATTENTION_AFTER_END,
    )
    if scheduling.is_held():  # the canary may not be running
        excluded |= Q(waiting_for=Hold.APPROVAL)
    return Q(needs_person=True) & ~excluded


@live("pages/rollouts.html")
def rollouts(request: Request) -> Context:
    found = visible_rollouts(request.actor)
    if text := asked(request, "q"):
        found = found.filter(service__name__icontains=text)
    if state := asked(request, "state"):
        broad = {"attention": rollouts_needing_attention(), "under-way": Q(ended_at=None)}
        found = found.filter(broad.get(state, Q(state=state)))
    states = [("attention", "Needs attention"), ("under-way", "Under way")]
    states += ((phase.value, phase.label) for phase in Phase)
    return {"page": page_of(request, found), "states": states, "filtered": text or state}


def _its_service(request: Request, id: int) -> object:
    return Rollout.objects.filter(id=id).values_list("service__touched").first()


@live("pages/rollout.html", _its_service)
def rollout(request: Request, id: int) -> Context:
    shown = first_or_not_found(visible_rollouts(request.actor).filter(id=id), f"Rollout {id}")
    service, moments = shown.service, moments_of(shown)
    anything = any(each.old or each.new for each in moments)
    chart = Chart.of(moments, ended=not shown.under_way) if anything else None
    failures = list(_failures(shown).defer("output")[: Frame.MOST_BLOCKS])
    release = Task.objects.filter(job_run__rollout=shown).select_related("host").last()
    replays = chart and not shown.under_way
    view = _replay(request, shown, chart, failures) if chart and replays else _now(shown)
    reached = {"step": view["step"], "new": view["done"], "final": view["final"]}
    wanted = view["asked"] or shown.figures["asked"]
    return view | {
        "rollout": shown,
        "service": service,
        "latest": service.rollouts.latest("id"),
        "member": shown.memberships.order_by("id").last() or shown.undone_memberships.last(),
        "undo_to": _undo_target(shown),
        "banner": banner(shown),
        "stages": stages.step_stages(shown, **reached, wanted=wanted, release=release),
        "chart": chart,
        "traffic": traffic_card(shown),
        "time": _time(shown, chart),
        "release": release,
        "failures": with_last_lines(_failures(shown))[:FAILURES_SHOWN],
        "comparisons": changes_of(shown),
        "events": _events(shown),
        "ticking": shown.waiting_for in (*TIMED, *COUNTS_TOWARD_DEADLINE),
    }


def with_last_lines(failures: QuerySet[Failure]) -> QuerySet[Failure]:
    return failures.defer("output").annotate(last_lines=Right("output", OUTPUT_SHOWN))


def shown_floor(counts: Context) -> int:
    """The budget's floor. `floor` is lower while hosts are down, but some stored counts have
    only that."""
    return counts["budget_floor" if "budget_floor" in counts else "floor"]


def _now(rollout: Rollout) -> Context:
    service, fleet, counts = rollout.service, fleet_now(), rollout.figures
    zones = blocks.zones_of(fleet, service.key)
    new = counts["revisions"].get(str(rollout.revision), 0)
    view = {
        "step": rollout.step,
        "new": new,
        "old": counts["placed"] - new,
        "done": new if rollout.reverting_to else counts["updated_available"],
        **{name: counts[name] for name in ("available", "asked")},
        "floor": shown_floor(counts),
        "final": not rollout.under_way,
    }
    if not rollout.under_way:  # it ended before its first pass, so nothing was recorded
        return view
    view["waves"] = stages.wave_stages(rollout, fleet)
    if (each := blocks.live_blocks(service)) is None:
        return view | {"bars": blocks.live_bars(fleet, zones, service.key, rollout.revision)}
    return view | {"zones": blocks.by_zone(fleet, zones, each)}


def _replay(request: Request, rollout: Rollout, chart: Chart, failures: list[Failure]) -> Context:
    last, wanted = len(chart.moments) - 1, asked_number(request, "moment")
    index = last if wanted is None else min(wanted, last)
    frame, fleet = rollout.frames.get(id=chart.moments[index].frame_id), fleet_now()
    zones = blocks.zones_of(fleet, rollout.service.key)
    figures = {
        name: getattr(frame, name) for name in ("step", "new", "old", "available", "floor", "asked")
    }
    return figures | {
        "done": frame.new,
        "final": index == last,
        "waves": stages.past_wave_stages(rollout, fleet, frame, final=index == last),
        "zones": blocks.by_zone(
            fleet, zones, blocks.recorded_blocks(frame, failures, final=index == last)
        ),
        "bars": [] if frame.blocks else blocks.recorded_bars(frame),
        "replay": {
            "index": index,
            "last": last,
            "after": frame.at - rollout.started_at.timestamp(),
            "message": frame.message,
            "cursor": chart.edges[index],
        },
    }


def _time(rollout: Rollout, chart: Chart | None) -> tuple[str, str, str]:
    """A heading, a figure and a note."""
    if rollout.ended_at:
        seconds = (rollout.ended_at - rollout.started_at).total_seconds()
        return "Took", span(seconds) if seconds >= 1 else "<1 s", ""
    steps = [] if rollout.going_back or not rollout.from_revision else rollout.steps
    ahead = [Step.model_validate(each) for each in steps[rollout.step :]]
    approvals = sum(each.approve for each in ahead)
    approvals -= any(each["step"] == rollout.step for each in rollout.approvals) and approvals > 0
    note = f"plus {counted(approvals, 'approval')}" if approvals else ""
    if rollout.deadline_at and not note:
        note = "deadline in " + span(rollout.deadline_at - clock.now()).replace(" ", "\N{NBSP}")
    done = rollout.counts.get("updated_available", 0)
    held = rollout.state in (Phase.PAUSED, Phase.BLOCKED) or rollout.waiting_for == Hold.FREEZE
    if not chart or not done or held or rollout.reverting_to or scheduling.is_held():
        return "Time left", "–", note
    to_do = max(rollout.counts["wanted"] - rollout.counts["deferred"] - done, 0)
    batch = max(rollout.counts["ceiling"] - rollout.counts["floor"], 1)
    work = chart.working_seconds * ceil(to_do / batch) / ceil(done / batch)
    waits = wait_left(rollout) + sum(each.wait for each in ahead[1:]) if ahead else 0
    return "Time left", f"~{span(max(work + waits, 1))}", note


def _during(rollout: Rollout) -> Q:
    until = Q(at__lte=rollout.ended_at) if rollout.ended_at else Q()
    return Q(at__gte=rollout.started_at) & until


def _failures(rollout: Rollout) -> QuerySet[Failure]:
    # A failure's time is that of its last repeat, which may come after the rollout that it ended.
    during = Q(at__gte=rollout.started_at) if rollout.cause else _during(rollout)
    failures = rollout.service.failures.filter(during, revision=rollout.revision)
    return failures.order_by("at", "id")


def changes_of(rollout: Rollout) -> list[TitledDiff]:
    """Against each revision that it replaces. Those that are no longer kept are left out."""
    running = running_revisions(fleet_now(), rollout.service.key) if rollout.under_way else {}
    others = running.keys() - {rollout.revision, rollout.reverting_to}
    replaced = {*rollout.replaces, *others} or {rollout.from_revision or 0}
    kept = rollout.service.revisions.filter(number__in=[*replaced, rollout.revision])
    contents = {each.number: content_of(each.value()) for each in kept.order_by("number")}
    if (own := contents.pop(rollout.revision, None)) is None:
        return []
    if rollout.from_revision is None:
        return [TitledDiff("", diff(None, own))]
    return [
        TitledDiff(against(number, running.get(number, 0)), diff(content, own))
        for number, content in contents.items()
    ]


def _undo_target(rollout: Rollout) -> int | None:
    """The good revision that it replaced, or else the last good one before its own."""
    good = rollout.service.revisions.filter(good=True).exclude(number=rollout.revision)
    numbers = set(good.values_list("number", flat=True))
    replaced = numbers.intersection([*rollout.replaces, rollout.from_revision])
    return max(replaced or (each for each in numbers if each < rollout.revision), default=None)


def _events(rollout: Rollout) -> list[Event]:
    project, name = rollout.service.key
    events = Event.objects.filter(_during(rollout), kind="Service", project=project, name=name)
    own = Q(type__startswith="rollout.", after__revision=rollout.revision)
    found = events.filter(own | Q(type__in=["instance.failed", "instance.rescheduled"])).defer(
        "before", "after"
    )
    return list(found.order_by("-id")[:EVENTS_SHOWN])

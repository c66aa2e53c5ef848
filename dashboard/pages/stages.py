"""A rollout's stages in order: its release command, its steps and its waves."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import Q

from dashboard.display.badges import waits_for_scheduling
from dashboard.pages.banner import wait_left
from dashboard.templatetags.figures import span
from placement.engine.placing.waves import Wave, waves
from placement.engine.reconcile.budget import share_of
from placement.engine.rollout.states import Hold, Phase
from placement.engine.state.fleet import Fleet
from placement.engine.wording import counted
from placement.models import Event, Frame, Rollout, Task
from placement.spec.policies import Step

VERDICTS = {"passed": "good", "failed": "bad", "pending": "accent"}
WAVES_SHOWN = 8


class Check(NamedTuple):
    tone: str
    text: str
    at: float | None = None


@dataclass(frozen=True)
class Stage:
    title: str
    detail: str
    state: str  # done, current, stopped or ahead
    done: int = 0  # of `size`, for the current one
    size: int = 1
    checks: list[Check] = field(default_factory=list)


def step_stages(
    rollout: Rollout, *, step: int, new: int, wanted: int, final: bool, release: Task | None
) -> list[Stage]:
    """As they stood at `step` with `new` instances updated. `final`: that is how it ended."""
    # A first deploy and an undo go straight to all.
    direct = rollout.from_revision is None or rollout.kind == Rollout.Kind.UNDO
    steps = [] if direct else [Step.model_validate(each) for each in rollout.steps]
    stages = [_release_stage(release)] if release else []
    begun = not release or release.state == "succeeded"
    before = 0
    for index, each in enumerate([*steps, None]):
        share = share_of(each.to, wanted) if each else wanted
        state = _state(rollout, index - min(step, len(steps)), final) if begun else "ahead"
        checks = _checks(rollout, index, each, state) if each else []
        title = f"Step {index + 1}" if each else "The rest" if steps else "Update"
        stages.append(
            Stage(title, _extent(each, share), state, new - before, max(share - before, 1), checks)
        )
        before = share
    return stages


def wave_stages(rollout: Rollout, fleet: Fleet) -> list[Stage]:
    """Of a rollout under way."""
    key = rollout.service.key
    if rollout.from_revision is None or rollout.going_back or key not in fleet:
        return []
    every = waves(fleet, key) if fleet.service(key).placement.waves else []
    table = fleet.instance_table(key)
    behind = set(fleet.hosts.names_of(table.host[table.revision != rollout.revision]))
    return _nearby_waves(rollout, every, rollout.wave, behind, final=False)


def past_wave_stages(rollout: Rollout, fleet: Fleet, frame: Frame, *, final: bool) -> list[Stage]:
    """Of a finished rollout, as they stood at this moment of its replay.

    Only the number of the last wave is kept. Their hosts are worked out again, and are shown
    as long as that still gives the waves that the rollout had.
    """
    if rollout.from_revision is None or rollout.kind == Rollout.Kind.UNDO:
        return []
    key, every = rollout.service.key, []
    if key in fleet and fleet.service(key).placement.waves and not _changed_since(rollout):
        every = waves(fleet, key)
    if not every:
        opened = range(rollout.wave + 1 if rollout.wave else 0)
        every = [Wave(index=index, name="", hosts=[], decisions=[]) for index in opened]
    behind = {host for _, host, revision, _ in frame.blocks if revision != rollout.revision}
    unfinished = (each["index"] for each in every if behind.intersection(each["hosts"]))
    if final or not behind or not any(each["hosts"] for each in every):
        return _nearby_waves(rollout, every, rollout.wave, behind, final=True)
    return _nearby_waves(rollout, every, min([*unfinished, rollout.wave]), behind, final=False)


def _changed_since(rollout: Rollout) -> bool:
    """Whether the service, its placement policy or a host has changed since it ended."""
    project, name = rollout.service.key
    own = Q(kind="Service", project=project, name=name)
    until_then = Event.objects.filter(own, at__lte=rollout.ended_at).order_by("-id")
    changes = (own & Q(type__in=["service.updated", "service.scheduled"])) | Q(type="host.updated")
    if policy := rollout.service.placement_policy:
        changes |= Q(kind="PlacementPolicy", project=project, name=policy.name)
    last = until_then.values_list("id", flat=True).first()
    return last is None or Event.objects.filter(changes, id__gt=last).exists()


def _nearby_waves(
    rollout: Rollout, every: list[Wave], opened: int, behind: set[str], *, final: bool
) -> list[Stage]:
    """Of many waves, those around the open one."""
    first = max(0, min(opened - 2, len(every) - WAVES_SHOWN))
    stages = []
    for wave in every[first : first + WAVES_SHOWN]:
        index, hosts = wave["index"], wave["hosts"]
        title = f"Wave {index + 1}" + (f" of {len(every)}" if hosts else "")
        stages.append(
            Stage(
                " · ".join(filter(None, [title, wave["name"]])),
                counted(len(hosts), "host") if len(hosts) > 2 else " and ".join(hosts),
                _state(rollout, index - opened, final),
                sum(host not in behind for host in hosts),
                len(hosts),
            )
        )
    return stages


def _extent(step: Step | None, share: int) -> str:
    if not step:
        return f"to all {share:,} instances" if share > 1 else ""
    percentage = f" ({step.to})" if isinstance(step.to, str) else ""
    traffic = f", with {step.traffic} of the traffic" if step.traffic else ""
    return f"to {counted(share, 'instance')}{percentage}{traffic}"


def _state(rollout: Rollout, distance: int, final: bool) -> str:
    if distance < 0 or (final and rollout.state == Phase.SUCCEEDED):
        return "done"
    if distance > 0:
        return "ahead"
    return "stopped" if final or (rollout.under_way and rollout.cause) else "current"


def _release_stage(release: Task) -> Stage:
    state = {"running": "current", "succeeded": "done"}.get(release.state, "stopped")
    where = f" on {release.host}" if release.host else ""
    return Stage("Release command", f"{release.state.capitalize()}{where}", state)


def _checks(rollout: Rollout, index: int, step: Step, state: str) -> list[Check]:
    reached = state != "ahead"
    waits_for = (
        rollout.waiting_for if state == "current" and not waits_for_scheduling(rollout) else ""
    )
    approval = next((each for each in rollout.approvals if each["step"] == index), None)
    checks = []
    if step.wait and waits_for == Hold.WAIT:
        checks.append(Check("accent", f"Wait {span(step.wait)}: {span(wait_left(rollout))} left"))
    elif step.wait and not (approval and not step.approve):
        over = state == "done" or waits_for in (Hold.GATES, Hold.APPROVAL)
        checks.append(Check("good" if over else "quiet", f"Wait {span(step.wait)}"))
    results = [each for each in rollout.gates if each["step"] == index and reached]
    checks += map(_gate_check, results)
    if not results:
        names = (gate.name or number for number, gate in enumerate(step.gates, 1))
        checks += (Check("quiet", f"Gate {name}") for name in names)
    if approval and (state == "done" or rollout.under_way):
        what = "Approved" if step.approve else "Wait skipped"
        checks.append(Check("good", f"{what} by {approval['by']}", approval["at"]))
    elif step.approve:
        asking = waits_for == Hold.APPROVAL
        checks.append(Check("warn", "Needs approval") if asking else Check("quiet", "Approval"))
    return checks


def _gate_check(result: dict[str, Any]) -> Check:
    text = f"Gate {result['name']}: {result['message']}"
    return Check(VERDICTS[result["verdict"]], text)

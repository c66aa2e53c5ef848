"""What a rollout is doing, what it waits for and what to do about it."""

from dataclasses import dataclass

from django.utils import timezone

from dashboard.display import badges
from dashboard.templatetags.figures import span
from placement import clock
from placement.engine.reconcile.budget import share_of
from placement.engine.rollout.freezes import frozen
from placement.engine.rollout.states import Hold, Phase
from placement.engine.wording import counted
from placement.models import Freeze, Rollout
from placement.spec.policies import Step


@dataclass(frozen=True)
class Banner:
    tone: str
    icon: str
    headline: str
    detail: str
    advice: str = ""


def banner(rollout: Rollout) -> Banner:
    if badges.waits_for_scheduling(rollout):
        headline = f"Revision {rollout.reverting_to or rollout.revision} waits for scheduling"
        detail = "Its instances may not be running. It goes on from what the hosts really run."
        return Banner("warn", "pause", headline, detail, "An administrator must resume scheduling.")
    tone = "bad" if rollout.regression else badges.of_rollout(rollout).tone
    words = _under_way(rollout) if rollout.under_way else _ended(rollout)
    icon = (
        "pause" if rollout.paused or rollout.waiting_for in (Hold.APPROVAL, Hold.FREEZE) else tone
    )
    return Banner(tone, "undo" if rollout.reverting_to and not rollout.paused else icon, *words)


def wait_left(rollout: Rollout) -> float:
    """Of the current step's wait."""
    reached = rollout.service.position.get("reached_at")
    wait = Step.model_validate(rollout.steps[rollout.step]).wait
    return wait if reached is None else max(reached + wait - clock.now(), 0)


def _under_way(rollout: Rollout) -> tuple[str, str, str]:
    message, step = rollout.message, f"Step {rollout.step + 1} of {len(rollout.steps)}"
    if rollout.paused and rollout.cause and not rollout.going_back:
        advice = "The failed instances are kept for you to look at. Then try again, or roll back."
        return "Paused after a failure", rollout.cause, advice
    if rollout.paused:
        return "Paused", message, "Repair and scaling go on, and the deadline stands still."
    if rollout.state == Phase.BLOCKED:
        return "Blocked", message, "It goes on by itself once the cause is gone."
    if rollout.going_back:
        target = rollout.reverting_to or rollout.revision
        return f"Rolling back to revision {target}", rollout.cause or message, ""
    match rollout.waiting_for:
        case Hold.APPROVAL:
            return f"{step} needs approval", _canary(rollout), f"Approve to {_next(rollout)}."
        case Hold.PROXIES:
            advice = "Its clock starts once every proxy has the weights."
            return f"{step} is waiting for the proxies", _canary(rollout), advice
        case Hold.WAIT:
            advice = f"Its wait ends in {span(wait_left(rollout))}."
            return f"Waiting at {step.lower()}", _canary(rollout), advice
        case Hold.GATES:
            advice = "An error or no data does not pass, and is tried again until the deadline."
            return f"{step} is waiting for its gates", _canary(rollout), advice
        case Hold.FREEZE:
            return "Held by a freeze", _freeze(rollout), _after_freeze(rollout)
        case Hold.SCALE_UP:
            return (
                f"Revision {rollout.revision} waits for instances",
                message,
                "",
            )
        case Hold.NEEDS | Hold.NEEDS_APPROVED:
            return "Waiting for other services", message, "Repair and scaling go on."
        case Hold.RELEASE_COMMAND:
            return "The release command comes first", message, "No instance changes before it ends."
    verb = "Restarting as" if rollout.kind == Rollout.Kind.RESTART else "Rolling out"
    return f"{verb} revision {rollout.revision}", message, ""


def _freeze(rollout: Rollout) -> str:
    """The stored message again, with its time in the reader's zone."""
    freezes, zone = Freeze.documents(), timezone.get_current_timezone()
    hold = frozen(freezes, rollout.service.project.name, clock.moment(), zone)
    return hold.message if hold else rollout.message


def _after_freeze(rollout: Rollout) -> str:
    approved = {each["step"] for each in rollout.approvals}
    steps = rollout.steps if rollout.from_revision else []  # a first deploy takes no steps
    for index, step in enumerate(steps[rollout.step :], rollout.step):
        if step.get("approve") and index not in approved:
            return f"When the freeze ends, step {index + 1} will still need approval."
    return "It goes on by itself when the freeze ends."


def _size(rollout: Rollout) -> int:
    """Without the extra instances of a step that sets traffic."""
    return int(min(rollout.counts["wanted"], rollout.counts["asked"]))


def _canary(rollout: Rollout) -> str:
    counts = rollout.counts
    share = f"{counts['updated_available']:,} of {counted(_size(rollout), 'instance')}"
    return f"Revision {rollout.revision} is available on {share}."


def _next(rollout: Rollout) -> str:
    later, wanted = rollout.steps[rollout.step + 1 :], _size(rollout)
    if later and "traffic" in later[0]:
        return f"give it {later[0]['traffic']} of the traffic"
    share = share_of(later[0]["to"], wanted) if later else wanted
    return f"go on to {counted(share, 'instance')}" if share < wanted else "update all the rest"


def _ended(rollout: Rollout) -> tuple[str, str, str]:
    revision, message = rollout.revision, rollout.message
    if rollout.regression:
        advice = "No old instances are left to compare it with, so it is not rolled back by itself."
        return f"Revision {revision} has become worse", rollout.regression, advice
    if rollout.state == Phase.SUCCEEDED:
        deferred = rollout.counts.get("deferred")
        advice = "Deferred instances catch up when their hosts return." if deferred else ""
        if rollout.watch_until:
            advice += f" It is watched for another {span(rollout.watch_until - clock.now())}."
        return f"Revision {revision} is rolled out", message, advice
    if rollout.state == Phase.ROLLED_BACK and rollout.current.aborted:
        return f"Back on revision {rollout.reverting_to}", rollout.cause, ""
    if rollout.state == Phase.ROLLED_BACK:
        advice = f"Revision {revision} is not started again. Deploy a fix as a new revision."
        return f"Rolled back to revision {rollout.reverting_to}", rollout.cause, advice
    if rollout.state == Phase.FAILED:
        return (
            f"Revision {revision} failed",
            message,
            "Try again, or deploy a fix as a new revision.",
        )
    return "Superseded", message, ""

"""Documents in a few words, for lists."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from placement.engine.wording import counted, listed
from placement.spec.freezes import Freeze
from placement.spec.policies import Placement, RolloutStrategy
from placement.spec.units import format_duration


def of(policy: Placement | RolloutStrategy) -> list[str]:
    parts = _placement(policy) if isinstance(policy, Placement) else _rollout(policy)
    return [part[:120] for part in parts if part]


def _placement(policy: Placement) -> list[Any]:
    chooses = policy.groups or policy.hosts or policy.pattern or policy.selector
    return [
        not chooses and "any host of the project",
        policy.groups and f"in {listed(policy.groups)}",
        policy.hosts and f"on {listed(policy.hosts)}",
        policy.pattern and f"named {policy.pattern}",
        " or ".join(policy.selector),
        policy.max_per_host and f"at most {policy.max_per_host:,} on a host",
        policy.spread and f"spread by {listed([each.key for each in policy.spread])}",
        policy.beside and f"beside {listed(policy.beside)}",
        policy.avoid and f"away from {listed(policy.avoid)}",
        policy.tolerations and counted(len(policy.tolerations), "toleration"),
        policy.waves
        and (f"{policy.waves.per} by {policy.waves.per}" if policy.waves.per else "in waves"),
    ]


def _rollout(policy: RolloutStrategy) -> list[Any]:
    budget = {
        "max_surge": "{} extra",
        "max_unavailable": "{} unavailable",
        "batch_size": "batches of {}",
        "min_in_service": "{} in service",
    }
    gates = sum(len(step.gates) for step in policy.steps)
    return [
        *(budget[name].format(getattr(policy, name)) for name in policy.given(*budget)),
        policy.steps and " → ".join([*(str(step.to) for step in policy.steps), "all"]),
        any(step.approve for step in policy.steps) and "needs approval",
        any(step.traffic for step in policy.steps) and "sets traffic",
        gates and counted(gates, "gate"),
        policy.watch and f"watches for {format_duration(policy.watch)}",
        "rolls back on failure" if policy.on_failure == "rollback" else "pauses on failure",
    ]


def local_time(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%a %d %b %Y, %H:%M %Z}"


def freeze(freeze: Freeze, now: datetime) -> tuple[str, str]:
    """When it holds, and whether it is holding, upcoming or over."""
    if weekly := freeze.weekly:
        days = listed([day.capitalize() for day in weekly.days], 7)
        when = f"Every {days} at {weekly.start} {weekly.time_zone}"
        when += f", for {format_duration(weekly.duration)}"
    else:
        start, end = (each and local_time(each) for each in (freeze.start, freeze.end))
        when = f"From {start} until {end}" if start else f"Until {end}"
    if freeze.until(next(iter(freeze.projects), ""), now):
        return when, "holding"
    return when, "over" if freeze.end and freeze.end <= now else "upcoming"

"""The count that a load calls for. It rises at once, and falls once the load has stayed low."""

from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

from placement.engine.autoscaling.load import Load
from placement.engine.wording import counted
from placement.spec import limits
from placement.spec.scaling_target import ScalingTarget
from placement.spec.services import Scaling
from placement.spec.units import format_duration

TOLERANCE = 0.1  # a load this close to the target changes nothing
LEAST_GROWTH = 4  # one change may double the count, or add this many


@dataclass(frozen=True)
class History:
    """What one measurement passes on to the next."""

    last_count: int = 0
    most_measured: int = 0  # instances at once, up to the count
    low_since: float | None = None  # every measurement since then has called for fewer
    low_peak: int = 0  # the most that one of those called for


class Verdict(NamedTuple):
    size: int  # the count to set
    needed: int  # what the load calls for, before any limit or wait
    reason: str
    history: History


def track(
    scaling: Scaling, count: int, load: Load, history: History, now: float, *, quota: int | None
) -> Verdict:
    """`quota` is the highest count that the project's quota allows, if it has one."""
    target = scaling.target
    assert target
    if history.last_count != count:  # someone else has scaled it, so the wait starts again
        history = replace(history, low_since=None)
    most_measured = min(count, max(history.most_measured, load.measured or 0))
    steady = History(count, most_measured)
    least, most = _instances_needed(target, count, load, most_measured)
    if least > count * (1 + TOLERANCE):
        size, limit = _grown(scaling, count, ceil(least), limits.COUNT if quota is None else quota)
        return Verdict(size, ceil(least), limit, replace(steady, last_count=size))
    needed = max(ceil(most), 0 if load.measured is None else 1)
    if most >= count * (1 - TOLERANCE) or needed >= count:
        return Verdict(count, count, "", steady)
    if count <= scaling.min or not target.shrink:
        reason = f"Its min is {scaling.min:,}." if target.shrink else "It is set not to shrink."
        return Verdict(count, needed, reason, steady)
    since = now if history.low_since is None else history.low_since
    peak = needed if history.low_since is None else max(needed, history.low_peak)
    if (left := since + target.shrink_after - now) > 0:
        reason = f"It shrinks in {format_duration(ceil(left))}, if the load stays low."
        return Verdict(count, needed, reason, replace(steady, low_since=since, low_peak=peak))
    size, limit = max(
        (peak, f"It needed {peak:,} while it waited." if peak > needed else ""),
        (ceil(count / 2) if count > 1 else 0, "One change at most halves the count."),
        (scaling.min, f"Its min is {scaling.min:,}."),
        key=lambda each: each[0],
    )
    return Verdict(size, needed, limit, replace(steady, last_count=size))


def _instances_needed(
    target: ScalingTarget, count: int, load: Load, most_measured: int
) -> tuple[float, float]:
    """The least and the most, since the load of some instances is unknown.

    To grow, those that have only just been added count as idle: the others' figures may not yet
    show what they take over. One that stands in for a measured one, as in a rollout, counts as on
    target. To shrink, all count as on target.

    Example: the count is 8 and the target 50%. 4 are measured at 100%, and 4 were just added. The
    least is 400 / 50 = 8, so it does not grow again. The most is 8 + 4, so it does not shrink.
    """
    # Rounding keeps 3 instances at 0.1, with a target of 0.1, from needing 3.0000000000000004.
    known = round(min(load.total / target.value, limits.COUNT), 6)
    if load.measured is None:
        return known, known
    standing_in = min(load.unmeasured, max(0, most_measured - load.measured))
    return known + standing_in, known + max(load.unmeasured, count - load.measured)


def _grown(scaling: Scaling, count: int, needed: int, quota: int) -> tuple[int, str]:
    step = max(2 * count, count + LEAST_GROWTH)
    return min(
        (needed, ""),
        (scaling.max, f"Its max is {scaling.max:,}."),
        (max(quota, count), f"The project's quota allows {quota:,}."),
        (step, f"One change adds at most {step - count:,}."),
        key=lambda each: each[0],
    )


def describe(target: ScalingTarget, load: Load, verdict: Verdict) -> str:
    """The figures behind a verdict, in words."""
    if target.cpu:
        mean = load.total / (load.measured or 1)
        found = f"Cpu in use is {mean:.0f}% on {counted(load.measured or 0, 'instance')}"
        found += f", and the target is {target.cpu}."
    else:
        over = f" on {counted(load.measured, 'instance')}" if load.measured else ""
        found = f"The query gives {load.total:g}{over}, and the target is {target.value:g} each."
    left_out = f" Not measured yet: {load.unmeasured:,}." if load.unmeasured else ""
    return f"{found}{left_out} That calls for {verdict.needed:,}. {verdict.reason}".strip()

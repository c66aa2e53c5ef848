"""One look of a `compare` gate: read the counters, add to the evidence, and give a verdict."""

import math
from string import Template
from typing import Any, NamedTuple

import numpy as np

from placement.engine.judge import verdicts
from placement.engine.judge.comparison import FEWEST_NEW, FEWEST_OLD
from placement.engine.judge.looks import Looks, Reading
from placement.engine.traffic.names import revision_name, traefik_name
from placement.models import Rollout
from placement.outbound import prometheus, traefik_metrics
from placement.outbound.credentials import Credentials
from placement.outbound.outbound_http import CallFailed
from placement.spec.policies import Compare, Gate

PROGRESS_STEP = 0.02  # of the evidence for passing: this much more counts as progress


class Look(NamedTuple):
    verdict: str
    message: str
    figures: dict[str, Any] | None  # for pages and the API
    state: dict[str, Any]  # for the next look
    progressed: bool = False


def look_again(rollout: Rollout, gate: Gate, name: str, goes_on: bool) -> Look:
    """The next look of one of the current step's gates. An edit of the gate starts it afresh."""
    identity = {"step": rollout.step, "name": name, "gate": gate.plain()}
    first = identity | {"old": rollout.service.last_good or rollout.from_revision, "best": 0.0}
    kept = (state for state in rollout.comparisons if state | identity == state)
    return look(rollout, next(kept, first) if goes_on else first)


def look(rollout: Rollout, state: dict[str, Any]) -> Look:
    gate = Gate.model_validate(state["gate"])
    assert gate.compare
    looks = Looks.load(state["looks"]) if "looks" in state else None
    revisions = [rollout.revision, *(() if looks and looks.alone else [state["old"]])]
    readings, trouble = _read(rollout, gate, gate.compare, revisions)
    if readings:
        bounds = next(iter(readings.values())).bounds
        looks = (looks or Looks.begin(gate.compare.tolerance_fraction, bounds)).after(readings)
        state = state | {"looks": looks.stored()}
    if not (looks and looks.comparison.periods):
        return Look("pending", trouble or _too_few(revisions), None, state)
    return _judged(rollout, looks, state, trouble)


def _judged(rollout: Rollout, looks: Looks, state: dict[str, Any], trouble: str) -> Look:
    comparison = looks.comparison
    # A source that cannot be read may hold bad news, so the others can only fail the canary.
    progress = 0.0 if trouble else min(float(comparison.progress), 1.0)
    progressed = state["best"] < 1 and progress >= min(state["best"] + PROGRESS_STEP, 1)
    if progressed:
        state = state | {"best": progress}
    if comparison.worse_on.any():
        verdict, remark = "failed", ""
    elif looks.alone:
        verdict, remark = "pending", trouble
    elif state["best"] >= 1:
        verdict, remark = "passed", verdicts.caveat(comparison)
    else:
        verdict = "pending"
        remark = trouble or f"{verdicts.outlook(comparison)} {verdicts.caveat(comparison)}"
    sides = {"new": (rollout.revision, comparison.new), "old": (state["old"], comparison.old)}
    figures = {
        side: {"revision": revision, **verdicts.figures(counts, comparison.bounds)}
        for side, (revision, counts) in sides.items()
    }
    message = f"{verdicts.finding(comparison)} {remark}".strip()
    return Look(verdict, message, figures, state, progressed)


def _too_few(revisions: list[int]) -> str:
    fewest = zip((FEWEST_NEW, FEWEST_OLD), revisions, strict=False)
    needs = " and ".join(f"{number} to revision {revision}" for number, revision in fewest)
    return f"Too few requests so far: it begins to judge after {needs}."


def _read(
    rollout: Rollout, gate: Gate, compare: Compare, revisions: list[int]
) -> tuple[dict[str, Reading], str]:
    """The readings by their source's place in the gate, and why one is missing, if one is."""
    project, service = rollout.service.key
    credentials, readings, trouble = Credentials(gate.auth, project), {}, ""
    name = traefik_name(project, service, rollout.service_id)
    new, old = (revision_name(name, number) for number in (revisions[0], revisions[-1]))
    for index, url in enumerate(compare.urls):
        try:
            if compare.prometheus:
                names = {"SERVICE": service, "PROJECT": project}
                reading = _queried(credentials, compare, names, revisions)
            else:
                reading = traefik_metrics.read(credentials, url, (new, old))
        except CallFailed as error:
            trouble = trouble or str(error)
            continue
        if reading:
            readings[str(index)] = reading
    return readings, trouble


def _queried(
    credentials: Credentials, compare: Compare, names: dict[str, str], revisions: list[int]
) -> Reading | None:
    """A counter that has never risen often has no series, so no data counts as 0."""
    cells = np.zeros((2, 2))
    for side, revision in enumerate(revisions):
        bad, total = (
            sum(
                prometheus.instant_query(
                    credentials,
                    compare.urls[0],
                    Template(query or "").safe_substitute(names, REVISION=revision),
                )
            )
            for query in (compare.bad, compare.total)
        )
        if not (0 <= bad <= total < math.inf):
            raise CallFailed(
                f"For revision {revision}, bad is {bad:g} and total is {total:g}. Both must be "
                "counters, and total must include bad."
            )
        cells[side] = bad, total - bad
    return Reading(np.zeros(0), cells)

"""Gates: a step goes on only once an outside check says so. An error or no data does not pass."""

import math
from collections.abc import Sequence
from functools import partial
from string import Template
from typing import Any, NamedTuple

import httpx
from django.db import transaction

from placement.engine.rollout.states import AT_STEP, Hold
from placement.models import Rollout
from placement.outbound import comparisons, outbound_http, prometheus, watching
from placement.outbound.comparisons import Look
from placement.outbound.credentials import Credentials
from placement.spec.fields import origin_of
from placement.spec.policies import Gate, Step
from placement.store import notify
from placement.store.writing import Write, writing

LEASE = 60.0  # if no verdict is stored by then, the check was lost and is asked for again


class Result(NamedTuple):
    verdict: str  # passed, failed (past its threshold) or pending (to be tried again)
    message: str


def request(write: Write, rollout: Rollout) -> float:
    """Have the current step's gates checked when they are due. Gives the time to look again."""
    if rollout.gates_due_at is None and is_unanswered(rollout):
        rollout.deadline_at = rollout.deadline_left = None  # reaching the gates is progress
    if rollout.gates_due_at is None or rollout.gates_due_at <= write.now:
        rollout.gates_due_at = write.now + LEASE
        transaction.on_commit(partial(notify.send_task, "placement.check_gates", rollout.id))
    return rollout.gates_due_at


def is_unanswered(rollout: Rollout) -> bool:
    """Whether it waits for gates that have given no verdict at this step."""
    return rollout.waiting_for == Hold.GATES and not _has_verdict(rollout)


def _has_verdict(rollout: Rollout) -> bool:
    return any(gate["step"] == rollout.step for gate in rollout.gates)


def failure(rollout: Rollout) -> str | None:
    failed = [gate for gate in rollout.gates if gate["verdict"] == "failed"]
    return f"The gate {failed[0]['name']} failed: {failed[0]['message']}" if failed else None


def due(rollout: Rollout) -> bool:
    """Whether its step has gates to check now. Comparisons run for as long as the step does, so
    that they fail a bad canary whatever else the rollout is waiting for."""
    if rollout.paused or rollout.going_back or rollout.step >= len(rollout.steps):
        return False
    # Once a step has been reached, its canary keeps its traffic through a move or a freeze.
    if not (_has_verdict(rollout) or rollout.waiting_for in AT_STEP):
        return False
    compares = any("compare" in gate for gate in rollout.steps[rollout.step].get("gates", ()))
    return compares or rollout.waiting_for == Hold.GATES


def origins(rollout_id: int) -> frozenset[str]:
    """Those that the rollout's next check may call."""
    needed = Rollout.objects.only("steps", "step", "watch_until", "comparisons")
    if not (rollout := needed.filter(id=rollout_id).first()):
        return frozenset()
    if rollout.watch_until:
        stored = [state["gate"] for state in rollout.comparisons]
    else:
        current = rollout.steps[rollout.step : rollout.step + 1]
        stored = [gate for step in current for gate in step.get("gates", ())]
    return frozenset(origin_of(url) for gate in stored for url in Gate.model_validate(gate).urls)


def check(rollout_id: int) -> None:
    """Call out without holding the lock, then store the verdicts if they still apply."""
    under_way = Rollout.objects.under_way().filter(id=rollout_id)
    if not (asked := under_way.select_related("service__project").first()):
        watching.check(rollout_id)
        return
    at_step = due(asked)
    gates = Step.model_validate(asked.steps[asked.step]).gates if at_step else ()
    results, looks = _try_gates(asked, gates)
    with writing() as write:
        rollout = under_way.filter(step=asked.step).first()
        if not (rollout and at_step and rollout.steps == asked.steps and due(rollout)):
            if under_way.update(gates_due_at=None):  # so that no later check waits out the lease
                write.mark_due([asked.service_id])
            return
        rollout.gates = [gate for gate in rollout.gates if gate["step"] != rollout.step] + [
            {"step": rollout.step, "at": write.now, **result} for result in results
        ]
        rollout.comparisons = [look.state for look in looks] or rollout.comparisons
        interval = min((gate.interval for gate in gates), default=0)
        rollout.gates_due_at = write.now + max(interval, 0.1)
        if any(look.progressed for look in looks):  # little traffic is slow, but it is not stuck
            rollout.deadline_at = rollout.deadline_left = None
        at_gates = asked.waiting_for == rollout.waiting_for == Hold.GATES
        if at_gates and all(result["verdict"] == "passed" for result in results):
            rollout.gates_due_at = None
            rollout.deadline_at = rollout.deadline_left = None  # passing them is progress too
            rollout.service.position |= {"gated": rollout.step + 1}
            write.save(rollout.service, "position")
        deadline = ("deadline_at", "deadline_left")
        rollout.save(update_fields=["gates", "comparisons", "gates_due_at", *deadline])
        write.mark_due([rollout.service_id])


def _try_gates(rollout: Rollout, gates: Sequence[Gate]) -> tuple[list[dict[str, Any]], list[Look]]:
    project, service = rollout.service.key
    names = {"SERVICE": service, "PROJECT": project, "REVISION": rollout.revision}
    before = {gate["name"]: gate for gate in rollout.gates if gate["step"] == rollout.step}
    results, looks = [], []
    for number, gate in enumerate(gates, 1):
        name = gate.name or f"{number}"
        if gate.compare:
            # `resume` removes a failed verdict, and the comparison then starts again.
            looks.append(look := comparisons.look_again(rollout, gate, name, name in before))
            found = {"verdict": look.verdict, "message": look.message, "figures": look.figures}
            results.append({"name": name, **found})
        elif rollout.waiting_for == Hold.GATES:
            results.append({"name": name, **_try_gate(gate, names)._asdict()})
        elif name in before:
            results.append(before[name])
    return results, looks


def _try_gate(gate: Gate, names: dict[str, Any]) -> Result:
    credentials = Credentials(gate.auth, names["PROJECT"])
    try:
        if gate.http:
            status, _ = credentials.call("GET", Template(gate.http).safe_substitute(names))
            return Result(
                "passed" if httpx.codes.is_success(status) else "pending", f"It answered {status}."
            )
        query = Template(gate.query or "").safe_substitute(names)
        return _check_bounds(gate, prometheus.instant_query(credentials, gate.url, query))
    except outbound_http.CallFailed as error:
        return Result("pending", str(error))


def _check_bounds(gate: Gate, samples: list[float]) -> Result:
    for value in samples:
        if gate.min is not None and value < gate.min:
            return Result("failed", f"{value:g} is below the minimum, {gate.min:g}.")
        if gate.max is not None and value > gate.max:
            return Result("failed", f"{value:g} is above the maximum, {gate.max:g}.")
    if not samples or any(map(math.isnan, samples)):
        return Result("pending", "The query has no data.")
    return Result("passed", f"{', '.join(f'{value:g}' for value in samples[:5])} is within bounds.")

"""What a host rollout would do: its steps and the stepper's, on a copy of the fleet."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise

from typing_extensions import TypedDict

from placement.engine.admission.impact import affected
from placement.engine.patching import allowances
from placement.engine.patching.allowances import Allowances, Obstacle
from placement.engine.patching.progress import Turn, advance, jobs_on
from placement.engine.patching.stages import (
    ORDERED,
    UNDER_WAY,
    Stage,
    enter,
    former_of,
    stages_of,
    why_unable,
)
from placement.engine.patching.waves import hosts_at_once
from placement.engine.planning.answers import Eviction, Plan
from placement.engine.planning.evictions import evictions_of
from placement.engine.planning.host_selection import chosen_hosts
from placement.engine.reconcile.effects import settle
from placement.engine.reconcile.forecast import Forecast
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.engine.wording import listed
from placement.spec.errors import Invalid, Problem, nearest
from placement.spec.fields import Ref
from placement.spec.patching import HostRolloutRequest
from placement.spec.units import amount_of

# Each step looks at every service and host. A preview shows no further round after this many looks.
MOST_EFFORT = 100_000


class Round(TypedDict):
    """Hosts that are out of service together."""

    wave: int  # 0 is the canary
    hosts: list[str]
    moved: int  # instances
    stopped: int


class LeftOut(TypedDict):
    host: str
    reason: str


class HostRolloutPlan(Plan):
    """`losses` names the services that go down. `cut_short`: more rounds follow those shown."""

    hosts: list[str]
    left_out: list[LeftOut]
    up_to_date: list[str]
    max_hosts: int
    rounds: list[Round]
    cut_short: bool
    warnings: list[str]


def preview(fleet: Fleet, request: HostRolloutRequest, now: float, version: str) -> HostRolloutPlan:
    """`version` is that of the agent which the server hands out."""
    names = chosen_hosts(fleet, request.hosts, "" if request.all else request.selector)
    if request.canary and request.canary not in names:
        raise Invalid(Problem(f"{request.canary} is not among the chosen hosts.", "canary"))
    if request.by and request.by not in fleet.label_keys():
        hint = nearest(request.by, fleet.label_keys())
        raise Invalid(Problem(f'No host has the label "{request.by}".{hint}', "by"))
    current = {n for n in names if request.upgrade_agent and fleet.host_facts(n).version == version}
    simulation = Simulation(fleet, request, [name for name in names if name not in current], now)
    if reason := simulation.left_out.get(request.canary or ""):
        raise Invalid(Problem(f"{request.canary} cannot be the canary. {reason}", "canary"))
    rounds = []
    for each in simulation.rounds():
        rounds.append(each)
        if simulation.effort > MOST_EFFORT:
            break
    hosts = [name for name in simulation.turns if name not in simulation.left_out]
    asked = request.plain(), hosts, sorted(simulation.left_out), sorted(simulation.outages)
    return {
        "id": hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:20],
        "needs_confirmation": bool(simulation.outages or simulation.left_out),
        "changes": [],
        "services": [],
        "losses": [
            {"project": key.project, "service": key.name, "message": outage_message(host)}
            for key, host in sorted(simulation.outages.items())
        ],
        "evictions": simulation.evictions,
        "hosts": hosts,
        "left_out": [{"host": n, "reason": why} for n, why in sorted(simulation.left_out.items())],
        "up_to_date": sorted(current),
        "max_hosts": hosts_at_once(request, len(hosts)),
        "rounds": rounds,
        "cut_short": sum(len(each["hosts"]) for each in rounds) < len(hosts),
        "warnings": [
            *_wave_warnings(request, len(names)),
            *(_job_warnings(fleet, hosts) if request.stops_instances else []),
        ],
    }


def _wave_warnings(request: HostRolloutRequest, hosts: int) -> list[str]:
    return [
        f"The wave {later} is less than the {earlier} before it, so it goes first. "
        "Each wave gives the total of hosts that are done by its end."
        for earlier, later in pairwise(request.waves)
        if amount_of(later, hosts, round_up=True) < amount_of(earlier, hosts, round_up=True)
    ][:1]


def _job_warnings(fleet: Fleet, hosts: list[str]) -> list[str]:
    jobs = jobs_on(fleet)
    if not (busy := [name for name in hosts if name in jobs]):
        return []
    names = listed(sorted({job for name in busy for job in jobs[name]}))
    return [f"It waits for the running tasks of {names} on {listed(busy)}, and ends none."]


def outage_message(host: str) -> str:
    return f"It goes down during the turn of {host}, which runs all that it has available."


class Simulation:
    """Every job, start, command and reboot succeeds at once. A host that would wait for a person
    is left out, and a service that would go down is taken as confirmed."""

    def __init__(
        self, fleet: Fleet, request: HostRolloutRequest, names: list[str], now: float
    ) -> None:
        self.fleet, self.request, self.now = fleet.copy(), request, now
        self.fleet.put_tasks({}, ended=fleet.tasks)
        self.turns = dict.fromkeys(names, Turn(Stage.PENDING))
        self.left_out: dict[str, str] = {}
        self.outages: dict[Key, str] = {}  # each with the first host that takes it down
        self.evictions: list[Eviction] = []
        self.effort = 0
        self._alone: set[str] = set()
        self._formers = {name: former_of(fleet, name) for name in names}
        self._actions = {name: Counter[str]() for name in names}
        stages = stages_of(request)
        self._first_order = next(stage for stage in stages if stage in ORDERED)
        for name in names:
            facts = fleet.host_facts(name)
            if reason := why_unable(facts, stages) or ("" if facts.reachable else "It is silent."):
                self._leave_out(name, reason)
        if request.stops_instances:
            self._find_obstacles()

    def rounds(self) -> Iterator[Round]:
        waves: dict[str, int] = {}
        while self._in(Stage.PENDING, *UNDER_WAY):
            self.effort += len(self.fleet.keys()) + len(self.turns)
            progress = advance(
                self.fleet, self.request, self.turns, self.now, confirmed=self.outages
            )
            if not progress.changes:
                self._confirm_or_leave_out(progress.obstacles)
                continue
            waves |= dict.fromkeys(self._in(Stage.PENDING), progress.wave)
            self._alone.update(progress.put_back)
            self._enter({name: change.stage for name, change in progress.changes.items()})
            if names := self._in(self._first_order):
                done = sum((self._actions[name] for name in names), Counter[str]())
                yield {
                    "wave": waves[names[0]],
                    "hosts": names,
                    "moved": done["move"],
                    "stopped": done["halt"],
                }

    def _in(self, *stages: Stage) -> list[str]:
        return [name for name, turn in self.turns.items() if turn.stage in stages]

    def _find_obstacles(self) -> None:
        """Those that do not depend on the order of hosts, so that a shortened preview has them."""
        names = self._in(Stage.PENDING)
        there = self.fleet.hosts.named(names)
        for key in self.fleet:
            if there[self.fleet.instance_table(key).host].any():
                settle(self.fleet, key, self.now)
        limits = Allowances(allowances.to_drain(self.fleet, there, (), self.now), [])
        for name in names:
            obstacle = limits.obstacle(self.fleet.hosts.slots[name])
            if obstacle and obstacle.needs_person:
                self._confirm_or_leave_out({name: obstacle})

    def _confirm_or_leave_out(self, obstacles: dict[str, Obstacle]) -> None:
        if outages := {key: name for name, each in obstacles.items() for key in each.outages}:
            self.outages = outages | self.outages
            return
        for name in [n for n in self._in(*UNDER_WAY) if n in obstacles] or obstacles:
            self._leave_out(name, obstacles[name].message)

    def _leave_out(self, name: str, reason: str) -> None:
        self.left_out[name] = reason
        if self.turns[name].stage is Stage.PENDING:
            self.turns[name] = Turn(Stage.SKIPPED)
        else:
            self._enter({name: Stage.SKIPPED})

    def _enter(self, stages: dict[str, Stage]) -> None:
        before, changed = self.fleet.copy(), []
        for name, stage in stages.items():
            self.turns[name] = Turn(stage, succeeded=True, alone=name in self._alone)
            if enter(self.fleet, name, stage, self._formers[name]):
                changed.append(Ref("Host", "", name))
        if not changed:
            return
        forecast = Forecast(self.fleet, affected(before, self.fleet, changed), self.now)
        self.fleet = forecast.fleet
        self.evictions += evictions_of(forecast, sorted(forecast.services))
        steps = chain.from_iterable(each.steps for each in forecast.services.values())
        for action in chain.from_iterable(steps):
            if action.host in self._actions and action.action in ("remove", "halt"):
                self._actions[action.host]["halt" if action.action == "halt" else action.cause] += 1
        if stopping := self._in(Stage.STOPPING):
            there = self.fleet.hosts.named(stopping)
            for key in self.fleet:
                rows = allowances.running_on(self.fleet, key, there)
                there[self.fleet.instance_table(key).host[rows]] = False
            for name in self.fleet.hosts.sorted_names(there):
                self.turns[name] = Turn(Stage.STOPPING, empty=True)

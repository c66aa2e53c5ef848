"""One step of a host rollout: which hosts go to which stage. The preview repeats it on a copy."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Mask
from placement.engine.patching import allowances
from placement.engine.patching.allowances import Allowances, Obstacle, running_on
from placement.engine.patching.stages import (
    EMPTYING,
    ORDERED,
    UNDER_WAY,
    Stage,
    stages_of,
    why_unable,
)
from placement.engine.patching.waves import opening
from placement.engine.placing.movable import can_move
from placement.engine.reconcile.stepper import decide
from placement.engine.state.allocated import INSTANCES
from placement.engine.state.fleet import Fleet
from placement.engine.state.instances import REMOVE, RUN
from placement.engine.state.values import Key
from placement.engine.wording import listed, name_of
from placement.spec.patching import HostRolloutRequest
from placement.spec.units import format_duration

COMMAND_GRACE = 60.0  # seconds for the agent, which ends a late command itself, to report that
LATE = {
    Stage.COMMAND: "Its agent did not report the end of the command within {}.",
    Stage.REBOOT: "It did not return from its reboot within {}.",
    Stage.UPGRADE: "Its agent did not report the upgrade within {}.",
}
NOT_BEGUN = (Stage.PENDING, *EMPTYING)  # the agent has been given no order yet
SILENT = Obstacle("It is silent. Bring it back, or skip it.", lasting=True)

InstanceName = tuple[str, str, str]  # its project, its service and its own name


class Turn(NamedTuple):
    """How far one host has got."""

    stage: Stage
    elapsed: float = 0.0  # seconds in this stage
    empty: bool = False  # no process of Berth's is left on it
    succeeded: bool = False  # its agent has carried out this stage
    problem: str = ""  # or why it could not
    awaited: Sequence[InstanceName] = ()  # those that were available, and must be so again
    alone: bool = False  # it has lacked room beside other hosts, so it begins when none is busy
    same_agent: bool = True  # as when the rollout began. Only that one knows what it has run


class StageChange(NamedTuple):
    stage: Stage
    note: str = ""


class Leaving(NamedTuple):
    """The moves of one service that the stepper will yet make."""

    hosts: set[int]  # their slots
    waiting: str = ""  # for which shared budget


@dataclass
class Progress:
    changes: dict[str, StageChange] = field(default_factory=dict)
    awaited: dict[str, list[InstanceName]] = field(default_factory=dict)  # for those that stop now
    obstacles: dict[str, Obstacle] = field(default_factory=dict)  # of the hosts that wait
    put_back: list[str] = field(default_factory=list)  # they are to go `alone` from now on
    wave: int = 0  # of the hosts that begin now
    moving: set[Key] = field(default_factory=set)  # services that have to leave those hosts


def advance(
    fleet: Fleet,
    request: HostRolloutRequest,
    turns: Mapping[str, Turn],
    now: float,
    *,
    confirmed: Collection[Key] = (),
    held: Collection[str] = (),
) -> Progress:
    """`confirmed` services may go down. `held` hosts are paused or frozen: they begin nothing,
    and go back into service unless their agents have been given an order."""
    return _Step(fleet, request, turns, now, confirmed, set(held)).run()


def jobs_on(fleet: Fleet) -> dict[str, list[str]]:
    """By host, the names of the jobs that have a task running there."""
    found = defaultdict(set)
    for task in fleet.tasks.values():
        found[task.host].add(name_of(Key(task.project, task.name)))
    return {host: sorted(names) for host, names in found.items()}


@dataclass
class _Step:
    fleet: Fleet
    request: HostRolloutRequest
    turns: Mapping[str, Turn]
    now: float
    confirmed: Collection[Key]
    held: set[str]
    progress: Progress = field(default_factory=Progress)

    def run(self) -> Progress:
        for name in self._in(Stage.PENDING, *UNDER_WAY):
            self._follow_agent(name, self.turns[name])
        for name in self._unchanged(Stage.CHECKING):
            self._check_health(name, self.turns[name])
        if any(change.stage is Stage.FAILED for change in self.progress.changes.values()):
            self.held = set(self.turns)
        for name in self._unchanged(*EMPTYING):
            if name in self.held or not self.fleet.host_facts(name).reachable:
                self._change(name, Stage.PENDING)
        self._follow_stops()
        if self._follow_drains():
            self._begin()
        return self.progress

    @cached_property
    def _stages(self) -> list[Stage]:
        return stages_of(self.request)

    @cached_property
    def _stage_of(self) -> dict[str, Stage]:
        """By host, with the changes that this step has made so far."""
        return {name: turn.stage for name, turn in self.turns.items()}

    def _in(self, *stages: Stage) -> list[str]:
        return sorted(name for name, stage in self._stage_of.items() if stage in stages)

    def _unchanged(self, *stages: Stage) -> list[str]:
        return [name for name in self._in(*stages) if name not in self.progress.changes]

    def _slots(self, names: Sequence[str]) -> list[int]:
        return [self.fleet.hosts.slots[name] for name in names]

    def _change(self, name: str, stage: Stage, note: str = "") -> None:
        self.progress.changes[name] = StageChange(stage, note)
        self._stage_of[name] = stage

    def _next_stage(self, name: str) -> None:
        self._change(name, self._stages[self._stages.index(self.turns[name].stage) + 1])

    def _follow_agent(self, name: str, turn: Turn) -> None:
        begun = turn.stage not in NOT_BEGUN
        if self.fleet.hosts.find(name) is None:
            self._change(name, Stage.SKIPPED, "It was deleted.")
        elif not turn.same_agent:
            self._change(name, Stage.FAILED if begun else Stage.SKIPPED, "Its agent was dismissed.")
        elif not begun and (reason := why_unable(self.fleet.host_facts(name), self._stages)):
            self._change(name, Stage.SKIPPED, reason)
        elif turn.stage not in ORDERED:
            return
        elif turn.succeeded:
            self._next_stage(name)
        elif turn.problem or turn.elapsed > self._time_limit(turn.stage):
            self._change(name, Stage.FAILED, turn.problem or LATE[turn.stage].format(self._timeout))

    def _time_limit(self, stage: Stage) -> float:
        return self.request.step_timeout + COMMAND_GRACE * (stage is Stage.COMMAND)

    @cached_property
    def _timeout(self) -> str:
        return format_duration(self.request.step_timeout)

    def _check_health(self, name: str, turn: Turn) -> None:
        down = [each[2] for each in turn.awaited if self._is_down(name, *each)]
        if not down and self.fleet.host_facts(name).reachable:
            self._next_stage(name)
        elif turn.elapsed > self.request.step_timeout:
            what = f"{listed(down)} did not become available" if down else "It did not report"
            self._change(name, Stage.FAILED, f"{what} within {self._timeout}.")
        else:
            waiting = f"It waits for {listed(down) or 'its agent'} to become available."
            self.progress.obstacles[name] = Obstacle(waiting)

    def _is_down(self, host: str, project: str, service: str, instance: str) -> bool:
        table = self.fleet.instance_table(key := Key(project, service))
        row = table.rows.get(instance)
        if row is None or table.goal[row] == REMOVE:
            return False
        return self.fleet.hosts.names[table.host[row]] == host and not self._available(key)[row]

    def _available(self, key: Key) -> Mask:
        service = self.fleet.service(key)
        min_ready = service.min_ready
        ready_at = self.fleet.instance_table(key).ready_at
        return self.fleet.ready(key) & (ready_at + min_ready <= self.now)

    def _follow_stops(self) -> None:
        stopping = self._unchanged(Stage.STOPPING)
        running = self._running_on([name for name in stopping if not self.turns[name].empty])
        for name in stopping:
            if self.turns[name].empty:
                self._next_stage(name)
            else:
                what = listed([name_of(key) for key in running[name]]) or "its processes"
                self.progress.obstacles[name] = Obstacle(f"It waits for {what} to stop.")

    def _running_on(self, names: list[str], goal: int = RUN) -> dict[str, list[Key]]:
        """By host, the services that have an instance with that goal there."""
        found, there = defaultdict(list), self.fleet.hosts.named(names)
        for key in self.fleet if names else ():
            if len(rows := running_on(self.fleet, key, there, goal)):
                slots = np.unique(self.fleet.instance_table(key).host[rows])
                for name in self.fleet.hosts.names_of(slots):
                    found[name].append(key)
        return found

    def _follow_drains(self) -> bool:
        """Let the hosts stop that have nothing left to move. False if one of them cannot."""
        draining = self._unchanged(Stage.DRAINING)
        running, drained = self._running_on(draining), []
        exiting = self._running_on(draining, REMOVE)
        services = {key for keys in running.values() for key in keys}
        leaving = {key: self._still_to_leave(key) for key in services}
        jobs = jobs_on(self.fleet)
        for name, slot in zip(draining, self._slots(draining), strict=True):
            if moving := [key for key in running[name] if slot in leaving[key].hosts]:
                why = next((leaving[key].waiting for key in moving if leaving[key].waiting), "")
                message = f"It waits for {listed([name_of(key) for key in moving])} to move. {why}"
                self.progress.obstacles[name] = Obstacle(message.strip())
            elif name in exiting:
                # In maintenance they would no longer count toward their services' surge.
                message = f"It waits for {listed([name_of(key) for key in exiting[name]])} to exit."
                self.progress.obstacles[name] = Obstacle(message)
            elif name in jobs:
                message = f"It waits for the running tasks of {listed(jobs[name])} to end."
                self.progress.obstacles[name] = Obstacle(message, has_timeout=True)
            else:
                drained.append(name)
        if not drained:
            return True
        stopping = self._in(Stage.STOPPING)
        there = self.fleet.hosts.named([*drained, *stopping])
        limits = allowances.to_stop(self.fleet, there, self.confirmed, self.now)
        self._record_awaited(
            self._take(Allowances(limits, self._slots(stopping)), drained, len(drained))
        )
        obstacles = self.progress.obstacles
        stuck = [n for n in drained if n in obstacles and obstacles[n].needs_person]
        # The room that they lack may be on each other, so one of them tries again alone.
        if stuck and stuck == self._in(*UNDER_WAY):
            self.progress.put_back = stuck[1:]
            for name in self.progress.put_back:
                self._change(name, Stage.PENDING)
        return not stuck

    def _still_to_leave(self, key: Key) -> Leaving:
        if not can_move(self.fleet, self.fleet.service(key)):
            return Leaving(set())
        builder = decide(self.fleet, key, self.now)
        sets = builder.sets
        leaving = sets.leaving.copy()
        if not (builder.actions or builder.claims or sets.n_exiting):
            leaving[builder.stranded] = False
        wait = builder.shared.wait
        return Leaving(set(sets.table.host[leaving].tolist()), wait.message if wait else "")

    def _take(self, limits: Allowances, names: list[str], places: int) -> list[str]:
        """Send as many of these hosts on to their next stage as the limits allow together."""
        taken: list[str] = []
        for name, slot in zip(names, self._slots(names), strict=True):
            if len(taken) == places:
                break
            if obstacle := limits.obstacle(slot):
                self.progress.obstacles[name] = obstacle
            else:
                limits.take(slot)
                taken.append(name)
                self._next_stage(name)
        return taken

    def _record_awaited(self, names: list[str]) -> None:
        """Note the instances that are available on these hosts, and so must be again later."""
        hosts, awaited = self.fleet.hosts, {name: list[InstanceName]() for name in names}
        there = hosts.named(names)
        for service in allowances.services_on(self.fleet, there) if names else ():
            table = self.fleet.instance_table(key := service.key)
            rows = running_on(self.fleet, key, there)
            for row in rows[self._available(key)[rows]].tolist():
                awaited[hosts.names[table.host[row]]].append((*key, table.names[row]))
        self.progress.awaited |= awaited

    def _begin(self) -> None:
        hosts = self.fleet.hosts
        self.progress.wave, places, names = opening(self.fleet, self.request, self._stage_of)
        # The fleet does not show yet that a host is back, so its budgets would look used up.
        if places <= 0 or any(c.stage is Stage.PENDING for c in self.progress.changes.values()):
            return
        names = [name for name in names if name not in self.held]
        silent = {name for name in names if not self.fleet.host_facts(name).reachable}
        self.progress.obstacles |= dict.fromkeys(sorted(silent), SILENT)
        if not (names := [name for name in names if name not in silent]):
            return
        if not self.request.stops_instances:
            order = self._canary_first(names) if not self.progress.wave else names
            self._record_awaited(self._take(Allowances([], []), order, places))
            return
        busy = self._in(*UNDER_WAY)
        if any(self.turns[name].alone for name in busy):
            return
        if alone := [name for name in names if self.turns[name].alone]:
            names = [name for name in names if name not in alone]
            names, places = (names, places) if busy else (alone + names, 1)
        there = hosts.named([*names, *busy])
        limits = Allowances(
            allowances.to_drain(self.fleet, there, self.confirmed, self.now),
            self._slots([name for name in busy if self._stage_of[name] is not Stage.CHECKING]),
        )
        order = [hosts.names[slot] for slot in limits.hardest_first(self._slots(names))]
        if not self.progress.wave:
            order = self._canary_first(sorted(names, key=lambda n: limits.stops(hosts.slots[n])))
        # A host that waits for a job holds its share of the budgets, so the others go first.
        order.sort(key=jobs_on(self.fleet).__contains__)
        running = self._running_on(self._take(limits, order, places))
        self.progress.moving = {
            key
            for key in {key for keys in running.values() for key in keys}
            if can_move(self.fleet, self.fleet.service(key))
        }

    def _canary_first(self, names: list[str]) -> list[str]:
        """An empty host would not show whether instances survive the change."""
        hosts = self.fleet.hosts
        instances = self.fleet.allocated.reserved(INSTANCES, len(hosts))
        return sorted(names, key=lambda name: not instances[hosts.slots[name]])

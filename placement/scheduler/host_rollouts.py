"""Takes the host rollout that is under way one step further.

It only changes hosts' states and gives orders. The passes of services move and stop instances.
"""

import threading
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q

from placement import clock
from placement.engine.patching.allowances import Obstacle
from placement.engine.patching.progress import Progress, Turn, advance
from placement.engine.patching.skew import skewed
from placement.engine.patching.stages import EMPTYING, UNDER_WAY, Stage
from placement.engine.rollout.freezes import frozen
from placement.engine.rollout.states import Event, Hold
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.engine.wording import counted, listed, name_of
from placement.models import Freeze, HostRollout, HostTurn, Installation, Instance, Service, Task
from placement.store import bulk, host_rollouts, notify, rollouts
from placement.store.cache import fleet_now, one_state
from placement.store.writing import Write, writing

_working = threading.Lock()


class Row(NamedTuple):
    """Columns of a turn."""

    id: int
    name: str
    stage: str
    note: str
    since: float
    succeeded: bool
    problem: str
    awaited: list[tuple[str, str, str]]
    alone: bool
    agent_id: int | None
    host__agent: int | None


class Status(NamedTuple):
    event: Event
    message: str
    waiting_for: Hold = Hold.NONE
    unconfirmed: tuple[Key, ...] = ()


def run() -> bool:
    """Says whether a host went to another stage. The step is worked out outside the write lock,
    and dropped if the rollout has changed meanwhile."""
    if not _working.acquire(blocking=False):
        return False
    try:
        step = _look()
        return bool(step and step.is_news and step.commit() and step.progress.changes)
    finally:
        _working.release()


def _look() -> "_Step | None":
    with one_state():
        installation, rollout = Installation.objects.get(), host_rollouts.under_way()
        if not rollout or installation.restored:
            return None
        turns = rollout.turns.all()
        if rollout.paused and not turns.filter(stage__in=UNDER_WAY).exists():
            return None
        rows = {row.name: row for row in bulk.named(turns, Row)}
        # Nothing starts on a host in maintenance, so one that is empty now stays so.
        stopping = turns.filter(stage=Stage.STOPPING).values("host_id")
        running = Instance.objects.filter(~Q(goal="halt", state="gone"), host__in=stopping)
        tasks = Task.objects.running().filter(host__in=stopping)
        occupied = {*bulk.column(running, "host__name"), *bulk.column(tasks, "host__name")}
    return _Step(installation, rollout, rows, occupied, fleet_now())


@dataclass
class _Step:
    installation: Installation
    rollout: HostRollout
    rows: dict[str, Row]
    occupied: set[str]
    fleet: Fleet

    @cached_property
    def progress(self) -> Progress:
        turns = {
            name: Turn(
                Stage(row.stage),
                elapsed=self._elapsed(row.since),
                empty=name not in self.occupied,
                succeeded=row.succeeded,
                problem=row.problem,
                awaited=row.awaited,
                alone=row.alone,
                same_agent=row.agent_id == row.host__agent,
            )
            for name, row in self.rows.items()
        }
        stopped = self.rollout.paused or self.rollout.current.aborted
        return advance(
            self.fleet,
            self.rollout.asked,
            turns,
            clock.now(),
            confirmed={Key(*each) for each in self.rollout.confirmed},
            held=self.rows if stopped else self._frozen,
        )

    def _elapsed(self, since: float) -> float:
        """Time counts only while a web process is there to hear the agents."""
        return self.installation.listening_at - max(since, self.installation.listening_since)

    @cached_property
    def _frozen(self) -> dict[str, str]:
        """Why a freeze holds each host that it does. A project's holds that project's hosts."""
        freezes = [] if self.rollout.freeze_override else Freeze.documents()
        if everywhere := frozen(freezes, "", now := clock.moment()):
            return dict.fromkeys(self.rows, everywhere.message)
        projects = {project for freeze in freezes for project in freeze.projects}
        holds = {name: hold.message for name in projects if (hold := frozen(freezes, name, now))}
        return {
            name: holds[key.project]
            for key in (self.fleet if holds else ())
            if key.project in holds
            for name in self.fleet.hosts.names_of(self.fleet.instance_table(key).host)
        }

    @cached_property
    def _stages(self) -> dict[str, Stage]:
        changed = {name: change.stage for name, change in self.progress.changes.items()}
        return {name: Stage(row.stage) for name, row in self.rows.items()} | changed

    def _in(self, *stages: Stage) -> list[str]:
        return sorted(name for name, stage in self._stages.items() if stage in stages)

    @cached_property
    def _notes(self) -> list[tuple[str, int]]:
        """Those that change. Pending hosts are told what they wait for only when all do."""
        waiting = self._in(*UNDER_WAY) or self._in(Stage.PENDING)
        notes = {name: self.progress.obstacles.get(name, Obstacle("")).message for name in waiting}
        return [
            (note, self.rows[name].id)
            for name, note in notes.items()
            if note != self.rows[name].note and name not in self.progress.changes
        ]

    @cached_property
    def _failure(self) -> str:
        changes = sorted(self.progress.changes.items())
        failed = (f"{name}: {each.note}" for name, each in changes if each.stage is Stage.FAILED)
        return next(failed, "")

    @cached_property
    def _status(self) -> Status | None:
        """None while it is paused."""
        busy, pending = self._in(*UNDER_WAY), self._in(Stage.PENDING)
        if self.rollout.paused:
            return None
        if self.rollout.current.aborted:
            finishing = Status(Event.ADVANCE, f"Aborting, once {listed(busy)} can return.")
            return finishing if busy else Status(Event.RETURN, self._figures)
        if not (busy or pending):
            if failed := self._in(Stage.FAILED):
                failure = self._failure or f"It failed on {listed(failed)}."
                return Status(Event.FAIL, f"{failure} {self._figures}")
            return Status(Event.SUCCEED, self._figures)
        held_up = None if self.progress.changes else self._held_up(busy, pending)
        return held_up or Status(Event.ADVANCE, f"{self._figures} {self._doing(busy)}".strip())

    def _held_up(self, busy: list[str], pending: list[str]) -> Status | None:
        if any(self._stages[name] not in EMPTYING for name in busy):
            return None
        found = self.progress.obstacles
        obstacles = {name: found[name] for name in busy or pending if name in found}
        all_need_person = all(each.needs_person or each.needs_repair for each in obstacles.values())
        outages = sorted({key for each in obstacles.values() for key in each.outages})
        if outages and all_need_person:
            names = listed([name_of(key) for key in outages], 20)
            message = f"Going on would take {names} down, and needs approval."
            return Status(Event.WAIT, message, Hold.APPROVAL, tuple(outages))
        freeze = next((self._frozen[name] for name in pending if name in self._frozen), "")
        if freeze and all_need_person and not busy:
            return Status(Event.WAIT, freeze, Hold.FREEZE)
        stalled = self._elapsed(self.rollout.progressed_at) > self.rollout.asked.step_timeout
        stalled &= not any(each.has_timeout for each in obstacles.values())
        if obstacles and (all_need_person or stalled):
            return Status(Event.BLOCK, self._first(obstacles))
        return None

    def _first(self, obstacles: dict[str, Obstacle]) -> str:
        return next((f"{name}: {each.message}" for name, each in sorted(obstacles.items())), "")

    def _doing(self, busy: list[str]) -> str:
        by_stage = ((stage, self._in(stage)) for stage in UNDER_WAY)
        doing = " ".join(f"{stage.label}: {listed(names)}." for stage, names in by_stage if names)
        found = self.progress.obstacles
        waiting = {name: found[name] for name in busy if name in found} if busy else found
        return f"{doing} {self._first(waiting)}".strip()

    @cached_property
    def _figures(self) -> str:
        tally = Counter(self._stages.values())
        others = [f"{tally[s]:,} {s}" for s in (Stage.FAILED, Stage.SKIPPED) if tally[s]]
        done = f"{tally[Stage.DONE]:,} of {counted(len(self._stages), 'host')} done"
        return f"{', '.join([done, *others])}."

    @property
    def is_news(self) -> bool:
        state = self.rollout.current
        differs = self._status and state.after(*self._status[:3]) != state
        return bool(self.progress.changes or self._notes or differs)

    def commit(self) -> bool:
        rollout, progress, status = self.rollout, self.progress, self._status
        with writing() as write:
            unchanged = HostRollout.objects.filter(id=rollout.id, version=rollout.version)
            if write.installation.restored or not unchanged.exists():
                return False
            fleet = write.fleet()
            if progress.changes:
                self._store_changes(write, fleet)
                transaction.on_commit(notify.notify_host_rollouts)
            bulk.update(HostTurn, ["note"], self._notes)
            rollout.unconfirmed = [list(key) for key in status.unconfirmed] if status else []
            write.save(rollout, "unconfirmed")
            ends = status and status.event in (Event.SUCCEED, Event.FAIL, Event.RETURN)
            if self._failure and not (ends or rollout.current.aborted):
                host_rollouts.fail(write, rollout, self._failure)
            elif status:
                host_rollouts.fire(write, rollout, *status[:3])
            if ends:
                _restore_spread(write, fleet, rollout)
        return True

    def _store_changes(self, write: Write, fleet: Fleet) -> None:
        rollout, progress, rows = self.rollout, self.progress, self.rows
        host_rollouts.move(write, fleet, rollout, progress.changes)
        begun = (rows[name] for name in self._in(*UNDER_WAY) if rows[name].stage == Stage.PENDING)
        bulk.update(HostTurn, ["wave"], [(progress.wave, row.id) for row in begun])
        bulk.update(HostTurn, ["alone"], [(True, rows[name].id) for name in progress.put_back])
        awaited = [(instances, rows[name].id) for name, instances in progress.awaited.items()]
        bulk.update(HostTurn, ["awaited"], awaited)
        if progress.moving:
            moved = {*map(Key._make, rollout.moved), *progress.moving}
            rollout.moved = [list(key) for key in sorted(moved)]
            write.save(rollout, "moved")


def _restore_spread(write: Write, fleet: Fleet, rollout: HostRollout) -> None:
    for key in skewed(fleet, map(Key._make, rollout.moved), write.now):
        service = Service.objects.select_related("project").get(
            project__name=key.project, name=key.name
        )
        rollouts.steer(write, service, rebalance=True)
        write.mark_due([service.id])
        message = f"Rebalancing {key.name}, whose spread {str(rollout).lower()} has skewed."
        write.record("service.rebalancing", service.ref, message)

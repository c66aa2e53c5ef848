"""Stateful instances start again under their own name, on the host that has their data."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints, mask_of, rows_of
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.reconcile.step_builder import StepBuilder, Want
from placement.engine.state.kept_data import OWNED, Kept, number_of, with_stopped
from placement.engine.wording import command

WHY = "Its data is on this host"


class Returned(NamedTuple):
    started: int
    waiting: int  # they cannot start now, and nothing may start in their place


class Returning:
    """The stopped instances that fill a service's vacancies, before any new one does."""

    def __init__(self, builder: StepBuilder) -> None:
        self.builder, self.sets = builder, builder.sets
        self.needed = self.queue = returning_instances(self.sets)
        self._found_must_wait = False

    def start(self, revision: int, vacancies: int, limit: int) -> Returned:
        """Give up to `vacancies` of them their place, and start up to `limit` of those."""
        if not (self.queue and vacancies):
            return Returned(0, 0)
        builder, hosts = self.builder, self.sets.fleet.hosts
        capacity, requests = builder.capacity, builder.service.requests(revision)
        room = np.where(capacity.fits(revision), capacity.slots(revision), 0)
        started: list[Kept] = []
        waiting: list[Kept] = []
        refused: list[Kept] = []
        for each in self._next(vacancies):
            slot = hosts.find(each.host)
            if slot is None or not self._is_free(each) or len(started) == limit:
                waiting.append(each)
            elif room[slot] > 0:
                room[slot] -= 1
                started.append(each)
                continue
            else:
                waiting.append(each)
                refused.append(each)
            self._found_must_wait |= each.state == "found"
        capacity.take(self._slots(started), requests)
        builder.add(
            self._slots(started),
            [WHY] * len(started),
            revision,
            "scale",
            names=[each.instance for each in started],
        )
        builder.await_batch |= bool(started) and revision != builder.service.facts.revision
        builder.wants += (Want(revision, 1, mask_of(self._slots([e]), len(hosts))) for e in refused)
        for each in refused[:1]:
            reason = why_not_on(capacity, revision, hosts.slots[each.host])
            move = command(f"instance move {each.instance} --to HOST", builder.service.key.project)
            builder.block_for_data(
                f"{each.instance} can start only on {each.host}, which has its data ({reason}). "
                f"Let that host take it, or move it with {move}."
            )
        capacity.take(self._slots(waiting), {})  # so that no new instance takes their places
        return Returned(len(started), len(waiting))

    def block_if_a_person_is_needed(self) -> None:
        sets, table = self.sets, self.sets.table
        lacking = table.read(rows_of(sets.without_data & sets.staying), sets.fleet.hosts.names)
        for each in (*(Kept(each.name, each.host, "missing") for each in lacking), *self.needed):
            # There is nothing to copy until an instance has stopped for its move.
            stopping = each.state == "moving" and each.instance in table.rows
            if not stopping and (obstacle := _obstacle(sets, each)):
                self.builder.block_for_data(obstacle)
                return
        unconfirmed = set(table.names_of(rows_of(sets.stopping & sets.deferred)))
        for each in self.needed:
            if each.instance in unconfirmed:
                self.builder.block_for_data(
                    f"{each.instance} was told to stop, and {each.host} has not confirmed it. "
                    "It does not start again until then, so that it never runs twice."
                )
                return

    def _next(self, number: int) -> list[Kept]:
        chosen, self.queue = self.queue[:number], self.queue[number:]
        return chosen

    def _is_free(self, data: Kept) -> bool:
        # Starting a found one rules out those with lower numbers, so they start in order.
        held_up = data.state == "found" and self._found_must_wait
        stopping = data.instance in self.sets.table.rows
        return not (held_up or stopping or _obstacle(self.sets, data))

    def _slots(self, data: list[Kept]) -> Ints:
        slots = (self.sets.fleet.hosts.find(each.host) for each in data)
        return np.array([slot for slot in slots if slot is not None], np.int64)


def _obstacle(sets: InstanceSets, data: Kept) -> str:
    name, project = data.instance, sets.service.key.project
    if data.state == "moving":
        done = command(f"instance move {name} --done", project)
        return f"{name} is stopped for a move. Copy its data, then run {done}."
    if sets.fleet.hosts.find(data.host) is None:
        cause = f"its host {data.host} was deleted"
    elif data.state == "missing" and sets.service.target.run:
        cause = f"its data folder on {data.host} is gone"
    else:
        return ""
    return (
        f"{name} does not start without its data, and {cause}. Bring the data back, move the "
        f"instance to a copy, or give the data up with {command(f'data delete {name}', project)}."
    )


def returning_instances(sets: InstanceSets) -> list[Kept]:
    """As many stopped instances as the service lacks. Those that it can start come first, since
    its policy may have fewer places than it asks for."""
    if not (sets.stateful and sets.unplaced):
        return []
    table, hosts = sets.table, sets.fleet.hosts
    own = [each for each in sets.fleet.kept(sets.service.key) if each.state in OWNED]
    going = (Kept(each.name, each.host) for each in table.read(rows_of(~sets.staying), hosts.names))
    staying = set(table.names_of(rows_of(sets.staying)))
    stopped = [each for each in with_stopped(tuple(own), going) if each.instance not in staying]
    wanted = [*sorted(stopped, key=_by_number), *_usable_finds(sets, own)]
    wanted = wanted[: sets.unplaced] if sets.per_host is None else _with_vacancies(sets, wanted)
    return sorted(wanted, key=lambda each: (bool(_obstacle(sets, each)), *_by_number(each)))


def _by_number(data: Kept) -> tuple[int, str]:
    return number_of(data.instance), data.instance


def _usable_finds(sets: InstanceSets, own: list[Kept]) -> list[Kept]:
    """Found data that is newer than any which the service has used, the newest first.

    Numbers only rise, so a lower one was left behind by an instance that has been replaced.
    """
    hosts, per_host = sets.fleet.hosts, sets.per_host is not None
    finds = [each for each in sets.fleet.kept(sets.service.key) if each.state == "found"]
    if not finds:
        return []
    used = [*own, *map(Kept, sets.table.names, hosts.names_of(sets.table.host))]
    taken = {each.instance for each in used}
    highest: Counter[str] = Counter()  # on each host under per_host, and otherwise in all
    for each in used:
        scope = each.host if per_host else ""
        highest[scope] = max(highest[scope], number_of(each.instance))
    usable = []
    for each in finds:
        slot = hosts.find(each.host)
        newer = number_of(each.instance) > highest[each.host if per_host else ""]
        # A host that the service may not use must not be able to claim one of its instances.
        allowed = slot is None or sets.eligibility.scope.admits[slot]
        if newer and allowed and each.instance not in taken:
            taken.add(each.instance)
            usable.append(each)
    return sorted(usable, key=_by_number, reverse=True)


def _with_vacancies(sets: InstanceSets, stopped: list[Kept]) -> list[Kept]:
    """Under per_host, those whose host is short of instances."""
    hosts = sets.fleet.hosts
    present = np.bincount(sets.table.host[sets.staying], minlength=len(hosts))
    vacancies = np.where(sets.eligibility.accepts, (sets.limit or 0) - present, 0)
    chosen = []
    for each in stopped:
        slot = hosts.find(each.host)
        if slot is not None and vacancies[slot] > 0:
            vacancies[slot] -= 1
            chosen.append(each)
    return chosen


def why_not_on(capacity: FreeCapacity, revision: int, slot: int, *ignored: object) -> str:
    """Why the host does not take the instance. Skew is no reason, since it has no other host."""
    labelled = capacity.eligibility.domains.labelled[slot]
    for rule in capacity.filters(revision):
        if not (rule.passes[slot] or rule in ignored or (rule.name == "spread" and labelled)):
            refusal = rule.why_not(slot)
            return f"{refusal.message}: {refusal.detail}" if refusal.detail else refusal.message
    return ""

"""The agent's decisions: from orders and what it holds, what to start, stop and report.

There is no clock or I/O here. The work is done by a `Machine`, real or simulated.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ..values import Attempt, Json, Patch, Question, Release
from .digests import Digests


class Machine(Protocol):
    """Begins work and returns. It may call back at once or later.

    It writes what it sees into the value that it was handed, then calls `Reconciler.changed`.
    """

    def fetch(self, start: Attempt) -> None:
        """Record the start and get what it needs, then call `Reconciler.fetched`."""

    def launch(self, start: Attempt) -> None:
        """Keep it running."""

    def update(self, start: Attempt) -> None:
        """Record its new revision, and leave its process alone."""

    def stop(self, start: Attempt) -> None:
        """Call `Reconciler.ended` once nothing of it runs and it is forgotten."""

    def answer(self, question: Question) -> None:
        """Give it a verdict, unless it leaves `Reconciler.questions` first."""

    def release(self, release: Release) -> None:
        """Run it, unless it was ever begun, and give it its result. Stop it once `cancelled`."""

    def tail(self, start: Attempt) -> None:
        """Keep the end of its log in `Reconciler.tails`, for as long as it has an entry there."""

    def delete_data(self, folder: str) -> None:
        """Delete a data folder, unless a start uses it, and take it out of `Reconciler.data`."""


class Reconciler:
    def __init__(self, machine: Machine, changed: Callable[[], None]) -> None:
        self.machine = machine
        self.changed = changed
        self.starts: dict[str, list[Attempt]] = {}  # by instance; the last one is the wanted one
        self.stops: dict[str, str] = {}  # the start that the server knows each of them by
        self.questions: dict[str, Question] = {}
        self.releases: dict[str, Release] = {}
        self.job_tasks: dict[str, Release] = {}  # also those that the orders have dropped
        self.tails: dict[Attempt, Json | None] = {}
        self.data: Json | None = None  # the report's account of the data folders, once known
        self.digests = Digests(lambda: self.changed())
        self.dismissed = False
        self.patch: Patch | None = None
        self.begin_patch: Callable[[Patch], None] | None = None  # works like a method of `Machine`

    def adopt(self, recorded: list[Attempt]) -> None:
        """Carry on with what an earlier agent recorded, given oldest first."""
        for start in recorded:
            self.starts.setdefault(start.instance, []).append(start)
        for start in recorded:
            start.fetched = start.launched
        for start in recorded:
            starts = self.starts[start.instance]
            if start.stopping:
                self.machine.stop(start)
            elif not start.launched:
                self.machine.fetch(start)
            elif start is starts[-1]:
                start.launched = False  # so that it waits for any older one, as it did at first
            elif not starts[-1].fetched:
                self.machine.launch(start)
        for instance in list(self.starts):
            self._advance(instance)

    def adopt_task(self, revision: Json) -> Release:
        """Report a task that an earlier agent began, until the caller changes its state."""
        task = Release(revision.get("task", ""), revision)
        if "job" in revision:
            self.job_tasks[task.id] = task
        return task

    def obey(self, orders: Json) -> None:
        """Orders that lack something raise before anything changes."""
        _check(orders)
        self.dismissed = orders.get("dismissed") is True
        runs = [] if self.dismissed else orders.get("run", [])
        revisions = orders.get("revisions", {})
        self.digests.learn(revisions)
        self.stops = {each["instance"]: each["start"] for each in orders.get("stop", [])}
        for instance in list(self.starts if self.dismissed else self.stops):
            for start in list(self.starts.get(instance, [])):
                self._stop(start)
        for order in runs:
            self._run(order, revisions[order["revision"]])
        self._ask([order for order in runs if order.get("ask")], revisions)
        self._tail([self.starts[order["instance"]][-1] for order in runs if order.get("tail")])
        self._release(orders.get("releases", []), revisions)
        self._patch(orders.get("patch"))
        for folder in orders.get("delete_data", []):
            self.machine.delete_data(folder)
        self.changed()

    def fetched(self, start: Attempt) -> None:
        start.fetched = True
        self._advance(start.instance)
        self.changed()

    def ended(self, start: Attempt) -> None:
        starts = self.starts[start.instance]
        starts.remove(start)
        if not starts:
            del self.starts[start.instance]
        self.tails.pop(start, None)
        self._advance(start.instance)
        self.changed()

    def report(self) -> Json:
        instances = [self._describe(starts[-1]) for starts in self.starts.values()]
        instances += [
            {"instance": instance, "start": start, "state": "gone", "port": None}
            for instance, start in self.stops.items()
            if instance not in self.starts
        ]
        releases = [
            {"id": each.id, "state": each.state, "exit": each.exit, "output": each.output}
            for each in self.releases.values()
        ]
        data = {"data": self.data} if self.data else {}
        digests = {"digests": dict(self.digests.proposed)} if self.digests.proposed else {}
        patch = {"patch": self.patch.report()} if self.patch else {}
        running = {
            each.id: f"{each.revision['project']}/{each.revision['job']}"
            for each in self.job_tasks.values()
            if each.state == "running"
        }
        jobs = {"jobs": running} if running else {}
        return {"instances": instances, "releases": releases, **data, **digests, **patch, **jobs}

    def _run(self, order: Json, revision: Json) -> None:
        instance, start_id, has_data = order["instance"], order["start"], order.get("has_data")
        starts = self.starts.setdefault(instance, [])
        held = next((each for each in starts if each.id == start_id and not each.stopping), None)
        if held is None:
            starts.append(Attempt(instance, start_id, revision, bool(has_data)))
            self.machine.fetch(starts[-1])
        else:
            starts.remove(held)
            starts.append(held)
            held.has_data = held.has_data or bool(has_data)
            if held.revision != revision:
                held.revision = revision
                self.machine.update(held)
        starts[-1].fetch_timeout = order.get("fetch_timeout")
        self._advance(instance)

    def _advance(self, instance: str) -> None:
        if instance not in self.starts:
            return
        *older, wanted = self.starts[instance]
        for start in older:
            # What runs is only given up once its successor has all that it needs.
            if (wanted.fetched and not wanted.stopping) or not start.launched:
                self._stop(start)
        alone = self.starts.get(instance) == [wanted]
        if alone and wanted.fetched and not wanted.launched and not wanted.stopping:
            wanted.launched = True
            self.machine.launch(wanted)

    def _stop(self, start: Attempt) -> None:
        if not start.stopping:
            start.stopping = True
            self.machine.stop(start)

    def _ask(self, orders: list[Json], revisions: Json) -> None:
        before, self.questions = self.questions, {}
        for order in orders:
            instance, ask = order["instance"], order["ask"]
            start, asked = self.starts[instance][-1], before.get(instance)
            if asked and asked.id == ask["id"] and asked.start is start:
                self.questions[instance] = asked
                continue
            revision = revisions[ask["revision"]] if ask.get("revision") else None
            self.questions[instance] = Question(ask["id"], start, revision, bool(ask.get("stop")))
            self.machine.answer(self.questions[instance])

    def _tail(self, starts: list[Attempt]) -> None:
        before, self.tails = self.tails, {start: self.tails.get(start) for start in starts}
        for start in starts:
            if start not in before:
                self.machine.tail(start)

    def _release(self, orders: list[Json], revisions: Json) -> None:
        before, self.releases = self.releases, {}
        for order in orders:
            release = before.get(order["id"]) or Release(order["id"], revisions[order["revision"]])
            self.releases[release.id] = release
            release.cancelled = bool(order.get("cancel"))
            if release.id not in before:
                self.machine.release(release)
        self.job_tasks = {
            task.id: task
            for task in (*self.job_tasks.values(), *self.releases.values())
            if "job" in task.revision and task.state == "running"
        }

    def _patch(self, order: Json | None) -> None:
        if not (order and self.begin_patch):
            self.patch = None
        elif not self.patch or self.patch.id != order["id"]:
            self.patch = Patch(order["id"], order)
            self.begin_patch(self.patch)

    def _describe(self, start: Attempt) -> Json:
        starts = self.starts[start.instance]
        reload_error = "" if start.stopping else start.reload_error
        details = {
            "ports": start.ports and _published_ports(start),
            "former_address": start.former_address,
            "active": start.active,
            "failures": start.failures,
            "message": starts[0].stop_error or reload_error or start.message,
            "list_version": _list_version(starts),
            "reload_failed": bool(reload_error),
            "exit": start.exit,
            "output": start.output,
            "log": self.tails.get(start),
        }
        asked = self.questions.get(start.instance)
        if asked and asked.verdict:
            details["answer"] = {"id": asked.id, "verdict": asked.verdict, "message": asked.message}
        return {
            "instance": start.instance,
            "start": self.stops.get(start.instance, start.id),
            "state": _state(start, alone=len(starts) == 1),
            "port": start.port,
            **{name: value for name, value in details.items() if value},
            **({"exit": 0} if start.exit == 0 else {}),
        }


def _check(orders: Json) -> None:
    runs, releases = orders.get("run", []), orders.get("releases", [])
    asks = [order["ask"] for order in runs if order.get("ask")]
    names = [each[key] for each in runs + orders.get("stop", []) for key in ("instance", "start")]
    names += [each["id"] for each in asks + releases] + orders.get("delete_data", [])
    names += [orders["patch"]["id"]] if orders.get("patch") else []
    for each in runs + releases + [ask for ask in asks if ask.get("revision")]:
        revision = orders["revisions"][each["revision"]]
        names += [revision["project"], revision["service"], revision["run"]["stop"]["signal"]]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("a name is not text")


def _published_ports(start: Attempt) -> dict[str, int]:
    """The server lists every reported port at the host's address, where loopback ones fail."""
    wanted = start.revision["run"].get("ports") or {}
    local = {name for name, each in wanted.items() if each.get("loopback")}
    return {name: number for name, number in start.ports.items() if name not in local}


def _list_version(starts: list[Attempt]) -> int:
    """The oldest in use. A start without a process will begin with the one that it was sent."""
    versions = [
        v for each in starts if (v := each.list_version or each.revision.get("list_version"))
    ]
    return min(versions) if versions else 0


def _state(start: Attempt, alone: bool) -> str:
    if start.stopping:
        return "stopping"
    if start.launched:
        return start.state
    if start.fetched:
        return "waiting"
    if start.state != "failed":
        return "fetching"
    return "failed" if alone else "waiting"  # "failed" would say that the old start has exited

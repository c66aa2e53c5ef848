"""The real `Machine`: it carries out the reconciler's decisions on this host."""

from __future__ import annotations

import asyncio
import logging
from functools import partial

from ..control.reconciler import Reconciler
from ..control.streams import Handler
from ..runtimes.selection import fetch_with_retries, runtime_for
from ..runtimes.workspace import HostContext, Workspace
from ..system.files import oldest_first
from ..system.linux import release_memory
from ..tasks import background, in_thread
from ..values import START_ERRORS, Attempt, Question, Release
from . import past_logs
from .data_folders import DataFolders
from .exec_streams import run_command
from .log_streams import LogStream
from .releases import ReleaseRun, home_of, unfinished
from .supervisor import Supervisor, recorded
from .task_output import Running, send_task_output

log = logging.getLogger("berth.agent")
OK_TO_STOP_TIMEOUT = 30.0
FINISHED_RELEASES = 200
TAIL_EVERY = 0.5
MAINTAIN_EVERY = 1.0


class LocalMachine:
    host: Reconciler

    def __init__(self, context: HostContext) -> None:
        self.context = context
        self.supervisors: dict[Attempt, Supervisor] = {}
        self._rank = 0
        self._releases: dict[str, Running] = {}
        self._tailed: set[Attempt] = set()
        self._needs_pruning = True
        self._data = DataFolders(context.folder.data, self._scan_data)
        self.stream_handlers: dict[str, Handler] = {
            "logs": lambda channel: LogStream(channel, context.folder, self.supervisors).send(),
            "output": lambda channel: send_task_output(channel, context, self._releases),
            "exec": lambda channel: run_command(channel, self.supervisors),
        }

    def attach(self, host: Reconciler) -> None:
        self.host = host
        self.context.images.digests = host.digests
        for supervisor in recorded(self.context, host.changed):
            self.supervisors[supervisor.start] = supervisor
            self._rank = supervisor.rank
        host.adopt(list(self.supervisors))
        self._scan_data()
        for run in unfinished(self.context):
            background(self._follow_adopted(run, host.adopt_task(run.space.revision)))
        background(self._keep_maintaining())

    def fetch(self, start: Attempt) -> None:
        if start not in self.supervisors:
            self._rank += 1
            self.supervisors[start] = Supervisor.new(
                self.context, start, self._rank, self.host.changed
            )
        self.supervisors[start].fetch(then=partial(self._fetched, start))

    def launch(self, start: Attempt) -> None:
        self.supervisors[start].launch()

    def update(self, start: Attempt) -> None:
        self.supervisors[start].update()

    def stop(self, start: Attempt) -> None:
        self.supervisors[start].stop(then=partial(self._ended, start))

    def answer(self, question: Question) -> None:
        background(self._answer(question, self.supervisors[question.start]))

    def release(self, release: Release) -> None:
        background(self._release(release))

    def tail(self, start: Attempt) -> None:
        if start not in self._tailed:
            self._tailed.add(start)
            background(self._tail(start))

    def delete_data(self, folder: str) -> None:
        self._scan_data()
        self._data.delete(folder)

    def note_addresses(self) -> None:
        for supervisor in self.supervisors.values():
            supervisor.note_address()

    def _scan_data(self) -> None:
        using = [each for each in self.supervisors.values() if each.space.data_name]
        in_use = {str(each.space.data_name) for each in using}
        running = {str(each.space.data_name) for each in using if each.running}
        try:
            data = {
                "root": str(self._data.root),
                "folders": self._data.scan(in_use, running),
                "lacking": [each.start.id for each in using if each.lacks_data()],
            }
        except START_ERRORS as problem:
            log.warning("Cannot list the data in %s: %s", self._data.root, problem)
            return
        if data != self.host.data:
            self.host.data = data
            self.host.changed()

    def _fetched(self, start: Attempt) -> None:
        self.host.fetched(start)
        if start.has_data:
            self._scan_data()

    def _ended(self, start: Attempt) -> None:
        space = self.supervisors.pop(start).space
        logged = space.log.before
        if space.data_name and start.launched:
            self._data.note_use(space.data_name)
        if space.data_name:
            self._scan_data()
        for successor in self.host.starts[start.instance]:
            if successor is not start and not successor.launched:
                its_log = self.supervisors[successor].space.log
                its_log.before = max(its_log.before, logged)
        self._needs_pruning = True
        self.host.ended(start)

    async def _answer(self, question: Question, supervisor: Supervisor) -> None:
        def say(verdict: str, message: str = "") -> bool:
            question.verdict, question.message = verdict, message
            self.host.changed()
            return self.host.questions.get(question.start.instance) is question

        space = supervisor.space
        if question.revision:
            next_space = Workspace(self.context, space.home, question.revision, 0, "")
            self._needs_pruning = True
            try:
                await fetch_with_retries(runtime_for(next_space), partial(say, "retrying"))
            except START_ERRORS as problem:
                say("failed", next_space.masker.text(str(problem)))
                return
        # An instance that is not running is not asked, or it could block the update that fixes it.
        if question.stop and space.run.get("ok_to_stop") and supervisor.running:
            try:
                await supervisor.runtime.execute(space.run["ok_to_stop"], OK_TO_STOP_TIMEOUT)
            except START_ERRORS as problem:
                say("refused", space.masker.text(str(problem)))
                return
        say("ok")

    async def _release(self, release: Release) -> None:
        def retrying(message: str) -> bool:
            release.output = message
            self.host.changed()
            return release.id in self.host.releases

        def cancelled() -> bool:
            return self.host.releases.get(release.id, release).cancelled

        if release.id not in self._releases:
            run = ReleaseRun(self.context, home_of(self.context, release.id), release.revision)
            ended = background(run.result(retrying, cancelled))
            ended.add_done_callback(lambda _: self._releases.pop(release.id))
            self._releases[release.id] = Running(run.space.masker, ended)
        result = await self._releases[release.id].result
        release.state, release.exit = result["state"], result["exit"]
        release.output = result["output"]
        self._needs_pruning = True
        self.host.changed()

    async def _follow_adopted(self, run: ReleaseRun, task: Release) -> None:
        """A job's task is reported while it runs, even if the orders no longer name it."""
        try:
            await run.enforce_deadline()
        finally:
            task.state = "unknown"
            self.host.changed()

    async def _tail(self, start: Attempt) -> None:
        while start in self.host.tails:
            # Until its predecessor has ended, where its log begins is not known.
            if start.launched:
                self.host.tails[start] = self.supervisors[start].space.log.tail()
                self.host.changed()
            await asyncio.sleep(TAIL_EVERY)
        self._tailed.remove(start)

    async def _keep_maintaining(self) -> None:
        while True:
            await asyncio.sleep(MAINTAIN_EVERY)
            for supervisor in self.supervisors.values():
                supervisor.maintain_log()
            self._scan_data()
            if self._needs_pruning:
                self._needs_pruning = False
                try:
                    self._prune()
                except OSError as error:
                    log.warning("Cannot prune %s: %s", self.context.folder.path, error)
                background(in_thread(self.context.folder.empty_trash))
            release_memory()

    def _prune(self) -> None:
        folder, host = self.context.folder, self.host
        wanted: list[Attempt | Question | Release] = [*self.supervisors, *host.releases.values()]
        wanted += host.questions.values()
        revisions = [each.revision for each in wanted if each.revision]
        self.context.artifacts.prune(revisions)
        background(self.context.images.prune(revisions))
        past_logs.prune(folder)
        ordered = {home_of(self.context, each) for each in [*host.releases, *self._releases]}
        for home in set(oldest_first(folder.releases)[:-FINISHED_RELEASES]) - ordered:
            folder.discard(home)

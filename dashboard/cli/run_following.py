"""Following a run to its end: the output of each task in turn, and then its exit status."""

import base64
import sys
import time
from contextlib import closing
from functools import partial
from typing import Literal

from dashboard.cli import streams, terminal
from dashboard.cli.client import Json, Refusal, Unavailable
from dashboard.cli.errors import Failure, Status
from dashboard.cli.following import retrying
from dashboard.cli.session import Session

HOLD = 2.0  # seconds for which the server may hold one request
LEAST_BETWEEN = 0.5  # seconds between requests that bring nothing new


class Follower:
    def __init__(self, session: Session, run: Json) -> None:
        self._session, self._run, self._path = session, run, f"runs/{run['id']}"
        self._give_up = session.deadline()
        self._said = ""
        self._task = 0  # the id of the one whose output is being printed
        self._printed = 0  # bytes of it

    def until_finished(self) -> Json:
        while not self._run["finished"]:
            asked = time.monotonic()
            self._run = self._ask("wait")
            if not self._run["finished"]:
                _rest(asked)
        return self._run

    def follow(self) -> int:
        """Gives the exit status."""
        try:
            if self._session.json:
                print_kept_output(self._session, self.until_finished())
            else:
                self._print_tasks()
        except BrokenPipeError:  # as after `| head`
            if not self._run["finished"]:
                self._note(f"Run {self._run['id']} goes on. `berth job cancel` stops it.")
            raise
        run = self._run
        if run["state"] == "succeeded":
            return Status.DONE
        terminal.note(f"Run {run['id']} of {run['name']}: {run['state']}. {run['message']}", "red")
        return run["exit"] or Status.FAILED

    def _print_tasks(self) -> None:
        after = 0
        while True:
            asked = time.monotonic()
            answer = self._ask("follow", after=after)
            self._run, task = answer["run"], answer["task"]
            if task and self._print(task, several=answer["tasks"] > 1):
                after = task["id"]
                if answer["last"]:
                    return
            elif not task and self._run["finished"]:
                return
            else:
                if not task:
                    self._note(self._run["message"])
                _rest(asked)

    def _print(self, task: Json, *, several: bool) -> bool:
        """False if the task has more output to come, so the caller must ask again."""
        if not task["started_at"]:
            return True
        if task["id"] != self._task:
            self._task, self._printed = task["id"], 0
            if several:
                terminal.note(_heading(task))
        outcome = "refused" if task["whole"] else self._stream()
        if outcome == "sent":
            return True
        if outcome == "lost" or task["state"] == "running":
            return False
        if task["whole"] or not self._printed:
            streams.write_output(sys.stdout, task["output"].encode()[self._printed :])
        if outcome == "unavailable":
            command = f"berth job logs {self._run['name']} --id {self._run['id']} --follow"
            project = terminal.project_option(self._run)
            self._note(f"Some output may be missing. Next: {command}{project}")
        return True

    def _stream(self) -> Literal["sent", "refused", "unavailable", "lost"]:
        """A restart of the server loses a stream, and the next one goes on from there.

        A run needs no Redis, and only its stream does. So Redis is not waited for.
        """
        api, wanted = self._session.api, {"task": self._task, "position": self._printed}
        try:
            ask = partial(api.post, f"{self._path}/output/", wanted)
            token = retrying(ask, self._give_up, wait_if_unavailable=False)["stream"]
            with closing(streams.batches(api, token, wait_if_unavailable=False)) as batches:
                for frames in batches:
                    for frame in frames:
                        self._show(frame)
                        if frame["type"] == "end":
                            return "refused" if "text" in frame else "sent"
                    self._time_left()
        except Unavailable as error:
            cause = str(error).removesuffix(" Try again.")
            self._note(f"{cause} Output is shown once its task has ended.")
            return "unavailable"
        except Refusal as refusal:
            if refusal.code == "conflict":
                self._note(str(refusal))
                return "refused"
            if refusal.code != "not_found":
                raise
        return "lost"

    def _show(self, frame: Json) -> None:
        data = base64.b64decode(frame.get("data", ""))
        streams.write_output(sys.stdout, data)
        self._printed += len(data) + frame.get("skipped", 0)
        if "text" in frame:
            self._note(frame["text"])

    def _note(self, text: str) -> None:
        if text not in ("", self._said):
            terminal.note(text, "yellow")
            self._said = text

    def _ask(self, route: str, **query: int) -> Json:
        hold = round(min(self._time_left(), HOLD), 3)
        ask = partial(self._session.api.get, f"{self._path}/{route}/", timeout=hold, **query)
        return retrying(ask, self._give_up)

    def _time_left(self) -> float:
        if (left := self._give_up - time.monotonic()) <= 0:
            raise Failure(f"Gave up waiting. Run {self._run['id']} goes on. {self._run['message']}")
        return left


def print_kept_output(session: Session, run: Json) -> None:
    tasks = list(session.api.each(f"runs/{run['id']}/tasks/"))
    if session.json:
        terminal.print_json(run | {"tasks": tasks})
        return
    for task in (each for each in tasks if each["output"]):
        if len(tasks) > 1:
            terminal.note(f"{_heading(task)}: {task['state']}")
        terminal.print_file(task["output"].removesuffix("\n") + "\n")


def _heading(task: Json) -> str:
    where = f" on {task['host']}" if task["host"] else ""
    return f"Task {task['index']}, attempt {task['attempt']}{where}"


def _rest(asked: float) -> None:
    time.sleep(max(asked + LEAST_BETWEEN - time.monotonic(), 0))

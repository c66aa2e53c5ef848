"""The values and exceptions that the agent's parts share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


class Fatal(Exception):
    """Ends the program, with a message for the operator."""


class Failure(Exception):
    """Why an instance, or a command run for it, did not work."""

    def __init__(self, message: str, exit: int | None = None) -> None:
        super().__init__(message)
        self.exit = exit


# A value that cannot be used, such as a NUL in an argument, fails one start and not the agent.
START_ERRORS = (Failure, OSError, ValueError)


class RetryableFailure(Failure):
    """A download that did not work, and may next time."""


@dataclass(eq=False)
class Attempt:
    """One start of an instance. It lasts across restarts of its process."""

    instance: str
    id: str
    revision: Json
    has_data: bool = False  # its data folder has existed, so an empty one must never replace it
    fetch_timeout: float | None = None  # downloads that fail for so long count as one failure
    # Set by the reconciler.
    fetched: bool = False
    launched: bool = False
    stopping: bool = False
    # Set by the machine.
    state: str = "starting"
    port: int | None = None
    ports: dict[str, int] = field(default_factory=dict)  # the named ones
    former_address: str = ""  # the one that it needs, if the host has another by now
    active: bool = False
    failures: int = 0
    message: str = ""
    exit: int | None = None
    output: str = ""
    stop_error: str = ""  # why it cannot be stopped
    # The lists of instances that its process has loaded, and why loading newer ones fails.
    list_version: int = 0
    list_digest: str = ""
    reload_error: str = ""


@dataclass(eq=False)
class Question:
    """The server's `ask`: whether this start may be stopped, and that revision be fetched."""

    id: str
    start: Attempt
    revision: Json | None
    stop: bool
    verdict: str = ""
    message: str = ""


@dataclass(eq=False)
class Release:
    """A command that runs to completion: a release command, or a task of a job."""

    id: str
    revision: Json
    cancelled: bool = False
    state: str = "running"
    exit: int | None = None
    output: str = ""


@dataclass(eq=False)
class Patch:
    """An order of a host rollout: a command, a reboot or an upgrade."""

    id: str
    order: Json
    state: str = "running"
    message: str = ""
    output: str = ""

    def report(self) -> Json:
        return {"id": self.id, "state": self.state, "message": self.message, "output": self.output}


def describe_exit(status: int | None) -> str:
    """An exit status in words. That of an adopted process goes to its new parent, not to us."""
    if status is None:
        return "exited"
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

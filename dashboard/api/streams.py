"""Logs and commands, as streams between a client and the hosts."""

from datetime import datetime
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from rest_framework.decorators import action
from rest_framework.response import Response
from typing_extensions import TypedDict

from dashboard.api.base import Routes, route
from dashboard.api.inputs import Id, InProject
from placement import clock
from placement.operations import streams, troubleshooting
from placement.spec import limits
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Count, Line, Text, Value
from placement.spec.streams import TOKEN, Cells, InputFrame
from placement.spec.units import parse_duration

COMMAND_CHARACTERS = 2**16  # it is recorded, and is part of its host's orders while it runs


class OpenedStream(TypedDict):
    stream: str
    service: str
    instance: str | None


class StreamFrame(TypedDict):
    type: Literal["line", "stdout", "stderr", "note", "end"]
    host: str
    instance: NotRequired[str]
    time: NotRequired[float]
    text: NotRequired[str]
    data: NotRequired[str]
    status: NotRequired[int]
    skipped: NotRequired[int]


class StreamOutput(TypedDict):
    frames: list[StreamFrame]
    next: int
    done: bool


class StreamAccepted(TypedDict):
    accepted: bool


class Named(InProject):
    name: Line = Field(description="A service, or one instance.")


class LogRequest(Named):
    follow: bool = Field(False, description="Go on, with instances that start later too.")
    since: Line | None = Field(None, description="Such as 15m, or 2027-01-31T03:00:00Z.")
    previous: bool = Field(False, description="The processes that crashed or were replaced.")
    tail: Count | None = Field(None, description="Only this many lines of each log, at first.")
    search: Line = Field("", description="Only lines that hold this text, in either case.")


class Terminal(Value):
    rows: Cells = 24
    columns: Cells = 80
    name: Annotated[str, Field(pattern=r"^[!-~]{1,64}$")] = Field("xterm", description="For TERM.")


class ExecRequest(Named):
    command: tuple[Text, ...] = Field(min_length=1, max_length=limits.LIST_ITEMS, fail_fast=True)
    stdin: bool = Field(False, description="Keep its input open, until an `eof` frame.")
    terminal: Terminal | None = None


class StreamPosition(Value):
    after: Id = Field(0, description="The `next` of the last answer.")


class StreamInput(Value):
    sequence: Annotated[Id, Field(ge=1, lt=2**48)] = Field(1, description="One more each time.")
    frames: tuple[InputFrame, ...] = Field((), max_length=4, fail_fast=True)


class Streams(Routes):
    """Logs and commands. Only who opened a stream can use it, and 30 s without a request end it."""

    lookup_field = "token"
    lookup_value_regex = TOKEN

    @action(["post"], detail=False)
    @route()
    def logs(self, given: LogRequest) -> OpenedStream:
        """Open a stream of the logs of a service's instances."""
        if given.follow and given.previous:
            raise Invalid(Problem("A process that has ended cannot be followed.", "previous"))
        since = None if given.since is None else _moment(given.since)
        asked = given.follow, since, given.previous, given.tail, given.search
        return _shown(
            troubleshooting.open_logs(
                actor=self.actor,
                project=given.project_name,
                name=given.name,
                query=troubleshooting.LogQuery(*asked),
            )
        )

    @action(["post"], detail=False)
    @route()
    def exec(self, given: ExecRequest) -> OpenedStream:
        """Run a command in an instance, and open a stream of its input and output."""
        if sum(map(len, given.command)) > COMMAND_CHARACTERS:
            advice = f"Has more than {COMMAND_CHARACTERS:,} characters. Send long text as input."
            raise Invalid(Problem(advice, "command"))
        return _shown(
            troubleshooting.open_exec(
                actor=self.actor,
                project=given.project_name,
                name=given.name,
                command=given.command,
                stdin=given.stdin,
                terminal=given.terminal.model_dump() if given.terminal else None,
            )
        )

    @route(StreamOutput)
    def retrieve(self, token: str, given: StreamPosition) -> Response:
        """Read its output. While there is none, the request is held for a second."""
        output = streams.read(actor=self.actor, token=token, after=given.after)
        return Response(output._asdict(), headers={"Cache-Control": "no-store"})

    @action(["post"], detail=True)
    @route()
    def input(self, token: str, given: StreamInput) -> StreamAccepted:
        """Send input, again until it is `accepted`. Without frames, this only keeps it open."""
        sequence, frames = given.sequence, given.frames
        accepted = streams.send(actor=self.actor, token=token, sequence=sequence, frames=frames)
        return {"accepted": accepted}

    @route()
    def destroy(self, token: str) -> StreamAccepted:
        """Close it. A command that `exec` started is ended."""
        streams.close(actor=self.actor, token=token)
        return {"accepted": True}


def _shown(opened: troubleshooting.Opened) -> OpenedStream:
    return {"stream": opened.stream.token, "service": opened.service, "instance": opened.instance}


def _moment(text: str) -> float:
    try:
        return clock.now() - parse_duration(text)
    except ValueError:
        pass
    try:
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.timestamp()
    except ValueError:
        pass
    advice = "Give a duration such as 15m, or a time with its zone such as 2027-01-31T03:00:00Z."
    raise Invalid(Problem(advice, "since"))

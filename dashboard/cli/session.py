"""The options that commands share, and what they stand for."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import click

from dashboard.cli import credentials, plans, terminal
from dashboard.cli.client import Client, Json, Refusal
from dashboard.cli.errors import Failure, Status

DEFAULT_URL = "http://127.0.0.1:8000"

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]


@dataclass
class Session:
    url: str = ""
    token: str = ""
    insecure: bool = False
    ca_file: str | None = None
    project: str | None = None
    json: bool = False
    yes: bool = False
    wait: bool = False
    timeout: float | None = None
    show_plan: Callable[[Any], None] = plans.show
    asked: bool = False  # whether a person was shown the plan, and asked to confirm it

    @property
    def server(self) -> str:
        """A token that is given never goes to the server of some earlier login."""
        return self.url or (None if self.token else credentials.latest_server()) or DEFAULT_URL

    @cached_property
    def api(self) -> Client:
        token = self.token or credentials.saved_token(self.server)
        return Client(self.server, token, insecure=self.insecure, ca_file=self.ca_file)

    def deadline(self) -> float:
        """When a wait that begins now gives up, by `time.monotonic`."""
        return time.monotonic() + (float("inf") if self.timeout is None else self.timeout)

    def history(self, route: str, limit: int | None, missing: str, **filters: str) -> list[Json]:
        """The project's newest rows of a list. `missing` ends the message if it has none."""
        project = self.project or "default"
        if not (found := self.api.first(route, limit, project=project, **filters)):
            raise Failure(f"Project {project} has no {missing}")
        return found

    def show(self, answer: Any, for_people: Callable[[Any], None]) -> None:
        (terminal.print_json if self.json else for_people)(answer)

    def confirmed(self, send: Callable[[str | None], Any], plan_id: str | None = None) -> Any:
        """Send a change, and again with its plan's id if it needs confirmation and gets it."""
        try:
            return send(plan_id)
        except Refusal as refusal:
            plan = self._unconfirmed(refusal)
            if plan_id or not (self.yes or self._asks(plan)):
                raise self._stop(refusal, plan) from None
        for loss in plan["losses"] if self.yes else ():
            terminal.note(plans.loss_line(loss), "yellow")
        return self.confirmed(send, plan["id"])

    def _unconfirmed(self, refusal: Refusal) -> dict[str, Any]:
        if refusal.code not in ("needs_confirmation", "stale_plan"):
            raise refusal
        return {
            k: v for k, v in refusal.answer.items() if k not in ("error", "message", "problems")
        }

    def _asks(self, plan: dict[str, Any]) -> bool:
        if self.json or not (sys.stdin.isatty() and terminal.is_terminal()):
            return False
        self.show_plan(plan)
        self.asked = True
        if not click.confirm("Go ahead?"):
            raise Failure("Nothing was changed.", Status.NEEDS_YES)
        return True

    def _stop(self, refusal: Refusal, plan: dict[str, Any]) -> Failure:
        self.show(plan, self.show_plan)
        advice = " Nothing was changed." + ("" if refusal.code == "stale_plan" else " Pass --yes.")
        return Failure(f"{refusal}{advice}", Status.NEEDS_YES)


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    """An option counts before the command's name as it does after it, and beats a variable."""
    source = context.get_parameter_source(option.name or "")
    typed = source == click.core.ParameterSource.COMMANDLINE
    if typed or (value and context.parent is None):
        setattr(context.ensure_object(Session), option.name or "", value)


def _seconds(text: str) -> float:
    from placement.spec.units import parse_duration

    return parse_duration(text)


def _shared(*names: str, **settings: Any) -> Decorator[Any]:
    return click.option(*names, expose_value=False, callback=_remember, **settings)


def together(*decorators: Decorator[Any]) -> Decorator[Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


as_json = _shared("--json", is_flag=True, help="Print JSON.")
connects = together(
    _shared("-p", "--project", metavar="NAME", envvar="BERTH_PROJECT", help="Or BERTH_PROJECT."),
    as_json,
    _shared("--url", "--server", metavar="URL", envvar="BERTH_URL", help="Or BERTH_URL."),
    _shared("--token", metavar="TOKEN", envvar="BERTH_TOKEN", help="Better given as BERTH_TOKEN."),
    _shared("--ca-file", metavar="FILE", envvar="BERTH_CA_FILE", help="Also trust this authority."),
    _shared("--insecure", is_flag=True, help="Allow plain HTTP and unverified TLS."),
)
changes = together(
    _shared("-w", "--wait", is_flag=True, help="Follow the change to its end."),
    _shared("--timeout", type=_seconds, metavar="DURATION", help="Give up waiting after this."),
    _shared("-y", "--yes", is_flag=True, help="Confirm a change that stops or moves instances."),
    connects,
)
dry_run = click.option(
    "--dry-run", "--preview", "preview", is_flag=True, help="Only show what it would do."
)
limit_option = click.option("--limit", type=click.IntRange(1), help="Default: all that are kept.")
with_session = click.make_pass_decorator(Session, ensure=True)

"""The kinds of object that commands name, and the columns of their tables."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import click

from dashboard.cli import terminal, usage
from dashboard.cli.client import Json
from placement.spec.errors import nearest

Column = str | tuple[str, Callable[[Json], Any]]  # a field, or a heading and how to fill it


class Kind(NamedTuple):
    route: str
    document: str | None  # its `kind`, unless Berth keeps these itself
    columns: tuple[Column, ...]

    def table(self, rows: list[Json]) -> None:
        if not rows:
            terminal.note(f"No {self.route.replace('-', ' ')}.")
            return
        mixed = any(row.get("project") not in (None, "", "default") for row in rows)
        columns = [each for each in self.columns if each != "project" or mixed]
        if self.route == "services" and any(row["app"] for row in rows):
            columns.insert(columns.index("name"), "app")
            rows = sorted(rows, key=lambda row: (row["project"], not row["app"], row["app"] or ""))
        filled = [
            (c.replace("_", " "), itemgetter(c)) if isinstance(c, str) else c for c in columns
        ]
        values = (map(value_of, rows) for _, value_of in filled)
        terminal.table([heading for heading, _ in filled], zip(*values, strict=True))


def _time(heading: str, field: str) -> Column:
    return heading, lambda row: terminal.moment(row[field])


def _status(field: str) -> Column:
    return field, lambda row: row["status"][field]


def _quota_use(project: Json) -> str:
    return ", ".join(project["status"]["used"])


def _capacity(resource: str) -> Column:
    def rounded(host: Json) -> str | None:
        from dashboard.display.amounts import amount
        from placement.spec.units import parse_quantity

        given = host["capacity"].get(resource)
        return None if given is None else amount(parse_quantity(resource, str(given)), resource)

    return resource, rounded


def _size(data: Json) -> str | None:
    from dashboard.display.amounts import amount

    return None if data["size"] is None else amount(data["size"], "memory")


def _host_state(host: Json) -> str:
    return host["state"] + ("" if host["reachable"] else ",unreachable")


def _instance_state(instance: Json) -> str:
    return instance["state"] + (",to-restart" if instance["restart"] else "")


EVERY_PROJECT: Column = "projects", lambda row: row["projects"] or "(all)"


def _weekly(freeze: Json) -> str:
    if not (weekly := freeze["weekly"]):
        return f"{freeze['start'] or 'now'} to {freeze['end']}"
    days = ",".join(weekly["days"])
    return f"{days} {weekly['start']} {weekly['time_zone']} for {weekly['duration']}"


HOSTS = Kind(
    "hosts",
    "Host",
    (
        *("name", ("state", _host_state), "address", "group", _status("instances")),
        *map(_capacity, ("cpu", "memory")),
        "labels",
        ("agent", lambda host: host["status"]["version"]),
    ),
)
SERVICES = Kind(
    "services",
    "Service",
    (
        *("project", "name", "revision"),
        ("ready", lambda row: f"{row['status']['ready']}/{row['status']['asked']}"),
        *map(_status, ("updated", "unplaced", "phase", "restarts")),
        *map(usage.of_service, ("cpu", "memory")),
        _status("reason"),
    ),
)
ROLLOUTS = Kind(
    "rollouts",
    None,
    (
        *("id", "project", "service", "revision", "kind", "state"),
        *(_time("started", "started_at"), "author", "message"),
    ),
)
RELEASES = Kind(
    "releases",
    None,
    ("id", "project", "app", "state", _time("started", "started_at"), "author", "message"),
)
JOBS = Kind(
    "jobs",
    "Job",
    (
        *("project", "name", "from", "schedule", "time_zone", "paused"),
        ("next run", lambda row: terminal.moment(row["status"]["next_run_at"])),
        ("last run", lambda row: (row["status"]["last_run"] or {}).get("state")),
    ),
)
RUNS = Kind(
    "runs",
    None,
    (
        *("id", "project", "name", "trigger", "state", "exit", _time("started", "started_at")),
        ("duration", lambda row: None if row["duration"] is None else f"{row['duration']:.1f}s"),
        ("message", lambda row: f"{row['message']} {row['missed']}".strip()),
    ),
)
TOKENS = Kind(
    "tokens",
    None,
    (
        "id",
        "name",
        "role",
        "project",
        "valid",
        "owner",
        _time("expires", "expires_at"),
        _time("used", "used_at"),
        "author",
    ),
)
DATA = Kind(
    "data",
    None,
    (
        *("id", "project", "instance", "state", "host", "path"),
        *(("size", _size), _time("last use", "last_used_at")),
    ),
)
KINDS = (
    HOSTS,
    SERVICES,
    ROLLOUTS,
    RELEASES,
    JOBS,
    RUNS,
    TOKENS,
    DATA,
    Kind("groups", "HostGroup", ("name", "selector", "projects")),
    Kind("projects", "Project", ("name", "grants", "max_priority", "quota", ("used", _quota_use))),
    Kind(
        "placement-policies",
        "PlacementPolicy",
        (
            *("project", "name", "groups", "selector", "max_per_host"),
            ("spread", lambda row: [each["key"] for each in row["spread"]]),
        ),
    ),
    Kind(
        "rollout-policies",
        "RolloutPolicy",
        (
            *("project", "name", "max_surge", "max_unavailable", "batch_size", "on_failure"),
            ("steps", lambda row: [each["to"] for each in row["steps"]]),
        ),
    ),
    Kind(
        "budgets",
        "Budget",
        (
            *("project", "name", "services", "max_unavailable", "per", _status("used")),
            ("used by", lambda row: row["status"]["used_by"]),
        ),
    ),
    Kind("secrets", "Secret", ("project", "name", _status("version"))),
    Kind("freezes", "Freeze", ("name", ("when", _weekly), EVERY_PROJECT, "reason")),
    Kind("origins", "Origin", ("name", "url")),
    Kind("webhooks", "Webhook", ("name", "format", "events", EVERY_PROJECT, _status("error"))),
    Kind(
        "instances",
        None,
        (
            *("project", "name", "host", "revision", "ready"),
            *(("state", _instance_state), "address", "port"),
            *(("age", usage.age), ("restarts", itemgetter("failures"))),
            *map(usage.of_instance, ("cpu", "memory")),
            "message",
        ),
    ),
    Kind("events", None, (_time("at", "at"), "type", "actor", "message")),
)


class KindName(click.ParamType):
    name = "kind"

    def convert(self, value: str, param: Any, ctx: Any) -> Kind:
        typed = value.lower().replace("-", "").replace("_", "")
        for kind in KINDS:
            spellings = kind.route.replace("-", ""), f"{kind.document or kind.route[:-1]}s".lower()
            if typed in spellings or f"{typed}s" in spellings:
                return kind
        routes = [kind.route for kind in KINDS]
        raise click.BadParameter(
            f"Unknown kind.{nearest(value, routes)} Give one of {', '.join(routes)}."
        )

    def shell_complete(self, ctx: Any, param: Any, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        return [CompletionItem(kind.route) for kind in KINDS if kind.route.startswith(incomplete)]

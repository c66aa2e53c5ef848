"""What routes answer, beyond documents and rows. The OpenAPI document is made from these."""

from datetime import datetime
from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from dashboard.display.usage import Amounts
from placement.engine.planning.answers import (
    Condition,
    FieldWarning,
    FilterResult,
    Needed,
    Plan,
    Use,
    Verdict,
)
from placement.engine.reconcile.service_status import ServicePhase
from placement.engine.rollout.states import Outcome
from placement.engine.state.values import ReplicaCounts
from placement.importers.files import ImportedColumn

Json = dict[str, Any]
Figures = TypedDict("Figures", ReplicaCounts.__annotations__)  # type: ignore[misc]


class Instance(TypedDict):
    """`usage` is null until its agent has sent a sample."""

    name: str
    project: str
    service: str
    host: str
    revision: int
    ready: bool
    address: str | None
    port: int | None
    ports: dict[str, int] | None
    state: str
    goal: str
    active: bool
    failures: int
    message: str
    why: str
    started_at: datetime | None
    restart: bool
    usage: Amounts | None
    reserved: Amounts


class Problem(TypedDict):
    message: str
    field: str
    document: int | None
    subject: str
    source: str


class Error(TypedDict):
    """A change that needs confirmation has its plan's keys as well."""

    error: str
    message: str
    problems: list[Problem]
    id: NotRequired[str]


class ServiceStatus(Figures):
    """As of the scheduler's last pass. While `pending`, another is due."""

    state: str
    message: str
    phase: ServicePhase
    reason: str
    outcome: Outcome
    settled: bool
    troubles: list[str]
    needs_person: bool
    revisions: dict[str, int]
    restarts: int
    pending: bool
    conditions: dict[str, Condition]
    last_good: int | None
    usage: NotRequired[Amounts | None]  # the mean of its instances


class Facts(TypedDict):
    address: str | None
    capacity: dict[str, str]


class Claim(TypedDict):
    """Another machine that has this host's credential."""

    machine: str
    address: str
    since: datetime
    refused: bool


class HostStatus(TypedDict):
    """`address` and `capacity` above show what is `written`, laid over what is `reported`."""

    reachable: bool
    instances: int
    stopped: bool
    seen_at: datetime | None
    version: str | None
    features: list[str]
    outdated: bool
    root: bool | None
    declared_lost: bool
    asked_labels: dict[str, str]
    claims: list[Claim]
    strays: list[str]
    reported: Facts
    written: Facts


class SecretStatus(TypedDict):
    version: int


class WebhookStatus(TypedDict):
    attempts: int
    error: str


class Result(TypedDict):
    kind: str
    project: str
    name: str
    outcome: str
    warnings: NotRequired[list[FieldWarning]]


class Watch(TypedDict):
    project: str
    name: str
    rollout: int | None


class Applied(TypedDict):
    """Send `services` to wait/, to follow the change to its end."""

    id: str
    results: list[Result]
    rollouts: list[int]
    releases: list[int]
    services: list[Watch]


class Imported(Applied):
    freezes: list[str]  # a sentence about each one that holds its rollouts
    notes: list[str]
    columns: list[ImportedColumn]


class Acted(TypedDict):
    message: str
    services: list[Watch]


class ServiceProgress(Watch, Figures):
    release: NotRequired[int]
    outcome: Outcome
    message: str


class ReleaseProgress(TypedDict):
    id: int
    project: str
    app: str
    outcome: Outcome
    message: str


class HostProgress(TypedDict):
    name: str
    outcome: Outcome
    message: str
    remaining: int


class Progress(TypedDict):
    """Until `done`, ask again."""

    done: bool
    outcome: Outcome
    services: list[ServiceProgress]
    hosts: list[HostProgress]
    releases: list[ReleaseProgress]
    scheduling_held: NotRequired[bool]  # after a restore


class ImportPlan(Plan):
    notes: list[str]
    columns: list[ImportedColumn]


class Log(TypedDict):
    text: str
    end: int
    live: bool
    pending: bool


class Explanation(TypedDict):
    status: ServiceStatus
    funnel: list[FilterResult]
    hosts: dict[str, Verdict]


class Advice(TypedDict):
    totals: dict[str, Use]
    emptiable: list[str]
    needed: Needed

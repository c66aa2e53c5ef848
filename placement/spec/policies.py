"""Where a service runs, and how it changes."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from placement.spec import limits
from placement.spec.auth import URL_WITH_LOGIN, Auth
from placement.spec.fields import (
    Amount,
    Count,
    Document,
    Duration,
    HostName,
    Integer,
    Items,
    Key,
    Line,
    Matching,
    Name,
    Number,
    OneOrMore,
    Pattern,
    Positive,
    PositiveAmount,
    Selectors,
    Text,
    Url,
    Value,
    refuse,
)
from placement.spec.inventory import Effect, Taint
from placement.spec.selectors import parse_selector


def _equal_if_empty(operator: Any) -> Any:
    return "Equal" if operator == "" else operator


class Toleration(Value):
    key: Key | Literal[""] = ""
    operator: Annotated[Literal["Equal", "Exists"], BeforeValidator(_equal_if_empty)] = "Equal"
    value: Line = ""
    effect: Effect | Literal[""] = ""
    seconds: Integer | None = Field(None, description="How long after the taint appears it holds.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.key and self.operator != "Exists":
            refuse("operator", "Must be Exists when there is no key.")
        if self.value and self.operator == "Exists":
            refuse("value", "Must be empty when the operator is Exists.")
        if abs(self.seconds or 0) > limits.QUANTITY:
            refuse("seconds", "Is above 2^63 - 1.")
        return self

    def matches(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class Spread(Value):
    key: Key
    max_skew: Positive = 1


class Preference(Value):
    by: Literal[
        "balance", "emptiest", "fullest", "tightest", "largest", "stranding", "score", "selector"
    ]
    of: Text | None = Field(None, description="The resource, the score's name or the selector.")
    weight: Annotated[Integer, Field(ge=-limits.COUNT, le=limits.COUNT)] = 1

    @model_validator(mode="before")
    @classmethod
    def _selector_by_name(cls, data: Any) -> Any:
        """Everywhere else a selector is written under `selector`, so here it may be too."""
        if isinstance(data, dict) and data.get("by") == "selector" and "of" not in data:
            return {"of" if name == "selector" else name: value for name, value in data.items()}
        return data

    @model_validator(mode="after")
    def _has_its_subject(self) -> Self:
        if (self.of is None) != (self.by in ("balance", "stranding")):
            refuse("of", f"{'Required' if self.of is None else 'Not used'} with by: {self.by}.")
        if self.by == "selector":
            try:
                parse_selector(self.of or "")
            except ValueError as error:
                refuse("of", str(error))
        return self


class FirstWave(Value):
    name: Line = ""
    selector: Selectors = ("",)


class Waves(Value):
    first: Items[FirstWave] = ()
    per: Key | None = Field(None, description="A label, such as zone. Each value is a wave.")
    size: Amount | None = Field(None, description="Absent or 0: uncut.")


class Placement(Value):
    """Which hosts a service may use, and which of them it prefers."""

    groups: Items[Name] = Field((), description="Absent: every group bound to the project.")
    hosts: tuple[HostName, ...] = Field((), max_length=limits.NAMED_HOSTS)
    pattern: Pattern | None = Field(None, description="A glob, or regex:...")
    selector: Selectors = Field((), description="A list means any of them.")
    tolerations: Items[Toleration] = ()
    max_per_host: Positive | None = None
    spread: Items[Spread] = ()
    beside: Items[Name] = Field((), description="Only hosts that run these services.")
    avoid: Items[Name] = Field((), description="Never hosts that run these services.")
    prefer: Items[Preference] | None = Field(
        None, description="Absent: balance, with emptiest cpu and memory."
    )
    disabled_filters: Items[Literal["resources", "taints"]] = ()
    waves: Waves | None = None


Percentage = Annotated[str, Matching(r"(100|[1-9]?[0-9])%", "give a percentage from 0% to 100%")]
Urls = OneOrMore[Annotated[tuple[Url, ...], Field(max_length=limits.COMPARED_PROXIES)]]


def _fraction(percentage: str) -> float:
    return int(percentage[:-1]) / 100


class Compare(Value):
    """Sets the new revision against the old one, over the same period."""

    traefik: Urls = Field((), description="The address of each proxy's metrics.")
    prometheus: Url | None = Field(None, description="The server's base address.")
    bad: Text | None = Field(None, description="A counter of the bad requests to ${REVISION}.")
    total: Text | None = Field(None, description="A counter of all requests to ${REVISION}.")
    tolerance: Percentage = Field("25%", description="So much worse fails nothing.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.traefik) == bool(self.prometheus):
            refuse("", "Give either traefik or prometheus.")
        if self.traefik and (extra := self.given("bad", "total")):
            refuse(extra[0], "Only used with prometheus.")
        for name in ("bad", "total") if self.prometheus else ():
            if "${REVISION}" not in (getattr(self, name) or ""):
                refuse(name, "Needs a query with ${REVISION}, which is asked for each revision.")
        source = "traefik" if self.traefik else "prometheus"
        if len(set(self.urls)) < len(self.urls):
            refuse(source, "Lists an address twice, which would count its requests twice.")
        if any(map(URL_WITH_LOGIN.fullmatch, self.urls)):
            refuse(source, "Viewers can read documents, so give the login under the gate's auth.")
        return self

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.prometheus,) if self.prometheus else self.traefik

    @property
    def tolerance_fraction(self) -> float:
        return _fraction(self.tolerance)


class Gate(Value):
    """A check that a step must pass: a comparison of the revisions, a Prometheus query with a
    threshold, or an HTTP request."""

    name: Line = ""
    compare: Compare | None = None
    prometheus: Url | None = Field(None, description="The server's base address.")
    query: Text | None = None
    min: Number | None = Field(None, description="Every sample must be at least this.")
    max: Number | None = Field(None, description="Every sample must be at most this.")
    http: Url | None = Field(None, description="Passes when it answers 2xx.")
    interval: Duration = Field(5.0, description="Between tries, while there is no verdict.")
    auth: Auth = Auth()

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.given("compare", "prometheus", "http")) != 1:
            refuse("", "Give one of compare, prometheus and http.")
        if not self.prometheus and (extra := self.given("query", "min", "max")):
            refuse(extra[0], "Only used with prometheus.")
        if self.prometheus and not (self.query and self.given("min", "max")):
            refuse("query", "A Prometheus gate needs a query, and min or max.")
        self.auth.check_url(self.url)
        return self

    @property
    def url(self) -> str:
        """Empty for a comparison, which may have several."""
        return self.prometheus or self.http or ""

    @property
    def urls(self) -> tuple[str, ...]:
        return self.compare.urls if self.compare else (self.url,)


class Step(Value):
    to: Amount = Field(description="How many instances may run the new revision.")
    traffic: Percentage | None = Field(
        None, description="The new revision's share of requests. Absent: its share of instances."
    )
    wait: Duration = 0.0
    gates: Items[Gate] = Field((), fail_fast=True)  # or there could be a million problems
    approve: bool = False

    @model_validator(mode="after")
    def _both_revisions_serve(self) -> Self:
        field = "traffic" if self.traffic else "to"
        if self.compares and getattr(self, field) in (0, "0%", "100%"):
            refuse(field, "A compare gate needs requests on both revisions.")
        return self

    @property
    def share(self) -> float | None:
        return _fraction(self.traffic) if self.traffic else None

    @property
    def compares(self) -> bool:
        return any(gate.compare for gate in self.gates)


class RolloutStrategy(Value):
    """The availability budget of a service, and the steps of its updates."""

    __qualname__ = "Rollout"  # its name in the published schemas

    max_surge: Amount | None = None
    max_unavailable: Amount | None = None
    batch_size: PositiveAmount | None = None
    min_in_service: Amount | None = None
    pause: Duration = Field(0.0, description="Between batches.")
    steps: Items[Step] = ()
    watch: Duration = Field(0.0, description="After success, compare gates go on for this long.")
    min_ready: Duration = Field(5.0, description="Healthy this long before it is available.")
    deadline: Duration = Field(600.0, description="Without progress.")
    max_failures: Count = 0
    on_failure: Literal["rollback", "pause"] = "rollback"

    @model_validator(mode="after")
    def _one_spelling(self) -> Self:
        batches = self.given("batch_size", "min_in_service")
        if batches and (surge := self.given("max_surge", "max_unavailable")):
            refuse(batches[0], f"Cannot be mixed with {surge[0]}: they spell the same budget.")
        if not self.deadline:
            refuse("deadline", "Must be above 0.")
        if self.watch and not any(step.compares for step in self.steps):
            refuse("watch", "Needs a step with a compare gate.")
        return self

    @property
    def reads_traefik(self) -> bool:
        return any(gate.compare and gate.compare.traefik for _, gate in self.gate_fields())

    @property
    def splits_traffic(self) -> bool:
        """Whether each revision needs a service of its own in the proxy."""
        return any(step.traffic for step in self.steps) or self.reads_traefik

    def gate_fields(self) -> Iterator[tuple[str, Gate]]:
        """Each gate, after its path."""
        for number, step in enumerate(self.steps):
            for index, gate in enumerate(step.gates):
                yield f"steps[{number}].gates[{index}]", gate


class PlacementPolicy(Placement, Document):
    kind: Literal["PlacementPolicy"] = "PlacementPolicy"
    project: Name = "default"


class RolloutPolicy(RolloutStrategy, Document):
    kind: Literal["RolloutPolicy"] = "RolloutPolicy"
    project: Name = "default"

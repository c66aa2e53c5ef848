"""What the engine knows beyond the documents, and what it answers. Times are epoch seconds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from placement.engine.lazy import cached_property
from placement.engine.rollout.states import Hold
from placement.spec.inventory import Host, Taint
from placement.spec.run import FixedPort, Run


class Key(NamedTuple):
    """Names a service."""

    project: str
    name: str


@dataclass(frozen=True, slots=True)
class HostFacts:
    agent: bool = True  # without one, it takes only services that run nothing
    reachable: bool = True
    # When `when_lost` starts counting. None while the server holds replacements back.
    lost_at: float | None = None
    capacity: Mapping[str, int] = field(default_factory=dict)  # the document overrides it
    tainted_at: Mapping[Taint, float] = field(default_factory=dict)  # absent: no time has passed
    halt: bool = False  # in maintenance, and its instances are to stop in place
    patching: bool = False  # a host rollout has it out of service, and will bring it back
    version: str = ""  # of its agent
    features: frozenset[str] | None = None  # that its agent supports. None: assume that it has all
    root: bool = True  # false if its agent is known to run every instance as one user

    def capacity_with(self, host: Host) -> dict[str, int]:
        return {**self.capacity, **host.capacity}


@dataclass(frozen=True)
class Revision:
    number: int
    run: Run | None
    resources: Mapping[str, int]
    secrets: Mapping[str, int] = field(default_factory=dict)  # the version of each that it pins
    # Raised to replace processes although `run` is the same. Revisions with equal `run`,
    # `secrets` and `restarts` update in place.
    restarts: int = 0

    @cached_property
    def ports(self) -> list[FixedPort]:
        return self.run.fixed_ports if self.run else []

    @cached_property
    def amounts(self) -> frozenset[tuple[str, int]]:
        """Its resources, in a form that can be a key."""
        return frozenset(self.resources.items())

    @cached_property
    def features(self) -> frozenset[str]:
        return self.run.features if self.run else frozenset()

    @cached_property
    def secret_names(self) -> list[str]:
        return self.run.secrets if self.run else []

    @cached_property
    def grants(self) -> list[str]:
        return list(self.run.grants.values()) if self.run else []

    @property
    def addressed(self) -> set[str]:
        return self.run.addressed if self.run else set()

    def restarted(self, number: int) -> "Revision":
        """A copy with that number, which replaces every process."""
        return replace(self, number=number, restarts=number)

    def same_process(self, other: "Revision") -> bool:
        mine = self.restarts, self.secrets, self.run
        return mine == (other.restarts, other.secrets, other.run)


@dataclass(frozen=True, slots=True)
class RolloutPosition:
    """Where an update stands. The stepper returns the next one; a new rollout starts afresh."""

    step: int = 0  # an index into the policy's steps; past the last, all may be new
    reached_at: float | None = None  # when the step's share became available
    approved: int = 0  # steps before this index were promoted, which also ends their wait
    gated: int = 0  # steps before this index passed their gates
    routed: int = 0  # every proxy has had the weights of the steps before this index
    wave: int = 0  # the last one opened
    batch_at: float | None = None  # when the last batch began and, once it is, became available
    batch: int | None = None  # while a batch is under way: the highest `order` from before it
    size: int = 0  # the largest size asked for during this step; 0 before the update has begun
    failed: bool = False  # its rollout has, with no good revision to go back to
    # Nobody has confirmed downtime, so it waits for room rather than stop the last instance.
    keep_serving: bool = False

    def plain(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in self.__slots__}


class Victim(NamedTuple):
    """An instance that is evicted, so that one of higher priority fits."""

    project: str
    service: str
    instance: str

    @property
    def key(self) -> Key:
        return Key(self.project, self.service)


class Claim(NamedTuple):
    """Room for one instance. Nothing of the same or a lower priority may take it."""

    host: str
    priority: int
    needs: tuple[tuple[str | int, int], ...]  # the amount of each resource and fixed port
    victims: tuple[Victim, ...]
    for_update: bool = False  # otherwise it is for an instance that is missing or must move

    def plain(self) -> dict[str, Any]:
        lists = {"needs": list(map(list, self.needs)), "victims": list(map(list, self.victims))}
        return self._asdict() | lists

    @staticmethod
    def from_plain(plain: dict[str, Any]) -> "Claim":
        needs, victims = map(tuple, plain["needs"]), map(Victim._make, plain["victims"])
        return Claim(**plain)._replace(needs=tuple(needs), victims=tuple(victims))


def evicted_services(claims: Iterable[Claim]) -> set[Key]:
    return {victim.key for claim in claims for victim in claim.victims}


@dataclass(frozen=True, slots=True)
class ServiceFacts:
    revision: int  # the one to reach; after a rollback it is not the highest
    revisions: Mapping[int, Revision]  # at least that one, the last good one and those in use
    last_revision: int  # the highest number given so far
    last_good: int | None = None
    last_instance: int = 0  # the highest number given so far
    position: RolloutPosition = RolloutPosition()
    # Paused, frozen or awaiting its release command: no more instances become new, but
    # repair, scaling and moves go on.
    held: bool = False
    skip_steps: bool = False  # a rollback, or a rollout that has ended: no steps, waves or pauses
    rebalance: bool = False
    deleted: bool = False  # every instance is to go, whatever the document says
    claims: tuple[Claim, ...] = ()
    # By host, the revision that is kept off it for now, because an instance kept failing there.
    failed_hosts: Mapping[str, int] = field(default_factory=dict)
    # By revision, the service's `needs` when it last left that revision for another.
    earlier_needs: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @property
    def paced(self) -> bool:
        """Whether an update is under way that keeps to its policy's steps, waves and pauses."""
        return not (self.skip_steps or self.deleted) and self.revision != self.last_good

    def needs_on_leaving(self, needs: Sequence[str]) -> dict[int, Sequence[str]]:
        """`earlier_needs` once it has left its present revision, which had these."""
        noted = {**self.earlier_needs, self.revision: list(needs)}
        return {number: each for number, each in noted.items() if each and number in self.revisions}


class Instance(NamedTuple):
    name: str
    host: str
    revision: int
    order: int  # lower is older
    ready_at: float | None = 0.0  # since when it has been healthy; None: it is not
    active: bool = False
    # remove: stopping, and reserved until it is gone. halt: stopped in place for maintenance.
    goal: Literal["run", "halt", "remove"] = "run"
    previous: int | None = None  # the revision that it replaces, until that process has exited
    refusing_until: float = 0.0  # its `ok_to_stop` said no, so it is left alone until then
    retires: str = ""  # the instance that it was added to take over from
    restart: bool = False  # someone has asked for it


Verb = Literal["add", "replace", "update", "remove", "halt", "resume"]
Cause = Literal[
    "scale", "update", "move", "lost", "maintenance", "preempt", "restart"
]  # scale includes repair
State = Literal["progressing", "waiting", "blocked", "settled"]


class Action(NamedTuple):
    action: Verb
    instance: str
    host: str
    revision: int
    cause: Cause
    why: str = ""  # why the host of an added instance was chosen, or whom an evicted one yields to
    retires: str = ""

    @property
    def stops(self) -> bool:
        """Whether it ends the instance's present process."""
        return self.action in ("remove", "halt", "replace")


class Refusal(NamedTuple):
    """Why a host will not take an instance."""

    filter: str
    message: str
    detail: str


class Condition(NamedTuple):
    status: bool
    reason: str
    message: str


class ReplicaCounts(NamedTuple):
    """A service in figures. Instances that are being removed count only as `stopping`."""

    wanted: int
    floor: int  # the fewest that must stay available: `wanted` less max_unavailable
    ceiling: int  # the most that may run: `wanted` plus the surge
    placed: int
    ready: int
    available: int
    updated: int
    updated_available: int
    deferred: int  # outdated, on hosts that are in maintenance or unreachable
    stopping: int
    unplaced: int
    asked: int  # `wanted` leaves out what the policy has no place for, and this does not


@dataclass(frozen=True)
class Decision:
    """One safe step. The figures and conditions describe the service after its actions."""

    actions: list[Action]
    position: RolloutPosition
    # settled: nothing is left to do, and all that is not deferred is updated and available.
    state: State
    waiting_for: Hold
    message: str  # for people: what is happening, or why nothing can
    rolled_out: bool  # the update itself is over, though a drain may still be under way
    due_at: float | None  # when time alone changes the answer
    wants_room: bool  # more hosts or freed capacity could change the answer
    rebalanced: bool  # a rebalance that was asked for is complete
    counts: ReplicaCounts
    budget_floor: int  # `counts.floor` is lower while hosts are down
    revisions: Mapping[int, int]  # how many of `placed` run each
    in_flight: frozenset[str]  # while it waits or is blocked: instances that still start or stop
    conditions: Mapping[str, Condition]
    claims: tuple[Claim, ...]
    lacks_resources: bool  # for an extra instance, so the surge of others matters
    reads_others: bool  # a change to another service or its instances could change the answer

"""Where a service may start and where it may stay, before anyone asks whether there is room."""

import numpy as np

from placement.engine.arrays import Floats, Mask, count
from placement.engine.lazy import cached_property
from placement.engine.placing.filters import (
    AmongNamed,
    Filter,
    InGroups,
    InService,
    LabelsMatch,
    ServiceAffinity,
    TaintsTolerated,
)
from placement.engine.placing.movable import can_move
from placement.engine.placing.spread import Domains, domains_of
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Key
from placement.spec.policies import Placement
from placement.spec.services import ReplaceLost

# What a host means for the instances on it. One look-up by host then answers every question.
DEFERS, UNREACHABLE, EVICTS, HALTS = 1, 2, 4, 8
# The cached properties of `Eligibility` that depend on `beside` and `avoid`.
BY_AFFINITY = ("usable", "n_usable", "spread_over", "counted_domains")


class Scope:
    """The hosts that a policy picks by group, name and label."""

    def __init__(self, fleet: Fleet, project: str, placement: Placement) -> None:
        self.groups = fleet.remember(
            ("groups", project, placement.groups),
            lambda: InGroups(fleet, project, placement.groups),
        )
        self.named = AmongNamed(fleet.hosts, placement)
        self.labels = LabelsMatch(fleet.hosts, placement.selector)
        self.admits = self.groups.passes & self.named.passes & self.labels.passes


def scope_of(fleet: Fleet, service: StoredService) -> Scope:
    return fleet.remember(
        ("scope", service.signature), lambda: Scope(fleet, service.key.project, service.placement)
    )


class Eligibility:
    def __init__(self, fleet: Fleet, service: StoredService, now: float) -> None:
        hosts, placement = fleet.hosts, service.placement
        self.scope = scope_of(fleet, service)
        self.state = InService(hosts, service.target, service.features(service.facts.revision))
        self.taints = TaintsTolerated(hosts, placement, now)
        self.domains: Domains = domains_of(fleet, placement.spread)
        self.draining = hosts.in_state("draining")
        if _stays_for_patching(fleet, service):
            self.draining = self.draining & ~hosts.patching
        # Nothing can run on a host without an agent, so for such a service it is lost already.
        present, lost_since = hosts.reachable, hosts.lost_at
        if _runs_processes(service):
            abandoned = hosts.exists & ~hosts.has_agent
            present, lost_since = present & ~abandoned, np.where(abandoned, -np.inf, lost_since)
        self.lost_at: Floats | None = None
        if (delay := replace_after(service)) is not None and count(lost_since < np.inf):
            self.lost_at = lost_since + delay
        self._now = now
        self._tolerates_for_a_time = any(each.seconds for each in placement.tolerations)
        self._tolerated = self.taints.evicts_at > now
        self._defers = hosts.in_state("maintenance") | ~present
        self._state_flags = (
            self._defers * np.int8(DEFERS)
            | ~present * np.int8(UNREACHABLE)
            | (hosts.halting & present) * np.int8(HALTS)
        )
        self._add_affinity(fleet, service, ServiceAffinity(fleet, service, alone=True))

    def with_affinity(self, fleet: Fleet, service: StoredService) -> "Eligibility":
        """With the rules that depend on where other services run, and so cannot be kept."""
        other = Eligibility.__new__(Eligibility)
        other.__dict__ = {k: v for k, v in vars(self).items() if k not in BY_AFFINITY}
        other._add_affinity(fleet, service, ServiceAffinity(fleet, service))
        return other

    def _add_affinity(
        self, fleet: Fleet, service: StoredService, affinity: ServiceAffinity
    ) -> None:
        self.affinity = affinity
        # By the policy alone, whatever state the host is in for now.
        self.allows = self.scope.admits & self.taints.passes & affinity.passes
        self.keeps = self._tolerated & self._policy_keeps(fleet, service)

        self.accepts = self.allows & self.state.passes
        self.may_stay = self.keeps & ~self.draining
        self.host_flags = self._state_flags | ~(self.may_stay | self._defers) * np.int8(EVICTS)
        self.any_flags = count(self.host_flags != 0) > 0

    def _policy_keeps(self, fleet: Fleet, service: StoredService) -> Mask:
        """A rule that names a missing host or service evicts nothing, since that may be the very
        place that an instance was to move to."""
        scope, project = self.scope, service.key.project
        keeps = scope.groups.passes & scope.labels.passes if scope.named.missing else scope.admits
        if all(fleet.wants(Key(project, name)) for name in service.placement.beside):
            return keeps & self.affinity.keeps
        return keeps

    def holds_at(self, now: float) -> bool:
        """Whether no toleration runs out, and no host becomes lost, between its time and this."""
        since, until = self._span
        return now == self._now or (since <= now < until and not self._tolerates_for_a_time)

    @cached_property
    def _span(self) -> tuple[float, float]:
        times = self.lost_at if self.lost_at is not None else np.zeros(0)
        past = times <= self._now
        return float(times[past].max(initial=-np.inf)), float(times[~past].min(initial=np.inf))

    @property
    def filters(self) -> list[Filter]:
        return [self.scope.groups, self.scope.named, self.scope.labels, self.state, self.taints]

    @cached_property
    def usable(self) -> Mask:
        """The hosts that the policy allows, and that have every label that it spreads over."""
        return self.allows & self.domains.labelled

    @cached_property
    def n_usable(self) -> int:
        return count(self.usable)

    @cached_property
    def spread_over(self) -> Mask:
        """The hosts whose domains count for skew. A zone that is lost must not hold others back."""
        hosts = self.may_stay & self.domains.labelled & self.state.agent_ok
        return hosts if self.lost_at is None else hosts & (self.lost_at > self._now)

    @cached_property
    def counted_domains(self) -> list[Mask]:
        """For each spread key, which of its values count. A zone's hosts are declared lost one
        after another, and the repair of the first must not wait for the last."""
        hosts = self.spread_over
        if self.lost_at is not None:
            hosts = hosts & (self.lost_at == np.inf)
        return [np.bincount(codes[hosts]) > 0 for codes in self.domains.codes]


def eligibility_of(fleet: Fleet, service: StoredService, now: float) -> Eligibility:
    needs = service.target.run and (
        service.features(service.facts.revision),
        _runs_processes(service),
    )
    stays = _stays_for_patching(fleet, service)
    known = fleet.remember(
        ("eligibility", service.signature, needs, replace_after(service), stays),
        lambda: [Eligibility(fleet, service, now)],
    )
    eligibility = known[0]
    if not eligibility.holds_at(now):
        eligibility = known[0] = Eligibility(fleet, service, now)
    if service.placement.beside or service.placement.avoid or fleet.naming(service.key):
        return eligibility.with_affinity(fleet, service)
    return eligibility


def _stays_for_patching(fleet: Fleet, service: StoredService) -> bool:
    any_patching = fleet.remember("any patching", lambda: bool(fleet.hosts.patching.any()))
    return any_patching and not can_move(fleet, service)


def _runs_processes(service: StoredService) -> bool:
    """Not while it is being updated from a revision that runs nothing. Those instances are well
    on a host without an agent, and move within the budget."""
    good = service.facts.last_good
    return bool(service.target.run and (not good or service.revision(good).run))


def replace_after(service: StoredService) -> float | None:
    """How long until instances on a lost host are replaced. None: they never are."""
    document = service.document
    if document.stateful or document.per_host is not None:
        return None
    return document.when_lost.replace_after if isinstance(document.when_lost, ReplaceLost) else None

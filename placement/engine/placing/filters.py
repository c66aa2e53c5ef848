"""The rules that judge a host whatever is on it. Each tests all hosts at once, in `passes`,
and words its refusal only for the host that someone asks about."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from placement.engine.arrays import Floats, Ints, Mask, count
from placement.engine.state.fleet import DEFAULT_PLACEMENT, Fleet, StoredService
from placement.engine.state.hosts import HOME_GROUP, STATES, HostTable
from placement.engine.state.values import HostFacts, Key, Refusal, Revision
from placement.engine.wording import listed
from placement.spec.inventory import Host, HostGroup, Taint
from placement.spec.policies import Placement
from placement.spec.selectors import parse_selector


class Filter(ABC):
    name: str
    label: str  # says, after a number of hosts, what is true of those that pass
    passes: Mask

    @abstractmethod
    def why_not(self, host: int) -> Refusal: ...

    def kinds(self) -> NDArray[Any]:
        """A value for each host. Refused hosts with the same value get the same message."""
        return self.passes


def first_failed(tests: Iterable[Mask]) -> Ints:
    return np.argmin(list(tests), axis=0)


def members(hosts: HostTable, group: HostGroup) -> Mask:
    if group.selector is None:
        return hosts.labelled(HOME_GROUP, [group.name])
    return hosts.selected(group.selector)


class InGroups(Filter):
    name, label = "groups", "in its groups"

    def __init__(self, fleet: Fleet, project: str, named: tuple[str, ...]) -> None:
        self.project = project
        self.bound = [group for group in fleet.groups() if project in group.projects]
        self.usable = [group for group in self.bound if not named or group.name in named]
        self.passes = np.zeros(len(fleet.hosts), np.bool_)
        for group in self.usable:
            self.passes |= members(fleet.hosts, group)
        self.reached = self.passes  # with the hosts that are exclusive to other projects
        self.reserved = {
            group.name: self.reached & members(fleet.hosts, group)
            for group in fleet.groups()
            if group.exclusive and project not in group.projects
        }
        for hosts in self.reserved.values():
            self.passes = self.passes & ~hosts
        self.is_empty = not self.passes.any()

    def why_not(self, host: int) -> Refusal:
        if self.reached[host]:
            owners = listed([name for name, hosts in self.reserved.items() if hosts[host]])
            detail = f"it is in {owners}, which {self.project} may not use"
            return Refusal(self.name, "In a group that is exclusive to other projects", detail)
        names = listed([group.name for group in self.usable], 10)
        detail = f"it may use {names}" if names else f"it may use no group of {self.project}"
        return Refusal(self.name, "Not in the policy's groups", detail)

    def kinds(self) -> Mask:
        return self.reached


class AmongNamed(Filter):
    name, label = "hosts", "among the named hosts"

    def __init__(self, hosts: HostTable, placement: Placement) -> None:
        self.placement = placement
        self.missing = [name for name in placement.hosts if hosts.find(name) is None]
        self.listed = hosts.named(placement.hosts) if placement.hosts else hosts.exists
        self.passes = self.listed
        if placement.pattern:
            self.passes = self.listed & hosts.named_like(placement.pattern)

    def why_not(self, host: int) -> Refusal:
        if self.listed[host]:
            detail = f"its name does not match {self.placement.pattern}"
        else:
            detail = f"the policy lists {listed(self.placement.hosts)}"
        return Refusal(self.name, "Not among the named hosts", detail)


class LabelsMatch(Filter):
    name, label = "selector", "with its labels"

    def __init__(self, hosts: HostTable, selectors: tuple[str, ...]) -> None:
        self.hosts, self.selectors = hosts, selectors
        self.passes = hosts.selected(selectors) if selectors else hosts.exists

    def why_not(self, host: int) -> Refusal:
        labels = self.hosts.documents[host].labels
        requirements = [each for text in self.selectors for each in parse_selector(text)]
        failed = {
            each.key: labels.get(each.key)
            for each in requirements
            if not each.accepts(labels.get(each.key))
        }
        has = [f"no {key}" if value is None else f"{key}={value}" for key, value in failed.items()]
        detail = f"needs {' or '.join(self.selectors)}; has {', '.join(has)}"
        return Refusal(self.name, "Labels do not match", detail)


class InService(Filter):
    name, label = "state", "in service"

    def __init__(self, hosts: HostTable, target: Revision, features: frozenset[str]) -> None:
        self.hosts = hosts
        self.agent_ok = hosts.has_agent if target.run else hosts.exists
        self.passes = hosts.in_state("active") & hosts.reachable & self.agent_ok
        # Where an instance can become one of the target revision without moving.
        self.capable = self.agent_ok & hosts.supporting(features)

    def why_not(self, host: int) -> Refusal:
        state = self.hosts.documents[host].state or "active"
        if state != "active":
            words = "in maintenance" if state == "maintenance" else state
            return Refusal(self.name, f"Host is {words}", "it takes no instance until activated")
        if not self.hosts.facts[host].reachable:
            return Refusal(self.name, "Host is unreachable", "its agent has stopped reporting")
        return Refusal(self.name, "Host has no agent", "it takes only services that run nothing")

    def kinds(self) -> Ints:
        states = (~self.hosts.in_state(state) for state in STATES[1:])
        return first_failed([*states, self.hosts.reachable, self.agent_ok])


class TaintsTolerated(Filter):
    name, label = "taints", "with no untolerated taint"

    def __init__(self, hosts: HostTable, placement: Placement, now: float) -> None:
        self.hosts, self.tolerations, self.now = hosts, placement.tolerations, now
        self.soft_tainted = self._tolerated_until("PreferNoSchedule") <= now
        if "taints" in placement.disabled_filters:
            self.evicts_at = closes_at = np.full(len(hosts), np.inf)
        else:
            self.evicts_at = self._tolerated_until("NoExecute")
            closes_at = np.minimum(self._tolerated_until("NoSchedule"), self.evicts_at)
        self.passes = closes_at > now

    def _tolerated_until(self, effect: str) -> Floats:
        def until(host: Host, facts: HostFacts) -> float:
            if not host.taints:
                return np.inf
            ends = [self._end(taint, facts) for taint in host.taints if taint.effect == effect]
            return min(ends, default=np.inf)

        if not count(self.hosts.tainted):
            return np.full(len(self.hosts), np.inf)
        return self.hosts.column((effect, self.tolerations), until, np.float64)

    def _end(self, taint: Taint, facts: HostFacts) -> float:
        """When the most patient toleration of this taint runs out."""
        spans = [each.seconds for each in self.tolerations if each.matches(taint)]
        longest = max((np.inf if span is None else span for span in spans), default=0)
        return facts.tainted_at.get(taint, np.inf) + longest if longest > 0 else -np.inf

    def why_not(self, host: int) -> Refusal:
        facts = self.hosts.facts[host]
        taints = [
            taint
            for taint in self.hosts.documents[host].taints
            if taint.effect != "PreferNoSchedule" and self._end(taint, facts) <= self.now
        ]
        detail = ", ".join(f"{taint.key}={taint.value}:{taint.effect}" for taint in taints)
        message = f"Untolerated taint {{{taints[0].key}: {taints[0].value}}}"
        return Refusal(self.name, message, detail)

    def kinds(self) -> Ints:
        if any(each.seconds for each in self.tolerations):
            return np.arange(len(self.hosts))
        return self.hosts.column("taints", lambda host, _: hash(host.taints), np.int64)


class ServiceAffinity(Filter):
    name, label = "affinity", "allowed by beside and avoid"

    def __init__(self, fleet: Fleet, service: StoredService, *, alone: bool = False) -> None:
        """`alone`: as if it named no other service, and none named it."""
        project, name = service.key
        placement = DEFAULT_PLACEMENT if alone else service.placement
        avoiding = [
            other.name
            for other in ([] if alone else fleet.naming(service.key))
            if name in fleet.service(other).placement.avoid
        ]
        self.avoided = placement.avoid
        self.needed = {each: fleet.hosts_running(Key(project, each)) for each in placement.beside}
        self.unwanted = {
            each: fleet.hosts_running(Key(project, each), stopping=True)
            for each in (*placement.avoid, *avoiding)
        }
        # Where two meet all the same, only the one that asked to avoid the other has to leave.
        self.keeps = fleet.hosts.exists
        for running in self.needed.values():
            self.keeps = self.keeps & running
        for each in placement.avoid:
            self.keeps = self.keeps & ~fleet.hosts_running(Key(project, each))
        self.passes = self.keeps
        for running in self.unwanted.values():
            self.passes = self.passes & ~running

    def why_not(self, host: int) -> Refusal:
        if lacking := [name for name, running in self.needed.items() if not running[host]]:
            detail = f"must be beside {listed(lacking)}"
            return Refusal(self.name, f"Does not run {lacking[0]}", detail)
        other = next(name for name, running in self.unwanted.items() if running[host])
        detail = f"must avoid {other}" if other in self.avoided else f"{other} avoids this service"
        return Refusal(self.name, f"Runs {other}", detail)

    def kinds(self) -> Ints:
        return first_failed([*self.needed.values(), *(~each for each in self.unwanted.values())])

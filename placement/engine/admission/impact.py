"""Which services a change can affect, so that the others are left in peace."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from placement.engine.arrays import Mask, count
from placement.engine.placing.eligibility import scope_of
from placement.engine.state.fleet import POLICIES, Fleet, StoredService
from placement.engine.state.instances import RUN
from placement.engine.state.values import Key
from placement.spec.budgets import Budget
from placement.spec.fields import Ref
from placement.spec.selectors import parse_selector


def concerned(fleet: Fleet, hosts: Iterable[str], among: Iterable[Key]) -> list[Key]:
    """Of these services, those with instances on the hosts, or whose policies pick one of them."""
    there = fleet.hosts.named(hosts)
    slots = there.nonzero()[0]
    return [
        key
        for key in sorted(key for key in among if key in fleet)
        if scope_of(fleet, fleet.service(key)).admits[slots].any() or runs_on(fleet, key, there)
    ]


def runs_on(fleet: Fleet, key: Key, hosts: Mask) -> bool:
    return count(hosts.take(fleet.instance_table(key).host)) > 0


def dependents(fleet: Fleet, key: Key) -> list[Key]:
    """The services whose choice of hosts depends on where this one runs."""
    avoided = fleet.service(key).placement.avoid if key in fleet else ()
    if not (avoided or fleet.naming(key)):
        return []
    tied = {*fleet.naming(key), *(Key(key.project, name) for name in avoided)}
    return sorted(other for other in tied if fleet.wants(other) and other != key)


def with_dependents(fleet: Fleet, keys: Iterable[Key]) -> list[Key]:
    found = set(keys)
    waiting = list(found)
    while waiting:
        more = set(dependents(fleet, waiting.pop())) - found
        found |= more
        waiting += more
    return sorted(found)


def affected(before: Fleet, after: Fleet, refs: Sequence[Ref]) -> list[Key]:
    """`refs` are the documents that were changed or deleted."""
    keys = {Key(ref.project, ref.name) for ref in refs if ref.kind == "Service"}
    kinds = {ref.kind for ref in refs}
    if kinds & {*POLICIES, "Secret"}:
        edited = set(refs)
        keys.update(each.key for each in after.services() if not edited.isdisjoint(_names(each)))
    if projects := {ref.name for ref in refs if ref.kind == "Project"}:
        keys.update(
            each.key
            for each in before.services()
            if each.key.project in projects and _follows_project(before, after, each)
        )
    for budget in (f.get(ref) for ref in refs if ref.kind == "Budget" for f in (before, after)):
        if isinstance(budget, Budget):
            keys.update(filter(after.wants, (Key(budget.project, n) for n in budget.services)))
    for key in list(keys):
        keys.update(dependents(before, key))  # those that it has stopped avoiding
    if "HostGroup" in kinds:
        keys.update(each.key for each in _others(after, keys) if _regrouped(before, after, each))
    if "Host" in kinds and (others := _others(after, keys)):
        edit = _HostEdit(before, after, [ref.name for ref in refs if ref.kind == "Host"])
        keys.update(each.key for each in others if edit.affects(each))
        keys.update(_readdressed(before, after, refs, others))
    return with_dependents(after, keys)


def _readdressed(
    before: Fleet, after: Fleet, refs: Sequence[Ref], services: list[StoredService]
) -> list[Key]:
    """The services that others need, on hosts whose address has changed."""
    if not (needed := [each.key for each in services if after.needing(each.key)]):
        return []
    moved = after.hosts.named(
        ref.name
        for ref in refs
        if ref.kind == "Host"
        and getattr(before.get(ref), "address", None) != getattr(after.get(ref), "address", None)
    )
    return [key for key in needed if runs_on(after, key, moved)]


def _follows_project(before: Fleet, after: Fleet, service: StoredService) -> bool:
    """Whether an edit of its project's grants, quota or priority ceiling can matter to it."""
    project = Ref("Project", "", service.key.project)
    quotas = [getattr(fleet.get(project), "quota", None) for fleet in (before, after)]
    return (
        _lacks_a_grant(before, service)
        or before.priority(service) != after.priority(service)
        or (service.document.per_host is not None and quotas[0] != quotas[1])
    )


def _lacks_a_grant(fleet: Fleet, service: StoredService) -> bool:
    facts = service.facts
    return any(fleet.missing_grants(service, n) for n in (facts.revision, facts.last_good) if n)


def _others(fleet: Fleet, keys: set[Key]) -> list[StoredService]:
    return [service for service in fleet.services() if service.key not in keys]


def _names(service: StoredService) -> Iterator[Ref]:
    document = service.document
    for kind, field in POLICIES.items():
        if isinstance(name := getattr(document, field), str):
            yield Ref(kind, document.project, name)
    for name in document.run.secrets if document.run else ():
        yield Ref("Secret", document.project, name)


def _regrouped(before: Fleet, after: Fleet, service: StoredService) -> bool:
    was, now = scope_of(before, service).groups, scope_of(after, service).groups
    same_condition = (bool(was.bound), bool(was.usable)) == (bool(now.bound), bool(now.usable))
    return not (same_condition and np.array_equal(was.passes, now.passes))


class _HostEdit:
    """A host that only changed its labels matters to the policies that read them. Any other
    change matters to the services on it, and to those that pick it and could use it."""

    def __init__(self, before: Fleet, after: Fleet, names: list[str]) -> None:
        self.before, self.after = before, after
        self.labels: set[str] = set()  # the keys whose values changed
        self.regrouped = False
        relabelled, otherwise = [], []
        for name in names:
            old, new = before.hosts.find(name), after.hosts.find(name)
            if (
                old is None
                or new is None
                or _placement_inputs(before, old) != _placement_inputs(after, new)
            ):
                otherwise.append(name)
                continue
            was, now = before.hosts.documents[old], after.hosts.documents[new]
            changed = {key for key, _ in was.labels.items() ^ now.labels.items()}
            self.labels |= changed
            self.regrouped |= was.group != now.group
            relabelled += [name] if changed or was.group != now.group else []
        self.regrouped |= any(self._reads(group.selector or ()) for group in after.groups())
        self.relabelled = after.hosts.named(relabelled)
        self.any_otherwise = bool(otherwise)
        self.were, self.are = before.hosts.named(otherwise), after.hosts.named(otherwise)
        self._by_policy: dict[str, tuple[Mask | None, bool, bool]] = {}

    def affects(self, service: StoredService) -> bool:
        if service.signature not in self._by_policy:
            self._by_policy[service.signature] = self._seen_anew(service), *self._picks(service)
        seen_anew, picked, listed_came_or_went = self._by_policy[service.signature]
        return (
            listed_came_or_went
            or (seen_anew is not None and runs_on(self.after, service.key, seen_anew))
            or (self.any_otherwise and runs_on(self.before, service.key, self.were))
            or ((picked or seen_anew is not None) and not is_at_rest(self.after, service))
        )

    def _reads(self, selectors: Iterable[str]) -> bool:
        return any(each.key in self.labels for text in selectors for each in parse_selector(text))

    def _seen_anew(self, service: StoredService) -> Mask | None:
        """The relabelled hosts that this policy now judges differently, if there are any."""
        placement = service.placement
        first = placement.waves.first if placement.waves else ()
        ordered_by = any(self._reads(wave.selector) for wave in first)
        ordered_by |= any(rule.key in self.labels for rule in placement.spread)
        if not (ordered_by or self.regrouped or self._reads(placement.selector)):
            return None
        now = scope_of(self.after, service).admits
        was = np.resize(scope_of(self.before, service).admits, len(now))
        anew = self.relabelled & ((was | now) if ordered_by else (was != now))
        return anew if anew.any() else None

    def _picks(self, service: StoredService) -> tuple[bool, bool]:
        """Whether its policy picks a host that changed otherwise, and whether one that it lists
        has come or gone."""
        if not self.any_otherwise:
            return False, False
        was, now = scope_of(self.before, service), scope_of(self.after, service)
        picked = (was.admits & self.were).any() or (now.admits & self.are).any()
        return bool(picked), was.named.missing != now.named.missing


def _placement_inputs(fleet: Fleet, slot: int) -> tuple[object, ...]:
    """All but its labels and group that can make a host gain or lose an instance."""
    host = fleet.hosts.documents[slot]
    return host.state, host.taints, host.capacity, host.shared, fleet.hosts.facts[slot]


def is_at_rest(fleet: Fleet, service: StoredService) -> bool:
    """Whether it surely wants no host but those that it is on."""
    table, placement = fleet.instance_table(service.key), service.placement
    if not 0 < len(table) == service.document.count or service.facts.rebalance:
        return False
    if placement.beside or placement.avoid or service.facts.claims:
        return False
    if fleet.claims and any(victim.key == service.key for victim in fleet.victims()):
        return False
    if placement.max_per_host and np.bincount(table.host).max() > placement.max_per_host:
        return False
    if count((table.revision != service.facts.revision) | (table.goal != RUN)):
        return False
    doubtful = fleet.remember(("doubtful", service.signature), lambda: _doubtful(fleet, service))
    return not runs_on(fleet, service.key, doubtful)


def _doubtful(fleet: Fleet, service: StoredService) -> Mask:
    """The hosts that an instance may have to leave, now or in time."""
    hosts = fleet.hosts
    evicting = hosts.column(
        "evicting", lambda host, _: any(t.effect == "NoExecute" for t in host.taints), np.bool_
    )
    away = ~(hosts.reachable & hosts.has_agent)
    return ~scope_of(fleet, service).admits | hosts.in_state("draining") | away | evicting

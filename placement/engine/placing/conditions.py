"""Whether a service has what it asked for, and if not, what stands in the way."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from placement.engine.arrays import Mask, count, rows_of
from placement.engine.placing.eligibility import scope_of
from placement.engine.placing.filters import Filter
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.state.fleet import POLICIES, Fleet, StoredService
from placement.engine.state.values import Condition, Key
from placement.engine.wording import counted, listed
from placement.spec.fields import Ref

VALID = Condition(False, "Valid", "Everything that it names exists.")


def misconfigured(fleet: Fleet, service: StoredService) -> Condition:
    project = service.key.project
    if missing := fleet.missing_grants(service, service.facts.revision):
        message = f"Project {project} lacks the grant {listed(missing)}, so no instance is started."
        return Condition(
            True, "NotGranted", f"{message} Grant it, or deploy a revision without it."
        )
    gone = [f"host {name}" for name in scope_of(fleet, service).named.missing]
    gone += missing_policies(fleet, service)
    for name in service.target.secret_names:
        if fleet.secret_version(project, name) is None:
            gone.append(f"secret {name}")
    gone += [
        f"service {name}"
        for name in service.placement.beside
        if not fleet.wants(Key(project, name))
    ]
    if not gone:
        return VALID
    verb = "does" if len(gone) == 1 else "do"
    outcome = (
        "is left as it is" if missing_policies(fleet, service) else "goes on with what is left"
    )
    message = f"It names {listed(gone, 10)}, which {verb} not exist. The service {outcome}."
    return Condition(True, "Missing", message)


def missing_policies(fleet: Fleet, service: StoredService) -> list[str]:
    """Without its policy, nobody knows where a service may run or how much of it may stop."""
    return [
        f"{field} policy {name}"
        for kind, field in POLICIES.items()
        if isinstance(name := getattr(service.document, field), str)
        and not fleet.get(Ref(kind, service.key.project, name))
    ]


def satisfied(capacity: FreeCapacity, placed: int, unplaced: int) -> Condition:
    service, groups = capacity.service, capacity.eligibility.scope.groups
    project, target = service.key.project, service.facts.revision
    if not groups.bound:
        return Condition(False, "NoGroupsBound", f"No host group is bound to project {project}.")
    if not groups.usable:
        named = listed(service.placement.groups)
        message = f"None of the policy's groups ({named}) is bound to project {project}."
        return Condition(False, "NoIntersection", message)
    if groups.is_empty:
        usable = listed([group.name for group in groups.usable])
        message = f"There is no host in its groups ({usable})"
        if groups.reached.any():
            message += " that is not exclusive to other projects"
        return Condition(False, "AllGroupsEmpty", f"{message}.")
    if not placed and not passing(capacity.filters(target)).any():
        return Condition(
            False, "NoHostMatched", f"No host can take it{why_no_room(capacity, target)}."
        )
    if unplaced:
        message = f"{placed:,} of {counted(placed + unplaced, 'instance')} placed"
        full = not passing(capacity.filters(target)).any()
        return Condition(
            False, "NotAllPlaced", f"{message}{why_no_room(capacity, target) if full else ''}."
        )
    return Condition(True, "AllPlaced", f"{counted(placed, 'instance')} placed.")


def passing(filters: Sequence[Filter]) -> Mask:
    return np.logical_and.reduce([rule.passes for rule in filters])


def refusals(capacity: FreeCapacity, revision: int, *, overlapping: bool = False) -> dict[str, int]:
    """The hosts that refuse one more instance, counted by their first refusal, most first."""
    counts: Counter[str] = Counter()
    undecided = capacity.hosts.exists
    for rule in capacity.filters(revision, overlapping=overlapping):
        refused = undecided & ~rule.passes
        undecided = undecided & rule.passes
        if count(refused):
            # Wording is slow, so it is asked of one host for each way of being refused.
            hosts = rows_of(refused)
            _, first, sizes = np.unique(rule.kinds()[hosts], return_index=True, return_counts=True)
            for host, size in zip(hosts[first].tolist(), sizes.tolist(), strict=True):
                counts[rule.why_not(host).message] += size
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def why_no_room(capacity: FreeCapacity, revision: int, *, overlapping: bool = False) -> str:
    """To end a sentence with: " (3 hosts: Insufficient cpu; 1 host: Host is cordoned)"."""
    counts = list(refusals(capacity, revision, overlapping=overlapping).items())[:4]
    if capacity.barred is not None:
        fitting = passing(capacity.filters(revision, overlapping=overlapping))
        if later := count(fitting & capacity.barred):
            counts.append(("Its wave is not open", later))
    reasons = "; ".join(f"{counted(hosts, 'host')}: {message}" for message, hosts in counts)
    return f" ({reasons})" if reasons else ""

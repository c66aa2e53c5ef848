"""Which of its needs a service has one address of, and which it has a list of instances of."""

from collections.abc import Collection

import numpy as np

from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.needs import needed
from placement.engine.state.values import Key
from placement.spec.run import Run
from placement.spec.services import Service

Fault = tuple[str, str]  # a field, and what is wrong with it


def no_stable_address(service: Service) -> Fault | None:
    """Only a stateful service's one instance has an address that stays."""
    if not service.stateful:
        return "stateful", "be stateful"
    if not (service.run and service.run.port):
        return "run.port", "have a run.port"
    if service.per_host is not None or (service.count or 0) > 1:
        return "count", "have a count of 1"
    return None


def in_placeholders(stored: StoredService) -> set[str]:
    """The services whose addresses must be filled in for its next process."""
    if not stored.document.needs:
        return set()
    numbers = {stored.facts.revision, stored.facts.last_good or stored.facts.revision}
    names = {name for number in numbers for name in stored.revision(number).addressed}
    return names.intersection(stored.document.needs)


def needs_used_by(stored: StoredService, number: int) -> list[str]:
    """The needs of an earlier revision that its placeholders name. A container may use any."""
    if not (run := stored.revision(number).run):
        return []
    had = stored.facts.earlier_needs.get(number, ())
    return [name for name in had if run.image or name in run.addressed | run.listed]


def addressed_by(fleet: Fleet, stored: StoredService) -> set[str]:
    """Those, and the services with an address that stays that its containers know by name."""
    named = {each.name for each in _named(fleet, stored) if not no_stable_address(each)}
    return in_placeholders(stored) | named


def stale_revisions(
    fleet: Fleet, key: Key, moved: Collection[str], *, other_host: bool
) -> set[int]:
    """Its running revisions whose processes have the old address of a service in `moved`.

    A container's name for a service stands for the host alone, so only `other_host` concerns it.
    """
    started = map(fleet.service(key).revision, set(fleet.instance_table(key).revision.tolist()))
    return {
        each.number
        for each in started
        if each.addressed.intersection(moved) or (other_host and each.run and each.run.image)
    }


def is_listed_behind_name(service: Service) -> bool:
    """A name stands for hosts and says nothing of ports, so several need one fixed port."""
    return bool(no_stable_address(service) and service.run and isinstance(service.run.port, int))


def listed_by(fleet: Fleet, stored: StoredService, before: Collection[str] = ()) -> set[str]:
    """The services whose instances are listed in its files, or behind their names.

    `before` are those that were: an old revision's files keep a service that has left `needs`.
    """
    if not (allowed := {*stored.document.needs, *before}):
        return set()
    in_files = {name for run in _runs(fleet, stored) for name in run.listed}
    named = {each.name for each in _named(fleet, stored) if is_listed_behind_name(each)}
    return named | (in_files & allowed)


def _named(fleet: Fleet, stored: StoredService) -> list[Service]:
    if not (stored.document.needs and any(run.image for run in _runs(fleet, stored))):
        return []
    return [fleet.service(key).document for key in needed(fleet, stored.key)]


def _runs(fleet: Fleet, stored: StoredService) -> list[Run]:
    """Of the revisions that have a process, or may get one."""
    table, facts = fleet.instance_table(stored.key), stored.facts
    numbers = {
        facts.revision,
        facts.last_good,
        *np.union1d(table.revision, table.previous).tolist(),
    }
    return [run for number in numbers if number and (run := stored.revision(number).run)]

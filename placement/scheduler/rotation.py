"""Gives a secret's new value to the old revisions of a service whose rollout is held.

Their instances would otherwise keep a password that no longer works for as long as a canary waits.
Each restarts on the code that it runs, so the canary does not grow.
"""

from collections.abc import Iterable

from placement.engine.admission.in_use import other_revisions
from placement.engine.rollout.states import AT_STEP, Hold, Phase
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.needs import all_needed
from placement.engine.state.values import Revision
from placement.engine.wording import listed
from placement.models import Instance, Rollout
from placement.store.writing import Write


def restart_old_revisions(write: Write, fleet: Fleet, rollout: Rollout) -> bool:
    """True if it did anything."""
    if not (due := _due(fleet, rollout)):
        return False
    service = rollout.service
    stored, outdated = fleet.service(service.key), []
    for revision, _ in other_revisions(fleet, stored):
        if newer := {name: n for name, n in due.items() if revision.secrets.get(name, n) < n}:
            rows = service.revisions.filter(number=revision.number)
            rows.update(secrets={**revision.secrets, **newer})
            outdated.append(revision.number)
    instances = service.instances.filter(goal="run", revision__in=outdated)
    instances.update(restart=True, version=write.stamp(Instance))
    write.save(service, "last_good")  # so that every cache reads its revisions again
    write.send_orders(service.instances.values_list("host_id", flat=True))
    news = (
        f"The old instances of {service.name} restart with the new value of {listed(sorted(due))}."
    )
    write.record("service.secret_passed_on", service.ref, news)
    return True


def is_due(fleet: Fleet, rollout: Rollout) -> bool:
    return bool(_due(fleet, rollout))


def _due(fleet: Fleet, rollout: Rollout) -> dict[str, int]:
    """A rollout that is progressing replaces the processes itself."""
    not_progressing = (
        rollout.state != Phase.PROGRESSING or rollout.waiting_for == Hold.RELEASE_COMMAND
    )
    if not (rollout.under_way and not_progressing) or rollout.going_back:
        return {}
    stored = fleet.service(rollout.service.key)
    if not stored.target.secrets or stored.document.unmanaged:
        return {}
    old = [revision for revision, _ in other_revisions(fleet, stored)]
    return {
        name: number
        for name, number in stored.target.secrets.items()
        if _any_older(old, name, number) and _is_settled(fleet, stored, rollout, name)
    }


def _is_settled(fleet: Fleet, stored: StoredService, rollout: Rollout, name: str) -> bool:
    """Whether the new value is here to stay. Until then it is on trial, like new code."""
    number = stored.target.secrets[name]
    needed = map(fleet.service, all_needed(fleet, stored.key))
    sharing = [other for other in needed if name in other.target.secrets]
    if _any_older(map(_good, sharing), name, number):
        return False
    sharing = [other for other in sharing if other.facts.last_good and name in _good(other).secrets]
    # A database that has the new password refuses the old one. A service whose own rollout is
    # unfinished has passed it on as well.
    if any(other.document.stateful or _good(other) is not other.target for other in sharing):
        return True
    # A canary of other code is healthy with it, and a rollback would keep it too.
    return rollout.waiting_for in AT_STEP and _good(stored).run != stored.target.run


def _good(stored: StoredService) -> Revision:
    return stored.revision(stored.facts.last_good or 0)


def _any_older(revisions: Iterable[Revision], name: str, number: int) -> bool:
    return any(revision.secrets.get(name, number) < number for revision in revisions)

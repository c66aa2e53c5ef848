"""What people and scripts do to a whole release. Asking twice is harmless."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import QuerySet

from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.engine.rollout.members import MemberState
from placement.engine.rollout.states import Hold, Phase, turned_back_by
from placement.engine.state.values import Key
from placement.errors import Conflict
from placement.models import AppRelease, Role, Rollout
from placement.operations import rollback
from placement.store import app_releases, rollouts
from placement.store.writing import Write, writing


def visible_releases(actor: Actor) -> QuerySet[AppRelease]:
    actor.require_somewhere(Role.VIEWER)
    return actor.within(AppRelease.objects.select_related("project"))


def find_release(actor: Actor, release_id: int) -> AppRelease:
    return first_or_not_found(
        visible_releases(actor).filter(id=release_id), f"Release {release_id}"
    )


@contextmanager
def _operating(actor: Actor, release_id: int) -> Iterator[tuple[Write, AppRelease]]:
    with writing(actor) as write:
        release = find_release(actor, release_id)
        actor.require(Role.OPERATOR, release.project.name)
        yield write, release
        if release.under_way:
            app_releases.refresh(write, release)


def approval_number(rollout: Rollout, step: int) -> int:
    """Which of the rollout's approvals that step asks for. The first is 1."""
    return sum(bool(each.get("approve")) for each in rollout.steps[: step + 1])


def next_approval(release: AppRelease) -> tuple[int | None, list[Rollout]]:
    """The earliest approval that a member waits for, and the rollouts that wait for that one."""
    if release.cause or not release.under_way:
        return None, []
    waiting = Rollout.objects.filter(memberships__release=release, waiting_for=Hold.APPROVAL)
    numbers = {r: approval_number(r, r.step) for r in waiting.select_related("service__project")}
    earliest = min(numbers.values(), default=None)
    return earliest, [rollout for rollout, number in numbers.items() if number == earliest]


def approve(*, actor: Actor, release_id: int, approval: int | None = None) -> AppRelease:
    """Approve the steps that are waiting, and the same approval of the members that follow.

    Their waits and gates still hold. `approval`, from 1, is the one that the caller saw.
    """
    with _operating(actor, release_id) as (write, release):
        number, waiting = next_approval(release)
        repeated = (approval or number or 1) <= release.approved
        if repeated and not release.cause and release.state != Phase.SUPERSEDED:
            return release
        if number is None or approval not in (None, number):
            raise Conflict(
                f"Release {release.id} is not waiting for that approval. {release.message}"
            )
        release.approved, release.approved_by = number, actor.name
        write.update(release, "approved", "approved_by")
        app_releases.announce(write, release, "promoted", "was approved.")
        for rollout in waiting:
            rollouts.approve_step(write, rollout, actor.name)
    return release


def abort(*, actor: Actor, release_id: int) -> AppRelease:
    with _operating(actor, release_id) as (write, release):
        if not release.cause:
            if not release.under_way:
                advice = " Use undo." if release.state == Phase.SUCCEEDED else f" {release.message}"
                raise Conflict(f"Release {release.id} has ended.{advice}")
            app_releases.turn_back(write, release, turned_back_by("Aborted", actor.name))
    return release


def undo(*, actor: Actor, release_id: int) -> AppRelease:
    """Take an app's latest release back, as a failure would have."""
    with _operating(actor, release_id) as (write, release):
        if not release.cause:
            if (latest := latest_of(release)) != release:
                raise Conflict(f"Only an app's latest release can be undone, which is {latest.id}.")
            if not release.under_way and not release.members.exclude(from_revision=None).exists():
                raise Conflict("It holds only first deploys, which have nothing to go back to.")
            if not release.under_way:
                _require_needs(write, release)
            app_releases.turn_back(write, release, turned_back_by("Undone", actor.name))
    return release


def _require_needs(write: Write, release: AppRelease) -> None:
    fleet = write.fleet()
    members = release.members.filter(service__stateful=False, service__deleted=False)
    for name, number in members.exclude(state=MemberState.LEFT).values_list(
        "name", "from_revision"
    ):
        rollback.require_needs(fleet, fleet.service(Key(release.project.name, name)), number or 0)


def latest_of(release: AppRelease) -> AppRelease:
    return AppRelease.objects.filter(project=release.project_id, app=release.app).latest("id")

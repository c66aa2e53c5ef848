"""A rollout that is part of a release has ended only when the whole release has."""

from collections.abc import Sequence
from typing import Any, cast

from dashboard.api import shapes
from placement import clock
from placement.engine.rollout.members import MemberState
from placement.engine.rollout.states import Outcome
from placement.models import AppRelease, Installation, ReleaseMember
from placement.store import bulk


def follow_releases(services: Sequence[Any]) -> list[shapes.ReleaseProgress]:
    """The releases of the watched rollouts. Those services' outcomes are changed to agree."""
    members: dict[int | None, ReleaseMember] = {}
    for ids in bulk.chunks(each["rollout"] for each in services if each["rollout"]):
        rows = ReleaseMember.objects.filter(rollout__in=ids)
        rows = rows.select_related("release__project", "service")
        # A rollout that a later release took over is followed in that one.
        members |= {member.rollout_id: member for member in rows.order_by("id")}
    watched = [(each, members[each["rollout"]]) for each in services if each["rollout"] in members]
    releases = {member.release_id: member.release for _, member in watched}
    outcomes = _outcomes(list(releases.values()))
    for each, member in watched:
        each["release"], outcome = member.release_id, outcomes[member.release_id]
        if member.release.cause and member.member_state is not MemberState.LEFT:
            each["outcome"], each["message"] = member.member_state.outcome, member.note
        # Scaling, drains and restarts go on while the release waits.
        moving = member.service and member.service.status.get("state") == "progressing"
        if each["outcome"] == "running" and member.member_state.outcome == "running" and not moving:
            each["outcome"], each["message"] = outcome, member.note
    return [
        {
            "id": release.id,
            "project": release.project.name,
            "app": release.app,
            "outcome": outcomes[release.id],
            "message": release.message,
        }
        for release in releases.values()
    ]


def _outcomes(releases: list[AppRelease]) -> dict[int, Outcome]:
    """While a member's pass is pending, what is stored describes the time before the change."""
    outcomes = {release.id: cast(Outcome, release.outcome) for release in releases}
    if unfinished := [release for release in releases if release.under_way]:
        owed = ReleaseMember.objects.filter(
            release__in=unfinished, service__due_at__lte=clock.now()
        )
        restored = Installation.holds_scheduling()
        for release_id in owed.values_list("release_id", flat=True):
            outcomes[release_id] = "blocked" if restored else "running"
    return outcomes

"""Starts the releases of apps, and keeps each one's state in step with its members' rollouts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from placement.engine.rollout import members as rules
from placement.engine.rollout.members import Member, MemberState, Standing
from placement.engine.rollout.states import Hold, Phase, RolloutState
from placement.engine.state.fleet import Fleet
from placement.engine.state.needs import all_needed, stages
from placement.engine.state.values import Key
from placement.engine.wording import counted, listed
from placement.models import AppRelease, JobRun, ReleaseMember, Revision, Rollout
from placement.models.jobs import RunState
from placement.store import bulk
from placement.store.queries import Objects
from placement.store.rollouts import latest_rollouts
from placement.store.writing import Write

TAKEN_OVER = "A later release took it over."
COMMAND_STAYS = "What its release command did is not undone."
ENDINGS = {
    MemberState.BACK: "went back",
    MemberState.STAYS: "stayed",
    MemberState.FAILED: "failed",
    MemberState.STUCK: "could not go back",
}
NOT_RELEASED = {
    MemberState.UNTRIED: "Waiting for a scale-up, with a new revision that has not run",
    MemberState.CHANGING: "Rolling out after a scale-up",
    MemberState.BACK: "Rolled back alone",
    MemberState.FAILED: "Failed after a scale-up",
}

_members_of = Objects(
    ReleaseMember, lambda id_: ReleaseMember.objects.filter(release_id=id_), "service", "rollout"
)
_revisions = Objects(
    Revision, lambda ids, numbers: Revision.objects.filter(service__in=ids, number__in=numbers)
)


def ever_used(write: Write) -> bool:
    """Spares the installations that have no app every query about releases."""
    return AppRelease.__name__ in write.installation.changed


def begin(write: Write, fleet: Fleet, rollout_ids: list[int], sent: Collection[Key]) -> list[int]:
    """Make one release of each app's part of the rollouts that an apply has started.

    `sent` are the services that the apply named, changed or not.
    """
    if not rollout_ids or not any(each.document.app for each in fleet.services()):
        return []
    write.flush()
    by_app = defaultdict(list)
    started = Rollout.objects.filter(id__in=bulk.among(rollout_ids), service__app__isnull=False)
    for rollout in started.select_related("service__project"):
        by_app[rollout.service.project_id, rollout.service.app].append(rollout)
    return [_begin(write, fleet, by_app[app], sent).id for app in sorted(by_app)]


def _begin(
    write: Write, fleet: Fleet, rollouts: list[Rollout], sent: Collection[Key]
) -> AppRelease:
    project, app = rollouts[0].service.project, rollouts[0].service.app or ""
    members = {
        each.service.name: ReleaseMember(
            name=each.service.name,
            service=each.service,
            rollout=each,
            revision=each.revision,
            from_revision=each.service.last_good,
            fields_before=each.fields_before,
        )
        for each in rollouts
    }
    earlier = list(AppRelease.objects.filter(project=project, app=app, ended_at=None))
    release = AppRelease.objects.create(
        project=project, app=app, author=write.actor.name, started_at=write.moment
    )
    for old in earlier:
        _take_over(
            write, old, release, members, {k.name for k in sent if k.project == project.name}
        )
    order = stages(fleet, [Key(project.name, name) for name in sorted(members)])
    for number, stage in enumerate(order):
        for key in stage:
            member, needs = members[key.name], {other.name for other in all_needed(fleet, key)}
            member.release, member.stage, member.after = release, number, sorted(needs & {*members})
    ReleaseMember.objects.bulk_create(members.values())
    names = listed([key.name for stage in order for key in stage], 10)
    announce(write, release, "started", f"began, with {names}.")
    write.mark_due(member.service_id for member in members.values() if member.service_id)
    refresh(write, release)
    return release


def _take_over(
    write: Write,
    old: AppRelease,
    new: AppRelease,
    members: dict[str, ReleaseMember],
    sent: Collection[str],
) -> None:
    """Add to `members` those of an unfinished release, so that a failure takes all of them back.

    A release that is rolling back goes on with that, and gives up only the services that were
    applied again.
    """
    for member in old.members.exclude(state=MemberState.LEFT).select_related("service", "rollout"):
        service, rollout, fresh = member.service, member.rollout, members.get(member.name)
        if not service or service.deleted or not rollout:
            continue
        if fresh:
            if fresh.from_revision and member.from_revision and not service.stateful:
                fresh.from_revision = member.from_revision
                fresh.fields_before = fresh.fields_before | member.fields_before
        elif not old.cause or (member.name in sent and _not_turned_back(member, rollout)):
            kept = ("name", "service", "rollout", "revision", "from_revision", "fields_before")
            members[member.name] = ReleaseMember(**{name: getattr(member, name) for name in kept})
        else:
            continue
        _set(write, member, Standing(MemberState.LEFT, TAKEN_OVER))
    if old.cause:
        refresh(write, old)
    else:
        message = f"Release {new.id} took over its services."
        _store(write, old, RolloutState(Phase.SUPERSEDED, Hold.NONE, message, "", None))


def _not_turned_back(member: ReleaseMember, rollout: Rollout) -> bool:
    return member.member_state in (MemberState.WAITING_BACK, MemberState.NEXT_BACK) and not (
        member.undo_id or rollout.reverting_to
    )


def keep_later_edits(write: Write, edited: Mapping[int, Collection[str]]) -> None:
    """A field that is changed during a release stays so. `edited` has them by service id."""
    if edited and ever_used(write):
        rows = ReleaseMember.objects.filter(release__ended_at=None, service__in=bulk.among(edited))
        for member in rows.exclude(fields_before={}):
            for name in edited[member.service_id or 0]:
                member.fields_before.pop(name, None)
            write.update(member, "fields_before")


def turn_back(write: Write, release: AppRelease, cause: str) -> None:
    """From now on its members go back. A release that has ended is under way again."""
    release.cause, release.ended_at = cause, None
    write.update(release, "cause", "ended_at")
    announce(write, release, "reverting", f"is rolling back. {cause}")
    members = release.members.exclude(service=None)
    write.mark_due(members.values_list("service_id", flat=True))


def refresh(write: Write, release: AppRelease) -> None:
    """Work out where its members stand, and wake those whose turn it is to go back."""
    write.flush()
    in_order = sorted(_members_of(release.id), key=lambda row: (row.stage, row.name))
    rows = {row.name: row for row in in_order}
    members = _members(write, in_order)
    if not release.cause and (cause := rules.failure(members)):
        turn_back(write, release, cause)
    if release.cause:
        standings = _with_commands(rules.going_back(members), rows)
    else:
        standings = {member.name: rules.going_forward(member) for member in members}
    for name, standing in standings.items():
        _set(write, rows[name], standing)
    if leading := rules.under_way(members, standings):
        state = _state_under_way(leading, standings[leading.name])
    else:
        state = _final_state(release, standings)
        release.members.update(fields_before={})  # a later undo restores only the code
    _store(write, release, state)
    write.flush()


def _members(write: Write, rows: Sequence[ReleaseMember]) -> list[Member]:
    """Those that are still part of the release. The others are marked as having left."""
    service_ids = [row.service_id for row in rows if row.service_id]
    latest = {each.service_id: each for each in latest_rollouts(service_ids)}
    old = _revisions(service_ids, {row.from_revision for row in rows if row.from_revision})
    code = {(each.service_id, each.number): (each.run, each.resources) for each in old}
    members = []
    for row in rows:
        service, own = row.service, row.rollout
        if row.member_state is MemberState.LEFT:
            continue
        if not service or service.deleted:
            _set(write, row, Standing(MemberState.LEFT, "The service was deleted."))
            continue
        last, before = latest[service.id], code.get((service.id, row.from_revision or 0))
        if not own or (row.from_revision and not before) or (last != own and _is_replaced(own)):
            _set(write, row, Standing(MemberState.LEFT, "A later rollout took its place."))
            continue
        if own.state == Phase.SUPERSEDED and last.kind == Rollout.Kind.RESTART:
            own = last  # a first deploy that was restarted before it had finished
        members.append(
            Member(
                name=row.name,
                after=row.after,
                own=own.current,
                latest=last.current,
                begun=own.needs_met or row.from_revision != service.last_good,
                restarted=last.kind == Rollout.Kind.RESTART,
                undone=last.kind == Rollout.Kind.UNDO,
                turned_back=row.undo_id is not None,
                stateful=service.stateful,
                before=row.from_revision,
                on_old_code=before == (service.run, service.resources),
            )
        )
    return members


def _is_replaced(rollout: Rollout) -> bool:
    later = Rollout.objects.filter(service_id=rollout.service_id, id__gt=rollout.id)
    return later.filter(kind=Rollout.Kind.DEPLOY).exists()


def _with_commands(
    standings: dict[str, Standing], rows: Mapping[str, ReleaseMember]
) -> dict[str, Standing]:
    runs = JobRun.objects.filter(rollout__in=[rows[name].rollout_id for name in standings])
    ran = set(runs.exclude(state=RunState.FAILED).values_list("rollout_id", flat=True))
    return standings | {
        name: Standing(state, f"{note} {COMMAND_STAYS}")
        for name, (state, note) in standings.items()
        if rows[name].rollout_id in ran and state not in rules.UNFINISHED
    }


def _state_under_way(member: Member, standing: Standing) -> RolloutState:
    message = f"{member.name}: {standing.note}"
    if standing.state in (MemberState.NEXT_BACK, MemberState.WAITING_BACK):
        return RolloutState(Phase.PROGRESSING, Hold.NONE, message, "", None)
    return replace(member.latest, message=message)


def _final_state(release: AppRelease, standings: Mapping[str, Standing]) -> RolloutState:
    names = defaultdict(list)
    for name in sorted(standings):
        names[standings[name].state].append(name)
    if not standings:
        phase, message = Phase.SUPERSEDED, "Its services were deleted or deployed again."
    elif not release.cause:
        phase, message = Phase.SUCCEEDED, _summary(names)
    else:
        failed = names[MemberState.STUCK] or names[MemberState.FAILED]
        phase = Phase.FAILED if failed else Phase.ROLLED_BACK
        parts = [f"{listed(names[end], 10)} {did}." for end, did in ENDINGS.items() if names[end]]
        message = " ".join([*parts, f"Cause: {release.cause}"])
    return RolloutState(phase, Hold.NONE, message, "", None)


def _summary(names: Mapping[MemberState, list[str]]) -> str:
    """Of a release that has succeeded."""
    parts = [f"{counted(len(names.get(MemberState.DONE, ())), 'service')} released."]
    parts += (
        f"{text}: {listed(names[s], 10)}." for s, text in NOT_RELEASED.items() if names.get(s)
    )
    return " ".join(parts)


def refresh_untried(write: Write, service_ids: Sequence[int]) -> None:
    """Keep a release that has succeeded truthful about the members that had no instance."""
    rows = ReleaseMember.objects.filter(
        service__in=service_ids,
        state__in=(MemberState.UNTRIED, MemberState.CHANGING),
        release__state=Phase.SUCCEEDED,
        release__cause="",
    )
    for row in rows.select_related("release", "rollout") if service_ids else ():
        standing = row.rollout and rules.after_release(row.rollout.current)
        if standing and standing != (row.state, row.note):
            _set(write, row, standing)
            write.flush()
            names = defaultdict(list)
            for member in row.release.members.order_by("name"):
                names[member.member_state].append(member.name)
            row.release.message = _summary(names)
            write.update(row.release, "message")


def _set(write: Write, member: ReleaseMember, standing: Standing) -> None:
    if (member.state, member.note) != standing:
        member.state, member.note = standing
        write.update(member, "state", "note")
        write.stamp(AppRelease)
    if standing.state is MemberState.NEXT_BACK and member.service_id:
        write.mark_due([member.service_id])


def _store(write: Write, release: AppRelease, state: RolloutState) -> None:
    columns: dict[str, Any] = {
        "state": state.phase,
        "waiting_for": state.waiting_for,
        "outcome": state.outcome,
        "message": state.message,
        "ended_at": write.moment if state.phase.final else None,
    }
    if all(getattr(release, name) == value for name, value in columns.items()):
        return
    for name, value in columns.items():
        setattr(release, name, value)
    write.update(release, *columns)
    write.stamp(AppRelease)
    if state.phase.final:
        announce(write, release, state.phase, f"{state.phase.replace('_', ' ')}. {state.message}")


def announce(write: Write, release: AppRelease, event: str, text: str) -> None:
    message = f"Release {release.id} of {release.app} {text}"
    after = {"release": release.id, "state": str(release.state)}
    write.record(f"release.{event}", release.ref, message, after=after)

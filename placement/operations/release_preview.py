"""What taking an app's release back would change in each of its services."""

from collections.abc import Callable

from django.db import transaction
from typing_extensions import TypedDict

from placement.access.actors import Actor
from placement.engine.planning.answers import Edit
from placement.engine.planning.revisions import revision_change
from placement.engine.rollout.members import MemberState
from placement.engine.state.fleet import Fleet
from placement.models import AppRelease, ReleaseMember
from placement.operations.rollback import take_member_back
from placement.store.cache import fleet_now
from placement.store.writing import writing

TO_GO_BACK = (MemberState.NEXT_BACK, MemberState.WAITING_BACK)


class MemberPreview(TypedDict):
    name: str
    note: str  # why it stays or waits, and what is not undone
    edit: Edit | None


def preview(
    operation: Callable[..., AppRelease], *, actor: Actor, release_id: int
) -> list[MemberPreview]:
    """Runs the abort or undo, and each member's rollback, in a transaction that is rolled back."""
    fleet_now()  # so that the shared cache catches up before the lock is taken
    with transaction.atomic():
        before = fleet_now()
        release = operation(actor=actor, release_id=release_id)
        members = list(
            release.members.select_related("service__project").order_by("-stage", "name")
        )
        for member in members:
            if member.service and member.member_state in TO_GO_BACK:
                with writing(actor) as write:
                    take_member_back(write, before, member, member.service.rollouts.latest("id"))
        after = fleet_now()
        transaction.set_rollback(True)
    return [MemberPreview(name=m.name, note=m.note, edit=_edit(before, after, m)) for m in members]


def _edit(before: Fleet, after: Fleet, member: ReleaseMember) -> Edit | None:
    if not member.service or member.member_state not in TO_GO_BACK:
        return None
    key = member.service.key
    return {
        "kind": "Service",
        "project": key.project,
        "name": key.name,
        "action": "update",
        "before": before.service(key).document.plain(),
        "after": after.service(key).document.plain(),
        "revision": revision_change(before, key, after.service(key).target),
    }

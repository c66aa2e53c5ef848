"""A service's part in its app's release. Each member acts only on itself, in its own pass."""

from collections.abc import Mapping, Sequence

from placement.engine.rollout.members import MemberState
from placement.engine.rollout.states import Hold
from placement.engine.state.values import Decision
from placement.models import AppRelease, ReleaseMember, Rollout, Service
from placement.operations.app_releases import approval_number
from placement.store import app_releases
from placement.store.writing import Write


class Memberships:
    """The unfinished releases that the services of one transaction belong to."""

    def __init__(self, write: Write, services: Sequence[Service]) -> None:
        self.write, self.in_apps = write, [each.id for each in services if each.app]
        self.releases: Mapping[int, AppRelease] = {}
        self.members: dict[int | None, ReleaseMember] = {}
        if not app_releases.ever_used(write):
            return
        rows = ReleaseMember.objects.filter(service__in=services, release__ended_at=None)
        unfinished = AppRelease.objects.filter(id__in=rows.values("release_id"))
        self.releases = unfinished.select_related("project").in_bulk()
        self._refresh_unfinished()  # a person may have acted on a member since the last pass
        for member in rows.exclude(state=MemberState.LEFT) if self.releases else ():
            member.release = self.releases[member.release_id]
            self.members[member.service_id] = member

    def of(self, service: Service) -> ReleaseMember | None:
        return self.members.get(service.id)

    def refresh(self) -> None:
        self._refresh_unfinished()
        if self.in_apps:
            self.write.flush()
            app_releases.refresh_untried(self.write, self.in_apps)

    def _refresh_unfinished(self) -> None:
        for release in self.releases.values():
            if release.under_way:
                app_releases.refresh(self.write, release)


def is_approved(member: ReleaseMember, rollout: Rollout, step: Decision) -> bool:
    """Whether the step waits for an approval that its release already has."""
    if step.waiting_for is not Hold.APPROVAL:
        return False
    return approval_number(rollout, rollout.step) <= member.release.approved

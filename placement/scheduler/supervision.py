"""Decides, in each pass, which event a service's rollout gets: to hold, go on, fail or end."""

from typing import NamedTuple

from placement.agent_api.heartbeats import DOWNTIME
from placement.engine.reconcile.service_status import stored_counts
from placement.engine.rollout.freezes import frozen
from placement.engine.rollout.members import MemberState
from placement.engine.rollout.states import AT_STEP, TIMED, Event, Hold, Phase
from placement.engine.state.values import Decision
from placement.models import ReleaseMember, Rollout, Service
from placement.operations import rollback
from placement.outbound import gates, watching
from placement.scheduler import (
    addresses,
    app_releases,
    needs,
    release_command,
    rollout_failure,
    rotation,
)
from placement.store import rollouts
from placement.store.cache import Cache
from placement.store.writing import Write

# The columns of a rollout that follow its steps, beside its state.
FOLLOWING = (
    "counts",
    "steps",
    "step",
    "wave",
    "gates_due_at",
    "deadline_at",
    "deadline_left",
    "best",
)


class Transition(NamedTuple):
    event: Event
    message: str
    waiting_for: Hold = Hold.NONE


class RolloutSupervisor:
    def __init__(
        self,
        write: Write,
        cached: Cache,
        service: Service,
        rollout: Rollout,
        member: ReleaseMember | None,
    ) -> None:
        self.member = member  # its part in a release that is under way
        self.write, self.cached, self.service = write, cached, service
        stored = cached.fleet.service(service.key)
        self.policy, self.revision = stored.rollout, stored.target
        self.rollout, rollout.service = rollout, service
        self.hold: Transition | None = None  # why no more instances may become new
        self.due_at: float | None = None
        self.proved = False  # its revision has just become the last good one

    def before_step(self, *, has_failures: bool) -> bool:
        """Fail, hold or release the rollout. False if the step must wait until that is stored."""
        if self.member and self.member.member_state is MemberState.NEXT_BACK:
            rollback.take_member_back(self.write, self.cached.fleet, self.member, self.rollout)
            return False
        addresses.refresh(self.write, self.cached.fleet, self.service)
        if addresses.restart_if_stale(self.write, self.cached.fleet, self.rollout):
            return False
        if rotation.restart_old_revisions(self.write, self.cached.fleet, self.rollout):
            return False
        if cause := self._failure(has_failures):
            rollout_failure.fail(self.write, self.cached.fleet, self.rollout, cause)
            return False
        self.hold = self._hold()
        if self.hold and self.hold.event is Event.FAIL and self.rollout.under_way:
            rollback.give_up(self.write, self.cached.fleet, self.rollout, self.hold.message)
            return False
        held, failed = bool(self.hold), self.rollout.state == Phase.FAILED
        if (held, failed) == (self.service.held, self.service.position.get("failed", False)):
            return True
        position = self.service.position | {"failed": failed}
        rollouts.steer(self.write, self.service, held=held, position=position)
        return False

    def after_step(self, step: Decision) -> None:
        rollout, service = self.rollout, self.service
        if rollout.under_way:
            before = [getattr(rollout, name) for name in FOLLOWING]
            self._update_rollout(step)
            if before != [getattr(rollout, name) for name in FOLLOWING]:
                self.write.update(rollout, *FOLLOWING)
                self.write.touch([service.id])
        if addresses.restart_is_due(rollout) or rotation.is_due(self.cached.fleet, rollout):
            self.write.mark_due([service.id])
        if rollout.watch_until:
            self._due_by(gates.request(self.write, rollout))
            self.write.update(rollout, "gates_due_at")
        proved = step.rolled_out and not rollout.under_way and step.counts.updated_available
        if proved and service.last_good != service.revision:
            self.proved = True
            rollouts.steer(self.write, service, last_good=service.revision)

    def _failure(self, has_failures: bool) -> str | None:
        rollout = self.rollout
        # Instances of the last good revision fail no rollout: there is nothing better to go to.
        if (
            not rollout.under_way
            or rollout.paused
            or self.service.revision == self.service.last_good
        ):
            return None
        return (
            (has_failures and rollout_failure.too_many_failures(rollout, self.policy.max_failures))
            or rollout_failure.failed_gate(rollout)
            or (release_command.failure(rollout) if self._release_command_pending() else None)
        )

    def _hold(self) -> Transition | None:
        rollout, service, write = self.rollout, self.service, self.write
        if service.deleted:
            return None
        if not rollout.under_way:
            # With no good revision to go back to, a failed one at least spreads no further.
            if rollout.state != Phase.FAILED or service.skip_steps:
                return None
            older = service.instances.exclude(revision=service.revision).filter(goal="run")
            stays_held = not rollout.needs_met or self._release_command_pending() or older.exists()
            return Transition(Event.FAIL, rollout.message) if stays_held else None
        if rollout.paused:
            return Transition(Event.PAUSE, rollout.message)
        if service.unmanaged:
            return Transition(Event.BLOCK, "The service is unmanaged, so nothing is changed.")
        if rollout.going_back:
            return None
        if self.member and self.member.member_state is MemberState.WAITING_BACK:
            return Transition(Event.WAIT, self.member.note, Hold.NEEDS)
        if rollout.waiting_for in TIMED and write.now - write.installation.listening_at > DOWNTIME:
            # Nobody has been watching. The next heartbeat takes that time out of the wait.
            self._due_by(write.now + 1)
            return Transition(Event.WAIT, rollout.message, Hold(rollout.waiting_for))
        freezes = [] if rollout.freeze_override else self.cached.fleet.documents("Freeze")
        if freeze := frozen(freezes, service.project.name, write.moment):
            self._due_by(freeze.until.timestamp())
            return Transition(Event.WAIT, freeze.message, Hold.FREEZE)
        if not rollout.needs_met:
            if unmet := needs.unmet(self.cached.fleet, rollout, self.member):
                return Transition(*unmet)
            rollout.needs_met = True
            write.update(rollout, "needs_met")
        if self._release_command_pending():
            return Transition(
                *release_command.advance(write, self.cached, service, rollout), Hold.RELEASE_COMMAND
            )
        return None

    def _release_command_pending(self) -> bool:
        return rollouts.release_command_pending(self.rollout, self.revision)

    def _update_rollout(self, step: Decision) -> None:
        rollout, write, deadline = self.rollout, self.write, self.policy.deadline
        rollout.counts = stored_counts(step)
        if not rollout.going_back:
            if step.position.step != rollout.step and rollout.waiting_for == Hold.APPROVAL:
                # So that the next step's wait for approval records its own event.
                rollouts.fire(write, rollout, Event.ADVANCE, step.message)
            rollout.steps = [each.plain() for each in self.policy.steps]
            rollout.step, rollout.wave = step.position.step, step.position.wave
        if self.member and not self.hold and app_releases.is_approved(self.member, rollout, step):
            rollouts.approve_step(write, rollout, self.member.release.approved_by)
        elif not rollout.paused:
            rollouts.fire(write, rollout, *self._transition(step))
        if rollout.state == Phase.SUCCEEDED:
            watching.begin(write, rollout, self.policy.watch)
        if not rollout.under_way:
            return
        if gates.due(rollout):
            self._due_by(gates.request(write, rollout))
        rollout_failure.update_deadline(rollout, step, deadline, write.now)
        if rollout_failure.deadline_passed(rollout, write.installation.listening_at):
            cause = rollout_failure.deadline_cause(rollout, deadline)
            rollout_failure.fail(write, self.cached.fleet, rollout, cause)
        elif rollout.deadline_at:  # the last heartbeat may be a moment behind this clock
            self._due_by(max(rollout.deadline_at, write.now + 0.5))

    def _transition(self, step: Decision) -> Transition:
        hold, counts = self.hold, step.counts
        nowhere = counts.unplaced and not counts.placed
        # A freeze holds only what is left to do, which includes a release command.
        may_end = not hold or (
            hold.waiting_for == Hold.FREEZE and not self._release_command_pending()
        )
        if step.rolled_out and may_end and not nowhere:
            return self._ending(step)
        if hold:
            return hold
        if nowhere and not step.claims:
            return Transition(Event.BLOCK, step.conditions["Satisfied"].message)
        waits = step.waiting_for in (*AT_STEP, Hold.SCALE_UP)
        event = Event.BLOCK if step.state == "blocked" else Event.WAIT if waits else Event.ADVANCE
        return Transition(event, step.message, step.waiting_for)

    def _ending(self, step: Decision) -> Transition:
        rollout, counts = self.rollout, step.counts
        if rollout.reverting_to:
            return Transition(
                Event.RETURN, f"Back on revision {rollout.reverting_to}. {rollout.cause}"
            )
        parts = [f"{counts.updated:,} updated"]
        parts += (
            f"{n:,} {name}" for name in ("deferred", "unplaced") if (n := getattr(counts, name))
        )
        return Transition(Event.SUCCEED, f"{', '.join(parts)}.")

    def _due_by(self, time: float) -> None:
        self.due_at = min(self.due_at or time, time)

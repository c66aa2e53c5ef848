"""Turns a finished step into a `Decision`: its figures, its state, and what to tell people."""

from typing import NamedTuple

import numpy as np

from placement.engine.arrays import NO_ROWS, Floats, Mask, count, rows_of, tally
from placement.engine.lazy import cached_property
from placement.engine.placing.conditions import misconfigured, satisfied
from placement.engine.reconcile import surge_room
from placement.engine.reconcile.preemption import making_room
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.rollout.states import AT_STEP, Hold
from placement.engine.state.instances import RUN
from placement.engine.state.values import Condition, Decision, ReplicaCounts, State, Verb
from placement.engine.wording import counted, listed
from placement.spec.units import format_duration

DOING = {
    "add": "starting",
    "replace": "replacing",
    "update": "updating",
    "remove": "stopping",
    "halt": "halting",
    "resume": "resuming",
}


class Status(NamedTuple):
    state: State
    waiting_for: Hold
    message: str


def summarize(builder: StepBuilder) -> Decision:
    return _Summary(builder).step()


class _Summary:
    def __init__(self, builder: StepBuilder) -> None:
        self.builder, self.sets, self.progress = builder, builder.sets, builder.progress
        self.service, self.facts = builder.service, builder.service.facts
        self.counts = self._counts()
        self.satisfied = satisfied(builder.capacity, self.counts.placed, self.counts.unplaced)
        if builder.waiting_for_data:
            self.satisfied = Condition(False, "WaitingForData", builder.waiting_for_data)
        if self.sets.quota_room == 0:
            placed = f"{self.counts.placed:,} of {counted(self.counts.asked, 'instance')} placed"
            quota = f"the quota of project {self.service.key.project} allows no more"
            self.satisfied = Condition(False, "OverQuota", f"{placed}: {quota}.")
        if builder.claims and not self.satisfied.status:
            self.satisfied = Condition(False, "WaitingForRoom", self._making_room())
        self.misconfigured = misconfigured(self.sets.fleet, self.service)

    def step(self) -> Decision:
        builder, status = self.builder, self._status()
        if self.sets.eligibility.any_flags and status.state != "blocked" and not builder.actions:
            status = status._replace(message=status.message + self._silent_hosts())
        return Decision(
            actions=builder.actions,
            position=self.progress.position,
            state=status.state,
            waiting_for=status.waiting_for,
            message=status.message,
            rolled_out=self._rolled_out(),
            due_at=self._due_at(),
            wants_room=bool(
                self.counts.unplaced
                or status.state == "blocked"
                or builder.obstacle  # also while it waits for an instance that may never be ready
                or builder.behind
                or builder.awaits_surge
                or builder.blocked_restart
            ),
            lacks_resources=builder.lacks_resources,
            rebalanced=builder.rebalanced,
            counts=self.counts,
            budget_floor=builder.budget_floor,
            conditions={"Satisfied": self.satisfied, "Misconfigured": self.misconfigured},
            revisions=self._by_revision(),
            in_flight=self._in_flight() if status.state in ("waiting", "blocked") else frozenset(),
            claims=builder.claims,
            reads_others=bool(
                builder.reads_others
                or builder.others.read
                or builder.claims
                or self.sets.evicted_for
            ),
        )

    def _silent_hosts(self) -> str:
        """A sentence to add, if it waits for such hosts to return or to be lost."""
        sets = self.sets
        hosts, lost_at = sets.table.host, sets.eligibility.lost_at
        if not count(silent := sets.staying & ~sets.fleet.hosts.reachable[hosts]):
            return ""
        where = counted(len(np.unique(hosts[silent])), "silent host")
        down = f"{counted(count(silent), 'instance')} down on {where} ({sets.hosts_of(silent)})"
        due = lost_at is not None and np.isfinite(lost_at[hosts[silent]]).all()
        replaced = due and not self.service.document.unmanaged
        return f" {down}, and replaced if the silence lasts." if replaced else f" {down}."

    def _making_room(self) -> str:
        return f"Waiting for {making_room(self.builder.claims, self.service.key.project)}"

    def _in_flight(self) -> frozenset[str]:
        sets, table = self.sets, self.sets.table
        starting = sets.expected & ((sets.starting & (table.goal == RUN)) | (table.previous > 0))
        return frozenset(table.names_of(rows_of((starting | sets.stopping) & ~sets.deferred)))

    def _without(self, mask: Mask, *verbs: Verb) -> Mask:
        for verb, rows in self.builder.touched.items():
            if verb in verbs:
                mask = mask.copy()
                mask[rows] = False
        return mask

    def _counts(self) -> ReplicaCounts:
        builder, sets = self.builder, self.sets
        runs = self.service.target.run is not None
        placed = self._without(sets.live, "remove")
        outdated = self._without(placed & ~sets.current, "replace", "update")
        stopped: tuple[Verb, ...] = ("remove", "halt", "replace") if runs else ("remove", "halt")
        available = self._without(placed & sets.available, *stopped)
        at_once, new_at_once = (0, 0) if runs else (builder.added, builder.added_new)
        counting = placed if sets.kind.MOVABLE else placed & sets.staying
        asked = 0 if self.facts.deleted else sets.asked
        unplaced = max(0, asked - count(counting) - builder.added)
        self.outdated_rows = outdated
        return ReplicaCounts(
            wanted=builder.wanted,
            floor=builder.floor,
            ceiling=builder.ceiling,
            placed=count(placed) + builder.added,
            ready=count(self._without(placed & sets.ready, *stopped)) + at_once,
            available=count(available) + at_once,
            updated=count(placed & ~outdated) + builder.added_new,
            updated_available=count(available & ~outdated) + new_at_once,
            deferred=count(outdated & sets.deferred),
            stopping=count(sets.stopping) + len(builder.touched.get("remove", NO_ROWS)),
            unplaced=unplaced,
            asked=asked,
        )

    def _by_revision(self) -> dict[int, int]:
        target, updated = self.facts.revision, self.counts.updated
        sizes = {target: updated} if updated else {}
        if self.counts.placed > updated:
            sizes |= tally(self.sets.table.revision[self.outdated_rows])
            for verb, _, _, revision, *_ in self.builder.actions:
                if verb == "add" and revision != target:
                    sizes[revision] = sizes.get(revision, 0) + 1
        return sizes

    @cached_property
    def outdated(self) -> int:
        return self.counts.placed - self.counts.updated - self.counts.deferred

    @cached_property
    def lingering(self) -> int:
        """Processes that were told to stop, on hosts that can say when they have."""
        sets = self.sets
        return count((sets.stopping | (sets.table.previous > 0)) & ~sets.deferred)

    @cached_property
    def untried(self) -> bool:
        """The revision is to run, and runs nowhere. It must not become the last good one."""
        return self.progress.paced and self.sets.asked > 0 and not self.counts.updated_available

    def _rolled_out(self) -> bool:
        sets = self.sets
        unfinished = self.outdated or self.progress.step or self.progress.untestable
        awaits_room = self.builder.claims and self.counts.unplaced
        if self.builder.actions or unfinished or self.untried or awaits_room:
            return False
        retiring = (sets.stopping & ~sets.current) | (sets.table.previous > 0)
        return not count((retiring & ~sets.deferred) | sets.starting)

    def _status(self) -> Status:
        builder, waiting_for = self.builder, self.progress.waiting_for
        if builder.actions:
            return Status("progressing", Hold.NONE, self._doing())
        if self.service.document.unmanaged and not self.facts.deleted:
            return Status("settled", Hold.NONE, "Unmanaged: the scheduler leaves it alone.")
        if builder.idle:
            work = self.outdated or self.sets.n_leaving or self.counts.unplaced
            return Status("blocked" if work else "settled", Hold.NONE, self.misconfigured.message)
        if waiting_for in AT_STEP:
            if builder.obstacle and not builder.claims:
                return Status("blocked", waiting_for, f"{self._at_step()} {builder.obstacle}")
            also = f" {builder.shared.wait.message}" if builder.shared.wait else ""
            return Status("waiting", waiting_for, self._at_step() + also)
        return self._in_motion() or self._at_rest() or Status("settled", Hold.NONE, self._summary())

    def _in_motion(self) -> Status | None:
        sets, budget = self.sets, self.builder.budget
        # Old instances that are down are worth waiting for only if the update could then go on.
        no_budget = self.outdated and not (budget.surge or budget.unavailable)
        stuck = self.builder.obstacle or no_budget or self._canary_is_away()
        starting = count(sets.starting & sets.current if stuck else sets.starting)
        if starting and not (self.facts.held and self.outdated):
            waiting = f"Waiting for {counted(starting, 'instance')} to become available."
            return Status("progressing", Hold.HEALTH, f"{waiting} {self._figures()}")
        if self.lingering and not (stuck and self._only_old_are_replacing()):
            waiting = f"Waiting for {counted(self.lingering, 'instance')} to exit."
            return Status("progressing", Hold.EXIT, f"{waiting} {self._figures()}")
        return None

    def _canary_is_away(self) -> bool:
        """Whether the step has all its new instances, and each is down with its host."""
        sets = self.sets
        if not (self.progress.step and sets.n_new) or self.builder.to_start:
            return False
        return count(sets.new & sets.down) == sets.n_new

    def _only_old_are_replacing(self) -> bool:
        """Their downloads may fail for ever, and the processes before them then never exit."""
        sets = self.sets
        replacing = sets.current & (sets.table.previous > 0)
        return not count((sets.stopping | replacing) & ~sets.deferred)

    def _at_rest(self) -> Status | None:
        builder, sets = self.builder, self.sets
        too_many = builder.size > builder.wanted and count(sets.live & ~sets.deferred)
        work = bool(builder.to_start or sets.n_leaving or too_many)
        if self.progress.waiting_for == Hold.PAUSE and (work or self.counts.unplaced):
            pause = format_duration(self.service.rollout.pause)
            return Status(
                "waiting", Hold.PAUSE, f"Pausing {pause} between batches. {self._figures()}"
            )
        if builder.claims:
            return Status("progressing", Hold.ROOM, self._making_room())
        if builder.obstacle:
            return Status("blocked", Hold.NONE, builder.obstacle)
        if refusing := count(sets.refusing & sets.live):
            refuse = (
                f"ok_to_stop refuses for {counted(refusing, 'instance')}, and will be asked again."
            )
            return Status("progressing", Hold.EXIT, refuse)
        if wait := builder.shared.wait:
            if wait.ends_by_itself:
                return Status("waiting", Hold.BUDGET, wait.message)
            in_turn = wait.queued and not self.outdated
            return Status("waiting" if in_turn else "blocked", Hold.NONE, wait.message)
        if builder.awaits_surge:
            return Status("waiting", Hold.ROOM, surge_room.WAITING)
        if builder.behind:
            return Status("waiting", Hold.NONE, builder.behind)
        if work:
            return self._patching() or Status("blocked", Hold.NONE, self._out_of_budget())
        if self.progress.untestable and not (self.facts.held or self.outdated):
            untried = f"Revision {self.facts.revision} is rolled out once the service is scaled up."
            return Status("settled", Hold.SCALE_UP, untried)
        if self.facts.held and (self.outdated or self.progress.step or self.untried):
            return Status("waiting", Hold.HELD, f"The update is held. {self._figures()}")
        if self.outdated or self.progress.step or self.untried:
            if self.counts.unplaced:
                return Status("blocked", Hold.NONE, self.satisfied.message)
            hosts = sets.hosts_of(sets.live & sets.deferred)
            away = f"The update goes on when {hosts or 'a host'} returns."
            return self._patching() or Status("blocked", Hold.NONE, away)
        if builder.blocked_restart:
            return Status("blocked", Hold.NONE, builder.blocked_restart)
        return None

    def _patching(self) -> Status | None:
        if not count(down := self.sets.being_patched):
            return None
        using = f"which the host rollout is using on {self.sets.hosts_of(down)}"
        return Status("waiting", Hold.BUDGET, f"Waiting for its budget, {using}.")

    def _out_of_budget(self) -> str:
        builder, sets, counts = self.builder, self.sets, self.counts
        if sets.stateful and not builder.budget.unavailable:
            return (
                "A stateful service cannot surge, and its budget lets none be unavailable. "
                "Allow one with max_unavailable or a lower min_in_service."
            )
        message = f"Stopping another instance would leave fewer than {counts.floor:,} available"
        down = sets.staying & sets.deferred & ~sets.available
        if not count(down):
            return f"{message}."
        hosts = sets.hosts_of(down)
        return (
            f"{message}, because instances are down on {hosts}. "
            "Bring those hosts back, or allow surge."
        )

    def _doing(self) -> str:
        verbs = [action.action for action in self.builder.actions]
        parts = [f"{DOING[verb]} {verbs.count(verb):,}" for verb in dict.fromkeys(verbs)]
        doing = listed(parts, len(DOING))
        return f"{doing.capitalize()}. {self._figures()}"

    def _figures(self) -> str:
        counts = self.counts
        available = f"{counts.available:,} of {counts.wanted:,} available"
        if self.outdated:
            updated = f"{counts.updated:,} on revision {self.facts.revision}"
            return f"{updated}, {self.outdated:,} outdated, {available}."
        return f"{available}."

    def _at_step(self) -> str:
        step, steps = self.progress.step, len(self.service.rollout.steps)
        assert step
        reached = (
            f"Step {self.progress.position.step + 1} of {steps}: {self.counts.updated:,} of "
            f"{counted(min(self.counts.wanted, self.counts.asked), 'instance')} "
            f"on revision {self.facts.revision}."
        )
        if self.counts.asked == 1 < self.progress.position.size and not self.counts.updated:
            reached += " At a count of 1, a canary would be the whole service."
        waiting = {
            Hold.PROXIES: "Waiting for the proxies to apply the weights.",
            Hold.WAIT: f"Watching for {format_duration(step.wait)}.",
            Hold.GATES: f"Waiting for {counted(len(step.gates), 'gate')} to pass.",
            Hold.APPROVAL: "Waiting for approval.",
        }
        return f"{reached} {waiting[self.progress.waiting_for]}"

    def _summary(self) -> str:
        counts = self.counts
        if counts.deferred:
            summary = f"{counts.updated:,} updated, {counts.deferred:,} deferred."
        else:
            summary = f"{counted(counts.placed, 'instance')} on revision {self.facts.revision}."
        return summary if self.satisfied.status else f"{summary} {self.satisfied.message}"

    def _due_at(self) -> float | None:
        sets, table, eligibility = self.sets, self.sets.table, self.sets.eligibility
        times: list[Floats] = [
            table.refusing_until,
            table.ready_at[sets.ready] + sets.min_ready,
            eligibility.taints.evicts_at[table.host[sets.live]],
            np.array([self.progress.until or 0]),
            *self.builder.others.timers(),
        ]
        if eligibility.lost_at is not None:
            times.append(eligibility.lost_at[table.host[sets.live]])
        moments = np.concatenate(times)
        soonest = float(moments[moments > sets.now].min(initial=np.inf))
        return None if soonest == np.inf else soonest

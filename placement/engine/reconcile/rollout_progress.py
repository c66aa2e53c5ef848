"""How far an update may go by now: its steps, its waves, and the wait between batches."""

from dataclasses import replace

import numpy as np

from placement.engine.arrays import Ints, Mask, count, mask_of
from placement.engine.lazy import cached_property
from placement.engine.placing.waves import wave_numbers
from placement.engine.reconcile.budget import share_of
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.rollout.states import Hold
from placement.engine.state.values import RolloutPosition
from placement.spec.policies import Step


class RolloutProgress:
    """`position` is brought up to date; `waiting_for` says why no batch may begin, until when."""

    def __init__(self, sets: InstanceSets, position: RolloutPosition) -> None:
        facts, rollout = sets.service.facts, sets.service.rollout
        self.sets, self.position = sets, position
        self.waiting_for: Hold = Hold.NONE
        self.until: float | None = None
        self.paced = facts.paced
        self.any_outdated = sets.any_outdated
        # Once it has begun, an update keeps to its steps even if the last old instance is gone.
        # A revision that has no instance to be tried on waits, with its steps, for a scale-up.
        self.untestable = self.paced and not sets.asked and sets.service.target.run is not None
        begun = position.size > 0 or (self.untestable and facts.last_good is not None)
        self.updating = self.paced and (self.any_outdated or begun)
        spelled = rollout.batch_size is not None or rollout.min_in_service is not None
        self.in_batches = self.updating and not facts.held and (spelled or rollout.pause > 0)
        self.step: Step | None = None
        if self.updating and position.step < len(rollout.steps):
            self.step = rollout.steps[position.step]
        if self.updating and (size := max(sets.asked, int(self.untestable))) > position.size:
            self.note(size=size)
        self.waves: Ints | None = None
        self.closed = self._in_closed_waves()
        self._follow_batch()

    def note(self, **changes: float | None) -> None:
        self.position = replace(self.position, **changes)  # type: ignore[arg-type]

    def share(self, wanted: int) -> int:
        """How many instances are to be new, waves aside."""
        sets, facts = self.sets, self.sets.service.facts
        if sets.weighted_step:  # with too little room, it is the new set that stays short
            return max(min(sets.n_new, sets.extra), wanted - (sets.wanted - sets.extra))
        new = sets.n_new + count(sets.current[sets.moving])
        allowed = share_of(self.step.to, wanted) if self.step else wanted
        if facts.held:
            allowed = (
                wanted - sets.n_old if facts.revision == facts.last_good else min(allowed, new)
            )
        if self._lowered and (self.step or facts.held):
            allowed, new = min(allowed, wanted - 1), min(new, wanted - sets.n_old)
        fixed_new, fixed_old = self._deferred
        return max(fixed_new, min(max(allowed, new), wanted - fixed_old))

    @property
    def _lowered(self) -> bool:
        sets = self.sets
        return sets.kind.MOVABLE and sets.n_old > 0 and sets.asked < self.position.size

    @cached_property
    def _deferred(self) -> tuple[int, int]:
        sets = self.sets
        return count(sets.new & sets.deferred), count(sets.old & sets.deferred)

    def _in_closed_waves(self) -> Mask:
        """The instances that wait for their host's wave to open."""
        sets, policy = self.sets, self.sets.service.placement.waves
        if not (policy and self.paced and self.any_outdated):
            return sets.nobody
        hosts = sets.table.host
        in_use = mask_of(hosts[sets.live], len(sets.fleet.hosts))
        self.waves = wave_numbers(sets.fleet, policy, in_use)
        wave = self.waves.take(hosts)
        present = (sets.staying | sets.surplus) & ~sets.deferred
        unfinished = wave[present & ~(sets.current & sets.available)]
        first = int(unfinished.min()) if len(unfinished) else 0
        if first > self.position.wave and not (sets.service.facts.held or sets.n_exiting):
            self.note(wave=first)
        elif policy.per and len(unfinished) and first < self.position.wave:
            self.note(wave=first)  # an earlier zone needs attention again, so later ones wait
        # Those that are down with a revision that never worked do not wait. They use up the
        # budget, so the open wave could not finish before they are replaced.
        return (wave > self.position.wave) & ~(sets.unproven & ~sets.available)

    def begin_batch(self) -> None:
        youngest = int(self.sets.table.order.max(initial=0))
        self.note(batch=youngest, batch_at=self.sets.now)

    def _follow_batch(self) -> None:
        sets, rollout = self.sets, self.sets.service.rollout
        if self.position.batch is not None or (self.in_batches and self.any_outdated):
            self.waiting_for = self._outstanding()
        if self.waiting_for and not self.in_batches:
            # Moves wait for each other only so that timing cannot change where they go.
            self.until = (self.position.batch_at or 0) + rollout.deadline
            if self.until <= sets.now:
                self.waiting_for, self.until = Hold.NONE, None
        if self.waiting_for:
            return
        if self.position.batch is not None:
            self.note(batch=None, batch_at=sets.now)
        if self.in_batches and self.position.batch_at is not None and not sets.simulate:
            over = self.position.batch_at + rollout.pause
            if sets.now < over:
                self.waiting_for, self.until = Hold.PAUSE, over

    def _outstanding(self) -> Hold:
        sets, youngest = self.sets, self.position.batch
        started = sets.nobody if youngest is None else sets.table.order > youngest
        if self.updating and not sets.service.facts.held:
            # A repair with a revision that never worked is no reason to hold up its fix.
            started = (started & ~sets.unproven) | sets.current
        if count(sets.starting & started):
            return Hold.HEALTH
        return Hold.EXIT if youngest is not None and sets.n_exiting else Hold.NONE

    def step_is_passed(self, share: int, at_rest: bool) -> bool:
        """A step is reached only at rest, so that timing cannot change where the next starts."""
        since = self.position.reached_at
        if self.untestable or not self._is_available(share):
            since = None
        elif since is not None:
            since = max(since, self._available_since(share))
        elif at_rest and self.waiting_for in (Hold.NONE, Hold.PAUSE):
            since = self.sets.now
        if since != self.position.reached_at:
            # Gates that passed have judged other instances than those that run now.
            self.note(reached_at=since, gated=min(self.position.gated, self.position.step))
        if since is None:
            return False
        self.waiting_for, until = self._end_of_step(since)
        self.until = min(filter(None, [self.until, until]), default=None)  # a move may be paused
        return not self.waiting_for

    def _available_since(self, share: int) -> float:
        """When the step's share of the present instances had become available. It moves on when a
        canary is replaced, so that the step's wait starts again."""
        sets = self.sets
        oldest = np.sort(sets.table.ready_at[sets.live & sets.current & sets.available])[:share]
        return float(oldest[-1]) + sets.min_ready if len(oldest) and not sets.simulate else 0.0

    def _is_available(self, share: int) -> bool:
        assert self.step
        sets = self.sets
        new = sets.current & ~(sets.stopping | sets.lost)
        if count(new & (sets.available | sets.deferred)) < share:
            return False
        if count(new & sets.available) or sets.simulate:
            return True
        # With its hosts away or full, a step has tried nothing. Only a person may pass it then.
        by_hand = self.step.approve or self.position.approved > self.position.step
        return by_hand or self._lowered or not share_of(self.step.to, sets.asked)

    def _end_of_step(self, since: float) -> tuple[Hold, float | None]:
        assert self.step
        sets, index = self.sets, self.position.step
        approved = self.position.approved > index
        if not sets.simulate:
            has_weights = sets.service.document.expose and sets.service.rollout.splits_traffic
            if has_weights and self.position.routed <= index:
                return Hold.PROXIES, None
            if not approved and sets.now < since + self.step.wait:
                return Hold.WAIT, since + self.step.wait
            if self.step.gates and self.position.gated <= index:
                return Hold.GATES, None
        return Hold.APPROVAL if self.step.approve and not approved else Hold.NONE, None

    def next_step(self) -> RolloutPosition:
        size = max(self.sets.asked, 1)
        return replace(self.position, step=self.position.step + 1, reached_at=None, size=size)

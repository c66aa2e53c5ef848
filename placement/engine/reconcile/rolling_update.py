"""Turning old instances into new ones, and dropping those that are too many."""

import numpy as np

from placement.engine.arrays import NO_ROWS, Mask, count, mask_of
from placement.engine.placing.conditions import why_no_room
from placement.engine.reconcile.relocate import not_fitting, relocate
from placement.engine.reconcile.scale_up import Shortfall
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.reconcile.surge_room import wait_for_room


class RollingUpdate:
    """Of the old instances that are not deferred, `to_remove` are above the service's size. The
    others are `changeable` once their wave is open, and `wanted` of those are to become new."""

    def __init__(self, builder: StepBuilder, unfilled: list[Shortfall]) -> None:
        self.builder, self.sets = builder, builder.sets
        self.target = builder.service.facts.revision
        self.share = builder.progress.share(builder.wanted)
        self.to_remove = self.changeable = self.sets.nobody
        self.must_overlap = self.sets.nobody  # these wait for an extra instance on their host
        self.wanted = 0
        if self.sets.n_old:
            self._split(unfilled)

    def _split(self, unfilled: list[Shortfall]) -> None:
        builder, sets = self.builder, self.sets
        # How many are new and old once every missing instance has been added.
        coming = sum(each.number for each in unfilled if each.revision == self.target)
        new = sets.n_new + builder.added_new + coming
        old = sets.n_old + sets.n_new + builder.added + sum(e.number for e in unfilled) - new

        present = sets.old & ~sets.deferred
        if (excess := old + min(new, self.share) - builder.wanted) > 0:
            self.to_remove = present & sets.superseded
            if count(self.to_remove) != excess:
                self.to_remove = mask_of(sets.shrink(present, excess), len(sets.table))
        self.changeable = present & ~(self.to_remove | builder.progress.closed)
        if builder.progress.step or builder.service.facts.held:
            # These are no part of the final layout, but users may still be reaching them.
            new += builder.unmovable_new + count(sets.current[sets.spare])
        self.wanted = max(0, min(self.share - new, count(self.changeable)))

    def start_extras(self) -> None:
        """Use the budget's surge: start extra instances, each to retire an old one."""
        builder, sets = self.builder, self.sets
        if not (self.wanted and builder.budget.surge) or builder.progress.waiting_for:
            return
        retired, none_fits = sets.kind.start_extras(self, min(self.wanted, builder.headroom))
        self.changeable[retired] = False
        self.wanted -= len(retired)
        if none_fits and not sets.n_exiting and not builder.budget.unavailable:
            self._do_without_surge()

    def _do_without_surge(self) -> None:
        builder = self.builder
        if wait_for_room(builder, self.target, self.changeable):
            return
        if not (builder.budget.given or self._would_go_down_unconfirmed()):
            builder.budget = builder.budget.without_room_to_surge()
            return
        builder.update_lacks_room = True
        where = "anywhere" if self.sets.kind.MOVABLE else "beside the old"
        why = why_no_room(builder.capacity, self.target, overlapping=True)
        builder.block(
            f"No extra instance fits {where}{why}, and the budget lets none be unavailable. "
            "Make room, or allow one with max_unavailable or a lower min_in_service."
        )

    def _would_go_down_unconfirmed(self) -> bool:
        """Whether one unavailable would leave none, for a lack of room that no plan showed."""
        builder, service = self.builder, self.builder.service
        if not (service.facts.position.keep_serving and builder.lacks_room_for_now):
            return False
        old = map(service.revision, self.sets.old_revisions)
        restarts = not all(map(service.target.same_process, old))
        serves = count(self.sets.ready & builder.untouched) > 0  # even before it is available
        return restarts and serves and builder.floor == builder.budget_floor == 1

    def retire(self) -> None:
        """Update old instances. `to_remove` go before that while over the ceiling, else after."""
        builder, sets = self.builder, self.sets
        over = builder.size - len(builder.touched.get("remove", NO_ROWS)) - builder.ceiling
        builder.remove(self.to_remove, over, "scale")
        if builder.must_wait:
            return
        if builder.service.document.expose and builder.service.facts.last_good:
            # A canary that is left over may get no traffic, so it must not count as available
            # while a good instance is taken out.
            left_over = self.to_remove & sets.unproven & ~sets.superseded
            builder.remove(left_over, count(left_over), "update")
        # An extra instance on another host does not stand in for one that cannot move.
        must_move = sets.nobody
        if self.wanted and (sets.kind.MOVABLE or builder.budget.unavailable):
            must_move = self._update_in_place(self.changeable & ~self.must_overlap)
        if self.wanted and not sets.kind.MOVABLE and self._surge_is_held():
            self._update_in_place(self.changeable & ~sets.available)
        builder.remove(self.to_remove, count(self.to_remove), "update")
        # Moving is the last resort: the instances that are stopping may free enough capacity.
        if count(must_move) and not count(self.to_remove | sets.exiting | sets.surplus):
            relocate(builder, must_move, self.wanted)

    def _surge_is_held(self) -> bool:
        """Whether old instances that are down, or that leave last, use up all of the surge."""
        return self.builder.is_at_standstill and not self.builder.headroom

    def _update_in_place(self, candidates: Mask) -> Mask:
        """Returns those whose host cannot take the new revision, if the update needs them too."""
        builder, sets, service = self.builder, self.sets, self.builder.service
        must_move = not_fitting(builder, candidates)
        builder.await_batch |= count(must_move) > 0
        # The update leaves the processes of these revisions running.
        resized = [
            n for n in sets.old_revisions if service.revision(n).same_process(service.target)
        ]
        keep_running = np.isin(sets.table.revision, resized) if resized else None
        rows = builder.affordable(candidates & ~must_move, self.wanted, keep_running)
        self.wanted -= len(rows)
        self.changeable[rows] = False
        revisions = sets.table.revision[rows]
        for number in dict.fromkeys(revisions.tolist()):
            alike = rows[revisions == number]
            builder.take_out("update" if number in resized else "replace", alike, "update")
            if more := service.growth_from(number):
                builder.capacity.grow(sets.table.host[alike], more)
        return must_move if self.wanted > count(self.changeable & ~must_move) else sets.nobody

    def shrink(self) -> None:
        """Remove the new instances beyond their share. They go after the old ones."""
        builder, sets = self.builder, self.sets
        if (excess := sets.n_new - self.share) > 0:
            layout = sets.staying & ~self.to_remove
            surplus = sets.shrink(sets.new & ~sets.deferred, excess, layout=layout)
            builder.remove(mask_of(surplus, len(sets.table)), excess, "scale")

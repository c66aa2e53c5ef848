"""What must hold of each step that the scheduler takes for a service."""

from collections import Counter
from typing import Any, NamedTuple

from tests.model.budget import share
from tests.model.service import ServiceModel
from tests.simulation.excuses import Excuse
from tests.simulation.stored import ENDED
from tests.simulation.timeline import require


class Pass(NamedTuple):
    """The service before and after, both by the clock of the process that made the pass."""

    monitor: Any
    before: ServiceModel
    after: ServiceModel

    @property
    def added(self):
        return [i for i in self.after.instances if i.name not in self.before.state.instances]

    @property
    def removed(self):
        kept = {each.name for each in self.after.kept}
        return [each for each in self.before.kept if each.name not in kept]


def check_floor(step: Pass):
    before, after, rows = step.before, step.after, step.after.state.instances
    serving = [each for each in before.instances if before.available(each)]
    taken = [i for i in serving if i.name not in rows or not after.available(rows[i.name])]
    if not taken:
        return
    halting = any(each.name in rows and rows[each.name].goal == "halt" for each in taken)
    halting |= any(map(before.is_evicted, taken))  # nothing stands in for this one either
    left, floor = len(serving) - len(taken), before.floor(halting=halting)
    if left < floor:
        filled = ServiceModel(before.state.adding(after.instances), before.service, before.now)
        # One transaction holds the passes of several services, each of which sees those before it.
        others = [each for each in before.state.services.values() if each.id != before.service.id]
        last = ServiceModel(filled.state.taking(others, after.state), before.service, before.now)
        in_open_waves = {each.host_id for each in taken}
        step.monitor.time.excuse(
            f"{before.service.name} has {left} available, below its floor of {floor}.",
            {
                Excuse.ROOM_JUST_TAKEN: any(
                    left >= each.floor(halting=halting) for each in (filled, last)
                ),
                Excuse.ROOM_IN_OTHER_WAVE: before.placement.get("waves")
                and left >= filled.floor(halting=halting, extras_on=in_open_waves),
            },
        )


def check_ceiling(step: Pass):
    after, state = step.after, step.after.state
    # Repair does not wait for exits. Exchanging lost instances for new ones raises no total.
    exiting = any(
        i.goal == "remove" and not state.deferred(i.host_id) for i in step.before.instances
    )
    lost = sum(not state.reachable(each.host_id) for each in step.removed) if exiting else 0
    if len(step.added) > lost and (total := len(after.instances)) > (
        ceiling := step.before.ceiling
    ):
        # Such an instance is down or bound to leave, and cannot be stopped until its host returns.
        replaced = sum(
            state.deferred(each.host_id)
            and not (after.available(each) and after.keeps(state.hosts[each.host_id]))
            for each in after.instances
        )
        # Nor can one that is beyond a lowered count.
        deferred = sum(state.deferred(each.host_id) for each in after.instances)
        replaced = max(replaced, min(deferred, len(step.before.lasting) - after.asked))
        step.monitor.time.excuse(
            f"{after.service.name} has {total} instances, above its ceiling of {ceiling}.",
            {
                Excuse.REPLACED_ON_DEFERRED: not after.service.stateful
                and total - replaced <= ceiling
            },
        )


def check_hosts_accept_what_is_added(step: Pass):
    """It may start beside an instance that an earlier pass of the same transaction has added."""
    before, rows = step.before, list(step.after.state.instances.values())
    for row in step.added:
        earlier = [each for each in rows[: rows.index(row)] if each.service_id != row.service_id]
        model = ServiceModel(before.state.adding(earlier), before.service, before.now)
        host = before.state.hosts[row.host_id]
        require(model.accepts(host), f"{row.name} was put on {host.name}, which refuses it.")


def check_growth_keeps_the_spread(step: Pass):
    """Whatever the skew, an instance may stay in the domain of the one that it takes over from,
    and a stateful one returns to its data. Until it has, it may keep its place there."""
    after, state = step.after, step.after.state
    if after.spread and step.added and not step.removed:
        stopped = (each for each in state.own_data.values() if each.instance not in state.instances)
        homes = (state.host_named(e.host) for e in stopped if e.service == after.service.name)
        places = Counter(after.domain(host) for host in homes if host)
        least = min(number + places[domain] for domain, number in after.domains.items())
        for row in step.added:
            skew = after.domains[after.domain(state.hosts[row.host_id])] - least
            bound = row.retires or row.name in step.before.state.own_data
            require(bound or skew <= after.max_skew, f"{row.name} makes the skew {skew}.")


def check_deferred_hosts_are_left_alone(step: Pass):
    before, kept = step.before, {each.name: each for each in step.after.kept}
    for row in before.kept:
        if before.state.deferred(row.host_id) and not before.service.deleted:
            new = kept.get(row.name)
            allowed = (
                # One that was stopped in place starts again with the last good revision.
                new.revision in (row.revision, row.goal == "halt" and before.service.last_good)
                if new
                else before.is_lost(row.host_id) or before.state.is_moving(row)
            )
            require(allowed, f"{row.name} was changed on a deferred host.")


def check_the_approved_share(step: Pass):
    before, after, service = step.before, step.after, step.before.service
    rollout = before.state.rollouts[service.id]
    size = step.monitor.update_sizes.get(rollout.id)
    if not size or not is_paced(rollout) or after.exposed() <= before.exposed():
        return
    approved = {approval["step"] for approval in rollout.approvals}
    for index, each in enumerate(service.rollout.get("steps", ())):
        if each.get("approve") and index not in approved:
            allowed = share(each["to"], size)
            require(
                after.exposed() <= allowed,
                f"{after.exposed()} of {service.name} are new, and {allowed} were approved.",
            )
            break
    if rollout.state == "paused" or after.state.rollouts[service.id].waiting_for == "freeze":
        new = sum(each.revision == service.revision for each in before.kept)
        require(after.exposed() <= new, f"{service.name} was updated while it was held.")


def is_paced(rollout):
    """Whether steps, pauses and freezes apply to it."""
    return rollout.state not in ENDED and not rollout.reverting_to and rollout.kind != "undo"

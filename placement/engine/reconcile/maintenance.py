"""Stopping instances in place for a host's maintenance, and starting them again."""

import numpy as np

from placement.engine.arrays import Mask, count, mask_of, rank_within, rows_of
from placement.engine.placing.eligibility import HALTS, UNREACHABLE
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.state.allocated import growth
from placement.engine.state.fleet import StoredService
from placement.engine.state.instances import HALT, RUN
from placement.engine.wording import counted


def resume(builder: StepBuilder) -> None:
    sets = builder.sets
    halted = sets.table.goal == HALT
    if not count(halted):
        return
    due = halted & ~(sets.on_host_that(HALTS | UNREACHABLE) | sets.beyond_count)
    if (good := builder.service.facts.last_good) and count(due & sets.unproven):
        if not sets.fleet.missing_grants(builder.service, good):
            _resume_as(builder, good, due & sets.unproven)
        due &= ~sets.unproven
    for number in np.unique(sets.table.revision[due]).tolist():
        superseded = not good and _has_older_secret(builder.service, number)
        if superseded or sets.fleet.missing_grants(builder.service, number):
            due &= sets.table.revision != number
    builder.act("resume", rows_of(due), "maintenance")


def _has_older_secret(service: StoredService, number: int) -> bool:
    own, latest = service.revision(number).secrets, service.target.secrets
    return any(version < latest.get(name, 0) for name, version in own.items())


def _resume_as(builder: StepBuilder, good: int, unproven: Mask) -> None:
    """An aborted or superseded revision is not started again. If the last good one does not fit,
    the instance stays down, and the update replaces or moves it like any unready one."""
    table, capacity, requests = builder.sets.table, builder.capacity, builder.service.requests
    supported = capacity.hosts.supporting(builder.service.features(good))
    unproven = unproven & supported[table.host]
    for number in np.unique(table.revision[unproven]).tolist():
        rows = rows_of(unproven & (table.revision == number))
        more, hosts = growth(requests(number), requests(good)), table.host[rows]
        fitting = rank_within(hosts) < capacity.holds(capacity.checked(more))[hosts]
        capacity.grow(hosts[fitting], more)
        builder.act("resume", rows[fitting], "maintenance", good)


def halt_limits(builder: StepBuilder) -> tuple[int, int]:
    """How many instances may be stopped in place at once, and how many must stay available."""
    sets = builder.sets
    allowed = builder.stop_allowance
    outside = count(sets.kind.outside_budget(sets) & (sets.table.goal == RUN))
    return allowed, builder.wanted - allowed - outside


def halt(builder: StepBuilder) -> None:
    """Stop whole hosts, in order of name. Services that took them in different orders would each
    spend their budget and leave no host ready for its reboot."""
    sets, table = builder.sets, builder.sets.table
    asked = sets.on_host_that(HALTS)
    if not count(asked):
        return
    running = table.goal == RUN
    asked &= running
    allowed, floor = halt_limits(builder)
    hosts = sets.fleet.hosts
    for host in hosts.sorted_slots(mask_of(table.host[asked], len(hosts))).tolist():
        here = asked & (table.host == host)
        serving = count(here & sets.available)
        cost = serving or (_last_to_recover(sets, host, running) if floor > 0 else 0)
        if cost and builder.available - cost < floor:
            name = hosts.names[host]
            if cost <= allowed:
                until = "until other instances are available again"
                builder.behind = f"{name} waits its turn to stop, {until}."
                return
            builder.block(
                f"Stopping {name} would take {counted(cost, 'instance')} out of service, and "
                f"the budget allows {allowed}. Drain the host instead, or raise max_unavailable."
            )
        elif not np.any(here & sets.refusing) and builder.shared.allows_halt(host, serving):
            builder.take_out("halt", rows_of(here), "maintenance")
            running &= ~here


def _last_to_recover(sets: InstanceSets, host: int, running: Mask) -> int:
    """How many unavailable instances on this host are all that the service has left.

    Their agent would restart them. Stopping them instead would turn a crash into an outage that
    lasts until a person activates the host. A host rollout brings its hosts back by itself.
    """
    if not sets.service.facts.last_good or sets.fleet.hosts.patching[host]:
        return 0
    return 0 if count(running & (sets.table.host != host)) else count(running & ~sets.without_data)

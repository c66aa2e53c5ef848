"""A pass derives a service's next step from what is stored, and commits it.

The passes of several services share one transaction, and so its queries and its wait for the disk.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import OuterRef, Subquery

from placement.engine.admission.impact import dependents
from placement.engine.placing.freed_room import WaitingForRoom
from placement.engine.placing.hardest_first import partners_first
from placement.engine.reconcile.effects import carry_out
from placement.engine.state.values import Decision, RolloutPosition
from placement.models import Failure, Revision, Service
from placement.scheduler import (
    addresses,
    frames,
    needs,
    pacing,
    pre_stop_check,
    rescheduling,
    sharing,
    status,
)
from placement.scheduler.actions import store_actions
from placement.scheduler.app_releases import Memberships
from placement.scheduler.proposals import CheckedSequence, Proposal, propose
from placement.scheduler.routing import Routing
from placement.scheduler.supervision import RolloutSupervisor
from placement.store import cache
from placement.store.blocked import served_by
from placement.store.queries import Objects, Rows, Update
from placement.store.rollouts import latest_rollouts
from placement.store.writing import Write, writing

TOGETHER = 250  # services in one transaction

Passes = list[tuple[RolloutSupervisor, Decision]]


_services = Objects(
    Service,
    lambda ids: Service.objects.filter(id__in=ids),
    "project",
    defer=("run", "resources", "placement", "rollout", "when_lost", "scaling"),  # in the cache
)
_failing = Rows(lambda ids: Failure.objects.filter(service__in=ids).distinct(), "service_id")


def run_passes(service_ids: Sequence[int]) -> None:
    """As many of them as fit in one transaction. The others stay due."""
    with cache.latest() as cached:
        service_ids = sharing.by_priority(cached, _partners_first(cached, service_ids))
        proposed = propose(cached, service_ids)
    with writing() as write:
        # More are probably due. Each agent then gets one order where it would have got several.
        write.wakes_agents = len(proposed.steps) < TOGETHER
        services = {row.id: row for row in _services(proposed.steps) if row.due}
        if services and not write.installation.restored:
            cached, failing = write.cached(), set(_failing.column(services))
            if sharing.is_overtaken(write, cached, service_ids):
                return
            memberships = Memberships(write, list(services.values()))
            passes = _decide(write, cached, services, proposed, memberships, failing)
            _commit(write, cached, passes, failing)
            memberships.refresh()
            addresses.wake_users(write, cached.fleet, list(services.values()))
            needs.wake_waiting(write, cached.fleet, (each.key for each in services.values()))


def _partners_first(cached: cache.Cache, service_ids: Sequence[int]) -> list[int]:
    """So that none leaves a host on which the service that it must be beside is about to start."""
    keys = ((cached.keys.get(each), each) for each in service_ids)
    ids = {key: each for key, each in keys if key and key in cached.fleet}
    ordered = [ids[key] for key in partners_first(cached.fleet, list(ids))]
    return list(dict.fromkeys([*ordered, *service_ids]))


def _decide(
    write: Write,
    cached: cache.Cache,
    services: dict[int, Service],
    proposed: Proposal,
    memberships: Memberships,
    failing: set[int],
) -> Passes:
    sequence, routing = CheckedSequence(write, cached, proposed), Routing(write, cached.fleet)
    rollouts = {each.service_id: each for each in latest_rollouts(services)}
    passes: Passes = []

    def take_turn(service: Service) -> Decision | None:
        if service.deleted and not len(cached.fleet.instance_table(service.key)):
            _wake_dependents(write, cached, service)
            write.tombstone(service.ref)
            service.delete()
            return None
        supervisor = RolloutSupervisor(
            write, cached, service, rollouts[service.id], memberships.of(service)
        )
        if not supervisor.before_step(has_failures=service.id in failing):
            write.mark_due([service.id])
            return None
        allowed = pre_stop_check.allowed_part(write, cached, service, sequence.step_of(service))
        passes.append((supervisor, routing.store_weights(service, allowed)))
        return allowed

    for service_id in proposed.steps:
        if not sequence.closed:
            service = services.get(service_id)
            sequence.taken(service_id, take_turn(service) if service else None)
    return passes


def _commit(write: Write, cached: cache.Cache, passes: Passes, failing: set[int]) -> None:
    store_actions(
        write, cached, {each.service: step.actions for each, step in passes if step.actions}
    )
    watched = [(each.rollout, step) for each, step in passes if each.rollout.under_way]
    busy = pacing.is_busy([each.service for each, _ in passes])
    restarted = status.restarted_instances(failing)
    for supervisor, step in passes:
        service = supervisor.service
        _save_facts(write, service, step)
        sharing.save(write, cached.fleet, service, step)
        supervisor.after_step(step)
        # An instance keeps those that avoid it off its host until it has exited.
        if step.actions or step.counts.stopping != service.status.get("stopping", 0):
            _wake_dependents(write, cached, service)
        loop_ends = status.save(
            write, cached.fleet, supervisor.rollout, step, restarted[service.id]
        )
        host_returns = rescheduling.replace_failing(
            write, cached, service, step, restarted[service.id]
        )
        times = [supervisor.due_at, loop_ends, host_returns]
        pacing.set_due(write, cached.fleet, service, step, times, busy=busy)
    frames.record(write, watched)
    if proven := [supervisor.service.id for supervisor, _ in passes if supervisor.proved]:
        _mark_good(proven)
    _offer_room(write, cached, passes)


@Update
def _mark_good(service_ids: Any) -> Any:
    target = Service.objects.filter(id=OuterRef("service_id")).values("revision")
    return Revision.objects.filter(service__in=service_ids, number=Subquery(target)), {"good": True}


def _wake_dependents(write: Write, cached: cache.Cache, service: Service) -> None:
    write.mark_due(cached.ids[key] for key in dependents(cached.fleet, service.key))


def _save_facts(write: Write, service: Service, step: Decision) -> None:
    rebalance = service.rebalance and not step.rebalanced
    if (step.position, rebalance) != (RolloutPosition(**service.position), service.rebalance):
        service.position, service.rebalance = step.position.plain(), rebalance
        write.save(service, "position", "rebalance")


def _offer_room(write: Write, cached: cache.Cache, passes: Passes) -> None:
    if not (freed := {a.host for _, step in passes for a in step.actions if a.action != "add"}):
        return
    just_now = [each.service.key for each, step in passes if step.wants_room]
    if just_now or cached.waiting.keys:
        fleet = cached.fleet.copy()
        for supervisor, step in passes:
            carry_out(fleet, supervisor.service.key, step.actions, write.now)
        helped = cached.waiting.helped_by(fleet, freed)
        if just_now:
            helped |= WaitingForRoom(fleet, just_now).helped_by(fleet, freed)
        write.mark_due(served_by(cached, freed, helped))

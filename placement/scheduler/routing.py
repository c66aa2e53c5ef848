"""The part of a pass that concerns traffic: weights, lists of instances and what waits for them."""

import secrets
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from django.db.models import Max

from placement.engine.arrays import Mask, count
from placement.engine.judge.verdicts import percent
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.reconcile.stepper import instance_sets
from placement.engine.rollout.states import AT_STEP, Hold
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Condition, Decision
from placement.engine.traffic.checks import instances_needed
from placement.engine.traffic.split import Split
from placement.engine.traffic.weights import WHOLE, asked_share, weights
from placement.engine.wording import listed
from placement.models import Service
from placement.scheduler import held_stops, instance_lists
from placement.scheduler.proxies import Proxies
from placement.store.writing import Write


class Routing:
    def __init__(self, write: Write, fleet: Fleet) -> None:
        self.write, self.fleet = write, fleet
        self.proxies = Proxies(write.installation, write.now)
        self.with_list = instance_lists.published(write.installation)

    def store_weights(self, service: Service, step: Decision) -> Decision:
        """Store the weights that go with this step, in the write that stores its actions. A proxy
        therefore never has a list in which a revision has lost instances but kept their share."""
        split = self._split(service, step)
        if (stored := split and split.stored()) != service.traffic:
            service.traffic = stored
            self.write.update(service, "traffic")
            self.write.touch([service.id])
        if split and step.waiting_for in AT_STEP:
            step = self._at_step(service, step, split)
        routing, has_list = self.proxies.routing(service.id), service.id in self.with_list
        stopping = set(_stopped_by(step)) if routing or has_list else set()
        held = held_stops.hold(self.write, service, stopping) if stopping else 0
        if has_list:
            instance_lists.publish(self.write, service, stopping, always=bool(held))
        else:
            instance_lists.wake_subscribers(self.write, self.fleet, service)
        if step.actions:
            return step
        silent = [str(proxy) for proxy in routing if proxy.silent]
        cause = (silent and _silent_proxy(service, step, silent)) or (
            has_list and _failed_reload(service)
        )
        return _blocked(step, cause) if cause else step

    def _split(self, service: Service, step: Decision) -> Split | None:
        if not service.expose or service.deleted:
            return None
        # A rollback may restore a policy without weights. The split lasts until it is complete.
        unfinished = service.traffic and step.counts.placed > step.counts.updated
        policy = self.fleet.service(service.key).rollout
        if not (policy.splits_traffic or service.expose.get("sticky") or unfinished):
            return None
        split = Split.load(service.traffic) if service.traffic else Split(service.revision)
        if split.revision != service.revision:
            split = Split(service.revision, split.weights, hidden=split.hidden)
        if step.waiting_for == Hold.PROXIES and split.reached <= step.position.step:
            split = replace(split, reached=step.position.step + 1, version=self.write.version)
        sets = instance_sets(
            self.fleet, service.key, self.write.now, simulate=False, position=step.position
        )
        return _weighted(split, sets, step)

    def _at_step(self, service: Service, step: Decision, split: Split) -> Decision:
        if step.waiting_for == Hold.PROXIES and self.proxies.have(service.id, split.version):
            self.write.mark_due([service.id])
            position = replace(step.position, routed=split.reached, reached_at=self.write.now)
            step = replace(step, position=position)
        share = f"It has {percent(split.share(split.revision))} of the traffic."
        return replace(step, message=f"{step.message} {share}")


def _blocked(step: Decision, cause: str) -> Decision:
    """New instances wait for the held ones to exit, so more hosts would not help."""
    conditions, satisfied = step.conditions, step.conditions["Satisfied"]
    if satisfied.reason == "NotAllPlaced" and step.counts.stopping:
        message = f"{satisfied.message} The others start once those that are stopping have exited."
        cause = f"{message} {cause}"
        conditions = {**conditions, "Satisfied": Condition(False, "WaitingForStops", cause)}
    return replace(
        step, state="blocked", message=cause, in_flight=frozenset(), conditions=conditions
    )


def _weighted(split: Split, sets: InstanceSets, step: Decision) -> Split:
    facts, policy, index = sets.service.facts, sets.service.rollout, step.position.step
    target, weighted = facts.revision, sets.weighted_step is not None
    asked: float | None = None
    if facts.skip_steps or target == facts.last_good:
        asked = 1.0
    elif weighted or index >= len(policy.steps):
        asked = asked_share(policy.steps, index, reached=split.reached > index)
    hidden = {number for number in split.hidden if number in step.revisions} - {target}
    hidden |= {target} if asked == 0 else set()
    ready, available = (_after(sets, step, mask) for mask in (sets.ready, sets.available))
    for number in hidden:
        ready[number] = available[number] = 0
    others = sorted(ready.keys() - {target}, key=lambda n: (n != facts.last_good, -n))
    found = weights(
        asked, [target, *others], ready, available, instances_needed(policy, sets.asked)
    )
    # With no instance known to be ready, as when most hosts fall silent, the weights stay.
    kept = {n: w for n, w in split.weights.items() if n in step.revisions and n not in hidden}
    return replace(
        split,
        weights=found or kept or ({} if target in hidden else {target: WHOLE}),
        asked=asked if weighted else None,
        hidden=tuple(sorted(hidden)),
        preview=(split.preview or secrets.token_hex(16)) if weighted else "",
    )


def _after(sets: InstanceSets, step: Decision, mask: Mask) -> dict[int, int]:
    """How many of these instances each revision has left once the step's actions are taken."""
    table, left, revisions = sets.table, mask & sets.live, sets.table.revision.copy()
    left[table.find(_stopped_by(step))] = False
    updated = table.find(a.instance for a in step.actions if a.action == "update")
    revisions[updated] = sets.service.facts.revision
    return {n: count(left & (revisions == n)) for n in np.unique(revisions[left]).tolist()}


def _stopped_by(step: Decision) -> Iterator[str]:
    return (each.instance for each in step.actions if each.stops)


def _silent_proxy(service: Service, step: Decision, silent: list[str]) -> str:
    if step.waiting_for == Hold.PROXIES:
        held = "The step waits until it has the weights."
    elif held_stops.held().filter(service=service).exists():
        held = "No instance that it may still send requests to is stopped."
    else:
        return ""
    return (
        f"The proxy {listed(silent)} has stopped fetching its routes. {held} "
        "Bring it back, or have an administrator forget it with `berth proxy forget`."
    )


def _failed_reload(service: Service) -> str:
    version = held_stops.held().filter(service=service).aggregate(last=Max("unlisted_in"))["last"]
    user = version and instance_lists.behind(service, version).filter(reload_failed=True).first()
    if not user:
        return ""
    return (
        f"{user.name} may still send requests to the instances that are to stop, so they keep "
        f"running. Fix or restart its service. {user.message}"
    )

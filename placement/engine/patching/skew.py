"""Finds the services to rebalance after patching: draining a zone's only host moves instances to
other zones, and nothing else moves them back."""

from collections.abc import Iterable

from placement.engine.reconcile.stepper import instance_sets
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key


def skewed(fleet: Fleet, keys: Iterable[Key], now: float) -> list[Key]:
    """Those of these services that are spread less evenly than their `max_skew` allows."""
    spread = (key for key in keys if fleet.wants(key) and fleet.service(key).placement.spread)
    return [
        key
        for key in spread
        if any(skew.unevenness() for skew in instance_sets(fleet, key, now).capacity().skews())
    ]

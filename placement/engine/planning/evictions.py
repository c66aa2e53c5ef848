"""The instances that a plan evicts."""

from collections.abc import Iterable
from itertools import chain

from placement.engine.planning.answers import Eviction
from placement.engine.reconcile.forecast import Forecast
from placement.engine.state.values import Key


def evictions_of(forecast: Forecast, keys: Iterable[Key]) -> list[Eviction]:
    """Evictions are the only removals that have a `why`."""
    return [
        Eviction(
            project=key.project,
            service=key.name,
            instance=action.instance,
            host=action.host,
            moves=action.cause == "move",
            why=action.why,
        )
        for key in keys
        for action in chain.from_iterable(forecast.services[key].steps)
        if action.action == "remove" and action.why
    ]

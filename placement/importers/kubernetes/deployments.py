"""How a Deployment or a DaemonSet is updated, as a service's `rollout`."""

import re

from placement.importers.batch import Plain, given
from placement.importers.fields import Fields


def rollout(spec: Fields, on_every_host: bool, is_stateful: bool) -> Plain:
    strategy = spec.part("updateStrategy" if on_every_host else "strategy")
    style = strategy.choice("type", "RollingUpdate", "OnDelete" if on_every_host else "Recreate")
    rolling = strategy.part("rollingUpdate")
    surge, unavailable = ("0", "1") if on_every_host else ("25%", "25%")
    if style == "Recreate" and not is_stateful:
        harm = "Berth would replace every instance at once, but old and new may overlap briefly."
        strategy.refuse("type", harm, "Recreate")
        surge, unavailable = "0", "100%"
    if style == "OnDelete":
        strategy.note("type", why="OnDelete becomes an approval before any instance is updated.")
    surge = rolling.text("maxSurge") or surge
    unavailable = rolling.text("maxUnavailable") or unavailable
    if is_stateful:
        why = "It keeps data, so the old instance stops before the new one starts."
        spec.batch.note(spec.source, strategy.path, why)
        surge, unavailable = "0", "1"
    budget = {"max_surge": surge, "max_unavailable": unavailable}
    # A DaemonSet rounds its percentage up: 25% of 10 hosts is 3. So does Berth's batch_size,
    # whereas max_unavailable rounds down, as a Deployment does.
    if on_every_host and surge in ("0", "0%") and re.fullmatch("[1-9][0-9]*%", unavailable):
        budget = {"batch_size": unavailable}
    return budget | given(
        steps=[{"to": 0, "approve": True}] if style == "OnDelete" else None,
        min_ready=spec.integer("minReadySeconds"),
        deadline=spec.integer("progressDeadlineSeconds"),
    )

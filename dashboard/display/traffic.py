"""The split of a rollout's traffic, as its page and the API show it."""

from dataclasses import replace
from typing import Any

from placement.engine.traffic.split import Split
from placement.models import Rollout


def current_split(rollout: Rollout, stored: dict[str, Any] | None) -> Split | None:
    """`stored` is its service's. None once it has ended, or while the service is scaled to zero."""
    if not (rollout.under_way and stored) or rollout.counts.get("asked") == 0:
        return None
    split = Split.load(stored)
    # Right after an abort, the stored split still offers a preview of the aborted revision.
    return replace(split, preview="") if rollout.going_back else split

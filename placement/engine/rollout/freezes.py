"""Whether a freeze holds a project's rollouts."""

from datetime import datetime, timedelta, tzinfo
from typing import Any, NamedTuple

LOOK_AHEAD = timedelta(days=366)  # weekly freezes can adjoin each other without end


class Frozen(NamedTuple):
    until: datetime
    message: str


def frozen(
    freezes: list[Any], project: str, now: datetime, zone: tzinfo | None = None
) -> Frozen | None:
    """Until when the project's rollouts are held, and a sentence that says so in this zone."""
    holding = [(end, each) for each in freezes if (end := each.until(project, now))]
    if not holding:
        return None
    end, freeze = max(holding, key=lambda pair: pair[0])
    while end < now + LOOK_AHEAD and (
        adjoining := [later for each in freezes if (later := each.until(project, end))]
    ):
        end = max(adjoining)
    end = end.astimezone(zone) if zone else end
    reason = f": {freeze.reason}" if freeze.reason else "."
    message = f"The freeze {freeze.name} holds rollouts until {end:%a %d %b %H:%M %Z}{reason}"
    return Frozen(end, message)

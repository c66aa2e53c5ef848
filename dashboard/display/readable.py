"""Documents with their values as a page's reader would type them."""

from datetime import datetime
from typing import Any

from dashboard.display.summaries import local_time
from placement.spec.freezes import Weekly
from placement.spec.units import format_duration

Plain = dict[str, Any]


def readable(document: Plain | None) -> Plain | None:
    if not document or document.get("kind") != "Freeze":
        return document
    shown = document | {
        name: local_time(datetime.fromisoformat(document[name]))
        for name in ("start", "end")
        if document.get(name)
    }
    if document.get("weekly"):
        # A stored document leaves out defaults, without which a window cannot be read.
        weekly = Weekly.model_validate(document["weekly"])
        shown["weekly"] = {
            "days": ", ".join(day.capitalize() for day in weekly.days),
            "start": weekly.start,
            "duration": format_duration(weekly.duration),
            "time_zone": weekly.time_zone,
        }
    return shown

"""The columns of age and usage in tables."""

from collections.abc import Callable
from datetime import datetime
from time import time

from dashboard.cli.client import Json
from dashboard.display.amounts import amount
from placement.spec.units import parse_quantity

UNITS = ((86_400, "d"), (3_600, "h"), (60, "m"))


def age(instance: Json) -> str | None:
    if not instance["started_at"]:
        return None
    seconds = int(time() - datetime.fromisoformat(instance["started_at"]).timestamp())
    for size, unit in UNITS:
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{max(seconds, 0)}s"


def of_instance(resource: str) -> tuple[str, Callable[[Json], str]]:
    return resource, lambda row: _beside(row["usage"], row["reserved"][resource], resource)


def of_service(resource: str) -> tuple[str, Callable[[Json], str]]:
    def cell(service: Json) -> str:
        reserved = parse_quantity(resource, str(service["resources"].get(resource, 0)))
        return _beside(service["status"]["usage"], reserved, resource)

    return resource, cell


def _beside(used: Json | None, reserved: int, resource: str) -> str:
    """Such as 0.12/0.5 or 80MiB/256MiB. A cell has no spaces, so that `awk` can split a row."""
    in_use = amount(used[resource], resource) if used else "-"
    return (f"{in_use}/{amount(reserved, resource)}" if reserved else in_use).replace(" ", "")

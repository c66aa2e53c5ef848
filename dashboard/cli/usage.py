"""The columns of age and usage in tables."""

from collections.abc import Callable
from datetime import UTC, datetime

from dashboard.cli.client import Json

UNITS = ((86_400, "d"), (3_600, "h"), (60, "m"))


def age(instance: Json) -> str | None:
    if not instance["started_at"]:
        return None
    seconds = (datetime.now(UTC) - datetime.fromisoformat(instance["started_at"])).total_seconds()
    size, unit = next(((size, unit) for size, unit in UNITS if seconds >= 2 * size), (1, "s"))
    return f"{max(seconds, 0) // size:.0f}{unit}"


def of_instance(resource: str) -> tuple[str, Callable[[Json], str]]:
    return resource, lambda row: _beside(row["usage"], row["reserved"][resource], resource)


def of_service(resource: str) -> tuple[str, Callable[[Json], str]]:
    def cell(service: Json) -> str:
        from placement.spec.units import parse_quantity

        reserved = parse_quantity(resource, str(service["resources"].get(resource, 0)))
        return _beside(service["status"]["usage"], reserved, resource)

    return resource, cell


def _beside(used: Json | None, reserved: int, resource: str) -> str:
    """Such as 0.12/0.5 or 80MiB/256MiB. A cell has no spaces, so that `awk` can split a row."""
    from dashboard.display.amounts import amount

    in_use = amount(used[resource], resource) if used else "-"
    return (f"{in_use}/{amount(reserved, resource)}" if reserved else in_use).replace(" ", "")

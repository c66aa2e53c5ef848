"""Finding one row among those that an actor may see."""

from typing import Any, TypeVar

from django.db.models import QuerySet

from placement.errors import NotFound

Row = TypeVar("Row")


def first_or_not_found(rows: QuerySet[Any, Row], subject: object) -> Row:
    """A row that is hidden from the actor gets the same answer as one that does not exist."""
    if (row := rows.first()) is None:
        raise NotFound(f"{subject} does not exist.")
    return row

"""Follows the `needs` of services, which must not form a cycle."""

from collections.abc import Callable, Iterable

from placement.importers.fields import Fields


def all_needs(name: str, needs_of: Callable[[str], Iterable[str]], holder: Fields) -> set[str]:
    """The service itself, and those that it needs directly or through others."""
    seen, waiting = {name}, [name]
    while waiting:
        more = set(needs_of(waiting.pop())) - seen
        holder.batch.count_values(1 + len(more) // 10, holder.source)
        seen |= more
        waiting += more
    return seen

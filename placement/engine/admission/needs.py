"""`needs` may form no cycle, and a service that others need may not be deleted."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from placement.engine.admission.in_use import earlier_uses
from placement.engine.admission.losses import Loss, LossKind
from placement.engine.state.addresses import no_stable_address
from placement.engine.state.fleet import Fleet
from placement.engine.state.needs import needs_graph
from placement.engine.state.values import Key
from placement.engine.wording import listed
from placement.spec.fields import Ref

NAMES_SHOWN = 20


def cycle(fleet: Fleet, keys: Iterable[Key]) -> list[Key]:
    """A cycle that these services lead into, with its first service again at the end."""
    try:
        TopologicalSorter(needs_graph(fleet, keys)).prepare()
    except CycleError as error:
        members: list[Key] = error.args[1][:0:-1]  # graphlib lists each before one that needs it
        first = members.index(min(members))
        return [*members[first:], *members[: first + 1]]
    return []


def cycle_message(keys: list[Key]) -> str:
    names = [key.name for key in keys]
    if len(names) > NAMES_SHOWN:
        names[NAMES_SHOWN - 2 : -1] = ["..."]
    return f"Forms a cycle, so none could go first: {' needs '.join(names)}."


def why_needed(fleet: Fleet, key: Key) -> str:
    users = [other.name for other in fleet.needing(key) if fleet.wants(other)]
    return f"Is needed by {listed(users)}. Take it out of `needs` first." if users else ""


def lost_needs(before: Fleet, after: Fleet, refs: Sequence[Ref]) -> Iterator[Loss]:
    """The services, and the addresses, that the change takes from revisions that still use them."""
    keys = (Key(*ref[1:]) for ref in refs if ref.kind == "Service")
    at_risk = [key for key in keys if before.wants(key) and _is_taken_away(before, after, key)]
    uses = earlier_uses(after) if at_risk else {}
    for key in at_risk:
        found, what = uses.get(key, []), "It"
        if after.wants(key):
            found = [use for use in found if key.name in use[0].addressed]
            what = "It would lose its one address, which"
        if found:
            users = listed([who for _, who in found])
            yield Loss(key, LossKind.NEED, f"{what} is still used by {users}.")


def _is_taken_away(before: Fleet, after: Fleet, key: Key) -> bool:
    if not after.wants(key):
        return True
    had_address = not no_stable_address(before.service(key).document)
    return had_address and bool(no_stable_address(after.service(key).document))

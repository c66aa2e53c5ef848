"""What tells a virtual machine from its clones, which may share its disk and its machine id."""

from __future__ import annotations

from pathlib import Path

from . import procfs

Hardware = dict[str, list[str]]  # identifiers, by kind
_PERMANENT = "0"  # in addr_assign_type: neither random nor set by software


def identifiers(sysfs: Path = Path("/sys")) -> Hardware:
    """Only root can read the firmware's UUID, and a container has no network card of its own."""
    cards = [link.parent for link in sysfs.glob("class/net/*/device")]
    found = {
        "firmware": [procfs.read(sysfs / "class/dmi/id/product_uuid").lower()],
        "network": [
            procfs.read(card / "address").lower()
            for card in cards
            if procfs.read(card / "addr_assign_type") == _PERMANENT
        ],
    }
    return {kind: sorted(filter(None, values)) for kind, values in found.items() if any(values)}


def differs(before: Hardware, now: Hardware) -> bool:
    """Adding or removing one of several network cards does not make it another machine."""
    return any(set(before[kind]).isdisjoint(now[kind]) for kind in before.keys() & now.keys())

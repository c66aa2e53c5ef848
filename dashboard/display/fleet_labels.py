"""The fleet's own labels, for forms and filters to suggest."""

from collections import Counter

from placement.engine.state.fleet import Fleet
from placement.spec.selectors import selecting

MOST_KEYS, MOST_SELECTORS = 100, 12
FAILURE_DOMAINS = (
    "zone",
    "topology.kubernetes.io/zone",
    "az",
    "datacenter",
    "site",
    "rack",
    "region",
)


def keys(fleet: Fleet) -> list[str]:
    return sorted(fleet.label_keys())[:MOST_KEYS]


def common_selectors(fleet: Fleet, most: int = MOST_SELECTORS) -> list[str]:
    def collect() -> list[str]:
        labels = Counter(pair for host in fleet.hosts.documents for pair in host.labels.items())
        return sorted(selecting(*pair) for pair, _ in labels.most_common(most))

    return fleet.remember(("common selectors", most), collect)


def spread_key(fleet: Fleet) -> str | None:
    """A label for failure domains that every usable host has. A spread uses no host without it."""
    hosts = fleet.hosts
    joined = hosts.exists & hosts.has_agent
    usable = joined if joined.any() else hosts.exists
    present = (key for key in FAILURE_DOMAINS if key in fleet.label_keys())
    return next((key for key in present if hosts.selected([key])[usable].all()), None)

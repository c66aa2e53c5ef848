"""Names for numpy columns, and the few operations on them that numpy has no word for."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

NO_ROWS: Ints = np.zeros(0, np.int64)
UNLIMITED = 2**63 - 1


def count(mask: Mask) -> int:
    # Most masks are of a few instances, and numpy takes five times as long to get started.
    return mask.tobytes().count(1) if len(mask) < 200 else int(np.count_nonzero(mask))


def rows_of(mask: Mask) -> Ints:
    return mask.nonzero()[0]


def mask_of(rows: Ints | list[int], size: int) -> Mask:
    mask = np.zeros(size, np.bool_)
    mask[rows] = True
    return mask


def tally(values: NDArray[np.int32]) -> dict[int, int]:
    """How often each occurs, the smallest first. Usually they are all the same."""
    if not count(values != values[:1]):
        return dict.fromkeys(values[:1].tolist(), len(values))
    distinct, sizes = np.unique(values, return_counts=True)
    return dict(zip(distinct.tolist(), sizes.tolist(), strict=True))


def smallest(keys: Ints, limit: int) -> Ints:
    """The positions of the `limit` smallest keys, smallest first."""
    if limit <= 0:
        return NO_ROWS
    if limit >= len(keys):
        return keys.argsort(kind="stable")
    if limit == 1:
        return keys.argmin(0, keepdims=True)
    some = keys.argpartition(limit - 1)[:limit]
    return some[keys[some].argsort()]


def rank_within(groups: Ints) -> Ints:
    """For each item, how many items before it are of the same group."""
    order = groups.argsort(kind="stable")
    grouped = groups[order]
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - grouped.searchsorted(grouped)
    return ranks

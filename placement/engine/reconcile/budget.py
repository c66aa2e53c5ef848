"""Where the surge and max_unavailable are computed: how far from its size a service may go.

Example: 10 wanted, max_surge 25%, max_unavailable 25%. The surge rounds up to 3 and the other
down to 2, so at most 13 may run (the ceiling) and 8 must stay available (the floor).
With batch_size 4 and min_in_service 9 instead, 10 - 9 = 1 of each batch may be unavailable, and
the other 4 - 1 = 3 are surge.
"""

from typing import NamedTuple

from placement.spec.policies import RolloutStrategy
from placement.spec.units import amount_of


class Budget(NamedTuple):
    surge: int
    unavailable: int
    batch: int | None = None  # set if the policy uses batch_size or min_in_service
    given: bool = True  # False: the default, which allows 1 unavailable if no extra instance fits
    raised: str = ""  # why `unavailable` is 1 although it would be 0

    def without_room_to_surge(self) -> "Budget":
        return self._replace(unavailable=1, raised="no extra instance fits")


def budget_of(rollout: RolloutStrategy, wanted: int, *, stateful: bool) -> Budget:
    budget = _as_written(rollout, wanted)
    if stateful:
        return budget._replace(surge=0, unavailable=budget.unavailable if budget.given else 1)
    return budget


def _as_written(rollout: RolloutStrategy, wanted: int) -> Budget:
    if rollout.batch_size is not None or rollout.min_in_service is not None:
        batch = max(1, min(amount_of(rollout.batch_size or 1, wanted, round_up=True), wanted))
        in_service = amount_of(rollout.min_in_service or 0, wanted, round_up=True)
        unavailable = min(batch, wanted - min(in_service, wanted))
        return Budget(batch - unavailable, unavailable, batch)
    if rollout.max_surge is None and rollout.max_unavailable is None:
        return Budget(amount_of("25%", wanted, round_up=True), 0, given=False)
    surge = amount_of(rollout.max_surge or 0, wanted, round_up=True)
    unavailable = amount_of(rollout.max_unavailable or 0, wanted, round_up=False)
    if not surge and not unavailable:
        return Budget(0, 1, raised="max_surge and max_unavailable both come to 0")
    return Budget(surge, unavailable)


def share_of(to: int | str, wanted: int) -> int:
    """How many may be new at a step. A percentage below 100 leaves one old, if it can."""
    share = min(amount_of(to, wanted, round_up=True), wanted)
    if isinstance(to, str) and int(to[:-1]) < 100 and wanted > 1:
        return min(share, wanted - 1)
    return share

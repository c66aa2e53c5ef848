"""How long to wait before trying again. All times are in seconds."""

from __future__ import annotations

import random

STEADY_AFTER = 30.0  # a process that lived this long starts its backoff afresh
READY_WITHOUT_CHECK = 0.1  # without a health check, a process that lives this long is ready


def restart_delay(failures_in_a_row: int) -> float:
    if failures_in_a_row <= 1:
        return 0.0
    return min(0.25 * 2 ** min(failures_in_a_row - 2, 8), 30.0)


def probe_delay(waited: float, interval: float) -> float:
    """Readiness is noticed at most a tenth late, whether it takes 10 ms or 10 s."""
    return min(max(waited / 10, 0.001), interval, 1.0)


def retry_delay(attempts: int) -> float:
    """Jittered, and capped well inside the silence after which a host is unreachable."""
    return min(0.1 * 2 ** min(attempts, 8), 5.0) * random.uniform(0.5, 1.0)

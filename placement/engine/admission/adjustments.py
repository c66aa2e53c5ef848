"""Named adjustments of a service's count."""

from placement.spec.services import Adjustment, Scaling


def adjusted(count: int, adjustment: Adjustment, scaling: Scaling) -> int:
    if adjustment.to is not None:
        return scaling.clamp(adjustment.to)
    if isinstance(adjustment.by, str):
        return scaling.clamp(count + _share(count, int(adjustment.by[:-1]), adjustment.min_step))
    return scaling.clamp(count + (adjustment.by or 0))


def _share(count: int, percent: int, min_step: int | None) -> int:
    """Rounded towards zero, but to at least one instance, and at least `min_step`."""
    hundredths = abs(count * percent)
    step = max(hundredths // 100, min(hundredths, 1), min_step or 0)
    # The direction is that of the percentage, so a service at 0 grows by its `min_step`.
    return step if percent > 0 else -step if percent else 0

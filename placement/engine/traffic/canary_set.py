"""At a step with `traffic`, the new revision's instances run beside the whole old set."""

from placement.engine.reconcile.budget import share_of
from placement.engine.state.fleet import StoredService
from placement.engine.state.values import RolloutPosition
from placement.spec.policies import Step


def weighted_step(
    service: StoredService, position: RolloutPosition, *, any_outdated: bool
) -> Step | None:
    """The current step, if it sets the new revision's share of the requests."""
    facts, steps = service.facts, service.rollout.steps
    if not (service.document.expose and position.step < len(steps)):
        return None
    has_old_set = any_outdated or (position.size > 0 and facts.last_good is not None)
    step = steps[position.step]
    return step if step.traffic and facts.paced and has_old_set else None


def canary_size(service: StoredService, position: RolloutPosition, asked: int, new: int) -> int:
    """How many new instances run at a weighted step, given that `new` of them exist."""
    size = max(share_of(step.to, asked) for step in service.rollout.steps[: position.step + 1])
    return min(size, new) if service.facts.held else size

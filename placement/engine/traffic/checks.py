"""Steps with `traffic` or `compare` that a service cannot follow, or not as they are written."""

from collections.abc import Iterator

from placement.engine.reconcile.budget import budget_of, share_of
from placement.engine.state.fleet import StoredService
from placement.engine.wording import counted
from placement.spec.policies import RolloutStrategy
from placement.spec.services import Service


def refusal(service: Service, policy: RolloutStrategy) -> str:
    """Why the service cannot have this policy. Empty if it can."""
    weighted = any(step.traffic for step in policy.steps)
    if weighted and service.expose and (service.stateful or service.per_host is not None):
        kind = "stateful" if service.stateful else "per_host"
        return (
            f"A step with traffic runs new instances beside all the old ones, which the {kind} "
            f"service {service.name} cannot do. Leave traffic out."
        )
    if policy.reads_traefik and not service.expose:
        return f"Traefik counts only the requests that it routes, so {service.name} needs expose."
    return ""


def instances_needed(policy: RolloutStrategy, asked: int) -> int:
    """How many instances can carry all of the traffic. The budget's floor is taken for that."""
    return max(asked - budget_of(policy, asked, stateful=False).unavailable, 1)


def warnings(service: StoredService) -> Iterator[str]:
    """For the plan of a rollout that will go through its steps."""
    policy, asked = service.rollout, service.document.count
    if not service.document.expose and any(step.traffic for step in policy.steps):
        yield "Its steps' traffic has no effect, because the service has no expose."
    if not asked:
        return
    needed, size, extra = instances_needed(policy, asked), 0, 0
    for number, step in enumerate(policy.steps, 1):
        size = max(size, share_of(step.to, asked))
        if step.share is not None and service.document.expose:
            extra = size
            if step.share > size / needed:
                yield (
                    f"Step {number} asks for {step.traffic} of the traffic, but "
                    f"{counted(size, 'instance')} can carry only {size / needed:.0%}. Raise its to."
                )
        elif size == asked and step.compares:
            yield f"Step {number} leaves no old instance to compare with. Give it a traffic."
    if extra:
        yield (
            f"Its steps with traffic run up to {counted(extra, 'new instance')} beside the "
            f"{asked:,} old, on top of the budget's surge."
        )

"""A plan covers the whole fleet, but its reader may see only some projects."""

from placement.access.actors import Actor
from placement.engine.planning.answers import Plan
from placement.models import Role


def hide_other_projects(actor: Actor, plan: Plan) -> None:
    """Evictions in those projects are still counted."""
    plan["services"] = [s for s in plan["services"] if actor.may(Role.VIEWER, s["project"])]
    if evictions := plan.get("evictions"):
        plan["evictions"] = [e for e in evictions if actor.may(Role.VIEWER, e["project"])]
        plan["hidden_evictions"] = len(evictions) - len(plan["evictions"])

"""A plan covers the whole fleet, but its reader may see only some projects."""

from functools import partial

from placement.access.actors import Actor
from placement.engine.planning.answers import Plan
from placement.models import Role


def hide_other_projects(actor: Actor, plan: Plan) -> None:
    """Evictions in those projects are still counted."""
    may_see = partial(actor.may, Role.VIEWER)
    plan["services"] = [each for each in plan["services"] if may_see(each["project"])]
    plan["losses"] = [each for each in plan["losses"] if may_see(each["project"])]
    if "jobs" in plan:
        plan["jobs"] = [each for each in plan["jobs"] if may_see(each["project"])]
    if "evictions" in plan:
        evictions = plan["evictions"]
        plan["evictions"] = [each for each in evictions if may_see(each["project"])]
        plan["hidden_evictions"] = len(evictions) - len(plan["evictions"])

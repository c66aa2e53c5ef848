"""The names of the hosts that a selector, a group or a placement policy picks."""

from collections.abc import Sequence

from placement.engine.admission.references import require_host
from placement.engine.placing.eligibility import Scope
from placement.engine.placing.filters import members
from placement.engine.state.fleet import Fleet
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Ref
from placement.spec.inventory import HostGroup
from placement.spec.policies import Placement


def matching_hosts(fleet: Fleet, project: str, placement: Placement) -> list[str]:
    """The hosts that a policy picks by group, name and label."""
    return fleet.hosts.sorted_names(Scope(fleet, project, placement).admits)


def select_hosts(fleet: Fleet, selector: str) -> list[str]:
    try:
        return fleet.hosts.sorted_names(fleet.hosts.selected([selector]))
    except ValueError as error:
        raise Invalid(Problem(str(error), "selector")) from None


def group_members(fleet: Fleet, group: HostGroup | str) -> list[str]:
    found = fleet.get(Ref("HostGroup", "", group)) if isinstance(group, str) else group
    return (
        fleet.hosts.sorted_names(members(fleet.hosts, found))
        if isinstance(found, HostGroup)
        else []
    )


def chosen_hosts(fleet: Fleet, hosts: Sequence[str], selector: str | None) -> list[str]:
    for name in hosts:
        require_host(fleet, name, "hosts")
    return sorted({*hosts, *(() if selector is None else select_hosts(fleet, selector))})

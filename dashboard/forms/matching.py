"""The hosts that a half-written policy or group would match."""

from typing import Any
from uuid import uuid4

from dashboard.forms.documents import DocumentForm
from placement.engine.planning import host_selection
from placement.models import Role
from placement.spec.documents import parse_value
from placement.spec.errors import Invalid
from placement.spec.fields import Ref
from placement.spec.inventory import HostGroup
from placement.spec.policies import Placement
from placement.store.cache import fleet_now

KINDS = ("PlacementPolicy", "Service", "Job", "HostGroup")
CHOOSING = ("groups", "hosts", "pattern", "selector")
SHOWN = 24


def matches(form: DocumentForm) -> dict[str, Any] | None:
    """Only the fields that choose hosts need to be valid. None for a form without them."""
    if form.kind not in KINDS or form.layout or form.state.yaml:
        return None
    fleet, value = fleet_now(), form.root.value or {}
    try:
        if form.kind == "HostGroup":
            name = form.row.name if form.row else uuid4().hex  # a name that no host refers to
            group = parse_value(HostGroup, {"name": name, "selector": value.get("selector")})
            names = host_selection.group_members(fleet, group)
        else:
            form.actor.require(Role.VIEWER, form.project)
            policy = value.get("placement", {}) if form.kind != "PlacementPolicy" else value
            if isinstance(policy, str):
                stored = fleet.get(Ref("PlacementPolicy", form.project, policy))
                policy = stored.plain() if stored else {}
            placement = parse_value(Placement, {key: policy.get(key) for key in CHOOSING})
            names = host_selection.matching_hosts(fleet, form.project, placement)
    except Invalid as error:
        return {"problem": error.problems[0].message}
    return {
        "names": names[:SHOWN],
        "count": len(names),
        "more": len(names[SHOWN:]),
        "total": int(fleet.hosts.exists.sum()),
    }

"""When an agent's address changes, the instances that were started with the old one restart."""

from collections import defaultdict
from typing import NamedTuple

from placement.engine.wording import listed
from placement.models import Instance
from placement.spec.fields import Ref
from placement.store import bulk
from placement.store.writing import Write


class AddressChange(NamedTuple):
    host_id: int
    host: str
    old: str
    new: str


def restart_instances(write: Write, change: AddressChange) -> None:
    """Ask for their restarts as a person would, so each keeps its revision and its budgets.

    The report with the new address must be stored first. An instance that is still pending then
    has not reached the agent, and will get the new address.
    """
    on_host = Instance.objects.filter(host_id=change.host_id, goal="run")
    started = on_host.exclude(start="").exclude(state="pending")
    columns = ("service_id", "service__project__name", "service__name", "name")
    names: dict[Ref, list[str]] = defaultdict(list)
    for service_id, project, service, name in bulk.select(started.order_by("id"), *columns):
        names[Ref("Service", project, service)].append(name)
        write.mark_due([service_id])
    if names:
        started.update(restart=True, version=write.stamp(Instance))
    cause = f"The address of {change.host} has changed from {change.old} to {change.new}"
    for ref, own in names.items():
        write.record("instance.restart", ref, f"{cause}, so {listed(own)} must restart.")

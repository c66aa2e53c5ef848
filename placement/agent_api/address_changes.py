"""Instances that still need their host's former address restart, to get the new one."""

from collections import defaultdict
from collections.abc import Collection

from placement.engine.wording import listed
from placement.models import Instance
from placement.spec.fields import Ref
from placement.store import bulk
from placement.store.writing import Write

COLUMNS = ("service_id", "service__project__name", "service__name", "name")
ADDRESSES = ("host__name", "former_address", "host__agent__address")


def restart_at_new_address(write: Write, instance_ids: Collection[int]) -> None:
    """Ask for their restarts as a person would, so each keeps its revision and its budgets."""
    names: dict[tuple[Ref, str], list[str]] = defaultdict(list)
    for ids in bulk.chunks(instance_ids):
        instances = Instance.objects.filter(id__in=ids, goal="run")
        rows = bulk.select(instances.order_by("id"), *COLUMNS, *ADDRESSES)
        for service_id, project, service, name, host, old, new in rows:
            cause = f"The address of {host} has changed from {old} to {new}"
            names[Ref("Service", project, service), cause].append(name)
            write.mark_due([service_id])
        instances.update(restart=True, version=write.stamp(Instance))
    for (ref, cause), own in names.items():
        write.record("instance.restart", ref, f"{cause}, so {listed(own)} must restart.")

"""Pinning a revision's tag to one digest, so that every host and a rollback run the same bytes.

The server calls no registry. The first host that pulls the tag reports what it got.
"""

from collections.abc import Mapping
from typing import Any

from django.db.models import OuterRef, Subquery

from placement.models import Instance, Revision, Service, Task
from placement.store import bulk
from placement.store.writing import Write

# For a query of revisions: the digest of the last good revision of each one's service.
LAST_GOOD_DIGEST = Subquery(
    Revision.objects.filter(
        service_id=OuterRef("service_id"), number=OuterRef("service__last_good")
    ).values("digest")
)


def digest_orders(
    service_id: int, number: int, digest: str | None, last_good: str | None
) -> dict[str, Any]:
    """What an ordered revision says about images."""
    pinning = {} if digest is None else {"pin": f"{service_id}.{number}", "digest": digest}
    return pinning | ({"last_good_digest": last_good} if last_good else {})


def take_digests(write: Write, host_id: int, proposed: Mapping[str, str]) -> None:
    for pin, digest in proposed.items():
        service_id, number = map(int, pin.split("."))
        unpinned = Revision.objects.filter(service_id=service_id, number=number, digest="")
        if not unpinned.exists():
            continue
        tasks = Task.objects.running().filter(job_run__service_id=service_id)
        instances = Instance.objects.filter(service_id=service_id)
        hosts = {*bulk.column(instances, "host_id"), *bulk.column(tasks, "host_id")}
        if host_id in hosts:  # a host has no say about services that it does not run
            unpinned.update(digest=digest)
            Service.objects.filter(id=service_id).update(version=write.stamp(Service))
            write.send_orders(hosts)
            write.touch([service_id])

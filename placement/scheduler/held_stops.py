"""An instance is not stopped until everything that sends it requests has dropped it.

The write that unlists an instance leaves it out of its agent's orders, and an agent keeps running
what its orders do not mention. The stop is ordered once every proxy, and every instance that has
the service's list, uses that write's version or a later one.
"""

from collections.abc import Iterable

from django.db.models import QuerySet

from placement import clock
from placement.models import Installation, Instance, InstanceList, Proxy, Service
from placement.scheduler import instance_lists
from placement.scheduler.proxies import Proxies
from placement.store import bulk
from placement.store.writing import Write, writing


def hold(write: Write, service: Service, stopping: Iterable[str]) -> int:
    """Returns how many of these instances were listed, and so are held."""
    listed = Instance.objects.listed().filter(service=service)
    return sum(
        listed.filter(name__in=names).update(unlisted_in=write.version)
        for names in bulk.chunks(stopping)
    )


def held() -> QuerySet[Instance]:
    return Instance.objects.filter(unlisted_in__isnull=False)


def release() -> None:
    """Order the held stops of instances that nothing lists any more. The sweep calls this."""
    installation = Installation.objects.get()
    ever_held = not installation.changed.keys().isdisjoint((Proxy.__name__, InstanceList.__name__))
    if installation.restored or not ever_held or not _releasable(installation, clock.now()):
        return
    with writing() as write:
        for service_id, version in _releasable(write.installation, write.now):
            stops = Instance.objects.filter(service_id=service_id, unlisted_in=version)
            write.send_orders(bulk.column(stops, "host_id"))
            stops.update(unlisted_in=None)
            write.mark_due([service_id])


def _releasable(installation: Installation, now: float) -> list[tuple[int, int]]:
    """Each service's id, with a version that held some of its stops."""
    if not (found := bulk.select(held().distinct(), "service_id", "unlisted_in")):
        return []
    proxies = Proxies(installation, now)
    with_list = Service.objects.exclude(instance_list=None).in_bulk({id_ for id_, _ in found})
    return [
        (id_, version)
        for id_, version in found
        if proxies.have(id_, version)
        if not (id_ in with_list and instance_lists.behind(with_list[id_], version).exists())
    ]

"""Keeps the lists of instances that other services have in their files, or behind a name.

Versions are those of `Installation`, as for proxies. An instance that reports version N uses lists
that reflect every write up to N.
"""

from collections.abc import Collection

from django.db.models import Q, QuerySet

from placement.engine.state.addresses import is_listed_behind_name, listed_by
from placement.engine.state.fleet import Fleet
from placement.models import Installation, Instance, InstanceList, Service
from placement.store import bulk
from placement.store.addresses import listed_instances
from placement.store.writing import Write


def published(installation: Installation) -> set[int]:
    """The services that have a list. It costs no query until one has ever had one."""
    if InstanceList.__name__ not in installation.changed:
        return set()
    return set(bulk.column(InstanceList.objects.all(), "service_id"))


def subscribe(write: Write, fleet: Fleet, service: Service) -> None:
    """Store which lists the service uses."""
    names = listed_by(fleet, fleet.service(service.key), service.lists)
    if sorted(names) == service.lists:
        return
    service.lists, service.version = sorted(names), write.stamp(Service)
    service.save(update_fields=["lists", "version"])  # at once, for the other passes of this write
    write.send_orders(bulk.column(service.instances.all(), "host_id"))
    needed = Service.objects.filter(project=service.project_id, name__in=names)
    for other in needed.filter(instance_list=None):
        publish(write, other)
        write.mark_due([other.id])  # it may have had its pass in this write already


def wake_subscribers(write: Write, fleet: Fleet, service: Service) -> None:
    """For a service without a list. A fixed port may have made its name of use to others."""
    users = [key for key in fleet.needing(service.key) if fleet.wants(key)]
    if users and is_listed_behind_name(fleet.service(service.key).document):
        write.mark_keys_due(k for k in users if service.name in listed_by(fleet, fleet.service(k)))


def publish(
    write: Write, service: Service, stopping: Collection[str] = (), *, always: bool = False
) -> None:
    """Store its list, less the instances that this write stops, and send it to those who use it.

    `always` raises the version of an unchanged list too, for stops that wait for this version.
    """
    entries = [list(each) for each in listed_instances(service) if each.name not in stopping]
    stored = InstanceList.objects.filter(service=service)
    if not always and stored.values_list("instances", flat=True).first() == entries:
        return
    if not (users := _user_ids(service)):
        stored.delete()
        return
    columns = {"instances": entries, "version": write.stamp(InstanceList)}
    InstanceList.objects.update_or_create(service=service, defaults=columns)
    write.send_orders(bulk.column(Instance.objects.filter(service__in=users), "host_id"))


def behind(service: Service, version: int) -> QuerySet[Instance]:
    """The instances that may still use a list of this service from before that version.

    One that has not reported yet may be starting with such a list. One on a silent host does not
    count, or it would hold stops for as long as its host is away.
    """
    outdated = Q(list_version__lt=version) | Q(list_version=None, state="pending")
    users = Instance.objects.filter(service__in=_user_ids(service), host__agent__reachable=True)
    return users.filter(outdated)


def _user_ids(service: Service) -> list[int]:
    users = Service.objects.filter(project=service.project_id).exclude(lists=[])
    return [id_ for id_, names in bulk.select(users, "id", "lists") if service.name in names]

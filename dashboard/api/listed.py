"""The services and their instances that are fit for traffic, read as plain values."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from placement.engine.state.values import Key
from placement.models import Instance, Service
from placement.operations.restoring import ready_strays
from placement.spec.fields import url_host
from placement.store import bulk
from placement.store.addresses import INSTANCE_ADDRESS
from placement.store.cache import one_state

ADDRESS = Coalesce(INSTANCE_ADDRESS, "host__name")


class Target(NamedTuple):
    name: str
    host: str
    revision: int | str  # after a restore, text for an instance that the backup does not know
    port: int | None
    address: str

    @property
    def endpoint(self) -> str:
        return f"{url_host(self.address)}:{self.port}"


class ListedService(NamedTuple):
    key: Key
    targets: list[Target]
    id: int
    expose: dict[str, Any] | None
    traffic: dict[str, Any] | None
    wanted: int | None  # its `count`
    per_host: int | None


def listed(services: QuerySet[Service], named_port: str | None = None) -> list[ListedService]:
    instances = Instance.objects.listed().filter(service__in=services).order_by("id")
    of_services = ("project__name", "name", "id", "expose", "traffic", "count", "per_host")
    of_instances = ("service_id", "name", "host__name", "revision", ADDRESS)
    # Weights change with the instances, and resuming after a restore turns strays into those.
    with one_state():
        found = bulk.select(services.order_by("id"), *of_services)
        strays = ready_strays()
        known = bulk.select(instances, *of_instances, "ports" if named_port else "port")
    targets: dict[int | str, list[Target]] = defaultdict(list)
    for service_id, name, host, revision, address, port in known:
        number = (port or {}).get(named_port) if named_port else port
        targets[service_id].append(Target(name, host, revision, number, address))
    for each in () if named_port else strays:
        targets[each.service].append(
            Target(each.name, each.host, "unknown", each.port, each.address)
        )
    return [
        ListedService(Key(project, name), targets[id_] + targets[f"{project}/{name}"], id_, *rest)
        for project, name, id_, *rest in found
    ]

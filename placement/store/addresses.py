"""Where the services that others need are now."""

from collections.abc import Collection

from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce, NullIf

from placement.engine.state.values import Key
from placement.engine.traffic.split import Split
from placement.models import Host, Instance, Service
from placement.spec.instance_lists import Listed
from placement.spec.placeholders import address_parts
from placement.store import bulk

# `instance_address`, for queries.
_SOURCES = ("host__address", "former_address", "host__agent__address")
INSTANCE_ADDRESS = Coalesce(*(NullIf(column, Value("")) for column in _SOURCES))


def instance_address(given: str | None, former: str | None, reported: str | None) -> str:
    """Where others reach an instance, or "" if that is unknown.

    The address that its host's document gives leads to the machine whichever addresses that has,
    as behind NAT, so it comes first. Next is the one that the instance still listens on after its
    host's has changed, and last the one that the agent reports.
    """
    return given or former or reported or ""


def host_addresses() -> dict[str, str]:
    """By name: the address in a host's document, or else its agent's, or ""."""
    rows = bulk.select(Host.objects.all(), "name", "address", "agent__address")
    return {name: given or reported or "" for name, given, reported in rows}


def reported_addresses(hosts: Collection[str]) -> dict[Key, str]:
    """Where each stateful service on these hosts is reached if their documents give no address."""
    columns = ("service__project__name", "service__name", "host__name", *_SOURCES[1:])
    return {
        Key(project, name): instance_address(None, former, reported) or host
        for names in bulk.chunks(hosts)
        for project, name, host, former, reported in bulk.select(
            Instance.objects.filter(host__name__in=names, service__stateful=True), *columns
        )
    }


def current_addresses(project_id: int, names: Collection[str]) -> dict[str, dict[str, str]]:
    """That of each service's oldest listed instance."""
    instances = Instance.objects.filter(service__project=project_id, service__name__in=names)
    found = reversed(_listed(instances, "service__name"))
    return {each.name: address_parts(each.host, each.port) for each in found}


def listed_instances(service: Service) -> list[Listed]:
    """A revision that is to get no traffic yet is left out."""
    hidden = Split.load(service.traffic).hidden if service.traffic else ()
    return _listed(service.instances.exclude(revision__in=hidden), "name")


def _listed(instances: QuerySet[Instance], name: str) -> list[Listed]:
    """Oldest first, each under the name in that column."""
    ready = Instance.objects.listed().filter(goal="run", port__isnull=False) & instances
    rows = sorted(map(tuple, bulk.select(ready, "id", name, "port", "host__name", *_SOURCES)))
    return [
        Listed(called, instance_address(*addresses) or host, port)
        for _, called, port, host, *addresses in rows
    ]

"""Wakes the services that could use a host that has appeared, returned or gained room."""

from collections.abc import Collection

from django.db.models import Q

from placement.engine.admission.impact import concerned
from placement.engine.state.values import Key
from placement.models import Service
from placement.store.cache import Cache
from placement.store.queries import Rows

WANTING_HOSTS = (
    Q(wants_room=True)
    | Q(per_host__isnull=False)  # it grows with each host
    | Q(status__placed=0)  # it may get its first instance
    | Q(held=True)  # its release command may be waiting for a host
)
_one_wanting_room = Rows(lambda: Service.objects.filter(wants_room=True)[:1], "id")
_wanting_hosts = Rows(lambda: Service.objects.filter(WANTING_HOSTS), "project__name", "name")


def any_wants_room() -> bool:
    """Usually none does, and then the cache need not catch up to tell which."""
    return bool(_one_wanting_room())


def wanting_hosts() -> list[Key]:
    return [Key(*row) for row in _wanting_hosts()]


def served_by(cached: Cache, hosts: Collection[str], services: Collection[Key]) -> list[int]:
    """The ids of those whose policies pick one of the hosts, however much room it has."""
    if not (hosts and services):
        return []
    return [cached.ids[key] for key in concerned(cached.fleet, hosts, services)]

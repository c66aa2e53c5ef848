"""A route belongs to one service, a host name to one project, and Berth's own name to none."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from django.conf import settings

from placement.engine.admission.changes import Change
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.operations.guards.violation import Violation
from placement.spec.fields import Document, Ref
from placement.spec.services import Service


class Route(NamedTuple):
    host: str
    path: str

    @classmethod
    def of(cls, host: str, path: str | None = None) -> "Route":
        """In one spelling: host names ignore case, and every path has the prefix "/"."""
        return cls(host.lower(), path or "/")

    def __str__(self) -> str:
        return self.host + ("" if self.path == "/" else self.path)


class RouteClaim(NamedTuple):
    service: Key
    route: Route
    scaled_to_zero: bool


class RouteConflict(NamedTuple):
    message: str
    withheld: bool  # from proxies


def violations(change: Change) -> Iterator[Violation]:
    rerouted = [
        document
        for document in change.documents
        if set(_routes(document)) - set(_routes(change.replaced.get(document.ref)))
    ]
    return taken(change.fleet, rerouted)


def taken(fleet: Fleet, documents: Iterable[Document]) -> Iterator[Violation]:
    """`fleet` already holds the documents."""
    claiming = [
        (each.ref, *numbered) for each in documents for numbered in enumerate(_routes(each))
    ]
    by_host = defaultdict(list)
    for claim in claims(fleet) if claiming else ():
        by_host[claim.route.host].append(claim)
    for ref, index, route in claiming:
        if message := _refusal(ref, route, by_host[route.host]):
            yield Violation(
                ref, f"expose.aliases[{index - 1}]" if index else "expose.host", message
            )


def _refusal(ref: Ref, route: Route, same_host: list[RouteClaim]) -> str:
    if route.host == _own_host():
        return f"{route.host} is Berth's own host name. Give the service another."
    if any(claim.service.project != ref.project for claim in same_host):
        return f"Another project already serves {route.host}."
    for claim in same_host:
        if claim.route == route and claim.service.name != ref.name:
            return (
                f"Service {claim.service.name} already serves {route}. To move a route, take "
                "expose from one service and give it to the other in a single apply."
            )
    return ""


def claims(fleet: Fleet) -> list[RouteClaim]:
    return [
        RouteClaim(each.key, route, 0 in (each.document.count, each.document.per_host))
        for each in fleet.services()
        if not each.facts.deleted
        for route in _routes(each.document)
    ]


def conflicts(stored: Iterable[RouteClaim]) -> dict[Key, RouteConflict]:
    """The stored claims that would be refused as new ones.

    Such claims remain when BERTH_PUBLIC_URL changes, or from before a rule existed. A shared route
    goes to the first service by name, and to one that is scaled to zero last of all.
    """
    owners: dict[Route, Key] = {}
    found, own_host = {}, _own_host()
    for key, route, _ in sorted(stored, key=lambda claim: (claim.scaled_to_zero, claim.service)):
        owner = owners.setdefault(route, key)
        if owner != key:
            other = owner.name if owner.project == key.project else "another project's service"
            message = f"It shares {route} with {other}, which gets all of the requests."
            found[key] = RouteConflict(f"{message} Remove expose from one of them.", True)
        elif route.host == own_host:
            # On a port of its own, Berth loses no requests to the service, so the site stays up.
            withheld = urlsplit(settings.PUBLIC_URL).port in (None, 80, 443)
            effect = "proxies are not given it" if withheld else "it gets Berth's session cookies"
            message = f"{route.host} is Berth's own host name, so {effect}."
            found[key] = RouteConflict(f"{message} Give the service another.", withheld)
    return found


def _routes(document: Document | None) -> list[Route]:
    if isinstance(document, Service) and (expose := document.expose):
        return [Route.of(host, expose.path) for host in (expose.host, *expose.aliases)]
    return []


def _own_host() -> str:
    return (urlsplit(settings.PUBLIC_URL).hostname or "").removesuffix(".")

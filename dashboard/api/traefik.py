"""Traefik's dynamic configuration: routers, services and middlewares."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from dashboard.api.listed import ListedService
from placement.engine.traffic.names import (
    PREVIEW_HEADER,
    PREVIEW_PARAMETER,
    revision_name,
    traefik_name,
)
from placement.engine.traffic.split import Split

Json = dict[str, Any]
Endpoints = Mapping[int | str, list[str]]  # by revision

RESOLVER = "berth"  # the certificate resolver that Traefik's own configuration must define
RETRY, TO_HTTPS, DROP_QUERY = "berth-retry", "berth-https", "berth-drop-query"
SHARED_MIDDLEWARES = {
    # Traefik retries only a request that reached no instance, so this is safe for any method.
    # Attempts follow the weights, so several in a row can go to the instances of one lost host.
    RETRY: {"retry": {"attempts": 10}},
    TO_HTTPS: {"redirectScheme": {"scheme": "https"}},
    DROP_QUERY: {"redirectRegex": {"regex": r"^([^?]*)\?.*$", "replacement": "${1}"}},
}


class Audience(NamedTuple):
    """Some of a route's requests, and where they go."""

    suffix: str
    condition: str
    service: str
    middlewares: list[str]


class Configuration:
    def __init__(self) -> None:
        self.routers: Json = {}
        self.services: Json = {}
        self.middlewares: Json = {}

    def add(self, service: ListedService) -> None:
        name = traefik_name(*service.key, service.id)
        audiences = [Audience("", "", name, [RETRY])]
        split = Split.load(service.traffic) if service.traffic else None
        targets = [each for each in service.targets if each.port]
        by_revision: dict[int | str, list[str]] = {}
        for each in targets if split else ():
            by_revision.setdefault(each.revision, []).append(each.endpoint)
        if split and not _outdated(split, service, by_revision):
            self._add_weighted(name, service, split, by_revision)
            if split.preview and split.revision in by_revision:
                audiences = self._add_preview(name, service, split, by_revision[split.revision])
        else:
            hidden = split.hidden if split else ()
            public = [each.endpoint for each in targets if each.revision not in hidden]
            self.services[name] = _balancer(public)
        for audience in audiences:
            self.routers.update(_routers(name, service.expose or {}, audience))

    def plain(self) -> Json:
        if not self.routers:
            return {}
        used = {name for router in self.routers.values() for name in router["middlewares"]}
        shared = {name: each for name, each in SHARED_MIDDLEWARES.items() if name in used}
        middlewares = shared | self.middlewares
        return {
            "http": {"routers": self.routers, "services": self.services, "middlewares": middlewares}
        }

    def _add_weighted(
        self, name: str, service: ListedService, split: Split, by_revision: Endpoints
    ) -> None:
        """Each revision has a service of its own, since Traefik counts requests by service."""
        weights = {n: weight for n, weight in sorted(split.weights.items()) if n in by_revision}
        for number in weights:
            self.services[revision_name(name, number)] = _balancer(by_revision[number])
        parts = [{"name": revision_name(name, n), "weight": each} for n, each in weights.items()]
        weighted: Json = {"services": parts}
        # Only while there is a choice, or every returning visitor would hold on to the old one.
        if len(parts) > 1 and (service.expose or {}).get("sticky"):
            cookie = f"berth-{service.id}-{split.revision}"
            weighted["sticky"] = {"cookie": {"name": cookie, "httpOnly": True, "sameSite": "lax"}}
        self.services[name] = {"weighted": weighted} if parts else _balancer([])

    def _add_preview(
        self, name: str, service: ListedService, split: Split, endpoints: list[str]
    ) -> list[Audience]:
        """Previews go to a service of their own, so that the judge does not count them."""
        preview, cookie = f"{name}-preview", f"{PREVIEW_PARAMETER}-{service.id}={split.preview}"
        self.services[preview] = _balancer(endpoints)
        headers = {"Set-Cookie": f"{cookie}; Path=/; HttpOnly; SameSite=Lax"}
        self.middlewares[preview] = {"headers": {"customResponseHeaders": headers}}
        link = f"Query(`{PREVIEW_PARAMETER}`, `{split.preview}`)"
        marked = (
            f"(Header(`{PREVIEW_HEADER}`, `{split.preview}`) || HeaderRegexp(`Cookie`, `{cookie}`))"
        )
        return [
            Audience("", f"!{link} && !{marked}", name, [RETRY]),
            Audience("-preview", f"!{link} && {marked}", preview, [RETRY]),
            Audience("-link", link, preview, [preview, DROP_QUERY]),
        ]


def _outdated(split: Split, service: ListedService, by_revision: Endpoints) -> bool:
    """Whether a restored backup's split leaves out instances that are needed. If the known ones
    can carry the traffic, unknown ones get none, since they may be a canary at 0%."""
    known = sum(len(by_revision.get(number, ())) for number in split.weights)
    unknown = any(isinstance(revision, str) for revision in by_revision)
    return unknown and known < (service.wanted or math.inf)


def _balancer(endpoints: list[str]) -> Json:
    servers = [{"url": f"http://{endpoint}"} for endpoint in endpoints]
    return {"loadBalancer": {"servers": servers, "passHostHeader": True}}


def _routers(name: str, expose: Json, audience: Audience) -> Iterator[tuple[str, Json]]:
    """Traefik prefers the router with the longest rule. So that this is the one with the longest
    path, each host name has its own router, and an audience's condition adds no priority."""
    for index, host in enumerate([expose["host"], *expose.get("aliases", ())]):
        rule = f"Host(`{host}`)"
        if path := expose.get("path"):
            # Traefik reads Go string literals, which JSON's are, so no path can end its own quotes.
            rule += f" && PathPrefix({json.dumps(path)})"
        router: Json = {"rule": rule, "service": audience.service}
        router["middlewares"] = audience.middlewares
        if audience.condition:
            router |= {"rule": f"{rule} && {audience.condition}", "priority": len(rule)}
        key = name + (f"-alias{index}" if index else "") + audience.suffix
        if expose.get("certificate"):
            yield f"{key}-tls", router | {"tls": {"certResolver": RESOLVER}}
            router |= {"middlewares": [TO_HTTPS, *audience.middlewares]}
        yield key, router

"""The instances that are fit for traffic, in the formats of the tools that look for them."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import Field
from rest_framework.decorators import action
from rest_framework.response import Response

from dashboard.api.base import Routes, route
from dashboard.api.listed import ListedService, listed
from dashboard.api.rendering import QuickJson
from dashboard.api.traefik import Configuration
from placement.engine.placing.waves import waves
from placement.engine.state.values import Key
from placement.errors import Unavailable
from placement.models import Installation, Role, Service
from placement.operations import proxies
from placement.operations.guards import routes
from placement.operations.restoring import ready_strays
from placement.spec.fields import Name, Value
from placement.spec.run import PortName
from placement.store.cache import fleet_now

Json = dict[str, Any]


class Narrowing(Value):
    project: Name | None = Field(None, description="Absent: every project that you may see.")
    service: Name | None = None


class NarrowingByPort(Narrowing):
    port: PortName | None = Field(None, description="One of `run.ports`. Absent: `run.port`.")


class _FollowedBy(Response):
    """An answer, and what to do once it has been sent."""

    def __init__(self, data: Json, afterwards: Callable[[], None] | None) -> None:
        super().__init__(data)
        self.afterwards = afterwards

    def close(self) -> None:
        try:
            if self.afterwards:
                self.afterwards()
        finally:
            super().close()


class Discovery(Routes):
    """Ready instances, for proxies, monitoring and configuration management."""

    renderer_classes = (QuickJson,)

    @action(["get"], detail=False)
    @route(Json)
    def traefik(self, given: Narrowing) -> Response:
        """A router and a service for each exposed service, for Traefik's HTTP provider."""
        # Read first, so that the list is at least as new as the version that a proxy confirms.
        version = Installation.objects.values_list("version", flat=True).get()
        exposed = self._listed(given, expose__isnull=False)
        self._require_known_routes(given)
        conflicts = routes.conflicts(
            routes.RouteClaim(
                each.key,
                routes.Route.of(host, each.expose.get("path")),
                0 in (each.wanted, each.per_host),
            )
            for each in exposed
            if each.expose
            for host in (each.expose["host"], *each.expose.get("aliases", ()))
        )
        configuration, given_out = Configuration(), []
        for service in exposed:
            if not (service.key in conflicts and conflicts[service.key].withheld):
                configuration.add(service)
                given_out.append(service.id)
        rest = proxies.record_fetch(actor=self.actor, version=version, service_ids=given_out)
        return _FollowedBy(configuration.plain(), rest)

    @action(["get"], detail=False)
    @route()
    def prometheus(self, given: NarrowingByPort) -> list[Json]:
        """A target for each instance that has a port, for Prometheus' HTTP service discovery."""
        return [
            {
                "targets": [target.endpoint],
                "labels": {
                    "berth_project": service.key.project,
                    "berth_service": service.key.name,
                    "berth_revision": str(target.revision),
                    "berth_instance": target.name,
                    "berth_host": target.host,
                },
            }
            for service in self._listed(given, given.port)
            for target in service.targets
            if target.port
        ]

    @action(["get"], detail=False)
    @route()
    def ansible(self, given: Narrowing) -> Json:
        """What an inventory script prints: a group for each service, and for each of its waves."""
        fleet = fleet_now()
        groups: Json = {}
        variables: dict[str, Json] = {}
        for service in self._listed(given):
            hosts = {target.host: {"ansible_host": target.address} for target in service.targets}
            variables |= hosts
            group = _new_group(groups, _group_name(service.key), sorted(hosts))
            for wave in waves(fleet, service.key) if fleet.wants(service.key) else ():
                members = [name for name in wave["hosts"] if name in hosts]
                _new_group(groups, f"{group}_wave_{wave['index']}", members)
        return groups | {"_meta": {"hostvars": variables}}

    def _require_known_routes(self, given: Narrowing) -> None:
        """A service that is newer than a restored backup may have a route that only the proxy
        still knows. A proxy that is refused keeps its last list, and so that route."""
        serving = {each.service.partition("/")[::2] for each in ready_strays() if each.port}
        for project, name in serving:
            asked = given.project in (None, project) and given.service in (None, name)
            known = Service.objects.filter(project__name=project, name=name)
            if asked and self.actor.may(Role.VIEWER, project) and not known.exists():
                raise Unavailable(
                    f"{project}/{name} runs, but the restored backup lacks it, so its route is "
                    "unknown. Apply its document, or resume scheduling."
                )

    def _listed(
        self, given: Narrowing, named_port: str | None = None, **more: Any
    ) -> list[ListedService]:
        asked = {"project__name": given.project, "name": given.service}
        services = self.actor.rows("Service").filter(
            **{k: v for k, v in asked.items() if v}, **more
        )
        return listed(services, named_port)


def _group_name(key: Key) -> str:
    name = key.name if key.project == "default" else f"{key.project}_{key.name}"
    return re.sub(r"\W|^(?=\d)", "_", name)


def _new_group(groups: Json, name: str, hosts: list[str]) -> str:
    while name in groups or name in ("all", "ungrouped", "_meta"):
        name += "_"
    groups[name] = {"hosts": hosts}
    return name

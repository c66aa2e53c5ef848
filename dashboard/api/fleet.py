"""Actions and questions that span many hosts."""

from typing import Literal, Self

from pydantic import Field, model_validator
from rest_framework.decorators import action

from dashboard.api import shapes
from dashboard.api.base import Routes, route
from dashboard.api.batches import answer_for
from dashboard.api.hosts import Stopping, act_on
from placement import clock
from placement.engine.planning import advice, explain, host_selection, spare_hosts
from placement.engine.planning.answers import Resilience, Supposition
from placement.errors import NotFound
from placement.models import Role
from placement.operations import hosts, resilience
from placement.operations.capacity import fleet_for_advice
from placement.spec.fields import HostName, Selector, Value, refuse
from placement.store.cache import fleet_now


class Chosen(Value):
    hosts: tuple[HostName, ...] = Field((), fail_fast=True)
    selector: Selector | None = Field(None, description="Those with such labels, as well.")

    @model_validator(mode="after")
    def _some(self) -> Self:
        # An empty selector matches every host, and is what an unset shell variable gives.
        if self.selector is not None and not self.selector.strip():
            refuse("selector", "Must not be empty.")
        if not self.hosts and not self.selector:
            refuse("hosts", "Give hosts, or a selector.")
        return self


class HostAction(Chosen, Stopping):
    action: Literal[
        "cordon", "drain", "maintain", "activate", "dismiss", "declare-lost", "approve", "reject"
    ]

    @model_validator(mode="after")
    def _stops_in_maintenance(self) -> Self:
        if self.stop and self.action != "maintain":
            refuse("stop", "Only used with maintain.")
        return self


class WhatIfRequest(Chosen):
    event: Literal["lose", "drain"] = "lose"


class Comparing(Value):
    like: HostName | None = Field(
        None, description="The host that new ones would resemble. Absent: whichever suit."
    )


class WholeFleet(Routes):
    """Actions and questions that span many hosts."""

    @action(["post"], detail=False, url_path="host-actions")
    @route()
    def act_on_hosts(self, given: HostAction) -> shapes.Applied:
        """Do to many hosts at once what the route of that name does to one. To declare hosts lost,
        a selector chooses only among the silent ones."""
        self.actor.require(Role.ADMIN)
        selected = (
            host_selection.select_hosts(fleet_now(), given.selector) if given.selector else []
        )
        if only_silent := given.action == "declare-lost":
            selected = sorted(set(selected).intersection(hosts.silent_hosts()))
        if not (names := list(dict.fromkeys([*given.hosts, *selected]))):
            raise NotFound(f"No {'silent ' if only_silent else ''}host matches {given.selector}.")
        return answer_for(self.actor, act_on(self.actor, names, given.action, given))

    @action(["post"], detail=False, url_path="what-if")
    @route()
    def what_if(self, given: WhatIfRequest) -> Supposition:
        """Forecast losing or draining hosts. Nothing is changed."""
        return hosts.what_if(
            actor=self.actor, event=given.event, hosts=given.hosts, selector=given.selector
        )

    @action(["get"], detail=False)
    @route(shapes.Advice)
    def capacity(self, given: Comparing) -> shapes.Json:
        """Say which hosts to add to place what is pending, and which could be emptied."""
        fleet, now = fleet_for_advice(actor=self.actor), clock.now()
        return {
            "totals": explain.totals(fleet),
            "emptiable": spare_hosts.emptiable(fleet, now),
            "needed": advice.hosts_needed(fleet, given.like, now),
        }

    @action(["get"], detail=False)
    @route()
    def resilience(self) -> Resilience:
        """List the services that would fall below their floor, or not fit again, if any one host
        or zone were lost."""
        return resilience.check(actor=self.actor)

"""Hosts, and what administrators do to them."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field
from rest_framework.decorators import action
from rest_framework.response import Response

from dashboard.api import shapes
from dashboard.api.base import route
from dashboard.api.documents import ByName, Documents
from dashboard.api.inputs import Confirming, Lookup, ShortSelector
from dashboard.api.schema import THIS_KIND, PageOf
from dashboard.api.waiting import WaitParams, wait_for
from placement.access.actors import Actor
from placement.engine.planning import host_selection
from placement.models import Instance
from placement.operations import host_requests, hosts
from placement.spec.fields import Line, Name, Ref, Value
from placement.spec.inventory import HostState
from placement.store.cache import fleet_now
from placement.store.documents import Applied


class HostFilters(ByName):
    selector: ShortSelector | None = Field(None, description="Such as `zone=a,!legacy`.")
    state: Annotated[HostState | None, Lookup("state")] = None
    group: Name | None = Field(None, description="Its members, by home or by selector.")
    service: Name | None = Field(None, description="Those that hold an instance of it.")
    project: Name | None = Field(None, description="Of that service.")
    reachable: bool | None = None


class Stopping(Confirming):
    stop: bool = Field(False, description="Stop its instances in place, each in its turn.")


class Claimant(Value):
    machine: Line | None = Field(None, description="From `status.claims`, to choose among several.")


class Hosts(Documents):
    """Machines that can run instances."""

    kind = "Host"

    @route(PageOf(THIS_KIND))
    def list(self, given: HostFilters) -> Response:
        """List them by name."""
        rows = self.actor.rows("Host")
        if given.selector:
            rows = rows.filter(name__in=host_selection.select_hosts(fleet_now(), given.selector))
        if given.group:
            self.actor.find(Ref("HostGroup", "", given.group))
            rows = rows.filter(name__in=host_selection.group_members(fleet_now(), given.group))
        if given.service:
            service = self.actor.find(Ref("Service", given.project or "default", given.service))
            rows = rows.filter(id__in=Instance.objects.filter(service=service).values("host_id"))
        if given.reachable is not None:
            rows = (rows.exclude if given.reachable else rows.filter)(agent__reachable=False)
        return self.listed(rows, given)

    @action(["post"], detail=True)
    @route(THIS_KIND)
    def cordon(self, name: str, given: Confirming) -> Response:
        """Take no more instances, and keep those that it has."""
        return self.act(name, self.action, given)

    @action(["post"], detail=True)
    @route(THIS_KIND)
    def drain(self, name: str, given: Confirming) -> Response:
        """Move its instances elsewhere, within each service's budget."""
        return self.act(name, self.action, given)

    @action(["post"], detail=True)
    @route(THIS_KIND)
    def maintain(self, name: str, given: Stopping) -> Response:
        """Leave it alone, or with `stop`, stop its instances for a reboot."""
        return self.act(name, self.action, given)

    @action(["post"], detail=True)
    @route(THIS_KIND)
    def activate(self, name: str, given: Confirming) -> Response:
        """Put it back to work."""
        return self.act(name, self.action, given)

    @action(["post"], detail=True)
    @route(THIS_KIND)
    def dismiss(self, name: str, given: Confirming) -> Response:
        """Dismiss its agent, which stops all that it runs, so that another machine can join."""
        return self.act(name, "dismiss", given)

    @action(["post"], detail=True, url_path="declare-lost")
    @route(THIS_KIND)
    def declare_lost(self, name: str, given: Confirming) -> Response:
        """Replace the instances of a silent host now, even if most hosts are silent."""
        return self.act(name, "declare-lost", given)

    @action(["post"], detail=True)
    @route(THIS_KIND)
    def approve(self, name: str, given: Confirming) -> Response:
        """Give it the labels that it asked for beyond its join token."""
        return self.act(name, "approve", given)

    @action(["post"], detail=True)
    @route(THIS_KIND)
    def reject(self, name: str, given: Confirming) -> Response:
        """Turn down the labels that it asked for beyond its join token."""
        return self.act(name, "reject", given)

    @action(["post"], detail=True, url_path="hand-over")
    @route(THIS_KIND)
    def hand_over(self, name: str, given: Claimant) -> Response:
        """Let another machine that claims it act as this host, in place of the present one."""
        host_requests.hand_over(actor=self.actor, name=name, machine=given.machine)
        return self.shown(Ref("Host", "", name))

    @action(["post"], detail=True)
    @route(THIS_KIND)
    def refuse(self, name: str, given: Claimant) -> Response:
        """Keep refusing the other machines that claim it, and stop asking about them."""
        host_requests.refuse_machines(actor=self.actor, name=name, machine=given.machine)
        return self.shown(Ref("Host", "", name))

    @action(["post"], detail=True, url_path="stop-strays")
    @route(THIS_KIND)
    def stop_strays(self, name: str) -> Response:
        """Stop what it runs that no instance accounts for."""
        hosts.stop_strays(actor=self.actor, name=name)
        return self.shown(Ref("Host", "", name))

    @action(["get"], detail=True)
    @route(shapes.Progress)
    def wait(self, name: str, given: WaitParams) -> Response:
        """Wait until it is drained, stopped or back at work, as its state asks."""
        return wait_for(self.actor, [], given.timeout, [name])

    def act(self, name: str, verb: str, given: Confirming) -> Response:
        act_on(self.actor, [name], verb, given)
        return self.shown(Ref("Host", "", name))


def act_on(actor: Actor, names: Sequence[str], verb: str, given: Confirming) -> Applied:
    common: dict[str, Any] = {"actor": actor, "names": names, "confirm": given.confirm}
    if verb in hosts.STATES:
        stop = isinstance(given, Stopping) and given.stop
        return hosts.set_state(state=hosts.STATES[verb], stop=stop, **common)
    if verb in ("approve", "reject"):
        return host_requests.answer_labels(approve=verb == "approve", **common)
    return hosts.apply_event(event="dismissed" if verb == "dismiss" else "lost", **common)

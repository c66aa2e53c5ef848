"""Which machine may act as a host.

A seat is one boot of one agent's folder, and a credential works from one seat at a time. A new
seat is a reboot or a copy. Every version of the agent tells the two apart by what it sends: one
that finds its folder where it left it reports at once, and any other only asks for orders.
So only a report can take a seat over, and every other claim waits for an administrator.
"""

from collections.abc import Sequence
from typing import NamedTuple

from placement.access.actors import Actor
from placement.models import Agent
from placement.models.inventory import RivalMachine
from placement.spec.fields import Ref
from placement.store.seats import give_seat, is_vacant
from placement.store.writing import Write, writing

GRACE = 10.0  # for a rebooted agent's first report, and for the last requests of its old seat
KEPT_CLAIMS = 10  # for each host


class SeatRequest(NamedTuple):
    agent_id: int
    seat: str
    machine: str | None = None  # as its report gives it. None: it only asks for orders
    address: str = ""


def claim_seats(requests: Sequence[SeatRequest]) -> list[bool]:
    """For each request: may its sender use the credential?"""
    with writing(Actor("agent", {})) as write:
        rows = Agent.objects.select_related("host").only(
            "seat", "machine", "seen_at", "claims", "host__name"
        )
        agents = rows.in_bulk({each.agent_id for each in requests})
        for request in sorted(requests, key=lambda each: each.machine is None):
            agent = agents[request.agent_id]
            if not agent.seat:
                give_seat(write, agent, request.seat)
            elif agent.seat != request.seat:
                _contest(write, agent, request)
    return [agents[each.agent_id].seat == each.seat for each in requests]


def _contest(write: Write, agent: Agent, request: SeatRequest) -> None:
    known = next((each for each in agent.claims if each["seat"] == request.seat), None)
    claim = known.copy() if known else _new_claim(write, request)
    # Agents that name no machine may have been upgraded to one that does, just before a reboot.
    if request.machine is not None and agent.machine in ("", request.machine):
        claim["same_machine"] = True
    # A machine is never up twice, so if the holder is heard meanwhile this is an exact copy.
    claim["concurrent"] |= agent.seen_at > claim["since"] + GRACE
    reboot = claim["same_machine"] and not claim["concurrent"]
    if reboot and claim["state"] != "refused" and is_vacant(write, agent):
        give_seat(write, agent, request.seat)
        _record(write, agent, "host.rebooted", "is back after a reboot.")
        return
    if not reboot and claim["state"] == "new" and abs(write.now - claim["since"]) > GRACE:
        claim["state"] = "waiting"
        where = f", at {claim['address']}" if claim["address"] else ""
        news = (
            f"is claimed by another machine{where}. It is refused until an administrator decides."
        )
        _record(write, agent, "host.claimed", news)
    if claim != known:
        agent.claims = [*(each for each in agent.claims if each is not known), claim][-KEPT_CLAIMS:]
        write.update(agent, "claims")


def _new_claim(write: Write, request: SeatRequest) -> RivalMachine:
    return RivalMachine(
        seat=request.seat,
        address=request.address,
        since=write.now,
        same_machine=False,
        concurrent=False,
        state="new",
    )


def _record(write: Write, agent: Agent, event: str, news: str) -> None:
    if agent.host:
        write.record(event, Ref("Host", "", agent.host.name), f"{agent.host.name} {news}")

"""An administrator's answers to hosts that ask for more than they were given: labels that their
join token does not allow, or the identity of another machine."""

from collections.abc import Sequence
from typing import Any

from placement.access.actors import Actor
from placement.errors import Conflict, NotFound
from placement.models import Agent, Role
from placement.models.inventory import RivalMachine
from placement.operations import documents, hosts
from placement.spec.fields import Ref
from placement.store import bulk, seats
from placement.store.documents import Applied
from placement.store.writing import Write, writing


def with_asked_labels(names: Sequence[str]) -> documents.Documents:
    """For `apply` and `preview`. A label that an administrator has set since stays as it is."""

    def build(stored: documents.Lookup) -> Sequence[Any]:
        asked = _asked_labels(names)

        def label(host: dict[str, Any]) -> dict[str, Any]:
            return host | {"labels": asked.get(host["name"], {}) | host.get("labels", {})}

        return hosts.edited(names, label)(stored)

    return build


def answer_labels(
    *, actor: Actor, names: Sequence[str], approve: bool, confirm: str | None = None
) -> Applied:
    event, verb = ("host.approved", "Approved") if approve else ("host.rejected", "Rejected")

    def close(write: Write) -> None:
        for name in (asked := _asked_labels(names)):
            write.record(event, Ref("Host", "", name), f"{verb} the labels that {name} asked for.")
        for chunk in bulk.chunks(asked):
            Agent.objects.filter(host__name__in=chunk).update(asked_labels={})

    actor.require(Role.ADMIN)
    changed = with_asked_labels(names) if approve else hosts.edited(names, dict)
    return documents.apply(actor=actor, documents=changed, confirm=confirm, then=close)


def _asked_labels(names: Sequence[str]) -> dict[str, dict[str, str]]:
    asking, wanted = Agent.of_hosts().exclude(asked_labels={}), set(names)
    rows = bulk.select(asking, "host__name", "asked_labels")
    return {name: labels for name, labels in rows if name in wanted}


def hand_over(*, actor: Actor, name: str, machine: str | None = None) -> None:
    """Let a machine that claims the host act as it. `machine` is needed if there are several."""
    actor.require(Role.ADMIN)
    with writing(actor) as write:
        agent, (claim, *others) = _claims(actor, name, machine)
        if others:
            listed = ", ".join(each["seat"] for each in (claim, *others))
            raise Conflict(f"Several machines claim {name}. Name one of {listed}.")
        if not seats.is_vacant(write, agent):
            raise Conflict(
                f"The present machine of {name} is still reporting, so its instances would run "
                f"twice. Stop its agent, run `berth agent stop` there, and wait "
                f"{seats.SEAT_KEPT:.0f} s."
            )
        seats.give_seat(write, agent, claim["seat"])
        agent.machine = claim["seat"]  # matches no machine, until the new one's first report
        write.update(agent, "machine")
        message = f"Handed {name} over to the machine {_described(claim)}."
        write.record("host.handed_over", Ref("Host", "", name), message)


def refuse_machines(*, actor: Actor, name: str, machine: str | None = None) -> None:
    """They stay refused, and ask for no more attention. Without `machine`: all that claim it."""
    actor.require(Role.ADMIN)
    with writing(actor) as write:
        agent, claims = _claims(actor, name, machine)
        for claim in claims:
            claim["state"] = "refused"
            message = f"Refused {name} to the machine {_described(claim)}."
            write.record("host.refused", Ref("Host", "", name), message)
        write.update(agent, "claims")


def _claims(actor: Actor, name: str, machine: str | None) -> tuple[Agent, list[RivalMachine]]:
    """One that was refused can still be named, so that a mistake can be put right."""
    agent: Agent | None = actor.find(Ref("Host", "", name)).joined
    claims = agent.rivals if agent else []
    if machine:
        claims = [each for each in claims if each["seat"] == machine]
    else:
        claims = [each for each in claims if each["state"] == "waiting"]
    if agent and claims:
        return agent, claims
    if machine:
        raise NotFound(f"The machine {machine} does not claim {name}.")
    raise Conflict(f"No other machine is waiting to become {name}.")


def _described(claim: RivalMachine) -> str:
    return f"at {claim['address']}" if claim["address"] else claim["seat"]

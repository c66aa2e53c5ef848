"""Trading a join token for a host's own credential."""

from collections.abc import Sequence

from django.db.models import Q

from placement.access.actors import Actor, digest, find_token
from placement.agent_api.host_facts import StoredFacts
from placement.agent_api.join_scope import JoinScope
from placement.engine.wording import listed
from placement.errors import Conflict, Forbidden, Refused
from placement.models import Agent, Host, HostGroup, Instance, Role, Token
from placement.spec import limits
from placement.spec.messages import Join
from placement.store import bulk
from placement.store.blocked import served_by, wanting_hosts
from placement.store.writing import Write, writing


def join(requests: Sequence[tuple[str, Join]]) -> list[Refused | None]:
    """Each request is a token's text and a message. Many share one transaction."""
    with writing(Actor("agent", {})) as write:
        waiting = wanting_hosts()
        cached = write.cached() if waiting else None
        batch = _Batch(write, requests)
        outcomes = [batch.admit(text, message) for text, message in requests]
        joined = batch.store()
        if cached and joined:
            for host in Host.rows().filter(name__in=joined):
                document = host.document()
                cached.fleet.put_host(document, host.facts(document))
            write.mark_due(served_by(cached, joined, waiting))
    return outcomes


class _Batch:
    def __init__(self, write: Write, requests: Sequence[tuple[str, Join]]) -> None:
        self.write = write
        self.tokens = {text: find_token(text) for text in {text for text, _ in requests}}
        known = Agent.objects.filter(
            credential_digest__in=[digest(m.credential) for _, m in requests]
        )
        self.holders = dict(known.values_list("credential_digest", "host__name"))
        self.hosts = Host.rows().in_bulk(
            [message.name for _, message in requests], field_name="name"
        )
        self.agents: dict[str, Agent] = {}
        self.scopes = _scopes([token for token in self.tokens.values() if token])

    def admit(self, text: str, message: Join) -> Refused | None:
        credential, token = digest(message.credential), self.tokens[text]
        if self.holders.get(credential) == message.name:
            return None  # the answer was lost, and the token may be spent by now
        if not token or token.role != Role.JOIN:
            return Forbidden("The join token is unknown, expired or revoked.")
        host = self.hosts.get(message.name) or Host(name=message.name, group_id=token.group_id)
        if refusal := self._refusal(token, credential, host, message):
            return refusal
        token.uses += 1
        host.labels, withheld = self.scopes[token.id].grant(host, message.labels)
        host.version = self.write.stamp(Host)
        self.hosts[host.name], self.holders[credential] = host, host.name
        self.agents[host.name] = Agent(
            credential_digest=credential,
            **StoredFacts().updated(message)._asdict(),
            asked_labels=withheld,
            join_token=token,
            joined_at=self.write.moment,
            seen_at=self.write.now,
            orders_version=self.write.stamp(Agent),
        )
        self.write.record(
            "host.joined", host.ref, f"{host.name} joined with the token {token.name}."
        )
        if withheld:
            asked = listed([f"{key}={value}" for key, value in sorted(withheld.items())])
            waiting = f"{host.name} asks for {asked}, which waits for an administrator's approval."
            self.write.record("host.asked", host.ref, waiting)
        return None

    def _refusal(self, token: Token, credential: str, host: Host, message: Join) -> Refused | None:
        if token.max_uses is not None and token.uses >= token.max_uses:
            return Forbidden("The join token has been used up.")
        if credential in self.holders:
            return Conflict("This credential belongs to another host.")
        if host.name in self.agents or host.joined:
            return Conflict(
                f"{host.name} already has an agent. Choose another --name, or have an "
                "administrator dismiss that agent."
            )
        if host.id and (reason := self.scopes[token.id].why_not_as(host)):
            return Conflict(reason)
        if len(message.labels | token.labels | host.labels) > limits.LIST_ITEMS:
            return Conflict(f"A host has at most {limits.LIST_ITEMS:,} labels.")
        return None

    def store(self) -> list[str]:
        """Gives the names of the hosts that joined."""
        if not self.agents:
            return []
        hosts = [self.hosts[name] for name in self.agents]
        known = [host for host in hosts if host.id]
        bulk.update(Host, ["labels", "version"], [(h.labels, h.version, h.id) for h in known])
        Host.objects.bulk_create(host for host in hosts if not host.id)
        for host in hosts:
            self.agents[host.name].host = host
        Agent.objects.bulk_create(self.agents.values())
        Token.objects.bulk_update(filter(None, self.tokens.values()), ["uses"])
        self.write.mark_due(
            Instance.objects.filter(host__in=known).values_list("service_id", flat=True)
        )
        return list(self.agents)


def _scopes(tokens: list[Token]) -> dict[int, JoinScope]:
    named = Q(id__in=[token.group_id for token in tokens if token.group_id])
    groups = [row.document() for row in HostGroup.rows().filter(named | Q(exclusive=True))]
    return {token.id: JoinScope(token, groups) for token in tokens}

"""The filters that depend on a host's agent and on the revision that is to start there."""

from placement.engine.arrays import Ints, count
from placement.engine.placing.failed_hosts import NotFailedOn
from placement.engine.placing.filters import Filter
from placement.engine.placing.grants import Granted
from placement.engine.state.allocated import INSTANCES, NO_PROCESS, processes_of
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.hosts import HostTable
from placement.engine.state.values import Refusal
from placement.engine.wording import listed


def agent_filters(fleet: Fleet, service: StoredService, revision: int) -> list[Filter]:
    """Only those that could refuse a host, which is usually none."""
    if missing := fleet.missing_grants(service, revision):
        return [Granted(fleet.hosts, missing)]
    target, hosts = service.revision(revision), fleet.hosts
    features = service.features(revision)
    filters: list[Filter] = [AgentSupports(hosts, features)] if features else []
    if failed := [
        host for host, number in service.facts.failed_hosts.items() if number == revision
    ]:
        filters.append(NotFailedOn(hosts, failed, revision))
    if target.run and fleet.remember("one project", lambda: count(hosts.serves_one_project)):
        filters.append(OneProject(fleet, service.key.project))
    return filters


class AgentSupports(Filter):
    name, label = "features", "with an agent that supports it"

    def __init__(self, hosts: HostTable, features: frozenset[str]) -> None:
        self.hosts, self.features = hosts, features
        self.passes = hosts.supporting(features)

    def why_not(self, host: int) -> Refusal:
        facts = self.hosts.facts[host]
        lacking = listed(sorted(self.features.difference(facts.features or ())))
        agent = f"its agent, version {facts.version}," if facts.version else "its agent"
        detail = f"{agent} is too old for this revision; upgrade it"
        return Refusal(self.name, f"Agent does not support {lacking}", detail)

    def kinds(self) -> Ints:
        return self.hosts.column("features", lambda _, facts: hash(facts.features), "int64")


class OneProject(Filter):
    """An agent that is not root runs every instance as one user, so none has secrets from the
    others. A project that is on such a host already may go on using it, even beside another."""

    name, label = "isolation", "able to keep its secrets"

    def __init__(self, fleet: Fleet, project: str) -> None:
        total, own, idle = (
            fleet.allocated.reserved(item, len(fleet.hosts))
            for item in (INSTANCES, processes_of(project), NO_PROCESS)
        )
        self.passes = ~fleet.hosts.serves_one_project | (own > 0) | (total == idle)

    def why_not(self, host: int) -> Refusal:
        detail = "its agent is not root, so it serves one project unless it is marked as shared"
        return Refusal(self.name, "Serves another project", detail)

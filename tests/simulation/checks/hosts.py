"""What a host is given, and what follows when it is gone: docs/hosts.md."""

from math import inf

from tests.simulation.checks.at_rest import Rest, could_add_what_it_lacks
from tests.simulation.checks.commits import Commit
from tests.simulation.checks.processes import Delivery
from tests.simulation.checks.ticks import Tick
from tests.simulation.timeline import require


def check_agents_get_only_what_they_support(delivery: Delivery):
    for revision in delivery.orders["revisions"].values():
        supported = "named_ports" in delivery.agent.features or not revision["run"].get("ports")
        require(supported, f"{delivery.agent.name} is too old for {revision['service']}.")


def check_clones_never_get_the_seat(commit: Commit):
    for agent in commit.after.agents.values():
        require(not agent.seat.startswith("clone"), "A clone has taken over a host.")


def check_instances_of_gone_hosts_are_replaced(tick: Tick):
    monitor, stored = tick.monitor, tick.monitor.stored
    gone = {host_id for host_id in stored.hosts if stored.is_gone(host_id)}
    for model in monitor.models(tick.now) if gone else ():
        service, others = model.service, [i for i in model.instances if i.host_id not in gone]
        paced = model.state.rollouts[service.id].waiting_for == "pause"
        calm = (service.due_at or inf) > tick.now and all(map(model.available, others))
        replaced = any(map(model.is_lost, gone))
        # While an agent is asked about a stop, repairs go on and moves wait.
        asking = service.status["message"].startswith(("Asking ", "Fetching "))
        if calm and replaced and not paced and not (asking and len(others) >= model.places):
            require(not could_add_what_it_lacks(model), f"{service.name} waits for a gone host.")


def check_services_that_list_a_deleted_host_say_so(rest: Rest):
    """`check_room_is_used` requires that they are repaired all the same."""
    for model in rest.monitor.models(rest.now):
        if model.lists_a_missing_host and not model.service.deleted:
            says_so = model.service.status["conditions"]["Misconfigured"]["status"]
            require(says_so, f"{model.service.name} lists a deleted host, and does not say so.")


def check_projects_are_kept_apart(commit: Commit):
    before, after = commit.before, commit.after
    for old, new in commit.changed_instances():
        if not old:
            host, service = after.hosts[new.host_id], after.services[new.service_id]
            require(after.is_open_to(host, service), f"{new.name} is in another's exclusive group.")
            projects = after.projects_on(host)
            joins_another = len(projects) > 1 and not projects <= before.projects_on(host)
            apart = not (joins_another and after.serves_one_project(host))
            require(apart, f"{host.name} serves a second project without root.")


def check_stopping_a_whole_service_needs_confirmation(commit: Commit):
    """A budget may keep the last instances running, and then nobody needs to be asked."""
    monitor, before, after = commit.monitor, commit.before, commit.after
    if monitor.request.operation:
        monitor.stopped_unasked = set() if monitor.request.confirmed else _to_stop(before, after)
    for service in map(after.services.get, monitor.stopped_unasked & after.services.keys()):
        goals = {each.goal for each in after.of(service)}
        down = "halt" in goals and "run" not in goals
        require(not down, f"All of {service.name} is stopped, and nobody was asked.")


def _to_stop(before, after):
    """The services whose last running instances this change asks to stop."""
    stopped = {host.id for host in after.hosts.values() if host.halt}
    newly = {host_id for host_id in stopped if not before.hosts[host_id].halt}
    found = set()
    for service in after.services.values():
        hosts = {each.host_id for each in after.of(service) if each.goal == "run"}
        if hosts & newly and hosts <= stopped and after.revisions[service.id, service.revision].run:
            found.add(service.id)
    return found

"""A secret's old value, and a revoked grant, stay away: docs/secrets.md."""

from tests.simulation.checks.commits import Commit
from tests.simulation.checks.passes import is_paced
from tests.simulation.checks.processes import Delivery
from tests.simulation.timeline import require


def check_old_secrets_do_not_return_quietly(commit: Commit):
    after = commit.after
    for row in commit.new_starts():
        service = after.services[row.service_id]
        says_so = service.status.get("conditions", {}).get("OldSecret", {}).get("status")
        # Until a new value has passed its steps, repair and scaling start the last good revision.
        # Without one, they start the newest that still runs.
        older = {each.revision for each in commit.before.of(service)} - {service.revision}
        old = service.last_good or max(older, default=None)
        on_trial = is_paced(after.rollouts[service.id]) and row.revision == old
        for name, number in after.revisions[service.id, row.revision].secrets.items():
            stale = number < commit.monitor.newest_secrets[service.id, name]
            require(not stale or says_so or on_trial, f"{row.name} starts with an old {name}.")


def check_pinned_secrets_exist(commit: Commit):
    after = commit.after
    for service in after.services.values():
        numbers = {each.revision for each in after.of(service) if each.goal != "remove"}
        for number in (
            () if service.deleted else {service.revision, service.last_good, *numbers} - {None}
        ):
            for name, pinned in after.revisions[service.id, number].secrets.items():
                exists = after.has_secret(service.project_id, name, pinned)
                require(exists, f"Revision {number} of {service.name} has lost the secret {name}.")


def check_orders_hold_their_secrets(delivery: Delivery):
    for revision in delivery.orders["revisions"].values():
        for setting in revision["run"]["env"].values():
            held = isinstance(setting, str) or setting["secret"] in revision["secrets"]
            require(held, f"{delivery.agent.name} is not given a secret of {revision['service']}.")


def check_nothing_starts_without_its_grant(commit: Commit):
    after = commit.after
    for row in commit.new_starts():
        project = after.projects[after.services[row.service_id].project_id]
        run = after.revisions[row.service_id, row.revision].run
        granted = not (run and run.get("root")) or "root" in project.grants
        require(granted, f"{row.name} starts as root without the grant.")

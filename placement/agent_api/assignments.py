"""What each host should run, in the words of docs/agent-protocol.md."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import BooleanField, ExpressionWrapper, F, Q

from placement.agent_api import ordered_revisions
from placement.agent_api.data_orders import add_data_orders, moved_away
from placement.agent_api.patch_orders import add_patch_orders
from placement.agent_api.streams import add_stream_orders
from placement.agent_api.tasks import ordered_tasks
from placement.models import Agent, Installation, Instance
from placement.store.cache import one_state
from placement.store.project_folders import ProjectFolders
from placement.store.queries import Objects, Rows

Orders = dict[str, Any]

# A new revision's download is tried until its rollout's deadline. The last good revision has no
# deadline, so downloads that keep failing count as failures, and the instance can get another host.
FETCH_TIMEOUT = 60.0
_FETCH_MAY_FAIL = ExpressionWrapper(
    Q(revision=F("service__last_good"), state__in=["pending", "fetching", "failed"]), BooleanField()
)

_installation = Objects(Installation, Installation.objects.all)
_agents = Rows(
    lambda ids: Agent.objects.filter(id__in=ids),
    *("id", "host_id", "orders_version", "evicting", "strays"),
)
_instances = Rows(
    # An instance whose stop is held is left out, and so goes on running.
    lambda hosts: (
        Instance.objects.filter(host_id__in=hosts, unlisted_in=None)
        .exclude(start="")
        .order_by("id")
    ),
    *("host_id", "service_id", "revision", "ask__revision", "ask__token"),
    *("service__version", "name", "previous", "start", "goal", "logtail__id", _FETCH_MAY_FAIL),
)


def orders_for(agent_ids: Collection[int]) -> dict[int, Orders]:
    with one_state():
        (installation,), found = _installation(), _agents(agent_ids)
        restored, changed = installation.restored, installation.changed
        # A restored database may be behind the hosts, so it orders nothing until it is released.
        host_ids = [] if restored else [row[1] for row in found if row[1]]
        by_host = _host_orders(installation, host_ids)
        if "KeptData" in changed:
            add_data_orders(by_host, host_ids)
        if "HostTurn" in changed:
            add_patch_orders(by_host, host_ids)
        if "Stream" in changed:
            add_stream_orders(by_host, host_ids)
    answers = {}
    for agent_id, host_id, version, stopping_strays, strays in found:
        orders = by_host[host_id]
        if strays and (stopping_strays or (host_id and not restored and "KeptData" in changed)):
            names = set(strays) if stopping_strays else moved_away(host_id, strays)
            unwanted = sorted(names - {entry["instance"] for entry in orders["run"]})
            orders["stop"] += [{"instance": name, "start": strays[name][0]} for name in unwanted]
        dismissed = host_id is None and not restored
        answers[agent_id] = orders | {
            "server": installation.identity.hex,
            "version": version,
            "dismissed": dismissed,
        }
    return answers


def _host_orders(installation: Installation, host_ids: list[int]) -> dict[int | None, Orders]:
    folders = ProjectFolders(installation.changed)

    def in_its_folder(revision: Orders) -> Orders:
        """Agents name folders and users after `project`, so older ones keep namesakes apart too."""
        if (folder := folders.folder_of(revision["project"])) == revision["project"]:
            return revision
        return revision | {"project": folder, "project_name": revision["project"]}

    instances = _instances(host_ids)
    wanted = {(row[1], number): row[5] for row in instances for number in row[2:4] if number}
    revisions = {
        key: in_its_folder(revision)
        for key, revision in ordered_revisions.of_services(installation, wanted).items()
    }
    orders: dict[int | None, Orders] = defaultdict(
        lambda: {"run": [], "stop": [], "releases": [], "revisions": {}}
    )

    def named(host: int, service: int, number: int) -> str:
        orders[host]["revisions"][name := f"{service}.{number}"] = revisions[service, number]
        return name

    for row in instances:
        host, service, number, fetch, token, _, name, previous, start, goal, tail, timed = row
        revision = revisions[service, number]
        project = revision.get("project_name") or revision["project"]
        entry = {"instance": f"{project}/{name}", "start": start}
        if goal == "run" and revision["run"]:
            ask = token and {
                "id": token,
                "revision": fetch and named(host, service, fetch),
                "stop": True,
            }
            entry.update(revision=named(host, service, number), ask=ask, tail=bool(tail))
            if timed:
                entry["fetch_timeout"] = FETCH_TIMEOUT
            orders[host]["run"].append(entry)
        elif revision["run"] or previous:
            orders[host]["stop"].append(entry)
    for task, row in ordered_tasks(host_ids):
        revision = in_its_folder(ordered_revisions.of_task(task, row))
        orders[task.host_id]["releases"].append(task.order)
        orders[task.host_id]["revisions"][task.order["revision"]] = revision
    return orders

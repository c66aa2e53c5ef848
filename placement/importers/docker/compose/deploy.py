"""A Compose service's `deploy`: how many run, where, and how they are updated."""

import re

from placement.importers.batch import given
from placement.importers.defaults import BUDGET, DOCUMENT, defaults_of
from placement.importers.docker.commands import seconds
from placement.importers.docker.containers import Container
from placement.importers.fields import Fields

CONSTRAINT = re.compile(r"node\.(hostname|labels\.[\w./-]+) ?(==|!=) ?([\w.-]+)")


def read_deploy(container: Container) -> None:
    settings = container.settings
    deploy = settings.part("deploy")
    counts = [deploy.integer("replicas"), settings.integer("scale"), 1]
    is_global = deploy.choice("mode", "replicated", "global") == "global"
    container.count = None if is_global else next(each for each in counts if each is not None)
    container.defaults |= defaults_of(DOCUMENT, count=counts[:2] == [None, None])
    deploy.note("rollback_config", "endpoint_mode")
    _read_placement(container, deploy.part("placement"))
    _read_update(container, deploy.part("update_config"))
    policy = deploy.part("restart_policy")
    policy.skip()
    restart = settings.text("restart") or policy.text("condition") or ("any" if policy else "no")
    if restart not in ("always", "unless-stopped", "any"):
        why = "Berth restarts a service whenever it exits, also one that Compose would not."
        settings.batch.note(settings.source, "restart", why)


def _read_placement(container: Container, placement: Fields) -> None:
    hosts, selector = [], []
    for text in placement.texts("constraints"):
        found = CONSTRAINT.fullmatch(text.strip())
        if found and found[1] != "hostname":
            operator = "=" if found[2] == "==" else "!="
            selector.append(f"{found[1].removeprefix('labels.')}{operator}{found[3]}")
        elif found and found[2] == "==":
            hosts.append(found[3])
        elif "".join(text.split()) != "node.platform.os==linux":
            harm = f"The service could run on a host that fails {text[:100]}."
            placement.refuse("constraints", harm, re.split("[ =!]", text.strip())[0])
    for preference in placement.parts("preferences"):
        preference.note("spread", why="Not imported: Berth's `spread` is a rule, not a preference.")
    container.placement = given(
        hosts=hosts,
        selector=",".join(selector) or None,
        max_per_host=placement.integer("max_replicas_per_node") or None,
    )


def _read_update(container: Container, update: Fields) -> None:
    container.starts_first = update.choice("order", "stop-first", "start-first") == "start-first"
    parallelism = update.integer("parallelism")
    if parallelism is None and not update.has("order"):
        container.defaults |= BUDGET
    update.note("max_failure_ratio")
    action = update.choice("failure_action", "rollback", "pause", "continue")
    if action == "continue":
        update.note("failure_action", why="Berth rolls a failed update back.")
    container.rollout = given(
        at_once="100%" if parallelism == 0 else parallelism,
        pause=seconds(update, "delay"),
        min_ready=seconds(update, "monitor"),
        on_failure=("pause" if action == "pause" else "rollback")
        if update.has("failure_action")
        else None,
    )

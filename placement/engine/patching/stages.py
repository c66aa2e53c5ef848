"""The stages that each host of a host rollout goes through, and its state in each."""

from dataclasses import replace
from typing import NamedTuple

from placement.engine.admission.merging import with_fields
from placement.engine.rollout.states import Labelled
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import HostFacts
from placement.spec.patching import HostRolloutRequest


class Stage(Labelled):
    PENDING = "pending", "Pending", "quiet"
    DRAINING = "draining", "Draining", "accent"
    STOPPING = "stopping", "Stopping", "accent"
    COMMAND = "command", "Running the command", "warn"
    REBOOT = "reboot", "Rebooting", "warn"
    UPGRADE = "upgrade", "Upgrading its agent", "warn"
    CHECKING = "checking", "Checking health", "accent"
    DONE = "done", "Done", "good"
    FAILED = "failed", "Failed", "bad"
    SKIPPED = "skipped", "Skipped", "quiet"


EMPTYING = (Stage.DRAINING, Stage.STOPPING)
# The stages that the host's agent carries out, with the feature that it needs for each.
ORDERED = {Stage.COMMAND: "host_commands", Stage.REBOOT: "reboot", Stage.UPGRADE: "self_upgrade"}
OUT_OF_SERVICE = (*EMPTYING, Stage.COMMAND, Stage.REBOOT)
UNDER_WAY = (*EMPTYING, *ORDERED, Stage.CHECKING)
LACKING = {
    Stage.COMMAND: "Its agent is too old to run commands. Run the install command on it again.",
    Stage.REBOOT: "Its agent may not reboot it: only one that `berth agent install` set up does.",
    Stage.UPGRADE: "Its agent cannot upgrade itself. Run the install command on it again.",
}


class Former(NamedTuple):
    """A host's state before its turn, which it gets back afterwards."""

    state: str = "active"
    halt: bool = False


def stages_of(request: HostRolloutRequest) -> list[Stage]:
    """In order, for a host on which nothing fails."""
    wanted = {
        Stage.PENDING: True,
        Stage.DRAINING: request.stops_instances,
        Stage.STOPPING: request.stops_instances,
        Stage.COMMAND: request.command,
        Stage.REBOOT: request.reboot,
        Stage.UPGRADE: request.upgrade_agent,
        Stage.CHECKING: True,
        Stage.DONE: True,
    }
    return [stage for stage, asked in wanted.items() if asked]


def why_unable(facts: HostFacts, stages: list[Stage]) -> str:
    """Why a host's agent would not carry these stages out, or nothing."""
    if not facts.agent:
        return "It has no agent."
    if facts.features is None:
        return ""
    if "refuses_host_commands" in facts.features:
        return "Its owner refuses host commands."
    for stage, feature in ORDERED.items():
        if feature not in facts.features and stage in stages:
            return LACKING[stage]
    return ""


def former_of(fleet: Fleet, name: str) -> Former:
    host = fleet.hosts.documents[fleet.hosts.slots[name]]
    return Former(host.state or "active", fleet.host_facts(name).halt)


def enter(fleet: Fleet, name: str, stage: Stage, former: Former) -> bool:
    """Give a host the state that goes with a stage. Says whether that changed anything."""
    if (slot := fleet.hosts.find(name)) is None:
        return False
    host, facts = fleet.hosts.documents[slot], fleet.hosts.facts[slot]
    state, halt = former if facts.patching else former_of(fleet, name)
    if stage is Stage.DRAINING and state != "maintenance":
        state = "draining"
    elif stage in OUT_OF_SERVICE and stage is not Stage.DRAINING:
        state, halt = "maintenance", True
    elif stage is Stage.FAILED and state == "active":
        state = "cordoned"  # what was stopped there starts again, but nothing new is placed
    patching = stage in OUT_OF_SERVICE
    if (state, halt, patching) == (host.state, facts.halt, facts.patching):
        return False
    fleet.put_host(with_fields(host, state=state), replace(facts, halt=halt, patching=patching))
    return True

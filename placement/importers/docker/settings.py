"""A container's user, limits and stopping, and the settings of Docker that Berth lacks."""

import posixpath
import re

from placement.importers.batch import Plain, given
from placement.importers.capabilities import DROPPED, KEPT, capability_names
from placement.importers.docker.commands import seconds
from placement.importers.fields import Fields
from placement.spec.units import format_quantity

BYTES = re.compile(r"([0-9]{1,19}(?:\.[0-9]{1,9})?) ?([kmgt]?)i?b?", re.IGNORECASE)
NOTED = (
    *("logging", "pull_policy", "platform", "init", "tty", "stdin_open", "ulimits", "develop"),
    *("domainname", "annotations", "attach", "cpu_shares", "memswap_limit", "mem_swappiness"),
    "oom_score_adj",
)
HARMS = {
    "network_mode": "The container would have a network of its own.",
    "extra_hosts": "The container would not know these host names.",
    "external_links": "The container would not know these containers' names.",
    "dns": "The container would use the host's name servers.",
    "devices": "The container would not have these devices.",
    "gpus": "The container would have no GPU.",
    "sysctls": "These kernel parameters would not be set.",
    "group_add": "The container would not be a member of these groups.",
    "pid": "The container would see only its own processes.",
    "ipc": "The container would share no memory with others.",
    "volumes_from": "The container would not have the other container's volumes.",
    "post_start": "This would not run after the container starts.",
    "pre_stop": "This would not run before the container stops.",
}


def settings_as_run(settings: Fields) -> Plain:
    _check_privileges(settings)
    settings.note(*NOTED)
    if settings.text("network_mode") in ("bridge", "default"):
        settings.values.pop("network_mode")
    for name, harm in HARMS.items():
        if settings.has(name):
            settings.refuse(name, harm)
    signal = (settings.text("stop_signal") or "").upper().removeprefix("SIG")
    stop = given(signal=signal or None, timeout=seconds(settings, "stop_grace_period"))
    return given(
        user=settings.text("user") or None,
        working_dir=_working_dir(settings),
        read_only=settings.flag("read_only"),
        stop=stop,
    )


def _working_dir(settings: Fields) -> str | None:
    folder = settings.text("working_dir") or ""
    if folder.startswith("/"):
        return posixpath.normpath(folder)
    if folder:
        harm = "Is not an absolute path, so the container would start in its image's folder."
        settings.refuse("working_dir", harm)
    return None


def limits_and_resources(settings: Fields) -> tuple[Plain, Plain]:
    """What is not reserved is reserved up to its limit, as Kubernetes does."""
    resources = settings.part("deploy").part("resources")
    most, least = resources.part("limits"), resources.part("reservations")
    if least.has("devices"):
        least.refuse("devices", HARMS["gpus"], "gpus")
    limits = _amounts(settings, "cpus", "mem_limit") | _amounts(most, "cpus", "memory")
    reserved = _amounts(settings, "", "mem_reservation") | _amounts(least, "cpus", "memory")
    processes = max(most.integer("pids") or 0, settings.integer("pids_limit") or 0)
    return limits | given(processes=processes or None), limits | reserved


def _amounts(holder: Fields, cpu: str, memory: str) -> Plain:
    """Zero means no limit. Docker's units are powers of 1024, so 512m is 512Mi."""
    cores, text = holder.text(cpu) or "0", holder.text(memory) or "0"
    size = BYTES.fullmatch(text) or holder.fail(memory, "Is not a size such as 512m or 2g.")
    amount = int(float(size[1]) * 1024 ** " kmgt".index(size[2].lower() or " "))
    return given(
        cpu=cores if cores.strip("0.") else None,
        memory=format_quantity("memory", amount) if amount else None,
    )


def _check_privileges(settings: Fields) -> None:
    if settings.flag("privileged"):
        harm = "The container would not have the host's devices and privileges."
        settings.refuse("privileged", harm)
    added, dropped = (capability_names(settings.texts(name)) for name in ("cap_add", "cap_drop"))
    if added - KEPT:
        settings.refuse("cap_add", "The container would not have these capabilities.")
    is_root = (settings.text("user") or "0").partition(":")[0] in ("0", "root")
    if is_root and dropped - DROPPED:
        settings.refuse("cap_drop", "As root, the container would keep these capabilities.")
    if any(not each.startswith("no-new-privileges") for each in settings.texts("security_opt")):
        settings.refuse("security_opt", "The container would have the engine's default profiles.")

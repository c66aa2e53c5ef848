"""Having systemd run the agent."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from .bundle import zipapp_bytes
from .control.identity import Options, load_or_join
from .patching.features import record_choice
from .system.files import replace_file
from .system.folder import Folder
from .units import AGENT, INSTANCES, unit_files
from .values import Fatal

# The variables of the installing shell that the agent keeps.
_KEPT = re.compile(
    r"(https?|no)_proxy|(HTTPS?|NO)_PROXY|SSL_CERT_(FILE|DIR)|BERTH_CONTAINER_ENGINE"
    r"|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS_VERIFY)|CONTAINERS_(\w+_)?CONF"
)


async def install(
    folder: Folder, options: Options, unit_folder: Path, *, start: bool, host_commands: str | None
) -> None:
    """Run again, it upgrades the agent, and the instances keep running."""
    unit, program = unit_folder / AGENT, folder.program
    if start and not (shutil.which("systemctl") and Path("/run/systemd/system").is_dir()):
        raise Fatal(
            "systemd is not running here. Run the agent without `install`, or add --no-start."
        )
    unit_folder.mkdir(parents=True, exist_ok=True)
    if not os.access(unit_folder, os.W_OK):
        raise Fatal(f"Cannot write to {unit_folder}. Run this as root.")
    upgrading = start and unit.exists()
    if upgrading:
        _systemctl("stop", AGENT)
    try:
        folder.lock()
        record_choice(folder, host_commands)
        await load_or_join(folder, options)
        replace_file(program, zipapp_bytes())
        # Not a virtual environment's Python, which may be gone tomorrow. All else is remembered.
        python = (
            os.path.realpath(sys.executable) if sys.prefix != sys.base_prefix else sys.executable
        )
        _keep_environment(folder.path / "environment")
        command = [python, "-I", str(program)]
        for name, text in unit_files(command, folder.path, ":".join(os.get_exec_path())).items():
            (unit_folder / name).parent.mkdir(exist_ok=True)
            replace_file(unit_folder / name, os.fsencode(text))
        folder.unlock()
    except (Fatal, OSError):
        if upgrading:
            _systemctl("start", AGENT)
        raise
    if start:
        if unit_folder.resolve() != Path("/etc/systemd/system"):
            _systemctl("link", str(unit.with_name(INSTANCES).resolve()))
        _systemctl("daemon-reload")
        _systemctl("enable", "--now", str(unit.resolve()))
    print(f"{'Started' if start else 'Wrote'} {unit}", file=sys.stderr)


def _keep_environment(path: Path) -> None:
    """What an earlier install kept stays, unless it is set again. An empty value removes it.

    It is not in the unit, which every user may read, since a proxy's URL may hold a password.
    """
    given = {name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)}
    replaced = {name.lower() for name in given}
    lines = path.read_text().splitlines() if path.exists() else []
    lines = [line for line in lines if line.partition("=")[0].lower() not in replaced]
    for name, value in given.items():
        escaped = re.sub(r'(["\\`$])', r"\\\1", " ".join(value.splitlines()))
        lines += [f'{name}="{escaped}"'] if value else []
    replace_file(path, os.fsencode("".join(f"{line}\n" for line in lines)), mode=0o600)


def _systemctl(*arguments: str) -> None:
    done = subprocess.run(["systemctl", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise Fatal(f"systemctl {arguments[0]} failed: {done.stderr.strip()}")

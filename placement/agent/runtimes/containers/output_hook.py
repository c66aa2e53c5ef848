"""Letting a container in a user namespace open /dev/stdout and /dev/stderr, as nginx's image does.

Podman's pipes belong to the host's root, and runc leaves them so. This hook runs once the
container's process exists, and before its program does.
"""

from __future__ import annotations

import os
from pathlib import Path

from ...system.files import write_json

# Naming one folder of hooks turns these off, so they are named too.
_USUAL_FOLDERS = ("/usr/share/containers/oci/hooks.d", "/etc/containers/oci/hooks.d")
# A hook reads the container's state, as JSON, from its standard input.
_SCRIPT = r"""
pid=$(sed -n 's/.*"pid": *\([0-9][0-9]*\).*/\1/p')
for pipe in "/proc/$pid/fd/1" "/proc/$pid/fd/2"; do [ ! -p "$pipe" ] || chmod a+w "$pipe"; done
"""
_HOOK = {
    "version": "1.0.0",
    "hook": {"path": "/bin/sh", "args": ["sh", "-c", _SCRIPT], "env": [f"PATH={os.defpath}"]},
    "when": {"always": True},
    "stages": ["prestart"],
}


def hook_options(folder: Path) -> list[str]:
    """Writes the hook into `folder`, and gives the options that go before podman's `run`."""
    folder.mkdir(0o700, exist_ok=True)
    write_json(folder / "berth-output.json", _HOOK, durable=False)
    return [f"--hooks-dir={each}" for each in (*filter(os.path.isdir, _USUAL_FOLDERS), folder)]

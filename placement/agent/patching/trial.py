"""What the old agent's process runs while the new agent is on trial.

The new agent adopts the instances, and exits with PASSED once it has taken orders and reported.
Only then does it replace the old program, so a crash or a power cut always leaves one that works.
"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from ..system import linux
from ..system.files import replace_file, write_json
from ..values import describe_exit

PASSED = 42  # not 0, with which an agent also answers a request to stop


def main() -> None:
    program, candidate, seconds, *options = sys.argv[1:]
    home = Path(candidate).parent
    try:
        if problem := _try(candidate, float(seconds), options, home / "output"):
            write_json(home / "begun.json", {"problem": problem})
        else:
            replace_file(Path(program), Path(candidate).read_bytes(), os.stat(program).st_mode)
    finally:
        os.execv(sys.executable, [sys.executable, "-I", program, *options])


def _try(candidate: str, seconds: float, options: list[str], log: Path) -> str:
    with log.open("wb") as output:
        try:
            status = subprocess.run(
                [sys.executable, "-I", candidate, "--trial", *options],
                stdout=output,
                stderr=output,
                timeout=seconds,
                preexec_fn=linux.die_with_parent,
            ).returncode
        except subprocess.TimeoutExpired:
            return f"did not report within {seconds:.0f}s"
    if status != PASSED:
        return f"{describe_exit(status)} before it had reported"
    log.unlink()
    return ""

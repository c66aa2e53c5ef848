"""The agent's command line."""

from __future__ import annotations

import argparse
import os
from pathlib import Path


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    command = argv[0] if argv[:1] in (["install"], ["stop"]) else "run"
    descriptions = {
        "run": "Join this machine as a host, and run its instances. Also: `install`, `stop`.",
        "install": "Join this machine as a host, and have systemd run the agent from now on.",
        "stop": "Stop the instances of an agent that is not running. Its next start restarts them.",
    }
    name = "berth agent" if command == "run" else f"berth agent {command}"
    parser = argparse.ArgumentParser(name, description=descriptions[command])
    parser.set_defaults(command=command)
    add = parser.add_argument
    if command == "stop":
        add("--timeout", type=float, metavar="SECONDS", help="before KILL (default: their own)")
        add("--unlist", action="store_true", help="tell the server first, and keep each stop.delay")
    else:
        _add_joining(parser)
    add("--data", type=Path, default=_default_folder(), metavar="DIR", help="default: %(default)s")
    if command == "run":
        add("--trial", action="store_true", help=argparse.SUPPRESS)  # see patching/trial.py
    if command == "install":
        units = Path("/etc/systemd/system")
        add("--unit-dir", type=Path, default=units, metavar="DIR", help="default: %(default)s")
        add("--no-start", action="store_true", help="write the unit, and leave systemd alone")
    words = list(argv if command == "run" else argv[1:])
    if "--join" in words[:-1]:  # a token may begin with a dash
        at = words.index("--join")
        words[at : at + 2] = [f"--join={words[at + 1]}"]
    return parser.parse_args(words)


def _add_joining(parser: argparse.ArgumentParser) -> None:
    add, environment = parser.add_argument, os.environ.get
    add("--server", default=environment("BERTH_URL"), metavar="URL", help="or BERTH_URL")
    token = environment("BERTH_JOIN_TOKEN")
    add("--join", default=token, metavar="TOKEN", help="or BERTH_JOIN_TOKEN; ignored once joined")
    add("--name", help="default: the machine's host name")
    add("--address", help="where others reach its instances (default: what reaches the server)")
    add("--label", type=_label, action="append", default=[], metavar="K=V", help="may be repeated")
    add("--insecure", action="store_true", help="allow plain HTTP and unverified TLS")
    add("--ca-file", type=os.path.abspath, metavar="FILE", help="also trust these certificates")
    add(
        "--host-commands",
        choices=["allow", "refuse"],
        help="of administrators, with reboots and upgrades (default: as before, at first allow)",
    )


def _label(text: str) -> tuple[str, str]:
    key, _, value = text.partition("=")
    if not key.strip():
        raise argparse.ArgumentTypeError("give a label such as zone=a")
    return key.strip(), value.strip()


def _default_folder() -> Path:
    if os.geteuid() == 0:
        return Path("/var/lib/berth-agent")
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "berth-agent"

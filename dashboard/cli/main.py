"""The `berth` command. It imports only what the command that was asked for needs."""

import gc
import sys

from dashboard.cli.delegated import SERVER_COMMANDS


def main(argv: list[str] | None = None) -> int:
    """Gives the exit status."""
    words = sys.argv[1:] if argv is None else argv
    command = words[0] if words else ""
    if command == "agent":
        from placement.agent.main import main as run_agent

        return run_agent(words[1:])
    # By default, collections take an eighth of a server's start, or of reading a large file.
    gc.set_threshold(50_000, 20, 20)
    if command in SERVER_COMMANDS:
        from dashboard.management.launch import launch

        launch(["berth", command.replace("-", "_"), *words[1:]])
        return 0
    from dashboard.cli.commands import run

    return run(words)

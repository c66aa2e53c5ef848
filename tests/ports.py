"""Ports that stay free until a test's program listens on them."""

import functools
import itertools
import socket

# Below the agents' `auto` ports, and below those that Linux gives to any program at any moment.
PORTS = range(10_000, 18_000)
BLOCK = 200


@functools.cache
def _own_block():
    """The ports of this process, and the socket whose name keeps other processes off them."""
    claim = socket.socket(socket.AF_UNIX)
    for first in PORTS[::BLOCK]:
        try:
            claim.bind(f"\0berth-test-ports-{first}")
        except OSError:
            continue
        return itertools.cycle(range(first, first + BLOCK)), claim
    raise OSError("Other test runs hold every block of ports")


def free_port():
    ports, _ = _own_block()
    for port in itertools.islice(ports, BLOCK):
        with socket.socket() as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                trial.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise OSError("Every port of this process's block is in use")

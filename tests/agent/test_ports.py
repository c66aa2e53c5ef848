import socket

import pytest

from placement.agent.system import addresses, ports


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2", "::1"])
@pytest.mark.parametrize("reuse", [True, False])
def test_only_a_listener_holds_a_port(address, reuse):
    with socket.socket(addresses.family_of(address)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
        try:
            listener.bind((address, 0))
        except OSError:
            pytest.skip(f"this machine has no {address}")
        listener.listen()
        port = listener.getsockname()[1]
        assert not ports.can_listen(port)
        with socket.create_connection((address, port)):
            listener.accept()[0].close()  # the side that closes first lingers in TIME_WAIT

    assert ports.can_listen(port)

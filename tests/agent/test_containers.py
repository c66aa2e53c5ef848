"""What needs no engine. `tests/containers` has the rest."""

import os
import signal

import pytest

from placement.agent.runtimes.containers.arguments import split_environment
from placement.agent.runtimes.containers.owners import resolve_user
from placement.agent.system.processes import signal_number
from placement.agent.values import Failure
from tests.agent.harness import revision

FILES = {"/etc/passwd": "app:x:1000:50::/:/bin/sh\n", "/etc/group": "staff:x:60:\n"}


def test_a_host_without_the_engine_says_so(server, make_agent):
    make_agent(env={**os.environ, "BERTH_CONTAINER_ENGINE": "absent-engine"}).start()

    server.run(revision(image="app:1"))

    assert "it has no absent-engine" in server.failed()["message"]


@pytest.mark.parametrize("name", ["LD_PRELOAD", "DOCKER_HOST", "PATH", "https_proxy"])
def test_an_instances_variables_cannot_steer_the_engine(name):
    assert split_environment({name: "x"}) == (f"{name}=x\n", {})
    with pytest.raises(Failure, match="one short line"):
        split_environment({name: "x\n"})


@pytest.mark.parametrize(
    ("user", "ids"),
    [
        ("", (0, 0)),
        ("app", (1000, 50)),
        ("1000", (1000, 50)),
        ("7", (7, 0)),
        ("7:8", (7, 8)),
        ("app:staff", (1000, 60)),
    ],
)
def test_the_ids_of_an_images_user(user, ids):
    assert resolve_user(user, FILES.get) == ids


@pytest.mark.parametrize("user", ["nobody", "app:nobody"])
def test_a_user_that_the_image_lacks(user):
    with pytest.raises(Failure, match=r"has no (user|group) nobody"):
        resolve_user(user, FILES.get)


@pytest.mark.parametrize(
    ("name", "number"), [("SIGQUIT", 3), ("quit", 3), ("3", 3), ("SIGRTMIN+3", signal.SIGRTMIN + 3)]
)
def test_the_spellings_of_a_stop_signal(name, number):
    assert signal_number(name) == number

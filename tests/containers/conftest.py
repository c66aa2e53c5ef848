import os

import pytest

from tests.agent.conftest import make_agent, server  # noqa: F401
from tests.agent.harness import AGENT
from tests.containers import images
from tests.containers.engines import ADDRESS, PROGRAMS, Engines
from tests.containers.helpers import PATIENCE
from tests.programs import need


@pytest.fixture(scope="module")
def engines():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the engines need root")
    for program in PROGRAMS:
        need(program)
    with Engines() as started:
        yield started


@pytest.fixture(params=["docker", "podman"])
def engine(request, engines):
    return getattr(engines, request.param)


@pytest.fixture
def start_agent(engines, server, make_agent):  # noqa: F811
    until, agents = server.until, []
    server.until = lambda find, timeout=PATIENCE: until(find, timeout)

    def start(engine, program=AGENT, **env):
        agent = make_agent(program=program, env=os.environ | engine.env | env)
        agents.append(agent)
        return agent.start(*agent.joining(), "--address", ADDRESS)

    yield start
    for agent in agents:
        agent.kill()
    engines.docker.clear()
    engines.podman.clear()


@pytest.fixture
def agent(start_agent, engine):
    return start_agent(engine, http_proxy="http://user:proxy-password@127.0.0.1:1")


@pytest.fixture(scope="module")
def site(engines):
    return images.website("site:1")

import pytest

from placement.agent.version import FEATURES
from placement.spec.documents import parse_value
from placement.spec.errors import Invalid
from placement.spec.run import Run

APP, GRPC = {"command": ["app"], "port": "auto"}, {"grpc": True}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"health": GRPC | {"tcp": True}}, "Give one of http, tcp, grpc and command."),
        ({"health": {"tcp": True, "grpc_service": "cart"}}, "Only used with grpc."),
        ({"health": GRPC | {"grpc_service": "a b"}}, "give a name such as shop.v1.Cart"),
        ({"health": GRPC | {"headers": {"X-Key": "k"}}}, "Only used with http."),
        ({"health": {"tcp": True, "tls": True}}, "Only used with http or grpc."),
        ({"health": GRPC, "port": None}, "This check needs a port."),
    ],
)
def test_refused(fields, message):
    with pytest.raises(Invalid, match=message):
        parse_value(Run, APP | fields)


@pytest.mark.parametrize("name", ["health", "liveness", "active"])
def test_a_grpc_check_needs_an_agent_that_supports_it(name):
    assert "grpc_checks" in parse_value(Run, APP | {name: GRPC}).features & set(FEATURES)


@pytest.mark.parametrize("name", ["health", "liveness", "active"])
def test_other_checks_are_stored_and_ordered_without_the_fields_of_grpc(name):
    run = parse_value(Run, APP | {name: {"tcp": True}})

    assert run.plain() == APP | {name: {"tcp": True}}
    assert "grpc" not in f"{run.for_agents(exposed=False)} {run.features}"

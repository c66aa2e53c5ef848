"""A password that is stored as a Secret, and that the files spell out elsewhere too."""

import pytest

from placement.importers.repeated_secrets import IN_COMMAND
from tests.importers.helpers import deployment, imported, project


def from_compose(password, words):
    web = {"image": "a", "environment": {"PASSWORD": password}}
    web["healthcheck"] = {"test": ["CMD", *words]}
    documents, notes = project({"compose.yaml": {"services": {"web": web}}})
    return documents["web"]["run"]["health"]["command"], notes


def from_kubernetes(password, words):
    container = {"env": [{"name": "PASSWORD", "value": password}]}
    container["readinessProbe"] = {"exec": {"command": words}}
    result = imported(deployment(container=container))
    return result.documents[0]["run"]["health"]["command"], str(result.notes)


@pytest.mark.parametrize("translate", [from_compose, from_kubernetes])
@pytest.mark.parametrize(
    ("password", "words"),
    [
        pytest.param("root", ["mysqladmin", "-u", "root", "-p{}"], id="-p, and a user alike"),
        pytest.param("a&b c", ["mysqladmin", "-p{}"], id="with a shell's operator"),
        pytest.param("sesame", ["redis-cli", "-a", "{}", "ping"], id="-a"),
        pytest.param("sesame", ["sh", "-c", "redis-cli -a '{}' ping"], id="-a in a script"),
        pytest.param("sesame", ["sh", "-c", "check --password={}"], id="an option in a script"),
        pytest.param("hunter2x", ["sh", "-c", "mc alias set s3 admin {}; mc ls"], id="on its own"),
        pytest.param("hunter2x", ["curl", "-u", "admin:{}"], id="after a user"),
        pytest.param("postgres", ["pg_isready", "-U", "postgres"], id="only a user alike"),
        pytest.param("hunter2x", ["check", "hunter2xy"], id="a longer word"),
    ],
)
def test_a_command_takes_it_from_the_secret(translate, password, words):
    command, notes = translate(password, [word.format(password) for word in words])

    assert command == [word.format("${PASSWORD}") for word in words]
    assert IN_COMMAND not in notes


@pytest.mark.parametrize("translate", [from_compose, from_kubernetes])
@pytest.mark.parametrize(
    "words",
    [["mysqladmin", "-pother"], ["redis-cli", "-a", "other"], ["sh", "-c", "a --password=other"]],
)
def test_a_password_that_no_secret_holds_is_noted(translate, words):
    command, notes = translate("sesame", words)

    assert command == words
    assert IN_COMMAND in notes


def test_another_service_gets_the_secret_too():
    client = {"image": "a", "command": "login hunter2x", "environment": {"ARGS": "-w hunter2x"}}
    client["volumes"] = ["./login.txt:/login.txt:ro"]
    services = {"db": {"image": "a", "environment": {"PASSWORD": "hunter2x"}}, "client": client}

    documents, notes = project({"compose.yaml": {"services": services}, "login.txt": "hunter2x"})

    run = documents["client"]["run"]
    assert run["command"] == ["login", "${SECRET_PASSWORD}"]
    assert run["env"] == {
        "ARGS": "-w ${secret:shop.PASSWORD}",
        "SECRET_PASSWORD": {"secret": "shop.PASSWORD"},
    }
    assert "/login.txt: Holds the value of the Secret shop.PASSWORD" in notes
    assert "hunter2x" not in notes

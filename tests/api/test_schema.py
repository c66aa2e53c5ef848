import re
from contextlib import contextmanager

import pytest
import schemathesis
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from dashboard.api.examples import examples
from tests.api.conftest import SAMPLES
from tests.api.test_documents import ROUTES
from tests.harness import service

CHECKS = (
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
)
NAMES = {route: examples()[kind]["name"] for kind, route in ROUTES.items()} | {"instances": "web-2"}


def test_the_document_is_valid_and_complete(api, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    document = api.get("schema/")
    components = document["components"]["schemas"]

    assert set(re.findall(r"#/components/schemas/(\w+)", str(document))) <= components.keys()
    assert components["Service"]["examples"] == [examples()["Service"]]
    assert all(each["summary"] for path in document["paths"].values() for each in path.values())


def test_every_query_that_the_document_allows_is_short_enough_to_be_read(api):
    operations = [each for path in api.get("schema/")["paths"].values() for each in path.values()]

    for parameter in (p for each in operations for p in each.get("parameters", ())):
        schema = parameter["schema"]
        longest = schema.get("items", schema).get("maxLength", 250) * schema.get("maxItems", 1)
        assert longest < 15_000, parameter


def test_replaying_the_examples_makes_the_server_call_nobody(api):
    refused = [
        kind
        for kind, each in examples().items()
        if api.send("POST", "apply/", [each]).status_code != 200
    ]

    assert refused == ["Webhook"]


@contextmanager
def connections_left_open():
    """As Django's test client does, so that the test's transaction outlasts each request."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.fixture
def operations(berth, api, monkeypatch):
    monkeypatch.setattr("dashboard.api.waiting.LONGEST", 0)
    scaling = {"adjustments": [{"name": "up", "by": 1}]}
    berth.join("web-01", "web-02")
    berth.deploy(*(each for kind, each in SAMPLES.items() if kind not in ("Freeze", "Service")))
    for version in (1, "crash", 3):
        berth.deploy(service(count=2, scaling=scaling, version=version) | {"rollout": "careful"})
        berth.wait(6)
    berth.apply(examples()["Freeze"])
    schema = schemathesis.openapi.from_dict(api.get("schema/"))
    schema.app = get_wsgi_application()
    with connections_left_open():
        yield [result.ok() for result in schema.get_all_operations()]


def test_schemathesis_finds_no_server_error_and_no_breach(berth, operations):
    headers = {"Authorization": f"Bearer {berth.token('admin')}"}
    answered = set()

    def attempt(case):
        # Things that exist, or nearly every answer would be 404.
        route = case.operation.path.split("/")[3]
        real = {"name": NAMES.get(route), "id": berth.rollout().id, "adjustment": "up"}
        real |= {"token": "0" * 32, "sha256": "0" * 64}  # of no stream, and of no upload
        case.path_parameters = {name: real[name] for name in case.path_parameters or ()}
        with transaction.atomic():
            if case.call_and_validate(headers=headers, checks=CHECKS).status_code < 300:
                answered.add(case.operation.label)
            transaction.set_rollback(True)

    for operation in operations:
        for mode, runs in ((GenerationMode.POSITIVE, 4), (GenerationMode.NEGATIVE, 2)):
            brief = settings(
                max_examples=runs,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            seed(7)(brief(given(operation.as_strategy(generation_mode=mode))(attempt)))()

    assert len(answered) > len(operations) / 2

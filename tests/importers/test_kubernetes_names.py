"""Workloads that reach each other by the names of their Services."""

import pytest

from placement.access.actors import BERTH
from placement.importers.merging import merged
from placement.models import Event
from placement.operations.documents import apply
from tests.importers.helpers import deployment, imported, manifest, waivers


def workload(name, env=(), kind="Deployment", image="own:1", port=5432, pod=()):
    """With its Service, NAME-svc."""
    container = {"image": image, "ports": [{"name": "main", "containerPort": 5432}], "env": env}
    item = deployment(pod=pod, container=container) | {"kind": kind, "metadata": {"name": name}}
    item["spec"]["template"]["metadata"]["labels"] = {"app": name}
    spec = {"selector": {"app": name}, "ports": [{"port": port, "targetPort": "main"}]}
    return [item, manifest("Service", f"{name}-svc", spec=spec)]


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def by_name(objects, **options):
    return {each["name"]: each for each in imported(objects, **options).documents}


@pytest.mark.parametrize(
    ("name", "written", "value", "needs"),
    [
        ("DB_HOST", "db-svc", "db", ["db"]),
        ("URL", "pg://db-svc.default.svc.cluster.local:5432/db-svc", "pg://db:5432/db-svc", ["db"]),
        ("URL", "pg://db-svc.other.svc", "pg://db-svc.other.svc", None),
        ("DB_NAME", "db-svc", "db-svc", None),
        ("DB_PASSWORD", "a@db-svc:12", "a@db-svc:12", None),
        ("OWN_HOST", "web-svc", "web-svc", None),
    ],
)
def test_a_services_name_is_a_need(name, written, value, needs):
    documents = by_name([*workload("web", variables(**{name: written})), *workload("db")])

    web, secret = documents["web"], documents.get(f"web.env.{name}")
    assert (secret["value"] if secret else web["run"]["env"][name]) == value
    assert web.get("needs") == needs


@pytest.mark.parametrize(
    ("kind", "port", "placement"),
    [("StatefulSet", 5432, None), ("Deployment", "auto", {"beside": ["db"]})],
)
def test_the_needed_port_answers(kind, port, placement):
    found = by_name([*workload("web", variables(DB_HOST="db-svc")), *workload("db", kind=kind)])

    assert (found["db"]["run"]["port"], found["web"].get("placement")) == (port, placement)


def test_a_name_in_a_shared_secret_is_a_need_of_each_client_but_not_of_a_database():
    env = [{"name": "URL", "valueFrom": {"secretKeyRef": {"name": "a", "key": "url"}}}]
    objects = [
        manifest("Secret", "a", stringData={"url": "pg://me:pw@db-svc/x"}),
        *(each for name in ("web", "worker") for each in workload(name, env)),
        *(each for name in ("db", "cache") for each in workload(name, env, image="redis")),
    ]

    found = by_name(objects)

    assert found["a.url"]["value"] == "pg://me:pw@db/x"
    assert [name for name, each in found.items() if each.get("needs")] == ["web", "worker"]


def test_workloads_with_needs_are_stored_once(berth):
    env = variables(DB_HOST="db-svc", API="http://api-svc:5432")
    objects = [*workload("web", env), *workload("task", env, "Job")[:1], *workload("api")]
    documents = imported([*objects, *workload("db", kind="StatefulSet")]).documents
    apply(actor=BERTH, documents=lambda stored: merged(documents, stored))
    once = Event.objects.count()

    apply(actor=BERTH, documents=lambda stored: merged(documents, stored))

    assert [each.get("needs") for each in documents] == [["db", "api"], None, None, ["db", "api"]]
    assert Event.objects.count() == once


def test_a_name_that_is_not_among_the_files_is_noted():
    env = variables(A="http://api:80", B_HOST="cache", C="http://localhost", D="http://a.example")
    env += variables(E="s3://bucket")

    notes = imported(workload("web", env)).notes

    assert [note.split(": ")[1] for note in notes if "No Service" in note] == ["api", "cache"]


WEB = variables(A="http://a-svc")
UNREACHABLE = {
    "another port": [*workload("web", WEB), *workload("a", port=80)],
    "each needs the other": [*workload("web", WEB), *workload("a", variables(A="http://web-svc"))],
    "on every host": [*workload("web", WEB, "DaemonSet"), *workload("a")],
    "on chosen hosts": [*workload("web", WEB, pod={"nodeName": "one"}), *workload("a")],
    "two that are apart": [
        *workload("web", WEB + variables(B_HOST="b-svc")),
        *workload("a"),
        *workload("b"),
    ],
}


@pytest.mark.parametrize("objects", UNREACHABLE.values(), ids=UNREACHABLE)
def test_a_name_that_would_not_answer_needs_a_waiver(objects):
    assert waivers(objects) == ["serviceName"]
    assert "web" in by_name(objects, waive=["serviceName"])

"""The options of `berth import`."""

import json
from pathlib import Path

from placement import models
from tests.harness import host, service


def test_the_options_for_a_table_mean_the_same_with_and_without_a_server(cli):
    Path("hosts.csv").write_bytes("Köln;web-1\nBonn;web-2\n".encode("cp1252"))
    command = ["import", "hosts.csv", "--no-header", "--encoding", "windows-1252"]
    command += ["--column", "column B=name", "--column", "column A=label:site"]

    printed, stored = cli([*command, "--dry-run", "--json"]), cli(command)

    labels = {"web-1": {"site": "Köln"}, "web-2": {"site": "Bonn"}}
    assert {each["name"]: each["labels"] for each in printed.json} == labels
    assert dict(models.Host.objects.values_list("name", "labels")) == labels
    for done in (printed, stored):
        assert "hosts.csv: columns: column A=label:site, column B=name" in done.err


def write(document):
    Path("a.yaml").write_text(json.dumps(document))


def test_a_freeze_is_named_or_overridden(cli, berth):
    berth.join("a")
    cli.apply(service(count=1))
    cli.apply({"kind": "Freeze", "name": "sale", "end": "2999-01-01T00:00:00Z"})

    write(service(count=1, version=2))
    assert "The freeze sale holds rollouts" in cli("import a.yaml").err
    write(service(count=1, version=3))
    assert "web: done" in cli("import a.yaml --override-freeze urgent --wait").out


def test_waiting_counts_the_services_that_it_does_not_list(cli):
    write([{"kind": "Service", "name": f"s{n}", "count": 0} for n in range(23)])

    assert "And 3 more: done." in cli("import a.yaml --wait").out


def test_waiting_after_a_restore_says_how_to_resume(cli):
    cli.apply(host("a"))
    models.Installation.objects.update(restored=True)
    write(service(count=1, app="shop"))

    told = cli("import a.yaml --wait", status=1).err

    assert told.count("Next:") == told.count("Next: berth scheduling --resume") == 1


def test_an_error_names_its_subject_once(cli, berth):
    berth.join("a")
    cli.apply(service(count=1))
    Path("compose.yaml").write_text("name: shop\nservices: {web: {image: a}}")

    assert cli("import compose.yaml", status=2).err.count("(Service web)") == 1

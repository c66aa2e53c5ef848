"""What the docs and deploy/ tell people to do."""

import re
import subprocess
from pathlib import Path

import pytest

from dashboard.cli.files import artifact_with_path
from placement.spec.documents import parse_documents
from placement.spec.reading import read_documents
from tests.processes import BERTH, answers, free_port, get, until
from tests.programs import need

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def shell(cluster, script):
    path = {"PATH": f"{Path(BERTH).parent}:{cluster.env['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=cluster.folder,
        env=cluster.env | path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_document_is_valid_and_every_link_leads_somewhere(page):
    for block in blocks(page, "yaml"):
        if block.startswith("kind:"):
            whole = re.sub(r'"\w+\.\.\."', "a" * 64, block)
            documents = read_documents(whole.encode(), page.name)
            for document in filter(artifact_with_path, documents):  # as the CLI sends them
                document["run"]["artifact"] = {"upload": "app.tar.gz", "sha256": "a" * 64}
            parse_documents(documents)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    for path, anchor in links:
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert target.exists()
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
        ]


def test_the_first_app_ends_up_behind_a_proxy(cluster):
    cluster.up().agents("vm")
    (cluster.folder / "examples").symlink_to(ROOT / "examples")
    deploying, proxying = blocks(ROOT / "docs/first-app.md", "sh")[3:5]
    configuring = proxying.partition("\ncp ")[0].replace("/etc/traefik/", "")  # with no systemd

    shell(cluster, deploying + configuring)

    proxy, config = f"127.0.0.1:{free_port()}", cluster.folder / "traefik.yaml"
    config.write_text(
        config.read_text()
        .replace(":8082", f":{free_port()}")
        .replace('":80"', proxy)
        .replace("http://127.0.0.1:8000", cluster.url)
    )
    cluster.spawn("traefik", need("traefik"), "--configFile", config)
    request = {"url": f"http://{proxy}/", "headers": {"Host": "shop.example.com"}}
    until(lambda: answers(**request))
    assert get(**request).text == "Hello from a secret, version 1\n"
    assert cluster.versions("exporter")[0].startswith("host_load1 ")
    assert [each["ready"] for each in cluster.list("instances", service="worker")] == [True, True]


def test_systemd_accepts_the_units(tmp_path):
    for unit in (ROOT / "deploy").glob("*.service"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/berth/bin/berth", BERTH))
    units = [
        tmp_path / name
        for name in ("berth.service", "berth-web@8000.service", "berth-worker@1.service")
    ]

    done = subprocess.run(
        [need("systemd-analyze"), "verify", *units], capture_output=True, text=True
    )

    assert (done.returncode, [line for line in done.stderr.splitlines() if "berth" in line]) == (
        0,
        [],
    )

"""The import page in Chromium, with files on disk."""

import os

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import check_accessibility, press
from tests.processes import Cluster


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("importing")) as cluster:
        cluster.up()
        yield cluster


def test_a_file_that_was_fixed_since_its_preview_is_asked_for_again(server, tab, tmp_path):
    table = tmp_path / "hosts.csv"
    table.write_text("Asset,IP\nweb-1,10.0.0.300\n")
    os.utime(table, (1_000_000, 1_000_000))
    tab.goto(f"{server.url}/import/")
    tab.get_by_label("Files", exact=True).set_input_files(table)
    press(tab, "Preview")
    tab.get_by_label("Asset").select_option(label="Name")
    press(tab, "Preview")
    expect(tab.get_by_text('"10.0.0.300" is not an IP address')).to_be_visible()

    table.write_text("Asset,IP\nweb-1,10.0.0.30\n")
    press(tab, "Preview")

    expect(tab.get_by_text("hosts.csv changed after you chose it")).to_be_visible()
    expect(tab.get_by_text("The server cannot be reached")).to_be_hidden()
    tab.get_by_label("Files", exact=True).set_input_files(table)
    press(tab, "Import")
    expect(tab.get_by_text("Created the host web-1.")).to_be_visible()
    assert server.api.get("hosts/web-1/").json()["address"] == "10.0.0.30"


def test_the_hosts_of_a_file_are_paged_and_searched(server, tab, tmp_path):
    rows = [f"node-{n},10.0.1.{n}/24,8 cores,32,eu-{n % 3},Rack {n // 20}" for n in range(1, 251)]
    table = tmp_path / "inventory.csv"
    table.write_text("\n".join(["Computer Name,IPv4 Address,vCPUs,RAM_GB,Zone,Location", *rows]))
    tab.goto(f"{server.url}/import/")
    tab.get_by_label("Files", exact=True).set_input_files(table)
    press(tab, "Preview")
    hosts = tab.get_by_role("region", name="Hosts in the files")

    press(tab, "Next")
    expect(hosts.get_by_text("101–200 of 250")).to_be_visible()
    check_accessibility(tab)
    tab.get_by_label("Find a host").fill("10.0.1.23")
    tab.keyboard.press("Enter")

    expect(hosts.locator("tbody tr")).to_have_count(11)
    assert server.api.get("hosts/node-1/").status_code == 404


def test_the_preview_names_the_chosen_project(server, tab, tmp_path):
    server.api.post("apply/", json=[{"kind": "Project", "name": "team"}])
    file = tmp_path / "compose.yaml"
    file.write_text("name: shop\nservices: {web: {image: web}}")
    tab.goto(f"{server.url}/import/?project=team")
    tab.get_by_label("Files", exact=True).set_input_files(file)

    press(tab, "Preview")

    expect(tab.get_by_text("Into the project team.")).to_be_visible()
    check_accessibility(tab)

"""The API's reference in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.processes import PASSWORD, Cluster


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("reference")) as cluster:
        yield cluster.up()


def test_the_api_reference_loads_without_errors(server, tab):
    tab.goto(server.url)
    tab.locator(".account summary").click()
    tab.get_by_role("link", name="API reference").click()
    tab.locator("#operations-tag-batches").click()
    expect(tab.get_by_text("Store all of the documents, or none")).to_be_visible()


def test_the_reference_works_in_a_browser_without_the_internet(server, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{server.url}/api/v1/docs/")
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")

    page.click("#operations-tag-projects")
    paths = page.request.get(f"{server.url}/api/v1/schema/").json()["paths"].values()
    groups = {tag for path in paths for each in path.values() for tag in each["tags"]}
    assert set(page.locator(".opblock-tag > a").all_inner_texts()) == groups
    page.click("#operations-projects-projects_create .opblock-summary-control")
    page.click("text=Try it out")
    page.click("button.execute")
    page.wait_for_selector(".live-responses-table td:text-is('201')")

    assert [each["name"] for each in server.list("projects")] == ["default", "shop"]
    assert all(url.startswith((server.url, "data:")) for url in asked)

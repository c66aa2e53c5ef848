import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.helpers import PATIENCE, console_errors, sign_in
from tests.programs import chromium

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    """One Chromium for a module, as it has one `server`."""
    program = chromium()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as it,
    ):
        yield it


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


@pytest.fixture(scope="module")
def session(server, browser):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        sign_in(context.new_page(), server.url)
        return context.cookies()


@pytest.fixture
def tab(session, page):
    """Signed in. It fails the test if anything reaches the console's errors."""
    errors = console_errors(page)
    page.context.add_cookies(session)
    yield page
    assert not errors

"""What every test in Chromium does."""

from axe_playwright_python.sync_playwright import Axe

from tests.processes import PASSWORD

PATIENCE = 120_000  # ms. On a busy machine, the API's reference alone can take over 30 s


def sign_in(page, url, name="admin"):
    page.goto(f"{url}/login/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{url}/")


def console_errors(page):
    """A list that gains each error from now on."""
    errors = []

    def note(message):
        # A click or typing cancels a poll that is under way, which htmx logs as two errors.
        if message.text.startswith("htmx:sendAbort"):
            errors.remove(message.text.replace("sendAbort", "afterRequest"))
        elif message.type == "error":
            errors.append(message.text)

    page.on("console", note)
    page.on("pageerror", errors.append)
    return errors


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def check_accessibility(page, schemes=("light", "dark")):
    options = {"resultTypes": ["violations"]}
    for scheme in schemes:
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        found = Axe().run(page, options=options).response["violations"]
        # Only the colours differ in the next scheme.
        options["runOnly"] = ["color-contrast", "link-in-text-block"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not serious, (page.url, scheme, [(each["id"], each["nodes"][0]) for each in serious])

"""Images: names, logins, digests and which are removed."""

import subprocess

import pytest

from tests.agent.harness import eventually, revision
from tests.containers import images
from tests.containers.engines import LOGIN, PRIVATE_REGISTRY, REGISTRY
from tests.containers.helpers import PATIENCE, WEB, get

pytestmark = pytest.mark.usefixtures("engines")


def test_a_short_name_is_not_another_registrys_image(server, engines, start_agent):
    start_agent(engines.podman)
    other = images.website("namesake:1", "other")
    wanted = images.digest_of(images.website("library/namesake:1", "wanted"))
    server.run(revision(image=other) | {"pin": "1.1", "digest": ""})
    server.until(lambda report: report.get("digests"))

    server.run(revision(number=2, image="namesake:1") | {"pin": "1.2", "digest": ""})

    assert server.until(lambda report: report.get("digests", {}).get("1.2")) == wanted


def test_a_login_comes_from_a_secret(server, agent, engine):
    image = images.website("private:1", "private").replace(REGISTRY, PRIVATE_REGISTRY)
    server.run(revision(image=image, **WEB))
    server.seen(state="fetching", where=lambda each: "Cannot pull" in each.get("message", ""))

    login = {"registry_login": {"secret": "login"}, "secrets": {"login": f"{LOGIN}\n"}}
    server.run(revision(image=image, **login, **WEB))

    assert get(server.seen(state="ready")["port"]) == "private"
    assert not list(agent.data.glob("login-*"))


@pytest.mark.parametrize("pinned", [False, True], ids=["by tag", "by digest"])
def test_a_wrong_login_is_refused_although_the_host_has_the_image(server, agent, engine, pinned):
    public = images.website("private:2", "private")
    pin = {"pin": "1.1", "digest": images.digest_of(public) if pinned else ""}

    def ask_with(login):
        given = {"registry_login": {"secret": "login"}, "secrets": {"login": login}}
        server.ask(revision(image=public.replace(REGISTRY, PRIVATE_REGISTRY), **given) | pin)

    server.run(revision(command=["sleep", "100"]))
    ask_with(LOGIN)
    server.answer("ok") if pinned else server.until(lambda report: report.get("digests"))

    ask_with("reader:wrong")

    assert f"{engine.name} login exited" in server.answer("retrying")["message"]
    if pinned:
        ask_with(LOGIN)
        server.answer("ok")


def test_an_image_with_a_login_starts_while_its_registry_is_away(server, agent, engine):
    engine("pull", image := images.website("away:1", "away"))
    engine("tag", image, away := "127.0.0.1:1/away:1")
    login = {"registry_login": {"secret": "login"}, "secrets": {"login": LOGIN}}

    server.run(revision(image=away, **login, **WEB) | {"pin": "1.1", "digest": ""})

    server.seen(state="ready")


def test_a_host_runs_the_digest_that_the_server_heard_first(server, agent, engine):
    first = images.digest_of(images.website("library/moving:1", "first"))
    moved = images.for_several_platforms(images.website("library/moving:1", "moved"))
    unpinned = revision(image="moving:1", **WEB) | {"pin": "1.1", "digest": ""}
    server.run(unpinned, start="one")

    assert server.until(lambda report: report.get("digests")) == {"1.1": moved}
    assert engine.containers() == []

    server.revisions.clear()
    server.run(unpinned | {"digest": first}, start="one")
    assert get(server.seen(state="ready")["port"]) == "first"


def test_an_image_that_was_built_on_the_host_is_not_pinned(server, agent, engine, tmp_path):
    (tmp_path / "image.tar").write_bytes(images.base().archive)
    engine("import", tmp_path / "image.tar", "built:1")

    run = revision(image="built:1", command=["/bin/sleep", "100"])
    server.run(run | {"pin": "1.1", "digest": ""})

    server.seen(state="ready")
    assert not any("digests" in report for report in server.reports)


def test_only_spare_images_that_berth_pulled_are_removed(server, engine, agent, site):
    engine("pull", by_hand := images.website("old:by-hand", "by-hand"))
    names = [by_hand, *(images.website(f"old:{n}", f"{engine.name}{n}") for n in range(7))]
    good = {"last_good_digest": images.digest_of(names[1])}
    server.run(revision(command=["sleep", "100"]) | good)

    for name in [*names, None]:  # it is asked to fetch each, as before an update
        pinned = name and {"pin": "1.1", "digest": images.digest_of(name)}
        server.ask(name and revision(image=name) | pinned)
        server.answer("ok")
    server.run(revision(command=["sleep", "101"]) | good)

    def present():
        # podman's listing fails if an image is removed meanwhile, so the next try counts.
        command = [engine.program, "images", "--digests", "--all"]
        listed = subprocess.run(command, capture_output=True, text=True).stdout
        return [images.digest_of(name) in listed for name in names]

    eventually(lambda: present() == [True, True, False, *[True] * 5], PATIENCE)

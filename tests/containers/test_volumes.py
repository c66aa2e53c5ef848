"""Volumes and the host's mounts, and who owns them."""

import os

import pytest

from tests.agent.harness import eventually, revision
from tests.containers import images
from tests.containers.helpers import WEB, get, stop
from tests.containers.images import Layer

pytestmark = pytest.mark.usefixtures("engines")


def test_a_new_volume_has_the_images_owners_and_an_inner_one_leaves_a_usable_folder(
    server, engine, agent
):
    layer = Layer().folder("/srv", "app").file("/srv/theirs", "", "redis")
    script = "stat -c %u:%n /srv /srv/theirs; sleep 1000"
    image = images.push("owned:1", layer, User="app", Cmd=["sh", "-c", script])
    server.run(revision(image=image, volumes=["/srv", "/srv/inner"], stateful=True))

    server.seen(state="ready")
    eventually(lambda: "theirs" in (agent.home() / "log").read_text())
    outer = agent.data / "data/shop/web-1/.volumes/srv"
    said = (agent.home() / "log").read_text()
    assert ("1000:/srv\n" in said, "999:/srv/theirs" in said) == (True, True)
    assert (outer / "inner").stat().st_uid == outer.stat().st_uid


def test_it_does_not_start_without_a_volume_that_it_had(server, engines, start_agent, site):
    agent = start_agent(engines.docker)
    server.run(revision(image=site, volumes=["/srv"], stateful=True, **WEB))
    server.seen(state="ready")
    (volume := agent.data / "data/shop/web-1/.volumes/srv").rename(volume.with_name("away"))

    os.kill(engines.docker.container()["State"]["Pid"], 9)

    server.seen(where=lambda each: "Its volume /srv is gone" in each.get("message", ""))
    volume.with_name("away").rename(volume)
    server.seen(state="ready")


@pytest.mark.parametrize("edit", [{}, {"user": "project"}])
def test_it_does_not_start_without_the_volume_of_its_earlier_image(
    server, engines, start_agent, site, edit
):
    agent = start_agent(engines.docker)
    image = images.website("site:data", Volumes={"/srv": {}})
    server.run(first := revision(image=image, stateful=True, **WEB))
    server.seen(state="ready")
    (agent.data / "data/shop/web-1/.volumes/srv/rows").touch()

    later = revision(number=2, image=image if edit else site, stateful=True, **WEB, **edit)
    with server.changing():
        server.run(later, start="s2")
        server.runs["web-1"]["has_data"] = True

    server.seen(where=lambda each: "without its data in /srv" in each.get("message", ""))
    server.run(first, start="s3")
    server.seen(state="ready", start="s3")


def test_a_change_of_engine_makes_no_second_copy_and_keeps_the_data(server, engines, start_agent):
    seeded = Layer().folder("/srv", "app", 0o700).file("/srv/index.html", "seed", "app", 0o600)
    script = "echo -n + >> /srv/index.html; : > /berth/data/a; exec httpd -f -p 80 -h /srv"
    image = images.push("kept:1", seeded, User="app", Cmd=["sh", "-ec", script])
    run = {"image": image, "volumes": ["/srv"], "stateful": True, **WEB}
    agent = start_agent(engines.docker)
    server.run(revision(**run))
    assert get(server.seen(state="ready")["port"]) == "seed+"

    agent.kill()
    agent.popen["env"] |= engines.podman.env
    assert agent.call("stop").returncode == 0
    assert engines.docker.containers() == []
    agent.restart()
    assert get(server.seen(state="ready")["port"]) == "seed++"
    server.run(revision(number=2, **run))

    assert get(server.seen(state="ready")["port"]) == "seed+++"
    assert (len(engines.docker.containers()), len(engines.podman.containers())) == (0, 1)


def test_dockers_own_user_namespace_is_used(server, engines, start_agent):
    seeded = Layer().folder("/srv", "app", 0o700).file("/srv/index.html", "seed", "app", 0o600)
    script = "cat /berth/files/a >> /srv/index.html; exec httpd -f -p 80 -h /srv"
    image = images.push("remapped:1", seeded, User="app", Cmd=["sh", "-ec", script])
    run = {
        "volumes": ["/srv"],
        "mounts": [{"source": "/etc", "target": "/host", "read_only": True}],
    }

    with engines.remapping_users(200_000):
        agent = start_agent(engines.docker)
        server.run(revision(image=image, files={"a": "+"}, stateful=True, **run, **WEB))

        assert get(server.seen(state="ready")["port"]) == "seed+"
        assert (agent.data / "data/shop/web-1/.volumes/srv").stat().st_uid == 201_000
        stop(server)


def test_a_volume_that_became_a_link_is_not_mounted(server, engines, start_agent, site, tmp_path):
    agent = start_agent(engines.docker)
    (volumes := agent.data / "data/shop/web-1/.volumes").mkdir(parents=True)
    (volumes / "srv").symlink_to(tmp_path)

    server.run(revision(image=site, volumes=["/srv"], stateful=True))

    assert "must be a folder" in server.failed()["message"]


def test_host_mounts_need_the_root_grant_without_a_user_namespace(
    server, engine, agent, site, tmp_path
):
    mounting = revision(image=site, mounts=[{"source": str(tmp_path), "target": "/host"}], **WEB)
    if engine.name == "docker":
        server.run(mounting)
        assert "need the grant root" in server.failed()["message"]
        mounting |= {"root_granted": True}

    server.run(mounting)

    server.seen(state="ready")

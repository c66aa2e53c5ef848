"""One agent, told what to run, on each real engine."""

import os
import subprocess
from pathlib import Path

import httpx
import pytest

from placement.agent.runtimes.containers.engine import choose_engine
from placement.agent.system.files import read_json
from tests.agent.harness import AGENT, eventually, is_alive, revision
from tests.containers import images
from tests.containers.engines import ADDRESS, LOGIN, PRIVATE_REGISTRY, REGISTRY
from tests.containers.images import Layer
from tests.upgrade.released import unpack_release

pytestmark = pytest.mark.usefixtures("engines")
WEB = {"port": "auto", "container_port": 80, "health": {"http": "/"}}
PATIENCE = 30


@pytest.fixture
def start_agent(engines, server, make_agent):
    until, agents = server.until, []
    server.until = lambda find, timeout=PATIENCE: until(find, timeout)

    def start(engine, program=AGENT, **env):
        agent = make_agent(program=program, env=os.environ | engine.env | env)
        agents.append(agent)
        return agent.start(*agent.joining(), "--address", ADDRESS)

    yield start
    for agent in agents:
        agent.kill()
    engines.docker.clear()
    engines.podman.clear()


@pytest.fixture
def agent(start_agent, engine):
    return start_agent(engine, http_proxy="http://user:proxy-password@127.0.0.1:1")


@pytest.fixture(scope="module")
def site(engines):
    return images.website("site:1")


def get(port, address=ADDRESS):
    return httpx.get(f"http://{address}:{port}/", trust_env=False).text


def stop(server):
    server.stop()
    server.seen(state="gone")


def test_an_image_runs_as_its_own_user_and_leaves_nothing(server, engine, agent):
    image = images.website("site:volume", Volumes={"/cache": {}})
    server.run(
        revision(
            image=image,
            env={"PEM": {"secret": "pem"}, "ODD": ' "a=b" # c'},
            files={"/etc/app/key": {"secret": "pem"}, "conf/a": "relative"},
            secrets={"pem": "two\nlines"},
            scratch=["/scratch"],
            ports={"dns": {"container_port": 53, "protocol": "udp"}},
            limits={"cpu": 999, "processes": 50},
            stop={"timeout": "1h"},
            **WEB,
        )
    )
    seen = server.seen(state="ready")
    found = engine.container()
    script = (
        "cat /etc/app/key /berth/files/conf/a; touch /scratch/a; id -un; env; cat /proc/1/status"
    )
    inside = engine("exec", found["Id"], "sh", "-ec", script)

    assert get(seen["port"]) == "hello"
    with pytest.raises(httpx.ConnectError):
        get(seen["port"], "127.0.0.1")
    assert inside.startswith("two\nlinesrelativeapp\n")
    for line in ("PEM=two\nlines", 'ODD= "a=b" # c', "PORT=80", "PORT_DNS=53", "NoNewPrivs:\t1"):
        assert f"\n{line}\n" in inside
    assert "CapEff:\t0000000000000000" in inside
    assert "proxy-password" not in inside
    assert found["HostConfig"]["PortBindings"]["53/udp"] == [
        {"HostIp": ADDRESS, "HostPort": str(seen["ports"]["dns"])}
    ]
    assert found["HostConfig"]["PidsLimit"] == 50
    assert found["HostConfig"]["LogConfig"]["Type"] == "none"
    on_the_host = Path(f"/proc/{found['State']['Pid']}").stat().st_uid
    assert (on_the_host % 65_536, on_the_host > 65_536) == (1000, engine.name == "podman")

    stop(server)  # its first process has no handler for TERM, and the timeout is an hour
    assert (engine.containers(), engine("volume", "ls", "--quiet")) == ([], "")
    assert not list(agent.data.glob("finished/*/env"))
    assert str(seen["port"]) not in subprocess.check_output(["iptables-save"], text=True)


def test_a_shell_that_is_the_images_entrypoint_runs_no_secret(server, agent):
    image = images.push("shell:1", User="app", Entrypoint=["/bin/sh", "-c"])
    script = 'echo -n "${KEY}" > ~/index.html; exec httpd -f -p 80 -h ~'
    given = {"env": {"KEY": {"secret": "key"}}, "secrets": {"key": "`echo ran`"}}

    server.run(revision(image=image, command=[script], **given, **WEB))

    assert get(server.seen(state="ready")["port"]) == "`echo ran`"


def test_scratch_is_empty_and_writable_whatever_the_image_has(server, engines, engine, agent):
    closed = Layer().folder("/cache", mode=0o700).file("/cache/old", "")
    image = images.push("scratch:1", closed, User="app", Cmd=["sleep", "1000"])
    server.run(revision(image=image, scratch=["/cache"], files={"/cache/given": "text"}))
    server.seen(state="ready")
    if engine.name == "docker":
        engines.restart_docker()

    script = "touch /cache/new; echo /cache/*; cat /cache/given /proc/mounts"
    inside = engine("exec", engine.container()["Id"], "sh", "-ec", script)

    assert inside.startswith("/cache/given /cache/new\ntext")
    assert "tmpfs /cache tmpfs" in inside
    stop(server)
    assert "/volumes/" not in subprocess.check_output([*engines.enter, "mount"], text=True)


@pytest.mark.parametrize(
    ("fields", "listing", "writable"),
    [
        pytest.param({"working_dir": "/srv"}, "built", ". /tmp", id="the image's folder"),
        pytest.param({"files": {"/a/b/given": ""}}, "given", ". /tmp", id="a new folder"),
        pytest.param({"files": {"/a/b/given": ""}, "read_only": True}, "given", "", id="read-only"),
        pytest.param({"scratch": ["/a/b"], "read_only": True}, "*", ".", id="in scratch"),
    ],
)
def test_its_working_folder_and_where_it_can_write(
    server, engine, agent, fields, listing, writable
):
    script = """
        writable=$(for folder in . /tmp; do touch $folder/.a 2>/dev/null && echo $folder; done)
        echo "$PWD has" * "and writes to" $writable end
        sleep 1000
    """
    image = images.push("folders:1", Layer().file("/srv/built", ""), Cmd=["sh", "-c", script])
    run = {"working_dir": "/a/b"} | fields
    volumes = engine("volume", "ls", "--quiet")  # a test that restarts Docker leaves one
    server.run(revision(image=image, **run))

    server.seen(state="ready")
    eventually(lambda: " end" in (agent.home() / "log").read_text())
    expected = f"{run['working_dir']} has {listing} and writes to {writable}".strip()
    assert f"{expected} end" in (agent.home() / "log").read_text()
    stop(server)
    assert (engine.containers(), engine("volume", "ls", "--quiet")) == ([], volumes)


def test_a_loopback_port_answers_only_there_and_is_not_reported(server, agent, site):
    ports = {"local": {"port": 8081, "container_port": 80, "loopback": True}, "other": {}}
    server.run(revision(image=site, ports=ports, publish="all", **WEB))

    seen = server.seen(state="ready")

    assert (get(8081, "127.0.0.1"), get(seen["port"])) == ("hello", "hello")
    with pytest.raises(httpx.ConnectError):
        get(8081)
    assert list(seen["ports"]) == ["other"]


def test_a_short_name_is_not_another_registrys_image(server, engines, start_agent):
    start_agent(engines.podman)
    other = images.website("namesake:1", "other")
    wanted = images.digest_of(images.website("library/namesake:1", "wanted"))
    server.run(revision(image=other) | {"pin": "1.1", "digest": ""})
    server.until(lambda report: report.get("digests"))

    server.run(revision(number=2, image="namesake:1") | {"pin": "1.2", "digest": ""})

    assert server.until(lambda report: report.get("digests", {}).get("1.2")) == wanted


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


def test_an_images_stop_signal_and_health_check_are_used(server, engine, agent):
    script = "trap 'echo got QUIT; exit' QUIT; trap '' TERM; sleep 1000 & wait"
    check = {"Test": ["CMD-SHELL", "sleep 777 > /dev/null 2>&1 & test -e /tmp/up"]}
    image = images.push("checked:1", Cmd=["sh", "-c", script], StopSignal="QUIT", Healthcheck=check)
    server.run(revision(image=image, stop={"timeout": "1h"}))
    server.seen(state="starting", where=lambda each: "health check" in each.get("message", ""))

    engine("exec", (found := engine.container())["Id"], "touch", "/tmp/up")
    server.seen(state="ready")

    commands = engine("exec", found["Id"], "sh", "-c", "cat /proc/[0-9]*/cmdline")
    assert "sleep\x00777" not in commands
    stop(server)
    assert "got QUIT" in next(agent.data.glob("finished/*/log")).read_text()


def test_tcp_needs_a_listener_and_a_wrappers_child_gets_the_signal(server, agent, site):
    child = "trap 'echo child got TERM; exit' TERM; httpd -p 127.0.0.1:80; sleep 1000 & wait"
    command = ["sh", "-c", f'sh -c "{child}"; echo wrapper ends']
    server.run(revision(image=site, command=command, **WEB | {"health": {"tcp": True}}))

    waiting = server.seen(where=lambda each: "health check" in each.get("message", ""))

    assert waiting["state"] == "starting"
    assert "nothing in the container listens on port 80, or only on loopback" in waiting["message"]
    stop(server)
    assert "child got TERM" in next(agent.data.glob("finished/*/log")).read_text()


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"command": ["sh", "-c", "exit 3"]}, "The container exited with status 3"),
        ({"command": ["absent"]}, "The container did not start"),
        ({"command": ["tail", "/dev/zero"], "limits": {"memory": "16Mi"}}, "ran out of memory"),
        ({"command": ["sh", "-c", "exit 3"], "limits": {"memory": "1Mi"}}, "with status 3"),
    ],
    ids=["exit", "no program", "memory", "less memory than Docker takes"],
)
def test_a_failure_names_its_cause(server, agent, site, run, message):
    server.run(revision(image=site, health={"command": ["false"]}, **run))

    assert message in server.failed()["message"]


def test_a_refusal_of_dockers_is_shown_without_its_usage_hint(server, engines, start_agent, site):
    start_agent(engines.docker)
    server.run(revision(image=site, user="4294967296"))

    assert "uids and gids must be in range" in server.failed()["message"]


def test_a_paused_container_is_stopped(server, engine, agent, site):
    server.run(revision(image=site, stop={"timeout": "1s"}, **WEB))
    server.seen(state="ready")
    engine("pause", engine.container()["Id"])

    stop(server)

    assert engine.containers() == []


def test_a_container_outlives_its_client_its_daemon_and_its_agent(
    server, engines, engine, agent, site
):
    server.run(revision(image=site, **WEB))
    port, pid = server.seen(state="ready")["port"], engine.container()["State"]["Pid"]

    if engine.name == "docker":
        engines.restart_docker()
    else:
        os.kill(read_status(agent)["trace"]["pid"], 9)
    agent.restart()

    def is_logged():
        with open(f"/proc/{pid}/fd/1", "w") as output:
            output.write("still here\n")
        return "still here" in (agent.home() / "log").read_text()

    eventually(is_logged, PATIENCE)
    assert get(port) == "hello"
    assert "failures" not in server.seen(state="ready")
    assert engine.container()["State"]["Pid"] == pid


def read_status(agent):
    return read_json(agent.home() / "status.json")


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


@pytest.mark.parametrize("podman_has_images", [False, True])
def test_docker_is_chosen_unless_podman_is_in_use(
    engines, site, tmp_path, monkeypatch, podman_has_images
):
    engines.podman("rmi", "--all", "--force")
    if podman_has_images:
        engines.podman("pull", site)
    monkeypatch.setenv("PATH", engines.docker.env["PATH"])

    assert choose_engine(tmp_path / "engine.json").is_podman == podman_has_images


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


def test_a_release_command_runs_in_the_image(server, agent, engine, site):
    server.release(revision(image=site, release={"command": ["sh", "-c", "id -un; exit 4"]}))

    result = server.released("failed")

    assert result["exit"] == 4
    assert "app" in result["output"]
    assert engine.containers() == []


def test_a_job_s_container_ends_when_cancelled_and_at_its_timeout_without_its_agent(
    server, agent, engine, site
):
    def task(timeout):
        ordered = revision(image=site, release={"command": ["sleep", "999"], "timeout": timeout})
        ordered["run"]["release"]["is_job"], ordered["run"]["stop"]["timeout"] = True, 0
        return ordered

    def running():
        return engine("ps", "--quiet").split()

    server.release(task(600))
    eventually(running, PATIENCE)
    server.release(task(600), cancel=True)
    server.released("cancelled")
    assert engine.containers() == []
    eventually(lambda: agent.pids() == [])

    server.release(task(8), id="release-2")
    eventually(running, PATIENCE)
    agent.kill()
    eventually(lambda: not running(), PATIENCE)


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
        listed = engine("images", "--digests", "--all")
        return [images.digest_of(name) in listed for name in names]

    eventually(lambda: present() == [True, True, False, *[True] * 5], PATIENCE)


def test_a_container_of_the_released_agent_is_adopted(
    server, engines, engine, start_agent, site, tmp_path
):
    stored = {"user": "project", "publish": "all", "image_health": "ignore", "stateful": True}
    command = ["httpd", "-f", "-p", "8080", "-h", "${BERTH_FILES}"]
    run = {"command": command, "files": {"index.html": "old"}, **WEB, "container_port": 8080}
    agent = start_agent(engine, program=[unpack_release(tmp_path / "released"), "agent"])
    server.run(revision(image=site, **stored, **run))
    port, pid = server.seen(state="ready")["port"], engine.container()["State"]["Pid"]

    agent.program = AGENT
    agent.popen["env"] |= (engines.podman if engine.name == "docker" else engines.docker).env
    agent.restart()

    assert (get(port), is_alive(pid)) == ("old", True)
    os.kill(pid, 9)
    server.seen(state="ready", failures=1)
    assert get(port, "127.0.0.1") == "old"
    stop(server)
    assert engines.docker.containers() == engines.podman.containers() == []

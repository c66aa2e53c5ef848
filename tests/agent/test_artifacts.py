import asyncio
import contextlib
import io
import os
import socket
import tarfile
import threading
import time
import zipfile

import pytest

from placement.agent.runtimes import archives, downloads
from placement.agent.runtimes.artifacts import SPARE_FILES, Artifacts
from placement.agent.values import Failure, RetryableFailure
from tests.agent.harness import eventually, get, revision, website

SCRIPT = b"#!/bin/sh\necho ran > proof; exec sleep 99\n"


def tar(*members, mode="w:gz"):
    """Each is a name and its content, or a name, a type and a link's target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, what, *target in members:
            member = tarfile.TarInfo(name)
            member.mode = 0o6777
            if target:
                member.type, member.linkname = what, target[0]
            else:
                member.size = len(what)
            archive.addfile(member, None if target else io.BytesIO(what))
    return buffer.getvalue()


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        member = zipfile.ZipInfo(name)
        member.external_attr = 0o755 << 16
        archive.writestr(member, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        pytest.param("latest", tar(("bin/x", SCRIPT), ("app", tarfile.SYMTYPE, "bin/x")), id="tar"),
        pytest.param("a.zip", zipped("app", SCRIPT), id="zip"),
        pytest.param("app", SCRIPT, id="single file"),
    ],
)
def test_an_artifact_is_unpacked_and_cached(server, agent, name, content):
    app = revision(command=["./app"], artifact=server.offer(name, content))

    for instance in ("web-1", "web-2", "web-3"):
        server.run(app, instance)
        assert agent.file("proof", instance) == "ran"

    assert server.requests.count(f"/{name}") == 1


def test_a_wrong_digest_fails_and_the_old_instance_never_stops(server, agent):
    server.run(website())
    port = server.seen(state="ready")["port"]
    wrong = website(artifact={**server.offer("app", b"new"), "sha256": "0" * 64})

    server.ask(wrong)
    assert server.answer("failed")["message"].startswith(f"Wrong digest: {server.url}/app has")
    server.run(wrong)
    assert "Wrong digest" in server.seen(state="waiting", failures=1)["message"]

    assert get(port) == "hello"
    assert not list(agent.data.glob("artifacts/shop-*"))


def test_a_failed_download_is_tried_again_and_is_no_failure(server, agent):
    server.run(website())
    server.seen(state="ready")
    artifact = server.offer("app?key=hidden", b"new")
    content, server.files["/app?key=hidden"] = b"new", 503

    server.ask(website(artifact=artifact))
    server.run(website(artifact=artifact), "web-2")
    cause = f"Cannot fetch {server.url}/app: HTTP Error 503: Service Unavailable"
    assert server.answer("retrying")["message"] == cause
    server.seen("web-2", state="fetching", message=cause)
    server.files["/app?key=hidden"] = content

    server.answer("ok")
    assert server.seen("web-2", state="ready").keys() == {"instance", "start", "state", "port"}


def test_downloads_that_fail_past_the_fetch_timeout_are_a_failure(server, agent):
    artifact = server.offer("app", b"content")
    server.files["/app"] = 503
    server.run(website(artifact=artifact))
    server.seen(state="fetching")

    with server.changing():
        server.runs["web-1"]["fetch_timeout"] = 0.1

    assert "HTTP Error 503" in server.failed()["message"]
    server.files["/app"] = b"content"
    server.seen(state="ready")


@contextlib.contextmanager
def dripping(start):
    """An artifact whose server sends `start`, and then single bytes for ever."""

    def drip():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(start)
            while not over.is_set():
                connection.sendall(b"x")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        over = threading.Event()
        threading.Thread(target=drip, daemon=True).start()
        try:
            yield {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/app", "sha256": "f" * 64}
        finally:
            over.set()


@pytest.mark.parametrize(
    "start",
    [
        pytest.param(b"HTTP/1.1 200 OK\r\nX-Slow: ", id="in the head"),
        pytest.param(b"HTTP/1.1 200 OK\r\n\r\n", id="in the body"),
        pytest.param(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(2**19), id="after a good start"),
    ],
)
def test_a_download_that_drips_is_given_up(tmp_path, monkeypatch, start):
    monkeypatch.setattr(downloads, "STEP_SECONDS", 0.5)

    with dripping(start) as artifact, pytest.raises(RetryableFailure, match="less than 256 KiB"):
        downloads.download(artifact, "app", tmp_path / "app", None)

    assert list(tmp_path.iterdir()) == []


def test_a_download_that_drips_holds_up_no_other_instance(server, agent):
    with dripping(b"HTTP/1.1 200 OK\r\n\r\n") as artifact:
        server.run(website(artifact=artifact))
        server.seen(state="fetching")

        server.run(website(artifact=server.offer("app", b"content")), "web-2")
        server.seen("web-2", state="ready")
        server.stop()
        server.seen(state="gone")


def test_a_redirect_is_followed(server, agent):
    artifact = server.offer("app", b"content")
    server.files.update({"/app": 302, "/elsewhere": b"content"})

    server.run(website(artifact=artifact))

    assert get(server.seen(state="ready")["port"], "/app") == "content"


def test_files_are_not_written_through_the_artifacts_links(server, agent, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    links = tar(("etc", tarfile.SYMTYPE, str(outside)), ("a", tarfile.SYMTYPE, f"{outside}/a"))
    artifact = server.offer("a.tgz", links)

    server.run(website(artifact=artifact, files={"etc/conf": ""}))
    server.run(website(artifact=artifact, files={"a": "own", "index.html": ""}), "web-2")

    assert "behind a link" in server.failed()["message"]
    assert get(server.seen("web-2", state="ready")["port"], "/a") == "own"
    assert (list(outside.iterdir()), outside.stat().st_uid) == ([], os.geteuid())
    server.stop()
    server.seen(state="gone")
    eventually(lambda: not list((agent.data / "trash").iterdir()))
    assert outside.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(tar(("../a", b"")), "outside its folder", id="parent"),
        pytest.param(zipped("..\\a", b""), "outside its folder", id="parent in a zip"),
        pytest.param(tar(("l", tarfile.SYMTYPE, ".."), ("l/a", b"")), "behind a link", id="link"),
        pytest.param(tar(("l", tarfile.SYMTYPE, "../a"), ("l", b"")), "twice", id="over a link"),
        pytest.param(tar(("l", tarfile.LNKTYPE, "../a.tgz")), "hard link", id="hard link"),
        pytest.param(tar(("pipe", tarfile.FIFOTYPE, "")), "device or a pipe", id="pipe"),
        pytest.param(tar(("a", os.urandom(900)))[:600], "cannot be unpacked", id="cut short"),
        pytest.param(b"<html>", "not a tar archive", id="a page"),
        pytest.param(tar(("a", bytes(600)), ("b", tarfile.LNKTYPE, "a")), "holds over", id="big"),
    ],
)
def test_archives_that_are_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    (tmp_path / "a.tgz").write_bytes(content)
    (tmp_path / "work").mkdir()

    with pytest.raises(Failure, match=cause):
        archives.check(tmp_path / "a.tgz", "a.tgz")
    with pytest.raises(Failure, match=cause):
        archives.unpack(tmp_path / "a.tgz", "a.tgz", tmp_path / "work")

    assert sorted(os.listdir(tmp_path)) == ["a.tgz", "work"]


@pytest.mark.parametrize(
    ("name", "content", "files"),
    [
        ("a.txz", tar(("./a", b"1"), ("b", tarfile.LNKTYPE, "./a"), mode="w:xz"), ["a", "b"]),
        ("a.tar", tar((".", tarfile.DIRTYPE, ""), ("a", b"1"), mode="w"), ["a"]),
        ("app.jar", zipped("a", b"1"), ["app.jar"]),
        ("zeros", bytes(2048), ["zeros"]),
    ],
    ids=["xz", "plain", "jar", "zeros"],
)
def test_what_an_artifact_unpacks_to(tmp_path, name, content, files):
    (tmp_path / "artifact").write_bytes(content)
    (work := tmp_path / "work").mkdir()

    archives.unpack(tmp_path / "artifact", name, work)

    modes = {path.name: path.stat().st_mode & 0o7777 for path in work.iterdir()}
    assert modes == dict.fromkeys(files, 0o755)


def test_the_cache_keeps_what_is_in_use_and_the_latest_others(tmp_path):
    cache = Artifacts(tmp_path, tls=None, uploads=None)
    artifacts = [{"url": "http://localhost/a", "sha256": f"{n:064}"} for n in range(12)]
    revisions = [website(artifact=artifact) for artifact in artifacts]
    for age, each in enumerate(revisions):
        cache.path(each).touch()
        os.utime(cache.path(each), (age, age))

    cache.prune([revisions[0], website()])

    kept = [revisions[0], *revisions[-SPARE_FILES:]]
    assert sorted(tmp_path.iterdir()) == [cache.path(each) for each in kept]


def test_the_cache_is_pruned_during_a_download(tmp_path):
    cache = Artifacts(tmp_path, tls=None, uploads=None)
    for number in range(SPARE_FILES + 1):
        (tmp_path / f"shop-{number}").touch()

    async def prune_meanwhile():
        with dripping(b"HTTP/1.1 200 OK\r\n\r\n") as artifact:
            fetching = asyncio.create_task(cache.fetch(website(artifact=artifact)))
            await asyncio.to_thread(eventually, lambda: list(tmp_path.glob("*.part")))
            cache.prune([])
            left = sorted(path.suffix for path in tmp_path.iterdir())
        await asyncio.gather(fetching, return_exceptions=True)
        return left

    assert asyncio.run(prune_meanwhile()) == [""] * SPARE_FILES + [".part"]

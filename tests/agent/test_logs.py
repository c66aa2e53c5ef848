import os
import subprocess

import pytest

from placement.agent.system import direct_logs, linux, logs
from placement.agent.system.logs import Log
from placement.agent.system.masking import Masker
from tests.agent.harness import eventually, shell


def logged(text):
    return lambda instance: instance.get("log", {}).get("text") == text


def test_the_log_is_sent_while_it_is_asked_for(server, agent):
    secret = {"env": {"KEY": {"secret": "key"}}, "secrets": {"key": "hunter2"}}
    server.run(shell("echo é $KEY >> /dev/stderr; exec sleep 99", **secret))
    assert "log" not in server.seen(state="ready")

    server.tail()
    assert server.seen(where=logged("é *******\n"))["log"]["end"] == 10

    server.run(shell("echo next; exec sleep 99"))
    server.tail()
    assert server.seen(where=logged("next\n"))["log"]["end"] >= 15


def test_a_large_log_is_rotated_under_the_running_instance(server, agent):
    server.run(shell("head -c 9000000 /dev/zero; echo > written; exec sleep 99"))
    agent.file("written")

    files = [agent.home() / "log", agent.home() / "log.1"]
    eventually(lambda: sum(path.stat().st_size for path in files) == 9_000_000)

    assert files[0].stat().st_size < 2**20
    assert "failures" not in server.seen(state="ready")


def test_rotation_loses_no_line_where_the_file_system_can_cut(tmp_path, monkeypatch):
    log = Log(tmp_path / "log", Masker([]))
    with (tmp_path / "trial").open("wb", buffering=0) as trial:
        trial.write(bytes(2**17))
        try:
            linux.cut_start_of_file(trial.fileno(), 2**16)
        except OSError:
            pytest.skip("this file system cannot")
    monkeypatch.setattr(direct_logs, "ROTATE_AT", 2**22)
    with log.path.open("ab") as output:
        writer = subprocess.Popen(["seq", "1000000"], stdout=output)

    while writer.poll() is None:
        log.maintain()
    log.maintain()

    kept = (tmp_path / "log.1").read_text() + log.path.read_text()
    assert kept.split() == [str(n + 1) for n in range(1_000_000)]


def test_rotation_where_it_cannot(tmp_path, monkeypatch):
    monkeypatch.setattr(linux, "cut_start_of_file", lambda *_: os.close(-1))
    log = Log(tmp_path / "log", Masker([]))
    with log.path.open("ab", buffering=0) as output:
        output.write(bytes(direct_logs.ROTATE_AT))
        log.maintain()
        output.write(b"after")

    assert (tmp_path / "log.1").stat().st_size == direct_logs.ROTATE_AT
    assert log.tail() == {"end": direct_logs.ROTATE_AT + 5, "text": "after"}


def test_a_tail_read_at_any_byte_leaks_and_garbles_nothing(tmp_path):
    log = Log(tmp_path / "log", Masker(["hunter2\n", "two\nlines", ""]))
    with open(log.open(None), "wb", buffering=0) as output:
        for byte in "é hunter2, hunt, two\nlines\0€".encode():
            output.write(bytes([byte]))
            tail = log.tail()
            assert "é *******, hunt, *********\ufffd€"[: tail["end"]] == tail["text"]

    assert tail["text"].endswith("€")


def test_a_secret_at_the_edge_of_the_output_is_masked(tmp_path):
    log = Log(tmp_path / "log", Masker(["hunter2"]))
    log.path.write_text("hunter2" + "." * (logs.OUTPUT_BYTES - 3))

    assert log.output() == "***" + "." * (logs.OUTPUT_BYTES - 3)


def test_the_end_grows_even_if_the_instance_empties_its_log(tmp_path):
    log = Log(tmp_path / "log", Masker([]))
    log.path.write_text("a long line\n")
    log.tail()

    log.path.write_text("short\n")

    assert log.tail() == {"end": 18, "text": "a long line\nshort\n"}

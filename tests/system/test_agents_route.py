"""The agents' route, and TLS, on a real server."""

import json
import re
import socket
import ssl
import subprocess

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.spec.messages import BYTES_PER_INSTANCE, MESSAGE_BYTES, InstanceReport
from tests.processes import Cluster, answers, get, hello, post, until
from tests.programs import need

CREDENTIAL = "c" * 43
SEAT = {"seat": "one"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("route")) as server, httpx.Client(timeout=60) as client:

        def send(action, body, secret=CREDENTIAL, version=1):
            headers = {"Authorization": f"Bearer {secret}"} if secret else {}
            content = {"content" if isinstance(body, bytes) else "json": body}
            return client.post(
                f"{server.url}/agent/v{version}/{action}", headers=headers, **content
            )

        server.up().post = send
        send(
            "join", {"name": "a", "credential": CREDENTIAL}, server.token("join")
        ).raise_for_status()
        server.apply(hello(count=1), options=())
        yield server


@pytest.mark.parametrize("action", ["orders", "report"])
@pytest.mark.parametrize("secret", ["", "made-up", "join", "admin"])
def test_only_a_credential_opens_orders_and_reports(server, action, secret):
    secret = server.token(secret) if secret in ("join", "admin") else secret

    assert (
        server.post(action, SEAT | {"seen": 0, "sequence": 1, "instances": []}, secret).status_code
        == 401
    )


def test_a_credential_opens_nothing_else(server):
    api = server.api.get("hosts/", headers={"Authorization": f"Bearer {CREDENTIAL}"})
    join = server.post("join", {"name": "b", "credential": "d" * 43})

    assert (api.status_code, join.status_code) == (401, 401)


def test_a_second_agent_cannot_share_the_credential(server):
    assert server.post("orders", SEAT | {"seen": 0}).status_code == 200
    assert server.post("orders", {"seat": "two", "seen": 0}).status_code == 409


def test_an_agent_of_another_version_gets_no_orders_and_shows_as_outdated(server):
    def outdated():
        assert server.post("orders", SEAT | {"seen": 0}, version=2).status_code == 426
        return server.api.get("hosts/a/").json()["status"]["outdated"]

    assert until(outdated)


def test_a_held_poll_gets_keep_alives_and_then_its_status(server):
    url = f"{server.url}/agent/v1/orders"
    headers = {"Authorization": f"Bearer {CREDENTIAL}", "Berth-Keep-Alive": "1"}

    def delayed_body():
        poll = SEAT | {"seen": server.post("orders", SEAT | {"seen": 0}).json()["version"]}
        with httpx.stream("POST", url, json=poll, headers=headers, timeout=60) as held:
            if held.headers["Content-Type"] != "application/x-berth-delayed":
                return None  # its orders have changed meanwhile
            assert held.headers["X-Accel-Buffering"] == "no"
            return held.read()

    assert re.fullmatch(rb' *200\n\{"server":.*\}', until(delayed_body))


def raw_request(action, body, *headers):
    content = json.dumps(body)
    lines = [f"POST /agent/v1/{action} HTTP/1.1", f"Authorization: Bearer {CREDENTIAL}", *headers]
    return "\r\n".join([*lines, f"Content-Length: {len(content)}", "", content]).encode()


FIRST_POLL = raw_request("orders", SEAT | {"seen": 0})
MALFORMED = raw_request("orders", {})
LAST = raw_request("nothing", {}, "Connection: close")


@pytest.mark.parametrize(
    ("parts", "statuses"),
    [
        pytest.param([FIRST_POLL, MALFORMED, LAST], [200, 400, 404], id="one after another"),
        pytest.param([FIRST_POLL + MALFORMED + LAST], [200, 400, 404], id="pipelined"),
        pytest.param([FIRST_POLL + LAST[:2], LAST[2:]], [200, 404], id="split in the method"),
        pytest.param([FIRST_POLL + LAST[:40], LAST[40:]], [200, 404], id="split in a header"),
        pytest.param(
            [FIRST_POLL + MALFORMED[:-1], MALFORMED[-1:], LAST],
            [200, 400, 404],
            id="split in the body",
        ),
        pytest.param(
            [raw_request("nothing", {})[:-1], b"}" + FIRST_POLL, LAST],
            [404, 200, 404],
            id="answered before its body has come",
        ),
        pytest.param([LAST + FIRST_POLL], [404], id="after the last"),
    ],
)
def test_requests_on_one_connection_are_answered_in_order(server, parts, statuses):
    """Each part is sent once the one before it has had an answer."""
    received, url = b"", httpx.URL(server.url)
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        for number, part in enumerate(parts, 1):
            connection.sendall(part)
            while received.count(b"HTTP/1.1 ") < number and (more := connection.recv(65_536)):
                received += more
        received += connection.makefile("rb").read()

    assert list(map(int, re.findall(rb"HTTP/1.1 (\d+)", received))) == statuses


def test_a_message_past_the_limit_is_refused(server):
    assert server.post("report", bytes(MESSAGE_BYTES + BYTES_PER_INSTANCE + 1)).status_code == 413
    assert server.post("orders", bytes(MESSAGE_BYTES + 1)).status_code == 413


def test_a_report_may_be_longer_by_what_its_hosts_instances_need(server):
    report = b'{"seat": "one", "sequence": 0, "instances": []}'
    until(lambda: server.list("instances"))

    assert server.post("report", report.ljust(MESSAGE_BYTES + BYTES_PER_INSTANCE)).is_success


ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.sampled_from(["ready", "gone", "failed", "ok", "default/web-1", "\0", 2**31, 2**63]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["id", "verdict", "message", "end", "text", "cpu"]), inner
        )
    ),
    max_leaves=4,
)


def damaged(fields):
    return st.dictionaries(st.sampled_from(list(fields)), ANYTHING, max_size=2)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    outer=damaged(["address", "capacity", "releases", "labels", "name"]),
    inner=damaged(InstanceReport.__pydantic_fields__),
)
def test_no_message_crashes_the_server(server, outer, inner):
    run = until(lambda: server.post("orders", SEAT | {"seen": 0}).json()["run"])[0]
    server.sequence = getattr(server, "sequence", 0) + 1
    instance = {"instance": run["instance"], "start": run["start"], "state": "starting"} | inner
    report = SEAT | {"sequence": server.sequence, "instances": [instance]} | outer
    join = {"name": "a", "credential": CREDENTIAL} | outer

    statuses = {
        server.post("report", report).status_code,
        server.post("join", join, server.token("join")).status_code,
    }

    assert statuses <= {200, 400, 409}


def test_over_tls_an_agent_is_fetched_joins_and_runs(cluster):
    subject = ["-subj", "/CN=berth", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    subprocess.run(
        [need("openssl"), "req", "-x509", *key, *subject, *files],
        cwd=cluster.folder,
        check=True,
        capture_output=True,
    )
    url, trust = (
        f"https://127.0.0.1:{cluster.port}",
        ssl.create_default_context(cafile=cluster.folder / "cert.pem"),
    )
    cluster.migrate()
    cluster.spawn(
        "server",
        cluster.berth,
        "up",
        "--data",
        cluster.data,
        "--port",
        cluster.port,
        "--tls-cert",
        "cert.pem",
        "--tls-key",
        "key.pem",
    )
    until(lambda: answers(f"{url}/healthz", verify=trust))
    (cluster.folder / "agent.pyz").write_bytes(get(f"{url}/agent.pyz", verify=trust).content)
    cluster.agent_folders.add("a")
    joining = [
        "--server",
        url,
        "--join",
        cluster.token("join"),
        "--ca-file",
        "cert.pem",
        "--data",
        "a",
    ]
    cluster.spawn("a", need("python3.9"), "-S", "agent.pyz", *joining)
    cluster.env |= {"BERTH_URL": url, "BERTH_TOKEN": cluster.token("admin")}
    assert cluster.run("get", "hosts").returncode != 0

    cluster.env["SSL_CERT_FILE"] = str(cluster.folder / "cert.pem")
    until(lambda: "true" in cluster.run("get", "hosts", "--json").stdout)
    cluster.apply(hello(count=1))

    assert "Secure" in get(f"{url}/login/", verify=trust).headers["Set-Cookie"]


def test_behind_a_tls_proxy_people_can_sign_in(cluster):
    cluster.env["BERTH_PUBLIC_URL"] = "https://berth.test"
    cluster.migrate()
    cluster.spawn("server", cluster.berth, "up", "--data", cluster.data, "--port", cluster.port)
    until(lambda: answers(f"{cluster.url}/healthz"))
    proxied = {"Host": "berth.test", "X-Forwarded-Proto": "https", "Origin": "https://berth.test"}
    token = get(f"{cluster.url}/login/", headers=proxied).headers["Set-Cookie"].split(";")[0]
    form = {
        "username": "admin",
        "password": cluster.env["BERTH_ADMIN_PASSWORD"],
        "csrfmiddlewaretoken": token.split("=")[1],
    }

    answer = post(f"{cluster.url}/login/", data=form, headers=proxied | {"Cookie": token})

    assert (answer.status_code, answer.headers["Location"]) == (302, "/")
    assert all("Secure" in cookie for cookie in answer.headers.get_list("Set-Cookie"))

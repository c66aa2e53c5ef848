"""Each limit, just under and just past it, on a real server that is short of memory and time."""

import asyncio
import json
import socket

import pytest

from dashboard import asgi, threads
from dashboard.api.inputs import MOST_ROWS
from placement.spec import limits
from placement.spec.messages import BYTES_PER_INSTANCE, MESSAGE_BYTES
from tests.processes import get, until
from tests.safety.capped import LARGE, largest, within


def host(**fields):
    return {"kind": "Host", "name": "h", **fields}


def hosts(number):
    return [host(name=f"h{n}") for n in range(number)]


def service(name="s", **fields):
    return {"kind": "Service", "name": name, "count": 0} | fields


def per_host(number):
    return service(count=None, per_host=number, placement={"selector": "none"})


def unplaceable(name, count):
    return service(name, count=count, resources={"none": 1})


def keys(number, value=""):
    return {f"k{n}": value for n in range(number)}


def run_of(size):
    """As JSON, it has exactly this many characters."""
    run = {"command": ["a"], "files": keys(3, "x" * limits.TEXT) | {"z": ""}}
    run["files"]["z"] = "x" * (size - len(json.dumps(run, separators=(",", ":"))))
    return service(run=run)


def secrets_of(size):
    values = keys(4, "x" * (limits.TEXT - 1)) | {"z": "x" * (size - 4 * (limits.TEXT - 1))}
    secrets = [{"kind": "Secret", "name": name, "value": text} for name, text in values.items()]
    return [*secrets, service(run={"command": ["a"], "env": {n: {"secret": n} for n in values}})]


def selectors_of(size):
    return service(placement={"selector": ["k" * 64] * (size // 64) + ["k" * (size % 64)]})


def aliases(number):
    return f"documents: []\n---\n- &a a\n- [{','.join(['*a'] * number)}]"


def case(name, limit, build, refusal, *marks, under=None):
    """`under` is the problem of an input that is read whole, but is no valid document."""
    return pytest.param(limit, build, refusal, under, id=name, marks=marks)


NO_DOCUMENT = "A document is a mapping"
CASES = [
    case("bytes", limits.INPUT_BYTES, lambda n: "[]".ljust(n), "Larger than 32 MiB"),
    case("nesting", limits.NESTING, lambda n: "- " * n + "a", "Nested more", under=NO_DOCUMENT),
    case("aliases", limits.ALIAS_VALUES, aliases, "Aliases add more", under=NO_DOCUMENT),
    case("count", limits.COUNT, lambda n: unplaceable("s", n), "count: Must be less"),
    case("per_host", limits.PER_HOST, per_host, "per_host: Must be less"),
    case(
        "instances of many services",
        limits.INSTANCES,
        lambda n: [unplaceable(f"s{i}", n // 100 + (i < n % 100)) for i in range(100)],
        "All services together",
    ),
    case(
        "instances on many hosts",
        limits.INSTANCES // limits.PER_HOST,
        lambda n: [*hosts(n), service(count=None, per_host=limits.PER_HOST, resources={"none": 1})],
        "All services together",
    ),
    case("entries", limits.LIST_ITEMS, lambda n: host(labels=keys(n)), "at most 1,000 entries"),
    case("items", limits.LIST_ITEMS, lambda n: service(run={"command": ["a"] * n}), "at most 1000"),
    case(
        "named hosts",
        limits.NAMED_HOSTS,
        lambda n: [host(), service(placement={"hosts": ["h"] * n})],
        "at most 20000",
    ),
    case("name", 100, lambda n: service("s" * n), "up to 100 letters"),
    case("host name", 250, lambda n: host(name=(("h" * 49 + ".") * 5)[:-1].ljust(n, "h")), "valid"),
    case("label", limits.LABEL_VALUE, lambda n: host(labels={"a": "x" * n}), "at most 1024"),
    case(
        "selector",
        limits.EXPRESSION,
        lambda n: service(placement={"selector": "a=" + "b" * (n - 2)}),
        "Longer than 4,096",
    ),
    case(
        "regex",
        limits.EXPRESSION,
        lambda n: [
            host(name="a" * 60),
            service(placement={"pattern": "regex:(a+)+b|".ljust(n, "c")}),
        ],
        "Longer than 4,096",
    ),
    case("selectors", limits.SELECTORS, selectors_of, "Together these are longer"),
    case("text", limits.TEXT, lambda n: service(run={"command": ["x" * n]}), "at most 1048576"),
    case("run", limits.RUN, run_of, "run: Larger than 4 MiB"),
    case("secrets", limits.RUN, secrets_of, "Its secrets together"),
    case("duration", limits.DURATION, lambda n: service(rollout={"pause": n}), "longer than 366d"),
    case("quantity", limits.QUANTITY, lambda n: host(capacity={"a": n}), "largest quantity"),
]
HEAVY = [
    case("documents", limits.DOCUMENTS, hosts, "at most 250,000"),
    case("JSON values", limits.VALUES, lambda n: [0] * n, "5,000,000 values", under="250,000"),
    case(
        "YAML values",
        limits.VALUES,
        lambda n: "a: [" + "{}," * (n // 2 - 1) + "0," * (n % 2) + "]",
        "5,000,000 values",
        under="kind: Is required",
    ),
]


def post(server, path, body, **options):
    text = isinstance(body, str)
    content = body if text else json.dumps(body, separators=(",", ":"))
    kind = {"Content-Type": "application/yaml" if text else "application/json"}
    return server.api.post(path, content=content, headers=kind, **options)


def require_refused(answer, refusal):
    assert answer.status_code in (400, 413), answer.text[:300]
    assert refusal in answer.json()["message"]


def require_read(answer, problem):
    if problem:
        require_refused(answer, problem)
    else:
        assert answer.status_code == 200, answer.text[:300]


@pytest.mark.parametrize(("limit", "build", "refusal", "under"), CASES)
def test_a_limit_holds_exactly(server, limit, build, refusal, under):
    with within(server):
        require_read(post(server, "plan/", build(limit)), under)
    with within(server):
        require_refused(post(server, "plan/", build(limit + 1)), refusal)


@largest
@pytest.mark.parametrize(("limit", "build", "refusal", "under"), HEAVY)
def test_a_large_limit_holds_exactly(server, limit, build, refusal, under):
    with within(server, 120, LARGE):
        require_read(post(server, "plan/", build(limit)), under)
        require_refused(post(server, "plan/", build(limit + 1)), refusal)


def many(item, number):
    return f"[{','.join([item] * number)}]"


GATES = {"to": 1, "gates": [{"misspelt": 1}] * 1_000}


@pytest.mark.parametrize(
    ("path", "build", "refusal"),
    [
        pytest.param("plan/", lambda: [{}] * (limits.DOCUMENTS + 1), "250,000", id="documents"),
        pytest.param("plan/", lambda: many('{"":0}', 4_000_000), "5,000,000", id="tiny values"),
        pytest.param("plan/", lambda: host(labels=keys(300_000, [])), "1,000", id="bad labels"),
        pytest.param(
            "plan/", lambda: service(rollout={"steps": [GATES] * 200}), "gate", id="gates"
        ),
        pytest.param("what-if/", lambda: {"hosts": ["-"] * 10**6}, "not valid", id="bad names"),
        pytest.param("wait/", lambda: {"hosts": ["-"] * 10**6}, "not valid", id="bad waits"),
        pytest.param(
            "plan/",
            lambda: "<<: [{}]".format(",".join(f"{{k{n}: v}}" for n in range(40_000))),
            "kind",
            id="merges",
        ),
        pytest.param(
            "apply/",
            lambda: [*hosts(10_000), service(count=None, per_host=limits.PER_HOST)],
            "makes it 10,000,000",
            id="per_host on many hosts",
        ),
    ],
)
def test_what_multiplies_is_refused_cheaply(server, path, build, refusal):
    with within(server):
        require_refused(post(server, path, build()), refusal)


def test_many_changes_do_not_add_up_past_a_limit(server):
    def patch(name):
        files = {"run": {"files": {name: "x" * limits.TEXT}}}
        return server.api.patch("services/grows/", json=files).status_code

    big = [unplaceable(name, limits.INSTANCES // 2) for name in ("big", "bigger")]
    first = [*big, service("grows", run={"command": ["a"]})]
    with within(server, 5):
        post(server, "apply/", first).raise_for_status()
        require_refused(post(server, "services/grows/scale/", {"count": 1}), "All services")
        assert [patch(name) for name in "abcd"] == [200, 200, 200, 400]
    for name in ("big", "bigger", "grows"):
        server.api.delete(f"services/{name}/").raise_for_status()


def test_a_list_has_at_most_so_many_rows(server):
    post(server, "apply/", hosts(MOST_ROWS + 1)).raise_for_status()

    page = server.api.get("hosts/", params={"limit": 10**9}).json()

    assert (len(page["results"]), bool(page["next"])) == (MOST_ROWS, True)


def begin(server, path, *headers):
    """A connection on which a request has been sent up to its body."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", *headers, "", ""]
    connection.sendall("\r\n".join(lines).encode())
    return connection


def test_a_huge_upload_is_refused_before_it_is_read(server):
    form = "Content-Type: multipart/form-data; boundary=b", f"Cookie: csrftoken={'a' * 32}"

    with begin(server, "/login/", *form, f"Content-Length: {2**40}") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(
    ("path", "status"), [("/api/v1/apply/", 400), ("/login/", 403), ("/agent/v1/join", 413)]
)
def test_a_body_without_an_end_is_refused(server, path, status):
    headers = "Transfer-Encoding: chunked", f"Authorization: Bearer {server.token('admin')}"
    chunk = b"100000\r\n" + b" " * 2**20 + b"\r\n"

    with within(server), begin(server, path, *headers) as connection:
        connection.sendall(chunk * (MESSAGE_BYTES // 2**20 + 1))
        assert connection.recv(12) == b"HTTP/1.1 %d" % status


def test_a_body_that_is_cut_short_is_not_applied(server):
    part = b"kind: Service\nname: halved\ncount: 1"  # of 100
    headers = f"Content-Length: {len(part) + 2}", f"Authorization: Bearer {server.token('admin')}"

    with begin(server, "/api/v1/apply/", *headers, "Expect: 100-continue") as connection:
        assert connection.recv(12) == b"HTTP/1.1 100"
        connection.sendall(part)
        server.api.get("hosts/")  # so that the part arrives before the end of the connection

    for _ in range(20):
        assert server.api.get("services/halved/").status_code == 404


def test_a_body_that_stands_still_gives_its_thread_back(monkeypatch):
    monkeypatch.setattr(threads, "PATIENCE", 0.01)

    async def reads(scope, receive, send):
        await receive()

    monkeypatch.setattr(asgi.site, "others", reads)
    scope = {"type": "http", "method": "POST", "path": "/login/", "headers": []}

    with pytest.raises(TimeoutError):
        asyncio.run(asgi.application(scope, lambda: asyncio.sleep(1, {"type": "late"}), None))


def agent_post(server, action, body):
    secret = server.token("join") if action == "join" else "c" * 43
    content = body if isinstance(body, str) else json.dumps(body)
    headers = {"Authorization": f"Bearer {secret}"}
    return server.api.post(f"{server.url}/agent/v1/{action}", content=content, headers=headers)


def test_an_agent_cannot_flood_the_server(server):
    def report(sequence, **fields):
        return {"seat": "a", "sequence": sequence, "instances": []} | fields

    joining = {"name": "noisy", "credential": "c" * 43}
    with within(server):
        assert (
            agent_post(server, "join", joining | {"labels": keys(250_000, [])}).status_code == 400
        )
    agent_post(server, "join", joining).raise_for_status()
    post(server, "apply/", service("loud", count=1, run={"command": ["a"]})).raise_for_status()
    poll = {"seat": "a", "seen": 0}
    [order] = until(lambda: agent_post(server, "orders", poll).json()["run"])
    told = {"instance": order["instance"], "start": order["start"], "state": "failed"}
    releases = [{"id": "a", "state": "failed"}] * (limits.LIST_ITEMS + 1)
    padded = json.dumps(report(1)).ljust(MESSAGE_BYTES + BYTES_PER_INSTANCE)  # it has one

    with within(server, 4):
        for body, status in [
            (padded, 200),
            (padded + " ", 413),
            (report(2, instances=[{}] * 10**6), 400),
            (report(2, releases=releases), 400),
            (report(2, capacity=keys(101, 1)), 400),
        ]:
            assert agent_post(server, "report", body).status_code == status
        for number in range(3, 13):
            noise = told | {"failures": number, "output": "x" * 2**20, "message": "y" * 2**20}
            agent_post(server, "report", report(number, instances=[noise])).raise_for_status()

    [failure] = server.list("services/loud/failures")
    assert len(failure["output"]) == len(failure["message"]) == 2**16
    assert len(server.list("events", type="instance.failed")) == 1
    post(server, "services/loud/scale/", {"count": 0}).raise_for_status()  # for the other tests


@largest
def test_the_largest_service_is_placed_on_ten_thousand_hosts(cluster):
    cluster.up()
    with within(cluster, 300, LARGE):
        post(cluster, "apply/", [*hosts(10_000), service(count=limits.COUNT)]).raise_for_status()
        status = lambda: cluster.api.get("services/s/").json()["status"]  # noqa: E731
        until(lambda: status()["ready"] == limits.COUNT, 300, pause=1)
    assert get(f"{cluster.url}/healthz").is_success

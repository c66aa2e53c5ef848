"""A host's address changes under real servers that listen on it alone."""

from tests.processes import HELLO, answers, hello, until

# Not 127.0.0.1, where a check would find an instance whatever its address.
OLD, NEW = "127.0.0.2", "127.0.0.3"


def test_no_request_fails_while_a_hosts_address_changes(cluster):
    program = HELLO.replace('"127.0.0.1"', 'os.environ["BERTH_ADDRESS"]')
    health = {"http": "/", "interval": "100ms", "timeout": "30s"}
    cluster.up().agents("a", options=["--address", OLD])
    cluster.apply(hello(count=2, run={"command": ["python3", "-c", program], "health": health}))

    def listed():
        return {each["targets"][0] for each in cluster.api.get("discovery/prometheus/").json()}

    def all_have_moved():
        targets = listed()
        assert len(targets) >= 2
        failed = {each for each in targets if not answers(f"http://{each}/", timeout=30)}
        # One may have retired since the list was read. A proxy is given time for that.
        assert not (failed and failed & listed())
        return {each.partition(":")[0] for each in targets} == {NEW}

    cluster.stop("a")
    cluster.agents("a", options=["--address", NEW])
    until(all_have_moved)

    events = [each["type"] for each in cluster.list("events")]
    assert ("instance.restart" in events, "instance.failed" in events) == (True, False)

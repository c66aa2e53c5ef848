"""The main job, with real processes from end to end."""

import threading
from contextlib import suppress

import httpx

from tests.processes import hello, until

ONE_EXTRA = {"max_surge": 1, "max_unavailable": 0}


class Watcher(threading.Thread):
    """Counts, again and again, the real servers that answer."""

    def __init__(self, cluster, service="web", pause=0):
        super().__init__(daemon=True)
        self.cluster, self.counts, self.done = cluster, [], threading.Event()
        self.service, self.pause, self.client = service, pause, httpx.Client(timeout=30)

    def run(self):
        while not self.done.wait(self.pause):
            asked, answering = set(), 0
            # Asking takes time, in which one may retire. Its successor is listed by then.
            while fresh := self.endpoints() - asked:
                asked |= fresh
                answering += sum(map(self.answers, fresh))
            self.counts.append(answering)

    def endpoints(self):
        listed = self.cluster.list("instances", service=self.service)
        return {f"http://{each['address']}:{each['port']}/" for each in listed if each["ready"]}

    def answers(self, url):
        with suppress(httpx.TransportError):
            return self.client.get(url).is_success
        return False


def test_six_servers_answer_throughout_an_update(cluster):
    cluster.up().agents("a", "b", "c")
    cluster.apply(hello(count=6, rollout=ONE_EXTRA))
    assert cluster.versions() == ["1"] * 6
    watcher = Watcher(cluster)
    watcher.start()

    cluster.apply(hello(version=2, rollout=ONE_EXTRA | {"min_ready": "200ms"}))

    watcher.done.set()
    watcher.join()
    assert len(watcher.counts) > 6
    assert min(watcher.counts) >= 6
    assert cluster.versions() == ["2"] * 6
    assert sorted(each["host"] for each in cluster.list("instances")) == [*"aabbcc"]


def test_a_broken_release_rolls_back_and_its_last_words_are_kept(cluster):
    cluster.up().agents("a")
    cluster.apply(hello(count=2))
    until(lambda: cluster.run("logs", "web-1").stdout.count("GET /"))

    failed = cluster.apply(hello(version="broken"), status=1)

    assert "web-3 on a failed" in failed.stdout + failed.stderr
    assert (cluster.rollout()["state"], cluster.versions()) == ("rolled_back", ["1", "1"])
    assert "broken on purpose" in cluster.run("logs", "web-3").stdout

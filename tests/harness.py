"""The real operations and scheduler in this process, with pretend agents and a fake clock."""

from itertools import count

from django.contrib.auth.models import User

from placement import clock, models
from placement.access.actors import BERTH
from placement.agent_api import heartbeats, joining, seats
from placement.agent_api.assignments import orders_for
from placement.agent_api.reports import take_reports
from placement.engine.state.values import Key
from placement.errors import NeedsConfirmation
from placement.operations.documents import apply
from placement.operations.tokens import create_token
from placement.outbound import gates, webhooks
from placement.scheduler import queue, sweep
from placement.spec.access import TokenRequest
from placement.spec.messages import Join, Report

WEB = Key("default", "web")


def host(name, **fields):
    return {"kind": "Host", "name": name, **fields}


def service(name="web", *, version=1, run=(), rollout=(), **fields):
    """A service that runs something. The versions "crash" and "hang" never become ready."""
    if not isinstance(rollout, str):
        rollout = {"min_ready": 0, **dict(rollout)}
    run = {"command": ["app"], "env": {"VERSION": str(version)}, "port": "auto", **dict(run)}
    return {"kind": "Service", "name": name, "run": run, "rollout": rollout, **fields}


class PretendAgent:
    """Obeys its orders at once, unless told to be `silent` or to answer otherwise."""

    def __init__(self, agent_id):
        self.id = agent_id
        self.running = {}  # by instance: its start and revision
        self.silent = False
        self.active = set()
        self.answer = lambda instance: {"verdict": "ok"}
        self.release = {"state": "succeeded", "exit": 0}
        self.releases_run = set()
        self.told = None
        self.about = {}  # its version, features and the like
        self.port_of = lambda start, revision: 20_000
        self.former = {}  # by start: the address that it kept when the host's changed

    def obey(self, orders):
        """What it has to report, if that has changed."""
        for entry in orders["stop"]:
            self.running.pop(entry["instance"], None)
        if orders["dismissed"]:
            self.running.clear()
        extras = {}
        for entry in orders["run"]:
            name = entry["instance"]
            self.running[name] = entry["start"], orders["revisions"][entry["revision"]]
            extras[name] = {"log": {"end": 6, "text": "hello\n"}} if entry["tail"] else {}
            if entry["ask"] and (answer := self.answer(name)):
                extras[name]["answer"] = {"id": entry["ask"]["id"], **answer}
        self.releases_run |= {entry["id"] for entry in orders["releases"]}
        told = self.about | {
            "instances": [self._about(name) | extras.get(name, {}) for name in self.running]
            + [entry | {"state": "gone"} for entry in orders["stop"]],
            "releases": [{"id": entry["id"], **self.release} for entry in orders["releases"]],
        }
        changed, self.told = told != self.told, told
        return told if changed else None

    def _about(self, name):
        start, revision = self.running[name]
        port = self.port_of(start, revision)
        about = {"instance": name, "start": start, "port": port, "active": name in self.active}
        if start in self.former:
            about["former_address"] = self.former[start]
        version = revision["run"]["env"].get("VERSION")
        if version == "crash":
            failure = {"message": "Exited with status 1.", "exit": 1, "output": "boom\n"}
            return about | failure | {"state": "failed", "failures": 1}
        return about | {"state": "starting" if version == "hang" else "ready"}


class Harness:
    def __init__(self, catch_up=lambda: None):
        self.catch_up = catch_up  # of a `WarmCache`
        self.now = 1_800_000_000.0
        self.clock_error = 0  # by how much the database's clock has been stepped
        self.agents = {}
        self.sequence = count(1)

    def join(self, *names, capacity=None, **labels):
        text = self.token("join")
        capacity = capacity or {"cpu": 8_000, "memory": 2**34, "instances": 10_000}
        messages = [
            Join(
                name=n,
                credential=n.replace(".", "_").ljust(43, "_"),
                address="127.0.0.1",
                labels=labels,
                capacity=capacity,
            )
            for n in names
        ]
        assert not any(joining.join([(text, message) for message in messages]))
        ids = dict(models.Host.objects.filter(name__in=names).values_list("name", "agent"))
        self.agents |= {name: PretendAgent(ids[name]) for name in names}
        seats.claim_seats([seats.SeatRequest(self.agents[name].id, "seat") for name in names])
        self.heartbeat()

    def token(self, role, **fields):
        return create_token(actor=BERTH, request=TokenRequest(role=role, **fields))[1]

    def user(self, role, project=None):
        user = User.objects.create_user(f"{role}-{project or 'everywhere'}", password="password")
        project = project and models.Project.objects.get(name=project)
        models.Membership.objects.create(user=user, role=role, project=project)
        return user

    def apply(self, *documents, delete=(), yes=False):
        """Store, without running the scheduler."""
        try:
            return apply(actor=BERTH, documents=documents, deletions=delete)
        except NeedsConfirmation as error:
            if not yes:
                raise
            confirm = error.plan["id"]
            return apply(actor=BERTH, documents=documents, deletions=delete, confirm=confirm)

    def deploy(self, *documents, **options):
        applied = self.apply(*documents, **options)
        self.settle()
        return applied

    def schedule(self):
        self.catch_up()
        worked = queue.run_due()
        for rollout in models.Rollout.objects.filter(gates_due_at=self.now + gates.LEASE):
            gates.check(rollout.id)  # in place of the Celery task
            rollout.refresh_from_db()
            worked |= rollout.gates_due_at != self.now + gates.LEASE
        return worked

    def exchange(self):
        """Every agent that is not silent gets its orders and reports."""
        self.catch_up()
        agents = {agent.id: agent for agent in self.agents.values() if not agent.silent}
        reports = {
            agent_id: Report(seat="seat", sequence=next(self.sequence), **told)
            for agent_id, orders in orders_for(agents).items()
            if (told := agents[agent_id].obey(orders))
        }
        if reports:
            take_reports(reports)
        return bool(reports)

    def settle(self, each=lambda: None):
        """Go on until nothing more happens without time passing, calling `each` on the way."""
        for _ in range(10_000):
            scheduled = self.schedule()
            each()
            if not (self.exchange() or scheduled):
                return
            each()
        raise AssertionError("it never settles")

    def heartbeat(self):
        models.Installation.objects.update(scheduled_at=clock.now())  # and a worker is running
        heartbeats.heartbeat({agent.id for agent in self.agents.values() if not agent.silent})

    def wait(self, seconds):
        """Let time pass with the server up."""
        end = self.now + seconds
        while self.now < end:
            self.now = min(end, self.now + max(heartbeats.DOWNTIME, (end - self.now) / 2 - 30))
            models.Installation.objects.update(listening_at=clock.now())  # the beats in between
            self.heartbeat()
            sweep.run_periodic_checks()
            self.settle()

    def service(self, name="web"):
        return models.Service.objects.get(name=name)

    def rollout(self, name="web"):
        return models.Rollout.objects.filter(service__name=name).latest("id")

    def instances(self, name="web"):
        return models.Instance.objects.with_readiness().filter(service__name=name).order_by("id")

    def hosts(self, name="web"):
        return sorted(self.instances(name).filter(goal="run").values_list("host__name", flat=True))

    def revisions(self, name="web"):
        return sorted(self.instances(name).filter(goal="run").values_list("revision", flat=True))


def deliver_webhooks():
    for webhook in webhooks.due():
        webhooks.deliver_due(webhook.id)

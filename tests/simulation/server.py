"""The real operations and scheduler, in processes that crash, lose messages and differ in time."""

import threading
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple
from unittest.mock import patch

from django.core.management.color import no_style
from django.db import OperationalError, connection

from placement import clock
from placement.agent_api import heartbeats, ordered_revisions, seats, silence
from placement.agent_api.assignments import orders_for
from placement.agent_api.reports import take_reports
from placement.outbound import gates
from placement.scheduler import autoscaling, held_stops, host_rollouts, jobs, queue
from placement.scheduler.passes import run_passes
from placement.store import cache, installation, timers
from tests.simulation.checks import caches
from tests.simulation.stored import Stored, sql, table_names
from tests.simulation.timeline import Violation, require

WRITES = ("INSERT", "UPDATE", "DELETE")
MOST_PASSES = 100  # without time passing


class Crash(BaseException):
    """kill -9: no handler of the product's runs, and the database rolls back."""


@dataclass
class Process:
    cache: cache.Cache
    clock: clock.Setting
    uptime: float  # what its monotonic clock showed when the simulation began


class PlannedFault(NamedTuple):
    after: int  # queries that still succeed
    verbs: tuple[str, ...]  # of the queries that count
    error: type[BaseException]


def empty_database():
    tables = table_names()
    sequences = [
        found for found in connection.introspection.sequence_list() if found["table"] in tables
    ]
    statements = [f"DELETE FROM {name}" for name in tables]  # far quicker than TRUNCATE
    statements += connection.ops.sequence_reset_by_name_sql(no_style(), sequences)
    if connection.vendor == "postgresql":
        statements.append("SET synchronous_commit = off")
    connection.ops.execute_sql_flush(statements)
    installation.install()


class Server:
    def __init__(self, time, monitor, clock_offsets):
        self.time, self.monitor = time, monitor
        self.agents = {}  # by id
        self.processes = [
            Process(cache.Cache(), clock.Setting(offset - 1_000 * n), 1_000 * n)
            for n, offset in enumerate(clock_offsets)
        ]
        self.database_offset = 0
        self.process = self.processes[0]  # the one that is running
        time.log(f"The server's clocks are ahead by {clock_offsets} s.")
        self.up = True
        self.heartbeat_at = None  # None until the first heartbeat since it started
        self.noticed_at = 0
        self.claimed_at = {}
        self.inbox = []
        self.queued = set()  # the jobs that are about to run
        self.passing = ()  # the services whose passes are under way
        self.passes_now = 0
        self.planned_fault = None
        self.concurrent_writes = None  # what others do while a pass waits for the lock

    @property
    def stored(self):
        return self.monitor.stored

    def clock(self):
        """The database's."""
        return self.time.now + self.database_offset

    def _switch_to(self, process):
        self.process, cache._cache, clock.setting = process, process.cache, process.clock

    def _process_of(self, agent):
        return self.processes[agent.id % len(self.processes)]

    @contextmanager
    def installed(self):
        tokens = count(1)
        replaced = {
            "placement.clock.monotonic": lambda: self.time.now + self.process.uptime,
            "placement.clock.database_time": self.clock,
            "placement.clock.setting": self.process.clock,
            "secrets.token_hex": lambda _: f"s{next(tokens)}.",
            "placement.store.cache._cache": self.process.cache,
            "placement.store.writing._turn": self,
            # Concurrent writes stand for other processes, but begin while this thread holds it.
            "placement.store.writing._background_turn": nullcontext(),
            "placement.store.notify.send_task": self._notify,
            # Its processes would have a lock each, so none would see that another is scheduling.
            "placement.store.notify.scheduling": threading.Lock(),
            "placement.store.notify.notify_agents": lambda: self._notify("orders"),
            "placement.outbound.outbound_http.call": self._call_gate,
            "placement.scheduler.jobs._try": jobs._work,  # so that no error is only logged
            "placement.scheduler.queue.run_passes": self.run_passes,
        }
        with ExitStack() as stack:
            for name, value in replaced.items():
                stack.enter_context(patch(name, value))
            stack.enter_context(connection.execute_wrapper(self._execute))
            self._keep_time()
            yield

    # As the writers' lock, it sees every transaction begin and end.

    def __enter__(self):
        if self.passing and self.concurrent_writes and self.time.chance(3 * self.time.fault_rate):
            self.time.record_fault("writes between proposal and commit")
            passing, fault, process = self.passing, self.planned_fault, self.process
            write = self.concurrent_writes
            self.passing, self.planned_fault, self.concurrent_writes = (), None, None
            write()
            self.passing, self.planned_fault, self.concurrent_writes = passing, fault, write
            self._switch_to(process)

    def __exit__(self, kind, *_):
        if kind is None:
            self.monitor.on_commit(Stored(), self.passing, clock.now())
        elif kind is not Violation:
            unchanged = Stored().rows == self.stored.rows
            require(unchanged, "A transaction that failed left something behind.")

    def _execute(self, execute, query, *rest):
        if (fault := self.planned_fault) and query.startswith(fault.verbs):
            self.planned_fault = fault._replace(after=fault.after - 1) if fault.after else None
            if not fault.after:
                kind = "crash" if fault.error is Crash else "database error"
                self.time.record_fault(kind, query[:40])
                raise fault.error
        return execute(query, *rest)

    def call(self, function, *arguments, **named):
        """Run it in one of the server's processes. Gives whether it got to its end."""
        return self._call_in(self.time.pick(*self.processes), function, *arguments, **named)

    def _call_in(self, process, function, *arguments, **named):
        self.store_skipped_heartbeats()
        self._switch_to(process)
        if self.time.chance(2 * self.time.fault_rate):
            self.planned_fault = self.time.pick(
                PlannedFault(self.time.random.randrange(11), WRITES, Crash),
                PlannedFault(self.time.random.randrange(24), (*WRITES, "SELECT"), OperationalError),
            )
        try:
            function(*arguments, **named)
        except Crash:
            process.cache.clear()
            return False
        except OperationalError as error:
            require(not error.args, f"The database says: {error}")
            return False
        finally:
            self.planned_fault = None
        return True

    # Notifications

    def _notify(self, task, *arguments):
        job = {
            "orders": self._send_orders,
            "placement.schedule": self.schedule,
            "placement.check_gates": self._check_gates,
            autoscaling.TASK: self._autoscale,
            "placement.patch_hosts": self._patch_hosts,
        }[task]
        if self.time.injects("notification lost", task):
            return
        if self.time.injects("notification doubled and late", task):
            self.time.after(self.time.pick(1, 4), self._run_job, job, arguments)
        self._soon(job, *arguments)

    def _soon(self, job, *arguments):
        if (job, arguments) not in self.queued:
            self.queued.add((job, arguments))
            self.time.after(0, self._run_job, job, arguments)

    def _run_job(self, job, arguments):
        self.queued.discard((job, arguments))
        if self.up:
            job(*arguments)

    # The worker

    def due(self):
        services, now = self.stored.services.values(), self.clock()
        return [each.id for each in services if each.due_at and each.due_at <= now]

    def schedule(self):
        if self.due() or any(at <= self.clock() for at in self.stored.job_times()):
            self.passes_now = 0
            self.call(queue.run_due)

    def run_passes(self, service_ids):
        self.passes_now += 1
        self.time.counts["passes"] += len(service_ids)
        require(self.passes_now < MOST_PASSES, "The scheduler spins.")
        self.passing = service_ids
        try:
            run_passes(service_ids)
        except OperationalError:
            raise
        except Exception as error:
            raise Violation(f"A pass raised {error!r}.") from error
        finally:
            self.passing = ()

    def _patch_hosts(self):
        if self.stored.host_rollout:
            self.call(host_rollouts.run)

    def _check_gates(self, rollout_id):
        self.call(gates.check, rollout_id)

    def _autoscale(self, *service_ids):
        self.call(autoscaling.autoscale, *service_ids)

    def _call_gate(self, *_, **__):
        return (503 if self.time.injects("gate error") else 200), b""

    # The agents' route

    def _seated(self, agent, seat):
        if self.stored.agents[agent.id].seat != seat:
            last = self.claimed_at.get(agent.id)
            if last is None or last <= self.time.now - 5:
                self.claimed_at[agent.id] = self.time.now
                self.call(
                    seats.claim_seats, [seats.SeatRequest(agent.id, seat, machine=agent.name)]
                )
                if self.stored.agents[agent.id].seat == seat:
                    self.monitor.heard([agent])
        return self.stored.agents[agent.id].seat == seat

    def _heard(self):
        return [
            agent
            for agent in self.agents.values()
            if agent.connected and self.stored.agents[agent.id].seat == agent.seat
        ]

    def _send_orders(self):
        rows = self.stored.agents
        woken = [a for a in self._heard() if a.polling and a.seen != rows[a.id].orders_version]
        orders = {}
        if woken and self.call(lambda: orders.update(orders_for([agent.id for agent in woken]))):
            with patch.object(ordered_revisions, "_known", ordered_revisions.Known()):
                require(orders == orders_for(orders), "Orders hold an outdated revision.")
            for agent in woken:
                agent.answer_poll(orders[agent.id])

    def receive(self, agent, report, answer):
        if self.up and self._seated(agent, report.seat):
            self.inbox.append((agent.id, report, answer))
            self._soon(self.take_reports)
        elif answer:
            answer(False)

    def take_reports(self):
        batch, self.inbox = sorted(self.inbox, key=lambda each: each[1].sequence), []
        if batch:
            stored = self.call(take_reports, {agent_id: report for agent_id, report, _ in batch})
            for _, _, answer in batch:
                if answer:
                    answer(stored)

    # Once a second

    def idle(self):
        """Whether the next ticks would find nothing to do."""
        rows = self.stored.agents
        if self.stored.job_times() or self._holds_stops():
            return False
        return not any(each.due_at for each in self.stored.services.values()) and all(
            (agent.seen, agent.seat) == (row.orders_version, row.seat)
            and (row.reachable or not row.host_id)
            for agent in self.agents.values()
            if (row := rows[agent.id])
        )

    def _holds_stops(self):
        return sql("SELECT 1 FROM placement_instance WHERE unlisted_in IS NOT NULL").fetchall()

    def tick(self):
        self.time.after(1, self.tick)
        if not self.up:
            return
        for agent in self.agents.values():
            if agent.connected:
                self._seated(agent, agent.seat)
        heard, rows = self._heard(), self.stored.agents
        self.monitor.heard(heard)
        returned = any(not rows[a.id].reachable and rows[a.id].host_id for a in heard)
        if returned or self.heartbeat_at is None:
            self.heartbeat()
        silent = [a for a in self.agents.values() if a not in heard and rows[a.id].lost_at is None]
        if silent and self.noticed_at <= self.time.now - 8 and self.call(silence.notice_silence):
            self.noticed_at = self.time.now
        if self._holds_stops():
            self.call(held_stops.release)
        self.schedule()
        self._patch_hosts()
        self._send_orders()
        self.monitor.on_tick(self.clock())

    def heartbeat(self):
        """Each process stores which agents it has heard."""
        stored = [
            self._call_in(process, heartbeats.heartbeat, self._heard_by(process))
            for process in self.processes
        ]
        if all(stored):
            self.heartbeat_at = self.time.now

    def _heard_by(self, process):
        return {agent.id for agent in self._heard() if self._process_of(agent) is process}

    def store_skipped_heartbeats(self):
        """Heartbeats are slow to simulate, so those that would only store the time are skipped."""
        if self.heartbeat_at in (None, self.time.now):
            return
        self.heartbeat_at = self.time.now
        self.monitor.heard(self._heard())
        now, heard = self.clock(), ", ".join(map(str, [0, *(each.id for each in self._heard())]))
        sql(f"UPDATE placement_installation SET listening_at = {now}")
        sql(f"UPDATE placement_agent SET seen_at = {now} WHERE reachable AND id IN ({heard})")

    def stop(self):
        self.store_skipped_heartbeats()
        self.up, self.heartbeat_at = False, None
        batch, self.inbox = self.inbox, []
        for _, _, answer in batch:
            if answer:
                answer(False)
        ordered_revisions._known = ordered_revisions.Known()
        for process in self.processes:
            process.cache.clear()

    def start(self, away):
        self.up, self.monitor.server_started_at = True, self.time.now
        if away > heartbeats.DOWNTIME:
            self.monitor.heard(self.agents.values())
            self.monitor.downtime += away
        if self.time.chance(0.5):  # the worker is quicker than the web process
            self.schedule()

    def jump_clocks(self, seconds):
        """The database's clock is stepped. If the server is down, it finds that when it starts."""
        self.store_skipped_heartbeats()
        self.time.record_fault("clock jump", f"{seconds} s")
        self.database_offset += seconds
        if not self.up:
            for process in self.processes:
                process.clock.steps = None
        self._keep_time()

    def _keep_time(self):
        for process in self.time.random.sample(self.processes, len(self.processes)):
            self._switch_to(process)
            timers.keep_time()

    def check_caches(self):
        """Gives a fresh load."""
        cache._cache = cache.Cache()
        fresh = cache.fleet_now()
        for process in self.processes:
            self._switch_to(process)
            caches.require_same(cache.fleet_now(), fresh)
        return fresh

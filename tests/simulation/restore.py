"""The end of some seeds: back up, change things, restore, and resume."""

from contextlib import contextmanager

from django.db import transaction

from placement.operations import restoring
from tests.simulation.checks.discovery import require_right_routers
from tests.simulation.stored import sql, table_names


def go_through_a_restore(scenario):
    """Afterwards the database is behind on purpose, so only data, discovery and the
    overlap of jobs are checked."""
    time, server, operators, monitor = (
        scenario.time,
        scenario.server,
        scenario.operators,
        scenario.monitor,
    )
    with restored_afterwards():
        operators.flawless = True
        for _ in range(2):
            time.pick(operators.deploy, operators.scale)()
        scenario.wait_until_idle()
        scenario.theme.around_restore()
        server.stop()
    time.record_fault("restore")
    monitor.restored = True
    server.call(restoring.hold)
    server.start(away=0)
    for agent in server.agents.values():
        agent.cut_off(time.pick(1, 3))
        agent.seen = 0  # it does so after any failed request
    for seconds in (0, 2, 3):
        scenario.wait(seconds)
        require_right_routers(monitor)
    operators.do("resume scheduling", restoring.resume_scheduling)
    require_right_routers(monitor)
    scenario.theme.around_restore()
    scenario.wait(10)
    operators.scale()
    scenario.wait(20)


@contextmanager
def restored_afterwards():
    tables = table_names()
    for name in tables:
        sql(f"CREATE TEMPORARY TABLE backup_{name} AS SELECT * FROM {name}")
    try:
        yield
        with transaction.atomic():
            for name in tables:
                sql(f"DELETE FROM {name}")
                sql(f"INSERT INTO {name} SELECT * FROM backup_{name}")
    finally:
        for name in tables:
            sql(f"DROP TABLE backup_{name}")

"""A preview names nothing of the projects that its reader may not see."""

import pytest

from placement.access.actors import actor_of_user
from placement.engine.state.values import Key
from placement.operations import rollout_previews, rollouts, scaling
from tests.harness import host, service

TILL = Key("shop", "till")


def till(cpu):
    return service("till", project="shop", count=1, priority=5, resources={"cpu": cpu})


@pytest.fixture
def shopkeeper(berth):
    berth.join("a")
    berth.deploy(
        {"kind": "Project", "name": "shop", "max_priority": 5},
        {"kind": "HostGroup", "name": "all", "projects": ["shop"]},
        host("a", shared=True),
        till(cpu=4),
    )
    return actor_of_user(berth.user("operator", "shop"))


def test_an_undo_only_counts_the_instances_that_it_would_evict(berth, shopkeeper):
    berth.deploy(till(cpu=1))
    berth.deploy(service("payroll", count=2, resources={"cpu": 3}))

    plan = rollout_previews.preview(rollouts.undo, actor=shopkeeper, key=TILL)

    assert "payroll" not in str(plan)
    assert plan["hidden_evictions"] == 1


def test_a_rebalance_leaves_out_what_other_projects_are_about_to_do(berth, shopkeeper):
    berth.apply(service("payroll", count=1))

    assert "payroll" not in str(scaling.preview_rebalance(actor=shopkeeper, key=TILL))

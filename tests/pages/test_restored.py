"""While scheduling is held, no page and no plan passes the backup off as the present."""

import re

import pytest

from dashboard.cli import plans
from placement.access.actors import BERTH
from placement.operations import documents, hosts, restoring, rollout_previews, rollouts, scaling
from tests.harness import WEB, service
from tests.pages.scenes import CANARY, busy, canary, every_page, zones

ASKING = ("needs approval", "waiting for approval", "approve", "is available on")


def test_every_page_says_so_and_none_asks_for_approval(berth, admin):
    busy(berth)
    for version in (1, 2):
        berth.deploy(service("api", app="store", count=4, version=version, rollout=CANARY))
    release = berth.rollout("api").memberships.get().release_id
    restoring.hold()
    others = [f"/releases/{release}/", "/services/default/web/deploy/", "/secrets/", "/admin/"]

    for address in [*every_page(berth), *others]:
        page = admin.open(address)

        assert "Scheduling is held" in page.text, address
        assert "backup's" in page.text, address
        assert "Approve" not in page.buttons, address
        if address not in ("/", "/activity/"):  # these tell of the past too
            # The history and a forecast come after what a page says of the present.
            present = re.split("All activity|none of this happens", page.text)[0].lower()
            assert not [each for each in ASKING if each in present], (address, present)


def test_approval_is_asked_for_again_after_resuming(berth, admin):
    zones(berth)
    rollout = canary(berth)
    restoring.hold()
    assert "web: step 1 of 2 needs approval" not in admin.open("overview").text
    berth.exchange()

    restoring.resume_scheduling(actor=BERTH)
    berth.wait(60)

    page = admin.open("rollout", rollout.id)
    assert "Approve" in page.buttons
    assert "Scheduling is held" not in page.text


@pytest.mark.parametrize(
    "preview",
    [
        pytest.param(lambda: documents.preview(actor=BERTH, documents=[service()]), id="apply"),
        pytest.param(lambda: hosts.what_if(actor=BERTH, event="drain", hosts=["a1"]), id="drain"),
        pytest.param(lambda: scaling.preview_rebalance(actor=BERTH, key=WEB), id="rebalance"),
        pytest.param(
            lambda: rollout_previews.preview(rollouts.abort, actor=BERTH, key=WEB), id="abort"
        ),
    ],
)
def test_every_plan_says_so(berth, capsys, preview):
    zones(berth)
    canary(berth)
    assert "scheduling_held" not in preview()
    restoring.hold()

    plans.show(preview())

    assert capsys.readouterr().out.startswith("Scheduling is held")


def test_a_host_whose_address_differs_is_listed(berth, admin):
    berth.join("a", "b")
    restoring.hold()
    berth.agents["a"].about = {"address": "192.0.2.7"}
    berth.exchange()

    assert "192.0.2.7 (was 127.0.0.1)" in admin.open("restored").text

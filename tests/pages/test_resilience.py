"""The standing check, through the pages and the API."""

from tests.harness import service


def two_projects(berth):
    berth.join("a1", zone="a")
    berth.join("b1", zone="b")
    berth.apply(
        {"kind": "Project", "name": "shop"},
        {"kind": "HostGroup", "name": "all", "projects": ["shop"]},
    )
    berth.deploy(service("db", count=1, stateful=True, project="shop"))
    berth.deploy(service(count=2, resources={"cpu": 5}, rollout={"max_unavailable": 1}))


def test_each_reader_sees_the_risks_of_their_own_projects(berth, admin, visit, client):
    two_projects(berth)
    shop = visit("viewer", "shop")
    token = {"Authorization": f"Bearer {berth.token('viewer', project='shop')}"}

    assert "Go down 1 1 Not fit again 1 1" in admin.open("resilience-summary").text
    assert "and 1 would find no other place" in admin.open("resilience").text
    for name in ("resilience", "resilience-summary"):
        text = shop.open(name).text
        assert "shop/db Losing host a1 would take it down" in text
        assert "web" not in text
    risks = client.get("/api/v1/resilience/", headers=token).json()["risks"]
    assert [(risk["service"], risk["lost"]) for risk in risks] == [("db", "host"), ("db", "zone")]


def test_the_overview_leaves_the_check_to_another_request(berth, admin):
    two_projects(berth)

    page = admin.client.get("/").content.decode()

    assert "/fleet/resilience/summary/" in page
    assert "would take it down" not in page


def test_advice_needs_no_model_host(berth, admin):
    berth.join("a1", zone="a")
    berth.join("b1", zone="b")
    berth.deploy(service(count=6, resources={"cpu": 5}, placement={"spread": [{"key": "zone"}]}))

    text = admin.open("capacity").text

    assert "Add 4 hosts for the 4 instances without a place." in text
    assert "Add 2 hosts like b1 in zone=b, with 8 cpu and 16Gi memory." in text


def test_a_zone_with_a_comma_in_its_name_can_be_tried_out(berth, admin):
    berth.join("a", zone="Paris, north")
    berth.join("b", zone="Lyon")
    berth.deploy(service(count=1, placement={"hosts": ["a"]}))

    [link] = [each for each in admin.open("resilience").links if "hosts=zone" in each]

    assert "If 1 host is lost" in admin.open(link).text

from placement import models
from tests.scaling import follow, tracked


def test_the_service_page_shows_the_figures(berth, admin):
    berth.join("a")
    berth.deploy(tracked())
    follow(berth, 30, cpu=2000)

    assert "From 2 to 4. Cpu in use is 100%" in admin.open("service", "default", "web").text


def test_acknowledged_targets_without_data_make_way_for_the_others(berth, admin):
    berth.join("a", "b")
    berth.deploy(*(tracked(name=f"web{n}") for n in range(7)))
    for each in models.Service.objects.all():
        models.Autoscaler.objects.update_or_create(service=each, defaults={"no_data_since": 1})

    assert "web6 has no data" not in admin.open("overview").text
    assert "web6 has no data" in admin.press("Acknowledge").text

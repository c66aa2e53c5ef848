"""The first page: what needs a person, what is under way, and how full the fleet is."""

from django.db.models import Case, When

from dashboard.middleware import Request
from dashboard.pages import fleetmap
from dashboard.pages.activity import newest_events
from dashboard.pages.attention.listing import needs_attention
from dashboard.pages.live import Context, live
from dashboard.pages.rollouts import visible_rollouts
from dashboard.pages.services import needing_attention, with_badges
from placement.engine.arrays import count
from placement.engine.planning import explain
from placement.store.cache import fleet_now

SHOWN, EVENTS_SHOWN = 8, 6


@live("pages/overview.html")
def overview(request: Request) -> Context:
    actor, fleet = request.actor, fleet_now()
    services, under_way = actor.rows("Service"), visible_rollouts(actor).filter(ended_at=None)
    rows = list(services.values_list("status__ready", "status__asked"))
    attention, acknowledged = needs_attention(actor, fleet)
    trouble_first = Case(When(needing_attention(), then=0), default=1)
    return {
        "attention": attention,
        "acknowledged": acknowledged,
        "figures": {
            "services": len(rows),
            "ready": sum(ready or 0 for ready, _ in rows),
            "wanted": sum(asked or 0 for _, asked in rows),
        },
        "services": with_badges(
            list(services.defer("run").order_by(trouble_first, "name")[:SHOWN])
        ),
        "rollouts": under_way[:SHOWN],
        "under_way": under_way.count(),
        "hosts": count(fleet.hosts.exists),
        "states": fleetmap.by_state(fleet).legend(fleet.hosts.exists),
        "resources": fleetmap.usage(explain.totals(fleet)),
        "events": newest_events(actor)[:EVENTS_SHOWN],
        "demo": fleet.hosts.label("demo").any(),
    }

"""Marking silent hosts: first unreachable, then lost, unless most fell silent together."""

from django.db.models import Max, Q, QuerySet

from placement.engine.state.outage import is_outage
from placement.models import Agent, Host, Installation, Instance
from placement.spec.fields import Ref
from placement.spec.messages import LONG_POLL_SECONDS
from placement.store import bulk, runs
from placement.store.blocked import served_by, wanting_hosts
from placement.store.writing import Write, writing

SILENCE = 30.0  # makes a host unreachable
OVERDUE = LONG_POLL_SECONDS + 2  # by now an agent should have asked again
LOSS_SPACING = 5.0  # between lost hosts; proportionally less above 100 hosts


def notice_silence() -> None:
    """Mark silent hosts unreachable and, unless most are silent, lost."""
    if not _silent_and_not_lost(Installation.objects.get()).exists():
        return
    with writing() as write:
        silent = _silent_and_not_lost(write.installation)
        newly = list(silent.filter(reachable=True).values_list("id", flat=True))
        for ids in bulk.chunks(newly):
            agents = Agent.objects.filter(id__in=ids)
            agents.update(reachable=False)
            news = f"has been silent for {SILENCE:.0f} s."
            reachability_changed(write, agents, "host.unreachable", news)
        if _most_are_silent(write.installation):
            _take_back_recent_losses(write)
        else:
            _lose(write, silent.filter(reachable=False))


def mark_reachable(write: Write, agent_ids: list[int]) -> None:
    waiting, cached = wanting_hosts(), write.cached()
    for ids in bulk.chunks(agent_ids):
        agents = Agent.objects.filter(id__in=ids)
        agents.update(reachable=True, lost_at=None, declared_lost=False)
        names = reachability_changed(write, agents, "host.reachable", "is reachable again.")
        write.mark_due(served_by(cached, names, waiting))


def in_outage() -> bool:
    """Whether replacements are held back because most hosts fell silent together."""
    return Agent.of_hosts().filter(reachable=False, lost_at=None).exists()


def _silent_and_not_lost(installation: Installation) -> QuerySet[Agent]:
    """Silence counts only while a web process was listening."""
    cutoff = installation.listening_at - SILENCE
    if installation.listening_since > cutoff:
        return Agent.objects.none()
    return Agent.of_hosts().filter(seen_at__lt=cutoff, lost_at=None)


def _outage_began(installation: Installation) -> float:
    """Agents ask at different moments, so one cut silences them over a stretch of time."""
    return installation.listening_at - 2 * SILENCE


def _most_are_silent(installation: Installation) -> bool:
    recent = Agent.of_hosts().filter(Q(lost_at=None) | Q(seen_at__gt=_outage_began(installation)))
    silent = recent.filter(seen_at__lt=installation.listening_at - OVERDUE).count()
    return is_outage(silent, recent.count())


def _take_back_recent_losses(write: Write) -> None:
    """The first hosts to fall silent in an outage looked like single losses."""
    agents = Agent.of_hosts().filter(
        lost_at__isnull=False, declared_lost=False, seen_at__gt=_outage_began(write.installation)
    )
    reachability_changed(write, agents)
    agents.update(lost_at=None)


def _lose(write: Write, agents: QuerySet[Agent]) -> None:
    spacing = LOSS_SPACING * min(1, 100 / Agent.of_hosts().count())
    last = Agent.of_hosts().aggregate(last=Max("lost_at"))["last"]
    first = write.now if last is None else max(write.now, last + spacing)
    ids = list(agents.order_by("seen_at", "id").values_list("id", flat=True))
    reachability_changed(write, agents)
    bulk.update(Agent, ["lost_at"], [(first + n * spacing, id_) for n, id_ in enumerate(ids)])


def reachability_changed(
    write: Write, agents: QuerySet[Agent], event: str = "", news: str = ""
) -> list[str]:
    """Tell caches and services about these agents' hosts, and give their names."""
    hosts = Host.objects.filter(agent__in=agents)
    names = list(hosts.values_list("name", flat=True))
    if names:
        hosts.update(version=write.stamp(Host))
        instances = Instance.objects.filter(host__in=hosts)
        write.mark_for_repair(instances.values_list("service_id", flat=True).distinct())
        runs.hosts_changed(write, hosts)
    for name in names if event else ():
        write.record(event, Ref("Host", "", name), f"{name} {news}")
    return names

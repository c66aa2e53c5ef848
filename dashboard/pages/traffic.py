"""The rollout page's card on traffic: the split, and how the revisions compare."""

from typing import Any, NamedTuple

from dashboard.display.traffic import current_split
from dashboard.pages.live import Context
from placement.engine.judge.verdicts import latency, percent
from placement.engine.traffic.names import PREVIEW_HEADER
from placement.engine.traffic.split import Split
from placement.models import Rollout

TITLES = {"errors": "Failed", "median": "Median latency", "p90": "90th percentile"}
VERDICTS = {
    "passed": ("good", "Not worse"),
    "failed": ("bad", "Worse"),
    "pending": ("accent", "No verdict yet"),
}


class Share(NamedTuple):
    revision: int
    side: str  # new or old
    text: str
    start: float  # these two are in percent of the bar's width
    width: float


class Estimate(NamedTuple):
    side: str
    text: str
    range: str
    start: float  # these three are in percent of the bar's width
    width: float
    at: float


def traffic_card(rollout: Rollout) -> Context:
    service, card = rollout.service, dict[str, Any]()
    if service.expose and (split := current_split(rollout, service.traffic)):
        if split.preview or len(split.weights) > 1 or rollout.from_revision:
            card = {"shares": _shares(split, rollout.revision), "note": _note(split)}
        if link := split.preview_link(service.expose):
            card |= {"link": link, "header": f"{PREVIEW_HEADER}: {split.preview}"}
    compared = [gate for gate in rollout.gates if gate.get("figures")]
    last = max((gate["step"] for gate in compared), default=None)
    if shown := [_comparison(rollout, gate) for gate in compared if gate["step"] == last]:
        card["comparisons"] = shown
    return card


def _shares(split: Split, new: int) -> list[Share]:
    shares, start = [], 0.0
    for revision in sorted({new, *split.weights}, key=lambda number: (number != new, number)):
        share = split.share(revision)
        side = "new" if revision == new else "old"
        shares.append(Share(revision, side, percent(share), start, 100 * share))
        start += 100 * share
    return shares


def _note(split: Split) -> str:
    if split.asked is None or abs(split.share(split.revision) - split.asked) < 0.002:
        return ""
    return (
        f"The step asks for {percent(split.asked)}, but no revision gets more than its available "
        "instances can carry."
    )


def _comparison(rollout: Rollout, gate: dict[str, Any]) -> Context:
    figures, watched = gate["figures"], gate["step"] == len(rollout.steps)
    tone, verdict = VERDICTS[gate["verdict"]]
    if gate["verdict"] == "pending" and not rollout.under_way:
        tone, verdict = ("accent", "Watching") if rollout.watch_until else ("quiet", "No verdict")
    return {
        "tone": tone,
        "verdict": verdict,
        "message": gate["message"],
        "when": "since the rollout" if watched else f"at step {gate['step'] + 1}",
        "name": gate["name"],
        "sides": [figures["new"], figures["old"]],
        "rows": [
            (title, _estimates(figures, measure))
            for measure, title in TITLES.items()
            if figures["new"][measure] and figures["old"][measure]
        ],
    }


def _estimates(figures: dict[str, Any], measure: str) -> list[Estimate]:
    """Both revisions' intervals, on one scale."""
    show = percent if measure == "errors" else latency
    scale = 95 / max(side[measure][2] for side in figures.values())
    found = []
    for side in ("new", "old"):
        value, low, high = figures[side][measure]
        places = low * scale, (high - low) * scale, value * scale
        found.append(Estimate(side, show(value), f"{show(low)} to {show(high)}", *places))
    return found

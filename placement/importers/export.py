"""Hosts as CSV that imports back to the same hosts."""

import csv
import io
from collections.abc import Iterable
from urllib.parse import quote

from placement.importers.batch import Plain
from placement.importers.cells import to_cell
from placement.importers.columns import is_label_heading
from placement.importers.credentials import looks_secret
from placement.importers.rows import TOTALS

FIRST = ["name", "address", "group", "cpu", "memory"]


def hosts_to_csv(hosts: Iterable[Plain]) -> str:
    hosts = list(hosts)
    headings = _label_headings(hosts)
    rows = [_row(host, headings) for host in hosts]
    others = {heading for row in rows for heading in row}.difference(FIRST)
    text = io.StringIO()
    writer = csv.DictWriter(text, FIRST + sorted(others, key=lambda each: (":" in each, each)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _label_headings(hosts: list[Plain]) -> dict[str, str]:
    """A label's own key, or label:KEY where an import would read the bare column otherwise."""
    labels = {pair for host in hosts for pair in host.get("labels", {}).items()}
    secret_like = {key for key, value in labels if looks_secret(to_cell(value))}
    return {
        key: key if is_label_heading(key) and key not in secret_like else f"label:{key}"
        for key in {key for key, _ in labels}
    }


def _row(host: Plain, headings: dict[str, str]) -> dict[str, str]:
    row = {name: host[name] for name in ("name", "address", "group") if host.get(name)}
    for name, quantity in host.get("capacity", {}).items():
        in_bytes = name == "memory" and str(quantity).isdigit()
        row[name if name in FIRST[3:] else f"capacity:{name}"] = f"{quantity}{'B' * in_bytes}"
    row |= {headings[key]: value for key, value in host.get("labels", {}).items()}
    row |= {f"score:{name}": str(score) for name, score in host.get("scores", {}).items()}
    if host.get("state"):
        row["host:state"] = host["state"]
    if host.get("taints"):
        row["host:taints"] = " ".join(map(_taint, host["taints"]))
    cells = {heading: to_cell(text) for heading, text in row.items()}
    return cells | ({"name": f'"{row["name"]}"'} if row["name"].lower() in TOTALS else {})


def _taint(taint: Plain) -> str:
    value = f"={quote(taint['value'])}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"

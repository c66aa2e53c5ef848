"""cephadm's host and service specifications. The refusals are worded as cephadm words them."""

import re
from dataclasses import dataclass, field

from placement.importers.batch import Defaults, Plain, given
from placement.importers.defaults import DOCUMENT, ONE_PER_HOST
from placement.importers.fields import Fields
from placement.spec.errors import nearest

COLOCATING = ("mds", "rgw", "rbd-mirror", "cephfs-mirror")
# A cluster has one service of each of these types, and cephadm ignores a service_id for them.
WITHOUT_ID = (
    *("mon", "mgr", "crash", "rbd-mirror", "cephfs-mirror", "ceph-exporter", "snmp-gateway"),
    *("alertmanager", "grafana", "prometheus", "node-exporter", "loki", "promtail"),
)
# The placements that cephadm gives to a specification without one.
DEFAULTS = {
    "mon": "5",
    **dict.fromkeys(("mgr", "mds", "rgw", "ingress", "rbd-mirror"), "2"),
    **dict.fromkeys(("iscsi", "nfs", "nvmeof", "cephfs-mirror", "container"), "1"),
    **dict.fromkeys(("grafana", "alertmanager", "prometheus"), "1"),
    **dict.fromkeys(("node-exporter", "crash"), "*"),
}
HOST = re.compile(r"([^:=]*)(?::([^=]*))?(?:=(.*))?", re.DOTALL)
HOST_NAME = re.compile(r"(?=.{1,250}\Z)[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63})*")
DAEMON_SETTING = "Not imported: Berth places this service, but does not run or configure it."


@dataclass
class Placement:
    count: int | None = None
    per_host: int | None = None
    label: str | None = None
    pattern: str | None = None
    hosts: list[tuple[str, str | None, str | None]] = field(default_factory=list)


def is_specification(value: Plain) -> bool:
    marks = ({"service_type"}, {"hostname", "addr"}, {"service_name", "placement"})
    return any(names <= value.keys() for names in marks)


def translate(spec: Fields) -> None:
    is_host = "hostname" in spec.values or spec.text("service_type") == "host"
    document, defaults = (_host(spec), {}) if is_host else _service(spec)
    spec.finish()
    spec.batch.add(document, spec.source, defaults=defaults)


def _host(spec: Fields) -> Plain:
    spec.choice("service_type", "host")
    labels = dict.fromkeys(spec.texts("labels"), "") | spec.pairs("location")
    status = (spec.text("status") or "").lower()
    state = "draining" if "_no_schedule" in labels else None
    if status == "maintenance":
        state = status
    else:
        spec.note("status", why="Not imported: Berth learns from agents which hosts it can reach.")
    name, address = spec.required("hostname"), spec.text("addr") or None
    spec.note(*spec.unread())
    return given(kind="Host", name=name, address=address, labels=labels, state=state)


def _service(spec: Fields) -> tuple[Plain, Defaults]:
    kind, name = _type_and_name(spec)
    unmanaged = spec.flag("unmanaged")
    placement = _placement(spec, kind)
    defaults = {"placement.max_per_host": "count", **({} if placement.per_host else ONE_PER_HOST)}
    if "placement" not in spec.values or placement == Placement():
        defaults = dict.fromkeys(("count", "per_host", "placement"), DOCUMENT)
    if placement == Placement() and unmanaged:
        placement.count = 0
    elif refusal := _refusal(placement, kind):
        spec.fail("placement", refusal)
    names = [host for host, _, _ in placement.hosts]
    _report_dropped(spec, placement)
    if len(set(names)) < len(names):
        spec.refuse("placement", "Names a host twice, and Berth would use it once.", "hosts")
    _report_rest(spec)
    counted = placement.count is not None
    service = given(
        kind="Service",
        name=name,
        count=placement.count,
        per_host=None if counted else placement.per_host or 1,
        placement=given(
            hosts=list(dict.fromkeys(names)),
            pattern=placement.pattern,
            selector=placement.label,
            max_per_host=1 if counted and kind not in COLOCATING else None,
        ),
        stateful=kind == "osd" or None,
        unmanaged=unmanaged,
    )
    return service, defaults


def _type_and_name(spec: Fields) -> tuple[str, str]:
    """The name is the one that `ceph orch ls` shows."""
    named_type, _, named_id = (spec.text("service_name") or "").partition(".")
    kind = spec.text("service_type") or named_type or spec.required("service_type")
    identifier = spec.text("service_id") or named_id
    if kind == "rgw" and not identifier:
        realm, zone = (
            spec.part("spec").text(name) or spec.text(name) for name in ("rgw_realm", "rgw_zone")
        )
        identifier = f"{realm}.{zone}" if realm and zone else ""
    return kind, f"{kind}.{identifier}" if identifier and kind not in WITHOUT_ID else kind


def _report_dropped(spec: Fields, placement: Placement) -> None:
    for host, network, daemon in placement.hosts:
        dropped = [
            what for what, value in (("address", network), ("daemon's name", daemon)) if value
        ]
        if dropped:
            verb = "are" if len(dropped) > 1 else "is"
            message = f"The {' and the '.join(dropped)} given for {host} {verb} dropped."
            spec.batch.note(spec.source, "placement.hosts", message)


def _report_rest(spec: Fields) -> None:
    spec.skip("status", "events")
    if spec.has("networks"):
        spec.refuse(
            "networks", "cephadm uses only hosts on these networks, and Berth would use any."
        )
    if spec.flag("preview_only"):
        spec.refuse("preview_only", "cephadm would place nothing, and Berth would.")
    spec.part("spec").note(*spec.part("spec").unread(), why=DAEMON_SETTING)
    for name in spec.unread():
        if "placement" not in spec.values and name[:1] == "p" and nearest(name, ["placement"]):
            spec.refuse(name, 'Unknown field. Did you mean "placement"?')
    spec.note(*spec.unread(), why=DAEMON_SETTING)


def _placement(spec: Fields, kind: str) -> Placement:
    if "placement" not in spec.values:
        return _from_string(DEFAULTS.get(kind, ""), spec)
    if not isinstance(spec.values["placement"], dict):
        return _from_string(spec.text("placement") or "", spec)
    fields = spec.part("placement")
    dashed = "count-per-host" in fields.values
    return Placement(
        count=fields.integer("count"),
        per_host=fields.integer("count-per-host" if dashed else "count_per_host"),
        label=fields.text("label") or None,
        pattern=_pattern(fields),
        hosts=[_listed_host(fields, each) for each in fields.items("hosts")],
    )


def _pattern(fields: Fields) -> str | None:
    if not isinstance(fields.values.get("host_pattern"), dict):
        return fields.text("host_pattern") or None
    pattern = fields.part("host_pattern")
    is_regex = pattern.choice("pattern_type", "fnmatch", "regex") == "regex"
    return ("regex:" if is_regex else "") + pattern.required("pattern")


def _listed_host(fields: Fields, value: object) -> tuple[str, str | None, str | None]:
    if not isinstance(value, dict):
        return _host_word(fields.as_text("hosts", value))
    host = Fields(value, fields.source, fields.batch, fields.at("hosts"))
    return host.required("hostname"), host.text("network"), host.text("name")


def _host_word(word: str) -> tuple[str, str | None, str | None]:
    match = HOST.fullmatch(word)
    assert match, "every part of the expression is optional"
    return match[1], match[2], match[3]


def _from_string(text: str, spec: Fields) -> Placement:
    text = text.strip()
    separator = " " if " " in text else ";" if ";" in text or "[" in text else ","
    placement = Placement()
    for index, word in enumerate(filter(None, text.split(separator))):
        if index == 0 and re.fullmatch(r"-?[0-9]+", word):
            word = f"count:{word}"
        prefix, _, rest = word.partition(":")
        value: str | int
        if word.startswith(("count:", "count-per-host:")):
            if not re.fullmatch(r"-?[0-9]{1,18}", rest):
                spec.fail("placement", f"{prefix} must be a whole number.")
            name, value = "count" if prefix == "count" else "per_host", int(rest)
        elif word.startswith("label:"):
            name, value = "label", rest
        elif word.startswith("regex:") or re.fullmatch(r"(?=.*[\[\]?*])[^:=]*", word):
            name, value = "pattern", word
        else:
            placement.hosts.append(_host_word(word))
            continue
        if getattr(placement, name) is not None:
            what = "host pattern" if name == "pattern" else prefix
            spec.fail("placement", f"more than one {what} provided")
        setattr(placement, name, value)
    return placement


def _refusal(placement: Placement, kind: str) -> str | None:
    count, per_host, hosts = placement.count, placement.per_host, placement.hosts
    label, pattern = placement.label, placement.pattern
    misnamed = next((host for host, _, _ in hosts if not HOST_NAME.fullmatch(host)), None)
    rules = {
        "Host and label are mutually exclusive": hosts and label,
        "num/count must be >= 1": count is not None and count < 1,
        "count-per-host must be >= 1": per_host is not None and per_host < 1,
        "count-per-host must be combined with label or hosts or host_pattern": (
            per_host and not (label or hosts or pattern)
        ),
        "cannot combine count and count-per-host": count and per_host,
        "count-per-host cannot be combined explicit placement with names or networks": (
            per_host and any(network or daemon for _, network, daemon in hosts)
        ),
        "cannot combine host patterns and hosts": pattern and hosts,
        f'"{(misnamed or "")[:80]}" is not a valid hostname': misnamed is not None,
        "a label is one word of letters and digits": (
            label is not None and not re.fullmatch(r"[\w./-]+", label)
        ),
        f"Cannot place more than one {kind[:80]} per host": (
            (per_host or 1) > 1 and kind not in COLOCATING
        ),
        "placement spec is empty: no hosts, no label, no pattern, no count": (
            placement == Placement()
        ),
    }
    return next((message for message, broken in rules.items() if broken), None)

"""The names of Services in a workload's settings. Berth resolves only the names in `needs`."""

import re
from collections.abc import Mapping

from placement.importers.batch import Plain
from placement.importers.credentials import may_hold_address
from placement.importers.databases import is_database
from placement.importers.dependencies import all_needs
from placement.importers.fields import Fields
from placement.importers.host_names import HOST_OPTION, HOST_VARIABLE, with_host_names
from placement.importers.kubernetes.ports import number_in, target_of
from placement.importers.kubernetes.routing import Routing

WAIVER = "serviceName"
CLUSTER_NAME = re.compile(r"(?!localhost$)[a-z][a-z0-9-]*(\.[a-z0-9.-]+\.svc(\.cluster\.local)?)?")
URL_START = re.compile(r"\b(?P<scheme>\w++)://([^/\s]*@)?$")  # with any login
PORT = re.compile(r":([0-9]{1,5})\b")


def connect(
    clients: list[tuple[Fields, Plain]], services: Mapping[str, Plain], routing: Routing
) -> None:
    """`clients` are the services and jobs of one namespace, each with its Kubernetes object."""
    for item, client in clients:
        # A database often shares its clients' ConfigMap, and connects to none of the names in it.
        if not is_database(client["run"]["image"]):
            _Client(item, client, services, routing).read_names()
    for item, client in clients:
        for name in client.get("needs", []):
            _open_port(item, client, services[name])
    for item, client in clients:
        _check_beside(item, client, services)


class _Client:
    def __init__(
        self, item: Fields, document: Plain, services: Mapping[str, Plain], routing: Routing
    ) -> None:
        self.item, self.document, self.services, self.routing = item, document, services, routing
        namespace = re.escape(document.get("project") or "default")
        self.suffix = re.compile(rf"\.{namespace}(\.svc(\.cluster\.local\.?)?)?$")

    def read_names(self) -> None:
        run = self.document["run"]
        for name, value in run.get("env", {}).items():
            if isinstance(value, str):
                run["env"][name] = self._variable(name, value)
            elif secret := self._secret(value["secret"]):
                secret["value"] = self._variable(name, secret["value"], is_secret=True)
        for path, text in run.get("files", {}).items():
            if isinstance(text, str):
                run["files"][path] = self._rewritten(text)
        words = run.get("command", [])
        pairs = zip(["", *words], words, strict=False)
        words[:] = [self._rewritten(word, bool(HOST_OPTION.fullmatch(by))) for by, word in pairs]

    def _secret(self, name: str) -> Plain | None:
        found = self.item.batch.translations.get(("Secret", self.document.get("project"), name))
        return found.document if found else None

    def _variable(self, name: str, text: str, *, is_secret: bool = False) -> str:
        if not may_hold_address(name, text):
            return text
        if not is_secret and name.lower().endswith(("host", "hostname")):
            self._note_unknown(text)
        return self._rewritten(text, bool(HOST_VARIABLE.search(name)), is_secret=is_secret)

    def _rewritten(self, text: str, is_host: bool = False, *, is_secret: bool = False) -> str:
        def workload(word: re.Match[str]) -> str:
            if name := self._workload(word):
                return name
            if not is_secret and (_is_in_url(word) or (is_host and _has_port(word))):
                self._note_unknown(word[0])
            return word[0]

        self.item.batch.count_values(len(text) // 100, self.item.source)
        return with_host_names(text, workload, is_host_setting=is_host)

    def _note_unknown(self, name: str) -> None:
        is_known = self.routing.selected.get(self.suffix.sub("", name))
        if CLUSTER_NAME.fullmatch(name[:300]) and not is_known:
            why = (
                "No Service among the files leads to a workload by this name. If it is one of the "
                "cluster, import it together with this, or the container will not find it."
            )
            self.item.batch.note(self.item.source, name, why)

    def _workload(self, word: re.Match[str]) -> str | None:
        """The workload that a host name leads to, which the client then needs."""
        service = self.suffix.sub("", word[0])
        # A Secret that several clients share may have been rewritten for an earlier one.
        selected = self.routing.selected.get(service) or [word[0]] * (word[0] in self.services)
        if not selected:
            return None
        name, port = selected[0], PORT.match(word.string, word.end())
        if name == self.document["name"] and self.document["kind"] == "Service":
            why = "The container does not know this name of its own. It can use localhost."
            self.item.batch.note(self.item.source, word[0], why)
        elif obstacle := self._obstacle(service, selected, int(port[1]) if port else None):
            harm = f"It would not reach {word[0][:100]}, since {obstacle}."
            self.item.batch.refuse(self.item.source, "spec", harm, WAIVER)
        else:
            self.document["needs"] = list(dict.fromkeys([*self.document.get("needs", []), name]))
            if name != word[0]:
                self.item.batch.note(self.item.source, word[0], f"This host name is now {name}.")
            return name
        return None

    def _obstacle(self, service: str, selected: list[str], port: int | None) -> str | None:
        if len(selected) > 1:
            return "that Service selects several workloads"
        if self.document["kind"] == "Service" and self._is_needed_by(selected[0]):
            return "that service needs this one"
        item, run = self.routing.services.get(service), self.services[selected[0]]["run"]
        for each in item.part("spec").parts("ports") if item else []:
            outside, inside = each.integer("port"), _container_port(run, target_of(each))
            if outside != inside and port in (None, outside):
                return f"a name leads to the container's own port, {inside}, and not to {outside}"
        return None

    def _is_needed_by(self, name: str) -> bool:
        """Directly, or through other services."""
        needs = all_needs(name, lambda each: self.services[each].get("needs", []), self.item)
        return self.document["name"] in needs


def _is_in_url(word: re.Match[str]) -> bool:
    """In the URL of a bucket, the bucket's name stands where a host's would."""
    start = URL_START.search(word.string[max(word.start() - 400, 0) : word.start()])
    return bool(start and start["scheme"] not in ("s3", "gs"))


def _has_port(word: re.Match[str]) -> bool:
    return bool(PORT.match(word.string, word.end()))


def _container_port(run: Plain, reference: str) -> int | None:
    """Of all the ports, only the main one loses its name in the translation."""
    return number_in(reference) or run.get("ports", {}).get(reference, run).get("container_port")


def _open_port(item: Fields, client: Plain, needed: Plain) -> None:
    """Let the client reach the needed service by name.

    Across hosts that takes a fixed port, with which an update cannot start a new instance beside
    the old one. A stateful service never does so anyway. Any other gets the client on its hosts.
    """
    run, name = needed["run"], needed["name"]
    has_one_port = "container_port" in run and not run.get("ports")
    if needed.get("stateful") and has_one_port and run["port"] in ("auto", run["container_port"]):
        run["port"] = run["container_port"]
        why = f"Takes port {run['port']} of its host, so that others reach it by name."
    else:
        placement = client.setdefault("placement", {})
        placement["beside"] = list(dict.fromkeys([*placement.get("beside", []), name]))
        why = f"{client['name']} runs only on its hosts, since it is reached by name only there."
    item.batch.note(item.source, name, why)


def _check_beside(item: Fields, client: Plain, services: Mapping[str, Plain]) -> None:
    placement, needs = client.get("placement", {}), client.get("needs", [])
    beside = placement.get("beside", [])
    if not set(beside).intersection(needs):
        return
    share_a_host = any(
        set(beside) <= {name, *services[name].get("placement", {}).get("beside", [])}
        for name in beside
    )
    is_spread = "per_host" in client or placement.keys() - {"beside", "tolerations", "prefer"}
    if is_spread or not share_a_host:
        names = ", ".join(name for name in beside if name in needs)[:200]
        harm = f"It would reach {names} by name only from a host that they happen to share."
        item.batch.refuse(item.source, "spec", harm, WAIVER)
        placement["beside"] = [name for name in beside if name not in needs]

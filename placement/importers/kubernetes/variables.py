"""A container's variables, and the references to them in its command.

Kubernetes replaces $(NAME) and leaves ${NAME} alone. Berth does the opposite, and has no escape.
"""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from placement.importers.fields import Fields
from placement.importers.kubernetes.configuration import (
    Configuration,
    Setting,
    refuse_missing,
)
from placement.spec.placeholders import SECRET
from placement.spec.units import parse_quantity

KUBERNETES_REFERENCE = re.compile(r"\$\$|\$\(([^)]{1,255})\)")
BERTH_REFERENCE = re.compile(r"\$\{([A-Za-z_][\w.-]{0,254})\}", re.ASCII)
SHELLS = ("sh", "bash", "ash", "dash", "zsh", "ksh")
POD_FIELDS = {
    "metadata.name": "${BERTH_INSTANCE}",
    "metadata.namespace": "${BERTH_PROJECT}",
    "spec.nodeName": "${BERTH_HOST}",
    "status.hostIP": "${BERTH_ADDRESS}",
    "status.hostIPs": "${BERTH_ADDRESS}",
}
POD_METADATA = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")


class Variables:
    def __init__(
        self,
        template: Fields,
        container: Fields,
        configuration: Configuration,
        ports: dict[str, str],
    ) -> None:
        """`ports` are the variables in which Berth gives the container its ports."""
        self.template, self.container, self.configuration = template, container, configuration
        self.ports = ports
        self.values: dict[str, Setting] = {}
        for each in container.parts("envFrom"):
            self._add_all(each)
        for each in container.parts("env"):
            name = each.required("name")
            if (value := self._value(each)) is not None:
                self.values[name] = value
        for name, number in ports.items():
            if self.values.get(name, number) != number:
                harm = f"Berth sets {name} to the container's port, {number}, in place of this."
                container.batch.refuse(container.source, container.at("env"), harm, "PORT")

    def command(self, holder: Fields, words: list[str]) -> list[str]:
        """The words of a command, written so that Berth gives the program what Kubernetes does."""
        in_shell = bool(words) and PurePosixPath(words[0]).name in SHELLS
        result = []
        for before, word in zip(["", *words], words, strict=False):
            if in_shell and re.fullmatch("-[a-z]*c[a-z]*", before):
                word = self._left_to_the_shell(word)
            self.check_literal(holder, word, self.values)
            result.append(KUBERNETES_REFERENCE.sub(self._as_reference, word))
        return result

    def program(self, word: str) -> str:
        """Berth fills nothing into an entrypoint, so its variables are replaced here."""
        expanded = self._expanded(self.container, word)
        if not isinstance(expanded, str) or "${" in expanded:
            self.container.fail("command", "The program's name must be known before it starts.")
        return expanded

    def check_literal(self, holder: Fields, text: str, also_filled: Collection[str] = ()) -> None:
        secrets = [f"secret:{found['secret']}" for found in SECRET.finditer(text)]
        for name in secrets + BERTH_REFERENCE.findall(text):
            if name in secrets or self._is_given_by_berth(name) or name in also_filled:
                harm = f"Kubernetes leaves ${{{name}}} as it is, and Berth would fill it in."
                holder.batch.refuse(holder.source, holder.path, harm, "literalReference")
                return

    def _is_given_by_berth(self, name: str) -> bool:
        return name.startswith("BERTH_") or name in self.ports

    def _left_to_the_shell(self, script: str) -> str:
        """Respell ${NAME} in a way that means the same to a shell, and nothing to Berth.

        Otherwise Berth would paste the value into the script, where the shell would run it.
        """

        def respelt(found: re.Match[str]) -> str:
            name, following = found[1], script[found.end() : found.end() + 1]
            if not (name in self.values or self._is_given_by_berth(name)):
                return found[0]
            return f"${{{name}:-}}" if re.match(r"\w", following) else f"${name}"

        return BERTH_REFERENCE.sub(respelt, script)

    def _as_reference(self, found: re.Match[str]) -> str:
        if found[1] is None:
            return "$"
        return f"${{{found[1]}}}" if found[1] in self.values else found[0]

    def _expanded(self, holder: Fields, text: str) -> Setting:
        """With the values of the variables that are defined so far."""
        whole = KUBERNETES_REFERENCE.fullmatch(text)
        if whole and isinstance(secret := self.values.get(whole[1]), dict):
            return secret

        def value_of(found: re.Match[str]) -> str:
            value = "$" if found[1] is None else self.values.get(found[1], found[0])
            if isinstance(value, dict):
                return f"${{secret:{value['secret']}}}"
            holder.batch.count_values(len(value) // 10, holder.source)
            return value

        expanded = KUBERNETES_REFERENCE.sub(value_of, text)
        if "$${secret:" in expanded and "${secret:" not in text:
            harm = 'Berth does not fill in a secret that directly follows a "$".'
            holder.batch.refuse(holder.source, holder.path, harm, "secretInText")
        return expanded

    def _add_all(self, source: Fields) -> None:
        field = "secretRef" if source.has("secretRef") else "configMapRef"
        entries = self._entries(source, field)
        prefix = source.text("prefix") or ""
        for name, value in (entries or {}).items():
            source.batch.count_values(1 + len(f"{prefix}{name}{value}") // 100, source.source)
            self.values[prefix + name] = self._checked(source, value)

    def _entries(self, holder: Fields, field: str) -> dict[str, Setting] | None:
        kind = "Secret" if field.startswith("secret") else "ConfigMap"
        name = holder.part(field).required("name")
        holder.part(field).skip("optional")
        entries = self.configuration.entries(kind, name)
        if entries is None:
            refuse_missing(holder, field, kind, name)
        return entries

    def _checked(self, holder: Fields, value: Setting) -> Setting:
        if isinstance(value, str):
            holder.batch.count_values(len(value) // 100, holder.source)
            self.check_literal(holder, value)
        return value

    def _value(self, variable: Fields) -> Setting | None:
        origin, text = variable.part("valueFrom"), variable.text("value") or ""
        if not origin:
            self.check_literal(variable, text)
            return self._expanded(variable, text)
        if origin.has("fieldRef"):
            return self._pod_field(origin.part("fieldRef"))
        if origin.has("resourceFieldRef"):
            return self._resource(origin.part("resourceFieldRef"))
        for field in filter(origin.has, ("secretKeyRef", "configMapKeyRef")):
            return self._entry(origin, field)
        return None  # `finish` refuses the unknown source

    def _entry(self, origin: Fields, field: str) -> Setting | None:
        reference = origin.part(field)
        name, key = reference.required("name"), reference.required("key")
        if field == "secretKeyRef" and self.configuration.entries("Secret", name) is None:
            reference.skip("optional")
            return self.configuration.secret_to_create(reference, name, key)
        entries = self._entries(origin, field)
        if entries is not None and key in entries:
            return self._checked(origin, entries[key])
        if entries is not None and not reference.flag("optional"):
            harm = f"{name[:100]} has no key {key[:100]}, so the variable would be missing."
            origin.refuse(field, harm, "missingKey")
        return None

    def _pod_field(self, reference: Fields) -> str | None:
        path = reference.required("fieldPath")
        reference.skip("apiVersion")
        if entry := POD_METADATA.fullmatch(path):
            return self.template.part("metadata").pairs(entry[1]).get(entry[2], "")
        if path == "spec.serviceAccountName":
            return self.template.part("spec").text("serviceAccountName") or "default"
        if path not in POD_FIELDS:
            harm = f"An instance has no {path[:80]}, so the variable would be missing."
            reference.refuse("", harm, path.rpartition(".")[2])
        return POD_FIELDS.get(path)

    def _resource(self, reference: Fields) -> str | None:
        """The amount in units of the divisor, rounded up: 250m of cpu is 1 by default."""
        section, _, resource = reference.required("resource").partition(".")
        resources = self.container.part("resources")
        amounts = resources.pairs("limits") | resources.pairs(section)
        own_name = self.container.text("name")
        if resource not in amounts or reference.text("containerName") not in (None, own_name):
            harm = "The container does not set this amount, so the variable would be missing."
            reference.refuse("", harm)
            return None
        try:
            amount = parse_quantity(resource, amounts[resource])
            divisor = parse_quantity(resource, reference.text("divisor") or "1")
        except ValueError as error:
            reference.fail("", str(error))
        return str(-(-amount // (divisor or parse_quantity(resource, "1"))))

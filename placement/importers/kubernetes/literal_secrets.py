"""Secrets that a manifest spells out in variables, files and options, which viewers could read."""

import posixpath
import re
from hashlib import sha256

from placement.importers.batch import Plain, given
from placement.importers.credentials import (
    SECRET_OPTION,
    URL_PASSWORD,
    is_secret,
)
from placement.importers.escapes import IN_SETTINGS
from placement.importers.fields import Fields
from placement.importers.kubernetes.variables import KUBERNETES_REFERENCE

LONGEST_NAME = 100
BECOMES_SECRET = "Looks secret, so it becomes a Secret."
STAYS_READABLE = (
    "Looks secret, but holds a reference that Berth does not fill in inside a Secret, so viewers "
    "can read it. Take the secret part from a variable of its own."
)


class LiteralSecrets:
    """Moves those of one service or job into Secrets such as web.env.DB_PASSWORD."""

    def __init__(self, container: Fields, document: Plain) -> None:
        self.container, self.document, self.run = container, document, document["run"]

    def extract(self) -> None:
        self._variables(self.run.get("env", {}))
        for path, text in self.run.get("files", {}).items():
            if isinstance(text, str):
                self.run["files"][path] = self._setting("file", path, text)
        for holder in (self.run, self.run.get("health", {}), self.run.get("liveness", {})):
            if words := holder.get("command"):
                pairs = zip(["", *words], words, strict=False)
                holder["command"] = [self._argument(*pair) for pair in pairs]
            for name, value in holder.get("headers", {}).items():
                if "$" not in value and is_secret(name, value):
                    holder["headers"][name] = self._from_variable(name, value)

    def _variables(self, env: Plain) -> None:
        """A variable that takes in a secret one through $(NAME) holds its value by now."""
        texts = {name: text for name, text in env.items() if isinstance(text, str)}
        for name, text in texts.items():
            env[name] = self._setting("env", name, text)
        for variable in self.container.parts("env"):
            name = variable.required("name")
            used = KUBERNETES_REFERENCE.findall(variable.text("value") or "")
            secret = [each for each in used if each in texts and env[each] != texts[each]]
            if not secret or not isinstance(env.get(name), str):
                continue
            if not IN_SETTINGS.search(env[name]):
                env[name] = {"secret": self._stored("env", name, env[name])}
                continue
            for each in secret:
                hidden = env[each]
                reference = hidden if isinstance(hidden, str) else f"${{secret:{hidden['secret']}}}"
                parts = re.split(r"(\$\{[^{}]{1,120}\})", env[name])
                parts[::2] = [part.replace(texts[each], reference) for part in parts[::2]]
                env[name] = "".join(parts)

    def _setting(self, kind: str, name: str, text: str) -> str | Plain:
        if not is_secret(posixpath.basename(name), text):
            return text
        if not IN_SETTINGS.search(text):
            return {"secret": self._stored(kind, name, text)}
        passwords: dict[str, str] = {}

        def hidden(url: re.Match[str]) -> str:
            if "${" in url[0]:
                return url[0]
            own_name = passwords.setdefault(url[2], f"{name}.{len(passwords) + 1}")
            return f"{url[1]}${{secret:{self._stored(kind, own_name, url[2])}}}"

        text = URL_PASSWORD.sub(hidden, text)
        if "${secret:" not in text:
            self.container.batch.note(self.container.source, name, STAYS_READABLE)
        return text

    def _argument(self, before: str, word: str) -> str:
        if "$" in word or re.search(r"\s", word):
            return word
        option, equals, value = word.partition("=")
        if equals and value and SECRET_OPTION.fullmatch(option):
            return f"{option}={self._from_variable(option, value)}"
        if word and not word.startswith("-") and SECRET_OPTION.fullmatch(before):
            return self._from_variable(before, word)
        return URL_PASSWORD.sub(lambda url: url[1] + self._from_variable("password", url[2]), word)

    def _from_variable(self, option: str, value: str) -> str:
        """A command or a header can take a secret only from a variable, so this adds one."""
        env = self.run.setdefault("env", {})
        name = first = "SECRET_" + re.sub(r"\W", "_", option.lstrip("-"), flags=re.ASCII)
        if name in env:
            name = f"{first}_{len(env)}"
        env[name] = {"secret": self._stored("env", name, value)}
        return f"${{{name}}}"

    def _stored(self, kind: str, name: str, value: str) -> str:
        """Add the Secret, and give its name."""
        wanted = f"{self.document['name']}.{kind}.{name.lstrip('/').replace('/', '.')}"
        full_name = re.sub(r"[^\w.-]", "_", wanted, flags=re.ASCII)
        if full_name != wanted or len(wanted) > LONGEST_NAME:  # two must not get the same name
            digest = sha256(wanted.encode(errors="replace")).hexdigest()[:8]
            full_name = f"{full_name[: LONGEST_NAME - 9]}.{digest}"
        head = given(kind="Secret", name=full_name, project=self.document.get("project"))
        self.container.batch.add(head | {"value": value}, self.container.source)
        self.container.batch.note(self.container.source, name, BECOMES_SECRET)
        return full_name

"""An app's secrets, and its other text written so that Berth passes it on unchanged.

While an app is read, a marker stands for each secret inside a text: the secret's name between two
NUL characters, which no file may hold. `setting` and `command` turn markers into references.
"""

import re
from collections.abc import Callable

from placement.importers.batch import Plain
from placement.importers.credentials import (
    CONNECTION,
    SECRET_OPTION,
    URL_PASSWORD,
    is_secret,
)
from placement.importers.escapes import escaped_argument, escaped_setting
from placement.importers.fields import Fields

MARKER = re.compile("\0([^\0]+)\0")


def variable_name(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


class Secrets:
    def __init__(self, app: str) -> None:
        self.app = app
        self.values: dict[str, str | None] = {}  # None: the user creates it

    def marker(self, name: str, value: str | None, owner: str = "") -> str:
        """Where two values have one name, the later one is also named after its `owner`."""
        name = variable_name(name)[-60:]
        while self.values.setdefault(name, value) != value:
            name = f"{variable_name(owner) or 'other'}_{name}"
        return f"\0{name}\0"

    def edited(self, text: str, edit: Callable[[str], str]) -> str:
        """Apply `edit` to a text, and to the secrets in it that may hold an address."""
        for name in MARKER.findall(text):
            if (value := self.values.get(name)) and CONNECTION.search(value):
                self.values[name] = edit(value)
        return edit(text)

    def setting(self, holder: Fields, name: str, text: str, owner: str) -> str | Plain:
        """The value of a variable, or the text of a file."""
        if MARKER.search(text):
            text = URL_PASSWORD.sub(lambda url: url[1] + self.marker(name, url[2], owner), text)
        elif is_secret(name, text):
            text = self.marker(name, text, owner)
        if whole := MARKER.fullmatch(text):
            return {"secret": self._stored(holder, whole[1])}
        self._check_markers(holder, text)
        return MARKER.sub(
            lambda marker: f"${{secret:{self._stored(holder, marker[1])}}}", escaped_setting(text)
        )

    def command(self, holder: Fields, words: list[str], env: Plain, owner: str) -> list[str]:
        """A command can take a secret only from a variable, so this adds those to `env`."""

        def from_variable(marker: re.Match[str]) -> str:
            name, secret = marker[1], {"secret": self._stored(holder, marker[1])}
            if env.get(name) != secret:
                env[name := f"SECRET_{name}"] = secret
            return f"${{{name}}}"

        result = []
        for before, word in zip(["", *words], words, strict=False):
            word = self._argument(before, word, owner)
            self._check_markers(holder, word)
            result.append(MARKER.sub(from_variable, escaped_argument(word)))
        return result

    def _argument(self, before: str, word: str, owner: str) -> str:
        """With a marker in place of a password that is written out."""
        if "\0" in word or "$" in word:
            return word
        if re.search(r"\s", word):  # perhaps a script, which a shell must be able to read
            return word
        option, equals, value = word.partition("=")
        if equals and value and SECRET_OPTION.fullmatch(option):
            return f"{option}={self.marker(option.lstrip('-'), value, owner)}"
        if word and not word.startswith("-") and SECRET_OPTION.fullmatch(before):
            return self.marker(before.lstrip("-"), word, owner)
        return URL_PASSWORD.sub(lambda url: url[1] + self.marker("password", url[2], owner), word)

    def _check_markers(self, holder: Fields, text: str) -> None:
        if any(part.endswith("$") for part in MARKER.split(text)[:-1:2]):
            holder.fail("", 'Berth cannot fill in a secret that directly follows a "$".')

    def _stored(self, holder: Fields, name: str) -> str:
        """Add the Secret, now that it is used, and give its name."""
        if name not in self.values:
            holder.fail("", "Holds a NUL character.")
        full_name, batch = f"{self.app}.{name}", holder.batch
        if (value := self.values[name]) is None:
            why = "The files give no value for this Secret, so create it before you import."
            batch.note_secret(holder.source, full_name, why, (None, full_name))
        else:
            batch.add({"kind": "Secret", "name": full_name, "value": value}, holder.source)
        return full_name

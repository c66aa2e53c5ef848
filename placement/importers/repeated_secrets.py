"""Values that an import stores as Secrets, and that its files spell out in another place too.

A file often sets MYSQL_ROOT_PASSWORD, and repeats the value in `mysqladmin ping -pVALUE`.
Viewers can read commands and variables, so the Secret alone would hide nothing.
"""

import re
from collections import ChainMap, defaultdict
from collections.abc import Mapping

from placement.importers.batch import Batch, Plain, Translation
from placement.importers.credentials import SECRET_OPTION, script_may_hold_secret

# A word of a script. One with a "$" or a backslash is matched whole, so that it can be skipped.
WORD = re.compile(r"""[^\s'"`;&|()<>]+""")
# What a password may directly follow: -pVALUE, --password=VALUE and user:VALUE.
PREFIX = re.compile(r"\A(?:-p|[^=]*=|[^:]*:)")
PASSWORD_FLAGS = ("-a", "-P")  # of redis-cli and sqlcmd
CLIENT_PASSWORD = re.compile(
    r"""\b(mysql|mariadb)[\w-]{0,20} [^;&|\n]{0,200}?(?<= )-p['"]?[^\s$'"]"""
    r"""|\b(redis|valkey)-cli [^;&|\n]{0,200}?(?<= )-a ['"]?[^\s$'"]"""
)
IN_COMMAND = "A command may hold a password, which viewers can read. Use a variable."
DISTINCTIVE_LENGTH = 8


def hide_repeated_secrets(batch: Batch) -> None:
    # Berth's own documents have numbers as keys, and are stored as they are written.
    translated = [each for key, each in batch.translations.items() if isinstance(key, tuple)]
    values: dict[tuple[str | None, str], str] = {}
    # A workload takes only Secrets of its project or, if it has an app, those named after that.
    names: dict[tuple[str | None, str], dict[str, str]] = defaultdict(dict)
    for secret in (each.document for each in translated if each.document["kind"] == "Secret"):
        project, name = secret.get("project"), secret["name"]
        value = values[project, name] = secret["value"]
        for app in ("", name.rpartition(".")[0]):
            names[project, app].setdefault(value, name)
    for each in translated:
        if run := each.document.get("run"):
            project = each.document.get("project")
            used = [v["secret"] for v in run.get("env", {}).values() if isinstance(v, dict)]
            own = {values[project, name]: name for name in used if (project, name) in values}
            others = names[project, each.document.get("app", "")]
            _Workload(each, ChainMap(own, others), batch).hide()


def _is_distinctive(value: str) -> bool:
    """A password such as "postgres" may also be the name of a user or of a program."""
    has_both = any(map(str.isalpha, value)) and any(map(str.isdigit, value))
    return has_both and len(value) >= DISTINCTIVE_LENGTH


class _Workload:
    def __init__(self, translation: Translation, secrets: Mapping[str, str], batch: Batch) -> None:
        """`secrets` has the name of each by its value."""
        self.source, self.secrets, self.batch = translation.source, secrets, batch
        self.run: Plain = translation.document["run"]
        self.variables: dict[str, str] = {  # by the Secret that each holds
            value["secret"]: name
            for name, value in self.run.get("env", {}).items()
            if isinstance(value, dict) and name.isidentifier()
        }

    def hide(self) -> None:
        env = self.run.get("env", {})
        for name, text in env.items():
            if isinstance(text, str):
                env[name] = self._variable(f"run.env.{name}", text)
        for path, text in self.run.get("files", {}).items():
            if isinstance(text, str):
                self._note_file(path, text)
        self._command("run.command", self.run)
        for part in ("health", "liveness", "release"):
            self._command(f"run.{part}.command", self.run.get(part, {}))

    def _variable(self, field: str, text: str) -> str:
        def hidden(word: re.Match[str]) -> str:
            prefix, secret = self._find("", word[0])
            if not secret:
                return word[0]
            self._note_taken(field, secret)
            return f"{prefix}${{secret:{secret}}}"

        return WORD.sub(hidden, text)

    def _note_file(self, path: str, text: str) -> None:
        """A file that takes in a secret gets other permissions, so this only warns."""
        for word in WORD.findall(text) if self.secrets else ():
            if secret := self._find("", word)[1]:
                why = f"Holds the value of the Secret {secret}, and viewers can read this file."
                self.batch.note(self.source, path, why)

    def _command(self, field: str, holder: Plain) -> None:
        if not (words := holder.get("command")):
            return
        pairs = zip(["", *words], words, strict=False)
        words = holder["command"] = [self._argument(field, *pair) for pair in pairs]
        scripts = (word for word in words if "$" not in word and re.search(r"\s", word))
        if any(map(script_may_hold_secret, scripts)) or CLIENT_PASSWORD.search(" ".join(words)):
            self.batch.note(self.source, field, IN_COMMAND)

    def _argument(self, field: str, before: str, argument: str) -> str:
        def hidden(word: str) -> str:
            nonlocal before
            (prefix, secret), before = self._find(before, word), word
            if not secret:
                return word
            self._note_taken(field, secret)
            return f"{prefix}${{{self._variable_for(secret)}}}"

        if self._find(before, argument)[1]:  # this also finds a password with a "&" or a quote
            return hidden(argument)
        return WORD.sub(lambda word: hidden(word[0]), argument)

    def _find(self, before: str, word: str) -> tuple[str, str | None]:
        """The name of the Secret whose value ends the word, and the text in front of that value."""
        if "$" in word or "\\" in word:
            return "", None
        for prefix in ("", *PREFIX.findall(word)):
            value = word.removeprefix(prefix)
            option = prefix.removesuffix("=") or before
            is_password = (
                prefix == "-p" or option in PASSWORD_FLAGS or SECRET_OPTION.fullmatch(option)
            )
            if value and value in self.secrets and (is_password or _is_distinctive(value)):
                return prefix, self.secrets[value]
        return "", None

    def _variable_for(self, secret: str) -> str:
        """A command can take a secret only from a variable, so this adds one if there is none."""
        if secret in self.variables:
            return self.variables[secret]
        env = self.run.setdefault("env", {})
        name = "SECRET_" + re.sub(r"\W", "_", secret.rpartition(".")[2], flags=re.ASCII)
        while name in env:
            name += "_"
        env[name], self.variables[secret] = {"secret": secret}, name
        return name

    def _note_taken(self, field: str, secret: str) -> None:
        why = f"Repeats the value of the Secret {secret}, so it now takes it from there."
        self.batch.note(self.source, field, why)

"""Paths and messages in a form's words, in place of the names that YAML has for its fields."""

import re
from collections.abc import Sequence

from dashboard.forms.controls import Field

FIELD_NAME = re.compile(r"(?<![\w\"./-])[a-z]+(?:[._][a-z]+)+(?![\w\"/-])")
# Messages that name fields by ordinary words, or that quote YAML.
REWORDED = {
    "Give one of http, tcp, grpc and command.": (
        "Choose one: an HTTP path, the port, gRPC, or a command."
    ),
    "Only used with grpc.": "Only used with a gRPC check.",
    "Give either prometheus or http.": "Give either a Prometheus URL or an HTTP check.",
    "Give an end, or weekly.": "Give an end, or choose days of the week.",
    "Cannot be combined with weekly.": "Cannot be combined with days of the week.",
    "Cannot be combined with count.": "Cannot be combined with a number of instances in all.",
    'This check needs a port. Add "port: auto" or a number.': (
        "This check needs a port. Set Port to auto or a number."
    ),
}


def labelled(path: str, root: Field) -> str:
    """For example, run.env.PORT is "Environment / PORT"."""
    fields, words, rest = root.fields, [], path
    while step := re.match(r"\.?(\w+)(?:\[(\d+)\])?", rest):
        if not (field := _find(fields, step[1])):
            break
        if step[2]:
            words.append(f"{(field.item or field.label).capitalize()} {int(step[2]) + 1}")
        elif field.key != "run" or step.end() == len(rest):  # no form shows it as a group
            words.append(field.label.removeprefix("Or "))
        # What follows a mapping of names, such as variables, is the user's own text.
        fields = () if field.item and not step[2] else field.fields
        rest = rest[step.end() :]
    return " / ".join(filter(None, [*words, rest.removeprefix(".")]))


def reworded(message: str, siblings: Sequence[Field], root: Field) -> str:
    def label(name: re.Match[str]) -> str:
        if field := _find(siblings, name[0]):
            return f"“{field.label.removeprefix('Or ')}”"
        known = _find(root.fields, name[0].partition(".")[0])
        return f"“{labelled(name[0], root)}”" if known else name[0]

    return REWORDED.get(message) or FIELD_NAME.sub(label, message)


def _find(fields: Sequence[Field], key: str) -> Field | None:
    return next((each for each in fields if each.key == key), None)

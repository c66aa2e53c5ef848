"""Refusals of input, as they are shown to someone who sent no batch of documents."""

from dataclasses import replace

from placement.spec.errors import Invalid


def unnumbered(error: Invalid) -> Invalid:
    """Without "document 1", which means nothing after a button or a command such as `scale`."""
    return Invalid(*(replace(each, document=None) for each in error.problems))

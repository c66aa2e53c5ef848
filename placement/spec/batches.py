"""Documents that were sent together: the project that they go into, and where each came from."""

from typing import Any

from placement.spec import limits
from placement.spec.errors import Invalid, Problem

IN_PROJECTS = (
    "Service",
    "Job",
    "Secret",
    "PlacementPolicy",
    "RolloutPolicy",
    "Budget",
    "Instance",
    "KeptData",
)


def in_project(documents: list[Any], project: str | None) -> list[Any]:
    """Documents that name no project go into this one. Those that name another are refused."""
    if not project:
        return documents
    result, problems = [], []
    for index, document in enumerate(documents):
        owned = isinstance(document, dict) and document.get("kind") in IN_PROJECTS
        if owned and document.get("project") is None:
            document = document | {"project": project}
        elif owned and (named := str(document["project"])) != project:
            message = (
                f'Is "{named[:100]}", but the request is for the project "{project}". '
                "Make them agree, or leave one of them out."
            )
            subject = f"{document['kind']} {str(document.get('name', ''))[:100]}"
            problems.append(Problem(message, "project", index, subject))
        result.append(document)
    if problems:
        raise Invalid(*problems[: limits.PROBLEMS])
    return result


def located_import(error: Invalid, sources: list[str]) -> Invalid:
    """An import ends with the groups and projects that its files only mention."""
    last = max(problem.document or 0 for problem in error.problems)
    return error.located(sources + [""] * (last + 1 - len(sources)))

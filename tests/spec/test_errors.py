"""How a problem names the document that it is about."""

import pytest

from placement.spec.errors import Problem


@pytest.mark.parametrize(
    ("source", "subject", "place"),
    [
        pytest.param("", "Service web", "Service web", id="no source"),
        pytest.param("a.yaml", "", "a.yaml", id="no subject"),
        pytest.param("a.yaml", "Service web", "a.yaml (Service web)", id="both"),
        pytest.param("a.yaml (Service web)", "Service web", "a.yaml (Service web)", id="named"),
        pytest.param(
            "a.yaml (Service web)", "Service shop/web", "a.yaml (Service web)", id="in a project"
        ),
        pytest.param(
            "a.yaml (Deployment web)",
            "Service shop/web",
            "a.yaml (Deployment web) (Service shop/web)",
            id="made from another kind",
        ),
    ],
)
def test_the_subject_is_named_once(source, subject, place):
    assert str(Problem("Is wrong.", subject=subject, source=source)) == f"{place}: Is wrong."

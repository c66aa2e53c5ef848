"""A data folder that was emptied or replaced counts as gone."""

import pytest

from placement.agent.system.data_records import DataRecords

NAME = "shop/db-1"


@pytest.mark.parametrize(
    ("replaced", "running", "intact"),
    [
        pytest.param(False, False, False, id="emptied while stopped"),
        pytest.param(False, True, True, id="emptied by its instance"),
        pytest.param(True, False, False, id="replaced while stopped"),
        pytest.param(True, True, False, id="replaced while running"),
    ],
)
def test_a_folder_that_has_had_files(tmp_path, replaced, running, intact):
    filled, folder = DataRecords(tmp_path / "data"), tmp_path / "data" / NAME
    folder.mkdir(parents=True)
    assert filled.is_intact(NAME)
    (folder / "rows").touch()
    filled.observe(NAME, running=True)

    if replaced:
        folder.rename(tmp_path / "disk")
        (folder / "lost+found").mkdir(parents=True)
    else:
        (folder / "rows").unlink()
    filled.observe(NAME, running)

    assert filled.is_intact(NAME) == intact
    filled.forget(NAME)
    assert filled.is_intact(NAME)

"""A container does not start with an empty volume where it has had data."""

import shutil

import pytest

from placement.agent.runtimes.containers.volume_guard import (
    Layout,
    note_volumes,
    refuse_dropped_data,
    refuse_lost_data,
)
from placement.agent.runtimes.containers.volumes import folder_of
from placement.agent.system.data_records import DataRecords
from placement.agent.values import Failure

NAME, KEPT = "shop/db-1", "/var/db"


@pytest.fixture
def filled(tmp_path):
    return DataRecords(tmp_path / "data")


@pytest.fixture
def record(filled):
    return filled.volumes_record(NAME)


@pytest.fixture
def data(tmp_path, record):
    folder = tmp_path / "data" / NAME
    (folder_of(folder, KEPT) / "tables").mkdir(parents=True)
    (folder_of(folder, KEPT) / "tables/rows").touch()
    note_volumes(folder, Layout(1, "one", [KEPT], []), record)
    return folder


@pytest.mark.parametrize("replaced", [False, True])
def test_a_volume_is_gone_until_its_data_is_given_up(tmp_path, data, record, filled, replaced):
    folder_of(data, KEPT).rename(tmp_path / "disk")
    if replaced:
        folder_of(data, KEPT).mkdir()

    with pytest.raises(Failure, match="Its volume /var/db is gone"):
        refuse_lost_data(data, [KEPT], record)
    filled.forget(NAME)
    refuse_lost_data(data, [KEPT], record)


def test_an_emptied_volume_and_a_copy_of_it_are_accepted(tmp_path, data, record):
    shutil.rmtree(folder_of(data, KEPT) / "tables")
    refuse_lost_data(data, [KEPT], record)

    shutil.copytree(data.rename(tmp_path / "old"), data)
    refuse_lost_data(data, [KEPT], record)


@pytest.mark.parametrize(
    ("paths", "hides"),
    [
        pytest.param([KEPT, "/var/db/tables"], True, id="inside, over files"),
        pytest.param([KEPT, "/var/db/logs"], False, id="inside, over nothing"),
        pytest.param(["/var"], True, id="around one that is dropped"),
        pytest.param(["/var", KEPT], False, id="around one that is kept"),
        pytest.param([KEPT, "/var/db2"], False, id="beside"),
    ],
)
def test_a_new_volume_hides_no_data(data, record, paths, hides):
    if hides:
        with pytest.raises(Failure, match="would hide the data"):
            refuse_lost_data(data, paths, record)
        folder_of(data, paths[-1]).mkdir()

    refuse_lost_data(data, paths, record)


@pytest.mark.parametrize(
    ("earlier", "layout", "refused"),
    [
        pytest.param([], Layout(2, "two", [], []), True, id="an image without it"),
        pytest.param([], Layout(2, "one", [], []), True, id="scratch or another user"),
        pytest.param([], Layout(2, "two", [KEPT], [KEPT]), False, id="listed instead"),
        pytest.param(
            [Layout(2, "one", [KEPT], [KEPT])], Layout(3, "two", [], []), False, id="confirmed"
        ),
        pytest.param(
            [Layout(3, "one", [KEPT], [])], Layout(2, "two", [], []), False, id="a rollback"
        ),
        pytest.param(
            [Layout(2, "two", [], []), Layout(3, "one", [KEPT], [])],
            Layout(4, "two", [], []),
            False,
            id="an undo as a new revision",
        ),
    ],
)
def test_data_that_only_the_image_kept_is_not_dropped(data, record, earlier, layout, refused):
    for each in earlier:
        note_volumes(data, each, record)

    if refused:
        with pytest.raises(Failure, match="without its data in /var/db"):
            refuse_dropped_data(data, layout, record)
        folder_of(data, KEPT).rename(data / "away")
    refuse_dropped_data(data, layout, record)

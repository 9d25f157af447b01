import subprocess
import sys
from datetime import datetime

import pandas as pd
import polars as pl
import pytest

import unbraid
from tests.formats.by_name import by_name  # noqa: F401
from tests.formats.exports import talk, texts, whatsapp
from tests.review.chat import TopicReviewer

pytestmark = pytest.mark.usefixtures("by_name")

COLUMNS = {
    "Sent At": [datetime(2024, 3, 5, 10, minute) for minute in (3, 0, 1, 2, 4)],
    "channel": ["a", "a", "b", "a", "b"],
    "user": ["ana", "ana", "ana", "bo", "cy"],
    "message": ["bo: thanks", "wifi died", None, "ana: which card?", "ana: hello"],
    "mood": [0.5, None, 1.0, 2.0, 3.0],
}


def values(column):
    return [None if pd.isna(value) else value for value in column]


def test_a_pandas_frame_keeps_its_rows_index_and_columns():
    frame = pd.DataFrame(COLUMNS, index=list("vwxyz"))
    before = frame.copy()
    threaded = unbraid.split(frame)
    assert list(threaded.columns) == [*COLUMNS, "parent_id", "thread_id", "confidence"]
    assert threaded[list(COLUMNS)].equals(before)
    assert frame.equals(before)
    assert (values(threaded.parent_id), values(threaded.thread_id)) == (["y", None, None, "w", "x"], list("wwxwx"))


def test_a_polars_frame_gets_row_numbers():
    threaded = unbraid.split(pl.DataFrame(COLUMNS))
    assert threaded.select(list(COLUMNS)).equals(pl.DataFrame(COLUMNS))
    assert (threaded["parent_id"].to_list(), threaded["confidence"].to_list()) == ([3, None, None, 1, 2], [0.9] * 5)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("ids", [[2**60 + 1, 2**60 + 2, 2**60 + 3], ["x", "y", "z"]])
def test_parents_are_values_of_the_frames_own_id_column(library, ids):
    frame = library.DataFrame({"id": ids, "author": ["ana", "bo", "cy"], "text": ["hi", "ana: ho", "lunch"]})
    for _ in range(2):  # its own result is not taken for native links
        frame = unbraid.split(frame)
        assert (values(frame["parent_id"]), values(frame["thread_id"])) == (
            [None, ids[0], None],
            [ids[0], ids[0], ids[2]],
        )
        assert len(frame.columns) == 6


@pytest.mark.parametrize("library", [pd, pl])
def test_missing_values_cost_no_row(library):
    columns = {"id": [1, 2, 3], "author": ["ana", None, "bo"], "text": ["hi", "ho", None], "parent_id": [None, None, 1]}
    with pytest.warns(UserWarning, match="no author"):
        threaded = unbraid.split(library.DataFrame(columns))
    assert (values(threaded["thread_id"]), values(threaded["parent_id_given"])) == ([1, None, 1], [None, None, 1])


@pytest.mark.parametrize("library", [pd, pl])
def test_an_empty_frame_gets_the_columns(library):
    assert list(unbraid.split(library.DataFrame({"author": [], "text": []})).columns)[2:] == [
        *unbraid.offline.frames.RESULTS
    ]


def test_columns_can_be_named_and_the_error_says_how():
    frame = pd.DataFrame({"Wer": ["ana", "bo"], 7: ["hi", "ana: ho"]}, index=[5, 5])
    assert values(unbraid.split(frame, columns={"author": "Wer", "text": "7"}).parent_id) == [None, 0]
    with pytest.raises(unbraid.UnbraidError, match=r"columns=.*Wer"):
        unbraid.split(frame)


def test_a_period_keeps_only_its_rows():
    assert list(unbraid.split(pd.DataFrame(COLUMNS), since="1m").index) == [0, 4]


def test_channels_that_follow_one_another_run_side_by_side(by_name):  # noqa: F811
    rows = [{"channel": name, "author": "ana", "text": f"ana: {number}"} for name in "abc" for number in range(600)]
    messages = unbraid.split(rows)
    assert [(each.channel, each.text) for each in messages] == [(row["channel"], row["text"]) for row in rows]
    assert (set(by_name.rounds), messages[-1].parent_id) == ({3}, "598")


def test_paths_and_dicts_give_stored_messages(reader):
    chat = talk(range(9))
    paths = [reader.save(whatsapp(chat[:6]), "a.txt"), str(reader.save(whatsapp(chat[2:]), "b.txt"))]
    assert [message.text for message in unbraid.split(paths)] == texts(chat)
    assert len(unbraid.split(paths[1])) == 7
    dicts = iter([{"author": "ana", "text": "hi"}, unbraid.Message(author="bo", text="ana: ho")])
    assert [message.parent_id for message in unbraid.split(dicts)] == [None, "0"]
    assert unbraid.split([]) == []


def test_no_frame_library_or_torch_is_imported_for_it():
    code = "import sys, unbraid; unbraid.split; print({'pandas', 'polars', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "set()\n"


def test_a_review_reaches_the_frame():
    frame = pd.DataFrame({"author": ["ana", "bo", "cy"], "text": ["wifi died", "lunch soon", "wifi again"]})
    assert values(unbraid.split(frame, review=TopicReviewer()).thread_id) == [0, 1, 0]

import pytest

from unbraid.schema import UnbraidError
from unbraid.training.data.corpora import CORPORA, SPLITS, load
from unbraid.training.data.gitter import parse_room


def test_the_corpus_folder_and_the_one_above_it_give_the_same_logs(data):
    assert load(data, "dev") == load(data.parent, "dev")


def test_a_link_to_a_context_line_puts_that_line_in_the_thread(data):
    log = load(data, "dev")[0]
    assert log.labelled == [2, 3, 4, 5, 6, 7]
    assert log.threads == {0: 0, 1: 1, 2: 2, 3: 0, 4: 1, 5: 0, 6: 1, 7: 7}


def test_only_a_line_feed_ends_a_line(data):
    path = data / "dev/monday.raw.txt"
    path.write_bytes(path.read_bytes().replace(b"usb disk", "usb\x0b\x1c\r\u2028disk".encode()))
    assert load(data, "dev")[0].messages[7].author == "ed"


@pytest.mark.parametrize(("corpus", "source"), [("ubuntu", "irc-disentanglement"), ("gitter", "LiveChat")])
def test_a_wrong_folder_is_told_where_the_corpus_is_to_be_had(tmp_path, corpus, source):
    with pytest.raises(UnbraidError, match=f"github.com/.*{source}"):
        load(tmp_path / "nowhere", "dev", [corpus])


def test_labels_past_the_end_of_their_log_are_refused(data):
    (data / "dev/monday.annotation.txt").write_text("7 8 -\n")
    with pytest.raises(UnbraidError, match="only 8 lines"):
        load(data, "dev")


def test_a_gitter_room_comes_out_in_order_of_time_whatever_its_quirks():
    messages, dialogs = parse_room(
        [
            "// Part 1: a labeller's note",
            "1 [2016-12-01T10:00:00] <ana> it says",
            "[HTTP] 500",
            "",
            "//Topic 2",
            "15[2016-12-01T10:09:00] <bo>",
            "-" * 98,
            "[[2016-12-01 10:05:00] <cy> hello",
        ]
    )
    assert [(each.id, each.author, each.text) for each in messages] == [
        ("0", "ana", "it says\n[HTTP] 500"),
        ("1", "cy", "hello"),
        ("2", "bo", ""),
    ]
    assert dialogs == [0, 1, 0]


def test_no_log_is_in_two_splits(shared):
    names = [[log.name for log in load(shared / "corpora", split, CORPORA)] for split in SPLITS]
    assert [len(each) for each in names] == [341, 32, 13]
    assert len({name for each in names for name in each}) == 386
    assert names[2][-3:] == ["docker", "ethereum", "nodejs"]

"""The model-labelled corpus: how it is scored, and how it is made from the public archives."""

import csv
import gzip
import json
from datetime import UTC, datetime

import pytest

from tests.evaluation.doubles import Follower
from unbraid.review import reviewer as review
from unbraid.training.data.corpora import load
from unbraid.training.data.modern import CONTEXT, read_rows
from unbraid.training.data.modern_archives import LABELS, join, publish
from unbraid.training.evaluation import run as evaluation
from unbraid.training.evaluation.baselines import RULES, follow_until
from unbraid.training.evaluation.metrics import score
from unbraid.training.evaluation.run import Runner

TALK = [
    (1000, "ana", "how do I mount a disk?", {"label": "m40"}),
    (1010, "bo", "ana: try udisksctl", {"label": "m40"}),
    (1020, "cy", "my wifi is down", {"label": "m42"}),
    (1030, "ana", "thanks", {"reply_to": "m41"}),
    (5000, "cy", "still down", {"label": "m42"}),
]
ROWS = [
    {"id": f"m{line}", "author": author, "text": text, "timestamp": 1_500_000_000 + time, **label}
    for line, (time, author, text, label) in enumerate([*[(0, "zed", 'a "quote"\tand\nmore', {})] * CONTEXT, *TALK])
]


def write(path, rows):
    path.parent.mkdir(parents=True)
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))


@pytest.fixture
def modern(evaluate, tmp_path, monkeypatch):
    write(tmp_path / "modern/dev/gitter-help-0.jsonl.gz", ROWS)
    monkeypatch.setattr(evaluation, "run_model", lambda *_: Runner(Follower()))

    def run(*flags):
        status, out, err = evaluate("--data", tmp_path, "--corpus", "modern", "--model", "default", *flags)
        assert status == 0, err
        return json.loads(out)["corpora"]["modern"] if "--json" in flags else out

    return run


def test_a_native_reply_is_given_and_earns_no_link(modern):
    report = modern("--json")
    assert (report["lines"], report["given"]) == (5, 1)
    assert (report["link"]["gold"], report["link"]["matched"]) == (4, 3)
    assert report["threads"] == {"gold": 2, "predicted": 3}
    assert report["start"]["f1"] == 80
    assert report["exact"]["matched"] == 1


def test_the_simple_rules_stand_beside_the_model(modern):
    table = next(part for part in modern().split("\n\n") if part.startswith("beside simple rules"))
    assert {line[:19].strip(): line[19:].split()[:3] for line in table.splitlines()[1:]} == {
        "this": ["3", "75.00", "80.00"],
        "the line above": ["1", "25.00", "0.00"],
        "15 minutes' silence": ["2", "50.00", "50.00"],
        "the labels": ["2"],
    }


def test_a_reviewer_is_scored_apart_from_the_online_answer(modern, monkeypatch):
    class Attentive(review.Reviewer):
        def review(self, window):
            return review.Findings({"44": review.Proposal("42", 0.9), "43": review.Proposal(None, 0.9)})

    online = modern("--json")
    monkeypatch.setattr("unbraid.cli.review.load_reviewer", lambda *_, **__: Attentive())
    report = modern("--json", "--review", "hindsight")
    reviewed = report.pop("review")
    assert report == online
    assert (reviewed["link"]["f1"], reviewed["exact"]["f1"], reviewed["online"]["difference"]["link"]) == (100, 100, 25)
    assert "after the reviewer hindsight, which reads later messages" in modern("--review", "hindsight")


def test_all_corpora_are_those_of_a_folder_without_modern(evaluate, data, monkeypatch):
    for name in ("channel-two/linux.dev", "new-domains/rust.1"):
        (data / name).parent.mkdir()
        for ending in (".raw.txt", ".annotation.txt"):
            (data / (name + ending)).write_bytes((data / f"dev/monday{ending}").read_bytes())
    (data.parent / "gitter").mkdir()
    (data.parent / "gitter/Appium.txt").write_text("[2016-12-01 10:05:00] <cy> hello\n")
    monkeypatch.setattr(evaluation, "run_model", lambda *_: Runner(Follower()))
    status, out, err = evaluate("--data", data.parent, "--corpus", "all", "--model", "default", "--json")
    assert (status, list(json.loads(out)["corpora"])) == (0, ["ubuntu", "channel-two", "new-domains", "gitter"])
    assert "holds no modern/" in err


def test_the_silence_rule_scores_its_known_values(shared):
    logs = load(shared / "corpora", "dev", ["modern"])
    scores = score(logs, [follow_until(log, RULES["15 minutes' silence"]).parents for log in logs])
    figures = scores.link.f1, scores.start.f1, scores.ari, scores.exact.f1
    assert figures == pytest.approx((66.2, 57.2, 73.0, 18.6), abs=0.06)


def test_labels_without_text_join_an_archive_to_give_the_corpus_back(tmp_path):
    stretch, labels = "dev/gitter-help-0.jsonl.gz", tmp_path / "labels.jsonl.gz"
    write(tmp_path / "corpus" / stretch, ROWS)
    publish(tmp_path / "corpus", labels)
    assert b"udisksctl" not in gzip.decompress(labels.read_bytes())
    [fault] = join(tmp_path, tmp_path / "joined", labels)
    assert "45 of its 45 messages" in fault
    assert "github.com/freeCodeCamp/gitter-history" in fault
    assert not (tmp_path / "joined").exists()

    room = tmp_path / "gitter-history/archives/help.tsv"
    room.parent.mkdir(parents=True)
    with room.open("w", newline="") as file:
        for row in reversed(ROWS):
            sent = datetime.fromtimestamp(row["timestamp"], UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
            csv.writer(file, delimiter="\t").writerow(["1", "help", sent, "2", row["author"], row["id"], row["text"]])
    assert list(join(tmp_path, tmp_path / "joined", labels)) == []
    assert read_rows(tmp_path / "joined" / stretch) == ROWS


def test_the_published_labels_are_the_corpus_without_its_text(shared):
    published = {entry["file"]: entry["messages"] for entry in read_rows(LABELS)}
    assert {key for rows in published.values() for row in rows for key in row}.isdisjoint({"author", "text"})
    for path in (shared / "corpora/modern").glob("[dt]*/*.gz"):
        labels = [(row["id"], row.get("label"), row.get("reply_to")) for row in read_rows(path)]
        own = published[f"{path.parent.name}/{path.name}"]
        assert [(row["id"], row.get("label"), row.get("reply_to")) for row in own] == labels

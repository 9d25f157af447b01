"""Running a model over logs, as they are and changed."""

import json
from xml.etree import ElementTree

import pytest

from tests.evaluation.doubles import Follower, log_of
from unbraid.training.evaluation import run as evaluation
from unbraid.training.evaluation.predict import predict
from unbraid.training.evaluation.run import Evaluation, Runner
from unbraid.training.evaluation.variants import rename, reveal


def dialogue(length, name="made-up"):
    lines = [("ana bo: yes", "bo ana: no")[line % 2] for line in range(length)]
    return log_of(lines, {line: {max(line - 1, 0)} for line in range(length)}, name)


def test_logs_share_each_batch_and_keep_their_state_between_batches():
    logs, model = [dialogue(300), dialogue(5)], Follower()
    assert [each.parents for each in predict(model, logs)] == [log.links for log in logs]
    assert model.calls == [[128, 5], [128], [44]]


@pytest.mark.parametrize(("served", "parents"), [(False, {0, 1}), (True, {0})])
def test_a_second_link_is_scored_unless_the_served_answer_is_asked_for(served, parents):
    assert predict(Follower(also_starts=True), [dialogue(2)], served)[0].parents[1] == parents


def test_revealing_gives_a_seeded_share_of_replies_their_gold_parent():
    log = dialogue(31)
    shown = {int(each.id): int(each.reply_to) for each in reveal(log, 1 / 3, seed=0).messages if each.reply_to}
    assert len(shown) == 10
    assert all(log.links[line] == {parent} for line, parent in shown.items())
    assert reveal(log, 1 / 3, seed=0) == reveal(log, 1 / 3, seed=0) != reveal(log, 1 / 3, seed=1)


def test_revealed_links_earn_no_credit():
    log = log_of(["ana hi"] * 11, {line: {max(line - 1, 0)} for line in range(11)})
    effect = Evaluation(Runner(Follower()), reveal=0.5).run([log])[1]["ubuntu"]["reveal"]
    assert (effect["revealed"], effect["with"]["lines"]) == (5, 6)
    assert effect["with"]["link"] == effect["without"]["link"]
    assert effect["with"]["link"]["matched"] == 1


def test_renaming_follows_a_nick_into_the_text_and_leaves_longer_words():
    log = log_of(["ana hi", "b[o] ANA: a banana", "ana thanks @b[o]"], {0: {0}})
    first, second, third = rename([log], seed=0)[0].messages
    assert first.author == third.author != second.author
    assert {first.author, second.author}.isdisjoint({"ana", "b[o]"})
    assert (second.text, third.text) == (f"{first.author}: a banana", f"thanks @{second.author}")


def test_a_nick_that_is_an_ordinary_word_is_renamed_only_where_it_addresses():
    elsewhere = log_of(["ana I need help"], {0: {0}})
    log = log_of(["help hi", "bo help: did that help"], {0: {0}})
    first, second = rename([log, elsewhere, elsewhere], seed=0)[0].messages
    assert first.author != "help"
    assert second.text == f"{first.author}: did that help"


def test_renaming_exposes_a_model_that_knows_a_name():
    class Partial(Follower):
        def _assign(self, job, message):
            return super()._assign(job, message.model_copy(update={"text": ""}) if message.author == "bo" else message)

    def changed(model):
        return Evaluation(Runner(model), rename=True).run([dialogue(10)])[1]["ubuntu"]["rename"]["changed"]

    assert (changed(Follower()), changed(Partial())) == (0, 50)


def test_a_shipped_models_written_links_score_as_the_model_does(evaluate, data, tmp_path):
    def report(*flags):
        return json.loads(evaluate("--data", data, "--json", *flags)[1])["corpora"]["ubuntu"]

    run = report("--model", "default", "--write-links", tmp_path / "links.txt")
    read = report("--links", tmp_path / "links.txt", "--against", "default")
    assert run["link"] == read["link"]
    assert run["link"]["matched"] > 0
    assert read["against"]["mcnemar"] == {"only_first": 0, "only_second": 0, "p": 1}


def test_the_command_reports_on_a_model_and_plots_its_confidence(evaluate, data, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "run_model", lambda *_: Runner(Follower()))
    flags = "--data", data, "--model", "default", "--reveal", "1/2", "--rename", "--plot", tmp_path / "plot.svg"
    report = json.loads(evaluate(*flags, "--json")[1])["corpora"]["ubuntu"]
    assert report["link"]["f1"] == 100
    assert report["calibration"] == {"expected_error": 0.25, "bins": [{"lines": 10, "confidence": 0.75, "accuracy": 1}]}
    assert len(ElementTree.parse(tmp_path / "plot.svg").findall("{*}circle")) == 1
    text = evaluate(*flags)[1]
    assert "with 4 gold links revealed, the other 8 lines" in text
    assert "0.0% of 10 parents change" in text

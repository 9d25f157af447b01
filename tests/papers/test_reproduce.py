import json
import subprocess

import pytest

from tests.papers.parts import as_log, assign, chat, untrained
from tests.serving import UNBRAID
from unbraid.cli.reproduce import reproduce
from unbraid.models.network.build import build_network
from unbraid.schema import UnbraidError
from unbraid.training.fitting.recipe import load_recipe
from unbraid.training.papers import reproduction
from unbraid.training.papers.reproduction import Result
from unbraid.training.papers.search import draw
from unbraid.training.papers.table import PaperTable, load_table, names
from unbraid.training.papers.table_text import render

BRIEFLY = ["fitting.epochs=1", "fitting.chunk=50"]
SMALL = [*BRIEFLY, "model.network={text_size=4, message_size=4, context_size=4, layers=[4]}", "model.reach.tokens=4"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A made-up corpus in the real one's layout, in which each message answers the one before."""
    folder = tmp_path_factory.mktemp("corpus")
    for seed, split in enumerate(("train", "dev", "test")):
        messages = chat(48, seed)
        (folder / split).mkdir()
        lines = [
            f"[10:{line:02}] <{message.author}{line % 4}> {message.text} ok\n" for line, message in enumerate(messages)
        ]
        (folder / split / "log.raw.txt").write_text("".join([*lines, "=== somebody has joined #help\n"]))
        links = [f"{line - (line % 6 > 0)} {line} -\n" for line in range(len(messages) + 1)]
        (folder / split / "log.annotation.txt").write_text("".join(links))
    return folder


@pytest.mark.parametrize(("name", "settings"), [("dag-lstm", SMALL), ("pointer", BRIEFLY)], ids=["dag-lstm", "pointer"])
def test_one_command_puts_our_row_under_each_of_the_papers(name, settings, data, tmp_path, capsys):
    reproduce(name, data, tmp_path, settings=settings, device="cpu")
    text, table = capsys.readouterr().out, load_table(name)
    assert text == (tmp_path / f"{name}.md").read_text(encoding="utf-8")
    sources = [line.split(" | ")[1].split()[0] for line in text.splitlines()[4:]]
    expected = []
    for row in table.rows:
        expected += ["paper" if row.recipe else "quoted"] * bool(row.paper)
        expected += ["**ours**"] * bool(row.recipe or row.shipped)
    assert sources == expected


def test_an_interrupted_table_keeps_its_results_and_trains_only_the_rest(data, tmp_path, monkeypatch, capsys):
    trained, real = [], reproduction.train

    def train(prepared, out, seed):
        trained.append((prepared.config.name, seed))
        if len(trained) == 3:
            raise KeyboardInterrupt
        return real(prepared, out, seed)

    monkeypatch.setattr(reproduction, "train", train)
    with pytest.raises(KeyboardInterrupt):
        reproduce("dag-lstm-ablations", data, tmp_path, runs=2, settings=SMALL, device="cpu")
    assert (tmp_path / "dag-lstm-ablations.md").read_text(encoding="utf-8").count("**ours**") == 2
    reproduce("dag-lstm-ablations", data, tmp_path, runs=2, settings=SMALL, device="cpu")
    recipes = ["dag-lstm-base", "dag-lstm-no-names", "dag-lstm-no-mention"]
    assert trained[3:] == [(recipes[2], 0), *((recipe, 1) for recipe in recipes)]
    assert capsys.readouterr().out.count("2 runs: link F1") == 3


def test_a_search_trains_what_it_drew_and_keeps_the_draw(data, tmp_path):
    reproduce("dag-lstm-search", data, tmp_path, runs=1, seed=3, settings=SMALL, device="cpu")
    [path] = (tmp_path / "results").glob("dag-lstm-threads-*")
    network = json.loads((tmp_path / "checkpoints" / path.stem / "config.json").read_text())["network"]
    drawn = json.loads(path.read_text())["drawn"]
    assert {f"model.network.{name}={network[name]}" for name in ("thread_size", "dropout")} <= set(drawn)


def test_the_search_covers_table_3_and_nothing_else():
    recipes = [load_recipe("dag-lstm-base", draw(load_recipe("dag-lstm-base"), seed)) for seed in range(60)]

    def values(name):
        return {str(recipe.model.network.get(name)) for recipe in recipes}

    assert values("text_size") == values("context_size") == {"64", "128", "256"}
    assert values("layers") == {"[64, 64]", "[128, 128]", "[256, 256]"}
    assert values("word_dropout") == values("message_dropout") == values("dropout") == {"0.0", "0.3", "0.5"}
    assert (values("bidirectional"), values("thread_size")) == ({"True", "None"}, {"0"})
    rates = sorted(recipe.fitting.learning_rate for recipe in recipes)
    assert 1e-5 <= rates[0] < rates[15] < 1e-4 < rates[45] < rates[-1] <= 1e-3


@pytest.mark.parametrize("name", names())
def test_every_row_builds_at_the_papers_own_size(name):
    for row in (row for row in load_table(name).rows if row.recipe):
        small, full = load_recipe(row.recipe), load_recipe(row.recipe, sizes=row.sizes)
        assert build_network(full.model).looks_ahead == build_network(small.model).looks_ahead
        assert (full.model.name, full.model.reach.system_lines) == (row.recipe, True)
        assert full.model.network.get("blind_to") == small.model.network.get("blind_to")


@pytest.mark.parametrize("recipe", ["dag-lstm-full", "pointer-full"])
def test_at_the_papers_sizes_a_system_line_takes_a_place_in_the_window(recipe):
    first, line, last = chat(3)
    messages = [first, line.model_copy(update={"kind": "system"}), last]
    assignments = assign(untrained(recipe, "model.reach.window=1", "model.reach.tokens=8"), messages)
    assert {assignments[2].parent_id, *(other.parent_id for other in assignments[2].alternatives)} == {None, "1"}


def test_dev_chooses_the_run_that_stands_for_a_row_and_mcnemar_marks_it():
    def run(right, dev, seed=0):
        parents = {line: {line if line < right else 0} for line in range(30)}
        rates = {"f1": float(right)}
        return Result(model="", seed=seed, dev_link_f1=dev, test={"link": rates, "exact": rates}, parents=[parents])

    results = {"base": [run(15, 1)], "near": [run(20, 1)], "better": [run(21, 1)], "worse": [run(30, 1), run(2, 9, 1)]}
    table = PaperTable(about="", columns=("link F1",), base="base", rows=[{"name": name} for name in results])
    assert render(table, results, [as_log(chat(30), range(30))]).splitlines()[4:] == [
        "| base | **ours** | 15.0 |",
        "| near | **ours** | 20.0 |",
        "| better | **ours** ↑ | 21.0 |",
        "| worse | **ours** ↓ | 2.0 |",
        "",
        "- worse, 2 runs: link F1 16.0 ± 19.8, exact F1 16.0 ± 19.8. Dev chose seed 1.",
    ]


def test_a_wrong_data_folder_is_told_where_the_corpus_is(tmp_path):
    with pytest.raises(UnbraidError, match=r"github\.com/jkkummerfeld/irc-disentanglement"):
        reproduce("pointer", tmp_path, tmp_path / "out", device="cpu")


def test_an_unknown_table_gets_one_line_that_names_the_known_ones(tmp_path):
    command = [*UNBRAID, "reproduce", "bert", "--data", tmp_path, "-o", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, f'unbraid: no table "bert": give one of {", ".join(names())}\n')

from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch

from tests.training.command import train
from unbraid.models import Engine
from unbraid.schema import UnbraidError
from unbraid.training.data.batches import cut, stack
from unbraid.training.data.corpora import load
from unbraid.training.data.logs import excerpt
from unbraid.training.data.trace import Recorder
from unbraid.training.data.variations import vary
from unbraid.training.data.words import read_glove
from unbraid.training.evaluation.predict import predict
from unbraid.training.fitting.loop import Fit
from unbraid.training.fitting.recipe import Fitting, load_question_recipe, load_recipe, names

RECIPE = """
extends = "default"
tune = ["calibration"]
data = { corpora = ["ubuntu"], variations = 1, help_desks = 1 }
fitting = { epochs = 3, chunks = 1, chunk = 16 }
"""


@pytest.fixture(scope="module")
def run(small_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "mine.toml").write_text(RECIPE)

    def run(name, seed):
        where = "--data", small_corpus, "-o", folder / name, "--cache", folder / "cache", "--device", "cpu"
        return train(folder / "mine.toml", *where, "--seed", seed), folder / name

    return run


def test_a_config_file_trains_a_model_that_learns_and_loads(run):
    result, out = run("first", 1)
    losses = [float(line.split()[5].rstrip(",")) for line in result.stderr.splitlines() if " of 3: " in line]
    assert len(losses) == 3
    assert losses[2] < 0.8 * losses[0]
    assert Engine.load(out).name == "mine"
    card = (out / "README.md").read_text()
    assert "--seed 1" in card
    assert "Kummerfeld" in card
    assert str(out) not in card


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(run, monkeypatch):
    _, whole = run("whole", 2)
    for saved in whole.parent.glob("cache/run-*"):
        saved.unlink()
    epoch = Fit._epoch

    def killed_in_the_third(fit, epochs):
        if fit.standing.epochs == 2:
            raise SystemExit(137)
        return epoch(fit, epochs)

    with monkeypatch.context() as patch:
        patch.setattr(Fit, "_epoch", killed_in_the_third)
        assert run("broken", 2)[0].exit_code == 137
    result, resumed = run("broken", 2)
    assert "resuming after epoch 2" in result.stderr
    assert Engine.load(resumed).fingerprint == Engine.load(whole).fingerprint != Engine.load(run("c", 3)[1]).fingerprint


def test_training_sees_the_probabilities_that_serving_gives(small_corpus):
    engine = Engine.load("default", "cpu")
    log = excerpt(load(small_corpus, "dev")[0], range(940, 1100))
    served = predict(engine, [log])[0].assignments
    trace = Recorder(engine.config, engine.weights, engine.encoder).record([log], None, 100)
    batch = stack(cut(trace, 32), Fitting(chunk_context=200), "cpu")
    lines = np.array([line for line, message in enumerate(log.messages) if message.kind != "system"])
    compared = 0
    for sweeps, mode in ((2, torch.enable_grad), (0, torch.no_grad)):
        with mode():
            probabilities = engine.network(batch.chunks, sweeps)["link"].softmax(dim=1).detach().numpy()
        for candidates, row in zip(trace.candidates, probabilities, strict=True):
            line = lines[candidates[0]]
            by_line = dict(zip(lines[candidates[candidates >= 0]], row[candidates >= 0], strict=True))
            for other in served[line].alternatives:
                assert by_line[int(other.parent_id or line)] == pytest.approx(other.probability, abs=0.02)
                compared += 1
    assert compared > 200


@pytest.mark.parametrize("seed", range(4))
def test_a_varied_log_keeps_its_labels_with_their_messages(small_corpus, seed):
    log = load(small_corpus, "train")[0]
    marked = [message.model_copy(update={"url": message.id}) for message in log.messages]
    varied = vary(replace(log, messages=marked), Random(seed))
    was = [int(message.url) for message in varied.messages]
    assert len(varied.labelled) > 50
    for line in varied.labelled:
        assert {was[parent] for parent in varied.links[line]} <= log.links[was[line]]
        assert all(parent <= line for parent in varied.links[line])
    times = [message.timestamp for message in varied.messages]
    assert times == sorted(times)


@pytest.mark.parametrize("name", names())
def test_each_shipped_recipe_is_valid(name):
    assert load_question_recipe(name) or load_recipe(name).model.network["kind"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["default"], "github.com/jkkummerfeld/irc-disentanglement"),
        (["nonesuch"], "one of .*default"),
        (["default", "--set", "fitting.epoch=1"], "fitting.epoch"),
        (["default", "--set", "fitting"], "TOML"),
        ([], "name a recipe"),
    ],
)
def test_a_wrong_command_says_what_to_do(tmp_path, arguments, named):
    with pytest.raises(UnbraidError, match=named):
        train(*arguments, "--data", tmp_path, "-o", tmp_path / "out")


def test_glove_vectors_are_read_for_known_words(tmp_path):
    path = tmp_path / "glove.txt"
    path.write_bytes("\ufeffwifi 1 2\r\n\r\nother 3 4\r\ncard 5 6\r\n".encode())
    assert read_glove(path, {"card": 0.5, "wifi": 0.5, "rare": 1})[-3:].tolist() == [[5, 6], [1, 2], [0, 0]]
    path.write_text("wifi 1 2\ncard 5 x\n")
    with pytest.raises(UnbraidError, match=r"glove\.txt:2"):
        read_glove(path, {"card": 0.5, "wifi": 0.5})

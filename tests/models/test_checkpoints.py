import json
import re
import shutil
from pathlib import Path

import pytest
import safetensors.numpy
import torch
from torch.nn.functional import normalize

from tests.models.running import assign, parents
from unbraid.models import Disentangler, Engine
from unbraid.models.catalog import locate, shipped
from unbraid.models.checkpoint import read_config
from unbraid.models.config import Config
from unbraid.models.text.sentences import load_encoder
from unbraid.schema import UnbraidError


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(locate("default"), tmp_path / "model")


def edit(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | changes))


def fill(folder, name, value):
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    weights[name][:] = value
    safetensors.numpy.save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize("model", ["dag-lstm", "pointer", "shortlist", "ensemble", "word-pieces"])
def test_a_checkpoint_of_format_1_gives_the_parents_that_its_release_gave(model, logs, modern):
    """The last three are small, with random weights. 90eff74 saved the last and wrote its parents; f4d2a09 the rest."""
    folder = Path(__file__).parent / "format_1"
    engine = Engine.load(model if model in shipped() else folder / model, "cpu")
    found = assign(engine, logs[0], *(messages[:130] for messages in modern))
    assert list(map(parents, found)) == json.loads((folder / "parents.json").read_text())[model]


def test_the_fingerprint_follows_the_content_and_not_the_folder(engine, folder):
    assert Engine.load(folder).label == engine.label
    edit(folder, decoding={"rule": "thread", "self_factor": 0.123})
    assert Engine.load(folder).fingerprint != engine.fingerprint


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"junk"), "damaged"),
        (lambda folder: (folder / "config.json").write_text("{"), "not JSON"),
        (lambda folder: edit(folder, format=2), "upgrade unbraid"),
        (lambda folder: edit(folder, network={"kind": "oracle"}), "oracle"),
        (lambda folder: edit(folder, vocabulary={}), "not for this config.json"),
        (lambda folder: edit(folder, reach={"window": 0}), "reach.window"),
        (lambda folder: edit(folder, network={"kind": "shortlist", "width": 32}), "the shape of as_question"),
        (lambda folder: fill(folder, "fine.bias", float("nan")), "fine.bias holds values that are not finite"),
        (lambda folder: fill(folder, "read_facts.weight", 3e38), "not finite"),
        (shutil.rmtree, "give one of .*default"),
    ],
)
def test_a_spoilt_checkpoint_says_what_is_wrong(folder, spoil, named):
    spoil(folder)
    with pytest.raises(UnbraidError, match=named):
        Disentangler.load(folder)


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_vocabulary_holds_no_address_or_well_known_nick(name):
    words = read_config(locate(name)).vocabulary
    assert not [word for word in words if re.search(r"\d\.\d|://|\w\.(com|org|net)|\w@", word)]
    assert not words.keys() & {"ubotu", "ubottu", "seveas", "ikonia", "actionparsnip", "willis", "bazhang", "bob2"}


def test_another_encoder_of_the_same_width_is_refused(monkeypatch, tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the accurate extra")
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    sizes = {"vocab_size": 5, "hidden_size": 384, "num_hidden_layers": 0}
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(tmp_path)
    monkeypatch.setenv("UNBRAID_ENCODER", str(tmp_path))
    with pytest.raises(UnbraidError, match="is another encoder"):
        Engine.load("accurate")


def test_a_missing_encoder_names_the_cure(monkeypatch, tmp_path):
    pytest.importorskip("transformers", reason="needs the accurate extra")
    monkeypatch.setenv("UNBRAID_ENCODER", str(tmp_path))
    with pytest.raises(UnbraidError, match="UNBRAID_ENCODER"):
        Engine.load("accurate")


@pytest.mark.parametrize("first_piece", [True, False])
def test_an_encoder_pools_as_its_own_config_says_and_an_old_checkpoint_as_it_was_trained(tmp_path, first_piece):
    transformers = pytest.importorskip("transformers", reason="needs the accurate extra")
    from unbraid.models.text.encoder import SentenceEncoder

    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nwifi\n")
    model = transformers.BertModel(transformers.BertConfig(vocab_size=6, hidden_size=12, num_hidden_layers=0)).eval()
    model.save_pretrained(tmp_path)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": first_piece}))
    states = model(torch.tensor([[2, 5, 3]])).last_hidden_state[0].detach()
    first, mean = (normalize(each, dim=0).numpy() for each in (states[0], states.mean(dim=0)))
    assert SentenceEncoder(str(tmp_path), 12)(["wifi", "wifi wifi"])[0] == pytest.approx(
        first if first_piece else mean, abs=1e-5
    )
    old = Config(name="old", network={}, encoder=str(tmp_path), meaning_size=12)
    assert load_encoder(old)(["wifi"])[0] == pytest.approx(mean, abs=1e-5)

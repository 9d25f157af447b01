"""A program of the first release, which steps a network over a table of vectors of its own."""

import safetensors.torch
import torch

from unbraid.models.config import Config
from unbraid.models.network.base import Options, Places, Said
from unbraid.models.network.build import build_network


@torch.no_grad()
def stepped(folder):
    """The sum of the logits, and those of the new vectors with and without scoring."""
    config = Config.model_validate_json((folder / "config.json").read_text())
    network = build_network(config).eval()
    network.load_state_dict(safetensors.torch.load_file(folder / "model.safetensors"))

    def wave(*shape):
        return torch.arange(torch.Size(shape).numel()).sin().view(shape)

    ranks = torch.arange(20).expand(2, 20)
    said = Said(ranks[:, :5] + 1, wave(2, len(config.message_features)), wave(2, config.meaning_size))
    options = Options(wave(2, 20, len(config.pair_features)), ranks >= 0, ranks // 2, ranks // 3)
    vectors, places = wave(20, network.vector_size), Places(ranks, ranks[:, 1:4], ranks[:, :3] >= 0)
    logits, finish = network.step(said, options, vectors, places)
    no_logits, finish_unscored = network.step(said, None, vectors, places)
    assert no_logits is None
    return [each.sum().item() for each in (logits, finish(ranks[:, 2:3]), finish_unscored(ranks[:, 5:6]))]

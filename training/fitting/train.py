"""From a recipe to a checkpoint."""

from functools import partial
from pathlib import Path

from ...models import checkpoint
from ...models.config import Config
from ...models.engine import Engine
from ...models.network.base import Ensemble
from ..data.cache import digest
from ..data.logs import labelled_stretch
from ..data.training_data import TrainingData
from .loop import Fit, Standing
from .tuning import tune


def train(data: TrainingData, out: Path, seed: int) -> tuple[Engine, Standing]:
    """Saves the checkpoint in `out`, and gives it ready for evaluation. A run that was killed goes on where it was."""
    recipe, config = data.recipe, data.config
    settings = recipe.model_dump(exclude={"about": True, "tune": True, "model": {"name", "members"}})
    members = []
    for own_seed in range(seed, seed + config.members):
        fit = Fit(data.new_network(own_seed), recipe.fitting, own_seed, data.device, data.progress)
        saved = data.cache.folder / f"run-{digest(data.key, settings, own_seed)}.safetensors"
        members.append(fit.run(partial(data.epoch, fit.network), partial(data.dev_chunks, fit.network), saved))
    network = Ensemble(config, members) if config.members > 1 else members[0]

    def engine(config: Config) -> Engine:
        return Engine(config, checkpoint.weights_of(network), encoder=data.encoder)

    config = tune(config, recipe.tune, engine, [labelled_stretch(log) for log in data.dev], data.progress)
    checkpoint.save(out, config, network)
    return engine(config), fit.standing

"""Finds a checkpoint by name or path, without loading torch."""

from pathlib import Path

from ..schema import UnbraidError

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
CARD = "README.md"
QUESTIONS = "questions.safetensors"

_SHIPPED = Path(__file__).parent.parent / "checkpoints"
HINDSIGHT = _SHIPPED / "hindsight"
"""A reviewer's folder, which is not among the models that can be served."""


class CheckpointError(UnbraidError):
    pass


def shipped() -> list[str]:
    return sorted(path.parent.name for path in _SHIPPED.glob(f"*/{CONFIG}") if path.parent != HINDSIGHT)


def locate(model: str | Path) -> Path:
    """A shipped model's name wins over a folder of that name: write `./default` for the folder."""
    folder = _SHIPPED / model if model in shipped() else Path(model).expanduser()
    if not folder.is_dir():
        raise CheckpointError(f'no model "{model}": give one of {", ".join(shipped())}, or a checkpoint\'s folder')
    for name in (CONFIG, WEIGHTS):
        if not (folder / name).is_file():
            raise CheckpointError(f"{folder} is not a checkpoint: it has no {name}")
    return folder


def question_weights(model: str | Path) -> Path:
    """A checkpoint need not have a question model of its own."""
    own = locate(model) / QUESTIONS
    return own if own.is_file() else _SHIPPED / "questions" / QUESTIONS

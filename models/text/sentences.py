"""Sentence vectors from a checkpoint's encoder, for the network and for retrieval. Importing it loads no torch."""

from collections.abc import Callable, Sequence

from ..config import Config
from ..state.window import Array
from .tokens import sentence_of

Encoder = Callable[..., Array]
"""Gives each sentence's unit vector, from as many word pieces as an optional second argument says."""
_PIECES_OF_A_QUESTION = 96


def load_encoder(config: Config) -> Encoder | None:
    if not config.encoder:
        return None
    from .encoder import SentenceEncoder

    pooling = config.pooling or "mean"
    return SentenceEncoder(config.encoder, config.meaning_size, pooling=pooling)


def embed(encoder: Encoder, texts: Sequence[str]) -> Array:
    return encoder([sentence_of(text) for text in texts], _PIECES_OF_A_QUESTION)

"""Prepares what a recipe trains on, and keeps every slow step in a cache."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
import torch

from ...models.catalog import locate
from ...models.checkpoint import read, weights_of
from ...models.config import Config
from ...models.network.build import Network, build_network
from ...models.state.window import LAYOUT, Array
from ...models.step.features import MESSAGE_GROUPS, PAIR_GROUPS, select
from ...models.text.encoder import SentenceEncoder, own_pooling
from ...models.text.vectors import WordVectors
from ...schema import Message
from ..fitting.recipe import Recipe, RecipeError
from ..progress import Progress
from . import corpora, words
from .batches import Chunk, cut
from .cache import Cache, CachedEncoder, digest, digest_of_logs
from .logs import Log, labelled_stretch
from .trace import Recorder, Trace, gold_guesses
from .variations import exchanges_in, help_desk, vary


def cached_encoder(name: str, size: int, device: str, cache: Cache) -> CachedEncoder:
    """In bfloat16 on a CPU that has it, which is three times as fast."""
    quick = torch.bfloat16 if device == "cpu" and torch.cpu._is_avx512_bf16_supported() else None
    return CachedEncoder(
        lambda: SentenceEncoder(name, size, device, quick), Cache(cache.folder / f"encoded-{digest(name)}")
    )


class TrainingData:
    def __init__(self, recipe: Recipe, data: Path, glove: Path | None, cache: Cache, device: str, progress: Progress):
        self.recipe, self.cache, self.device, self.progress = recipe, cache, device, progress
        self._glove = glove
        self.train, self.dev = self._load(data, "train"), self._load(data, "dev")
        self._labelled = [log for log in self.train if log.corpus in corpora.CORPORA]
        vectors = (glove.resolve(), glove.stat().st_mtime) if glove else recipe.data.word_vectors
        self.key = digest_of_logs(self._labelled, vectors, recipe.data.vocabulary, LAYOUT)
        """Stands for the logs and the words in the names of cache entries."""
        learnt = cache.get(f"words-{self.key}", self._learn_words)
        self._vectors = np.array(learnt["vectors"])
        self._rarities = dict(zip(learnt["words"].tolist(), learnt["rarities"].tolist(), strict=True))
        self.config = self.complete(recipe.model)

    def complete(self, model: Config) -> Config:
        """A recipe's model with its vocabulary, and its groups of features spelt out."""
        rarities = self._rarities
        if model.word_pieces:  # a word can be rare in the corpora because its language is
            rarity = WordVectors.load().rarity
            rarities = {word: round(min(own, rarity(word)), 2) for word, own in rarities.items()}
        facts, pairs = select(model.message_features, MESSAGE_GROUPS), select(model.pair_features, PAIR_GROUPS)
        found = {"vocabulary": rarities, "message_features": facts, "pair_features": pairs}
        return model.model_copy(update=found | {"pooling": model.encoder and own_pooling(model.encoder)})

    def _load(self, data: Path, split: str) -> list[Log]:
        named = [
            corpus for corpus in self.recipe.data.corpora if corpora.has(corpus, split)
        ] or self.recipe.data.corpora
        return [log for corpus in named for log in corpora.load(data, split, [corpus])[: self.recipe.data.logs]]

    def _learn_words(self) -> dict[str, Array]:
        self.progress.say("learning the vocabulary")
        logs, settings = self._labelled, self.recipe.data
        rarities = words.build_vocabulary(logs, settings.vocabulary)
        if self._glove:
            vectors = words.read_glove(self._glove, rarities)
        else:
            vectors = words.learn_vectors(logs, rarities, settings.word_vectors)
        return {"words": np.array(list(rarities)), "rarities": np.array(list(rarities.values())), "vectors": vectors}

    def _topics(self) -> Array:
        vectors = words.topic_vectors(self._vectors, self.config.vocabulary)[:, : self.config.topic_size]
        return np.pad(vectors, [(0, 0), (0, self.config.topic_size - vectors.shape[1])])

    @cached_property
    def encoder(self) -> CachedEncoder | None:
        name = self.config.encoder
        return cached_encoder(name, self.config.meaning_size, self.device, self.cache) if name else None

    @cached_property
    def _exchanges(self) -> list[list[Message]]:
        return exchanges_in(self._labelled)

    def new_network(self, seed: int) -> Network:
        """One member."""
        torch.manual_seed(seed)
        network = build_network(self.config.model_copy(update={"members": 1}))
        network.start_words(torch.from_numpy(self._vectors))
        network.topics.copy_(torch.from_numpy(self._topics()))
        if self.recipe.start:
            self._take_over(network, self.recipe.start)
        return network

    def _take_over(self, network: Network, start: str) -> None:
        """An encoder that the start lacks is ignored at first."""
        config, weights = read(locate(start))
        if config.vocabulary != self.config.vocabulary:
            raise RecipeError(f'"{start}" has other words than these corpora give: train it on them, or set start=""')
        if config.encoder != self.config.encoder:
            ours, theirs = self.config.meaning_size, config.meaning_size
            words, _, ends = np.hsplit(weights["read_text.weight"], [-config.text_size, theirs - config.text_size])
            # The network multiplies the text's vectors by the root of the meaning's size.
            parts = words, np.zeros((len(words), ours), np.float32), ends * (theirs / ours) ** 0.5
            weights["read_text.weight"] = np.hstack(parts)
        network.load_state_dict({name: torch.tensor(each) for name, each in weights.items()}, strict=False)

    def epoch(self, network: Network, number: int, random: np.random.Generator) -> list[Chunk]:
        settings, size = self.recipe.data, self.recipe.fitting.chunk
        if settings.threads == "gold" and not (settings.variations or settings.repeats or settings.help_desks):
            return cut(self._gold_trace(self.train), size, random)
        chance, logs = Random(int(random.integers(2**62))), []
        for log in self.train:
            for _ in range(int(settings.repeats.get(log.corpus, 1) + chance.random())):
                stretch = labelled_stretch(log, settings.context)
                logs.append(vary(stretch, chance) if chance.random() * (1 + settings.variations) > 1 else stretch)
        logs += [help_desk(self._exchanges, chance) for _ in range(settings.help_desks if self._exchanges else 0)]
        logs = sorted(logs or self.train, key=lambda log: len(log.messages))
        return cut(
            self._trace(logs, network if (number or self.recipe.start) and settings.threads != "gold" else None),
            size,
            random,
        )

    def dev_chunks(self, network: Network) -> list[Chunk]:
        settings = self.recipe.data
        if settings.threads == "gold":
            return cut(self._gold_trace(self.dev), self.recipe.fitting.chunk)
        return cut(self._trace([labelled_stretch(log) for log in self.dev], network), self.recipe.fitting.chunk)

    def _trace(self, logs: Sequence[Log], network: Network | None) -> Trace:
        """With no network, earlier messages are in their labelled threads."""
        settings, config = self.recipe.data, self.config.model_copy(update={"members": 1})
        recorder = Recorder(config, weights_of(network) if network else {"topics": self._topics()}, self.encoder)
        guesses = None if network else [gold_guesses(log) for log in logs]
        trace = recorder.record(logs, guesses, settings.context, settings.keep if network else None)
        weights = np.array([settings.start_weights.get(log.corpus, 1) for log in logs])
        trace.start_weights[:] = weights[trace.logs[trace.candidates[:, 0]]]
        return trace

    def _gold_trace(self, logs: Sequence[Log]) -> Trace:
        settings = self.recipe.data
        reading = self.config.model_dump(exclude={"name", "network", "members", "decoding", "vocabulary"})
        key = digest(self.key, [log.name for log in logs], reading, settings.context, settings.start_weights)
        return Trace(**self.cache.get(f"trace-{key}", lambda: vars(self._trace(logs, None))))

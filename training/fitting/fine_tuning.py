"""Teaches a trained model a user's own chat, and says whether that made it better."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from math import log2
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ...formats import Record
from ...models import checkpoint
from ...models.config import Config
from ...models.engine import Engine
from ...models.network.build import Network
from ...schema import UnbraidError
from ..data.batches import Chunk, cut, stack
from ..data.cache import Cache, digest, digest_of_logs
from ..data.logs import CONTEXT, Log
from ..data.own_chat import by_channel, channel_log, names_every_parent, on_native_links, pieces, with_guesses
from ..data.trace import Guesses, Recorder
from ..evaluation.comparison import Comparison, ThreadCounts, marks
from ..evaluation.predict import guess_parents
from ..progress import Progress
from .loop import Fit
from .recipe import Fitting
from .tuning import with_decoding

MOST_MESSAGES, FEWEST_LABELS = 100_000, 50
_FIT, _CHOOSE = 0.7, 0.8
"""Where, among a channel's labels, the part that is fitted ends, and the part that chooses the epoch."""
_CANDIDATES = 24
"""Kept for each message: the labelled parent, and those that the old model ranks best."""
_NO_START = 1e6
"""A start weight that takes a start out of a question's choices."""
_RATE_MESSAGES, _RATE_RANGE, _RATE_STEPS = 8000, 4.0, 7
"""The rate of starts is matched on about so many messages, by bisecting so many doublings of their odds either way."""
_FEWEST_CORRECTED = 0.25
"""With fewer corrections and reviews than this for each native link, models are compared on the native links."""


class TooFewLabels(UnbraidError):
    pass


class FineTuned(NamedTuple):
    engine: Engine
    comparison: Comparison
    sources: list[str]
    """What it learnt from, for its card."""


class _Questions:
    """Every message of some logs. One without a label keeps the old model's opinion, or else replies alone would
    teach that nothing starts a thread. Its answer is drawn anew each time, since the likeliest would harden."""

    def __init__(self, old: Engine, logs: Sequence[Log], fitting: Fitting) -> None:
        whole = [with_guesses(log, {}) for log in logs]
        self._size = fitting.chunk
        self._trace = Recorder(old.config, old.weights, old.encoder).record(whole, None, CONTEXT, _CANDIDATES)
        kinds = [
            (line in log.links, line in log.given and line not in log.links[line])
            for log, asked in zip(logs, whole, strict=True)
            for line in asked.labelled
        ]
        labelled, native = np.array(kinds).T
        self._open = np.flatnonzero(~labelled)
        chunks = cut(self._trace, self._size)
        with torch.no_grad():
            batches = (chunks[at : at + fitting.chunks] for at in range(0, len(chunks), fitting.chunks))
            logits = [old.network(stack(batch, fitting, "cpu").chunks)["link"] for batch in batches]
        self._logits = torch.cat(logits).numpy()[self._open]
        self._unbias(native, told="native" in old.config.message_features)

    def _unbias(self, native: np.ndarray, told: bool) -> None:
        """Nobody presses Reply to start a thread, and few do to answer the line above or themselves.

        A network that is `told` which messages are native replies allows for that. For any other, such a reply is a
        choice among the older messages of other people, and among nothing else.
        """
        trace = self._trace
        trace.start_weights[native] = _NO_START
        if not told:
            above, own = trace.candidates == trace.candidates[:, :1] - 1, trace.authors == trace.authors[:, :1]
            seldom = (above | own) & native[:, None] & trace.gold_parents.any(axis=1, keepdims=True)
            seldom[:, 0] = False
            trace.gold_thread[(trace.gold_parents & seldom).any(axis=1)] = False
            for table in (trace.possible, trace.gold_parents, trace.gold_thread):
                table[seldom] = False

    def chunks(self, random: np.random.Generator) -> list[Chunk]:
        trace, rows = self._trace, self._open
        drawn = (self._logits + random.gumbel(size=self._logits.shape)).argmax(axis=1)[:, None]
        parents, thread, threads = trace.gold_parents.copy(), trace.gold_thread.copy(), trace.threads[rows]
        parents[rows] = np.arange(parents.shape[1]) == drawn
        thread[rows] = (threads == np.take_along_axis(threads, drawn, axis=1)) & trace.possible[rows]
        return cut(replace(trace, gold_parents=parents, gold_thread=thread), self._size, random)


def fine_tune(
    old: Engine, records: Iterable[Record], fitting: Fitting, out: Path, seed: int, cache: Cache, progress: Progress
) -> FineTuned:
    channels = by_channel(records)
    logs = list(map(channel_log, channels))
    sources = _describe_labels(channels, logs, progress)
    early, middle, late = _parts(logs)
    if not (early and middle):
        raise TooFewLabels("no channel has enough labels to hold some out: one needs ten at least")

    progress.say("computing features")
    train, dev = _Questions(old, early, fitting), _Questions(old, middle, fitting).chunks(np.random.default_rng(seed))
    fit = Fit(copy.deepcopy(old.network), fitting, seed, old.device, progress)
    cache.folder.mkdir(parents=True, exist_ok=True)
    inputs = digest_of_logs(early + middle, [sorted(log.given) for log in early + middle])
    saved = cache.folder / f"run-{digest(old.fingerprint, inputs, fitting, seed)}.safetensors"
    network = fit.run(lambda _, random: train.chunks(random), lambda: dev, saved)

    config = old.config.model_copy(update={"name": f"{old.name.removesuffix('-tuned')}-tuned"})
    new = _match_starts(old, config, network, [*middle, *reversed(early)])
    progress.say(f"to start the expected number of threads, self_factor = {new.config.decoding.self_factor}")
    checkpoint.save(out, new.config, network)
    return FineTuned(new, _compare(old, new, late), sources)


def _describe_labels(channels: Sequence[Sequence[Record]], logs: Sequence[Log], progress: Progress) -> list[str]:
    labelled = [records[line] for records, log in zip(channels, logs, strict=True) for line in log.labelled]
    labels, messages = len(labelled), sum(map(len, channels))
    if labels < FEWEST_LABELS:
        raise TooFewLabels(
            f"only {labels} of {messages} messages have a label, and {FEWEST_LABELS} are needed:"
            " a reply_to or in_thread that names an earlier message, a correction, or a reviewer's link"
        )
    corrected, reviewed = sum(each.corrected for each in labelled), sum(each.reviewed for each in labelled)
    kinds = {
        "from the chat's own replies and threads": labels - corrected,
        "from people's corrections": corrected - reviewed,
        "model-labelled, by a reviewer": reviewed,
    }
    counts = "; ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    progress.say(f"{labels:,} of {messages:,} messages have a label: {counts}")
    if any(map(names_every_parent, channels)):
        progress.say("where nearly all of a channel's answers name their parent, other messages are taken as starts")
    return [f"{messages:,} messages that its user supplied, with {labels:,} labels: {counts}."]


def _parts(channels: Sequence[Log]) -> list[list[Log]]:
    """Each channel's early, middle and late part."""
    parts: list[list[Log]] = [[], [], []]
    for log in (log for log in channels if log.labelled):
        cuts = [0, *(log.labelled[int(share * len(log.labelled))] for share in (_FIT, _CHOOSE)), len(log.messages)]
        for part, start, stop in zip(parts, cuts, cuts[1:], strict=False):
            part += pieces(log, start, stop)
    return parts


def _starts(logs: Sequence[Log], guesses: Sequence[Guesses]) -> int:
    return sum(
        parents[line] == line
        for log, parents in zip(logs, guesses, strict=True)
        for line in range(log.labelled[0], len(log.messages))
    )


def _expected_starts(logs: Sequence[Log], old: Sequence[Guesses]) -> int:
    """By the labels where there are any, and elsewhere by the old model."""
    labels = [{line: max(parents, default=-1) for line, parents in log.links.items()} for log in logs]
    return _starts(logs, [guesses | own for guesses, own in zip(old, labels, strict=True)])


def _match_starts(old: Engine, config: Config, network: Network, logs: Sequence[Log]) -> Engine:
    """The new model, with the odds of a start scaled until it starts the expected number of threads.

    Where the labels have fewer than the old model, anything between will do: a merge costs more than a split.
    """
    before = accumulate((len(log.messages) for log in logs), initial=0)
    logs = [log for log, size in zip(logs, before, strict=False) if size < _RATE_MESSAGES]
    guesses = guess_parents(old, logs)
    fewest = _expected_starts(logs, guesses)
    most = max(fewest, _starts(logs, guesses))
    doublings, tried = log2(config.decoding.self_factor), []
    for step in range(_RATE_STEPS):
        scaled = with_decoding(config, self_factor=round(2**doublings, 3))
        engine = Engine(scaled, checkpoint.weights_of(network), encoder=old.encoder)
        starts = _starts(logs, guess_parents(engine, logs))
        missing = min(max(starts, fewest), most) - starts
        tried.append((abs(missing), step, engine))
        if abs(missing) <= fewest / 50:
            break
        doublings += np.sign(missing) * _RATE_RANGE / 2 ** (step + 1)
    return min(tried)[-1]


def _compare(old: Engine, new: Engine, logs: Sequence[Log]) -> Comparison:
    before, after = guess_parents(old, logs), guess_parents(new, logs)
    threads = ThreadCounts(_starts(logs, before), _starts(logs, after), _expected_starts(logs, before))
    native = sum(len(log.given) for log in logs)
    hidden = sum(len(log.labelled) for log in logs) - native < _FEWEST_CORRECTED * native
    if hidden:
        logs = list(map(on_native_links, logs))
        before, after = guess_parents(old, logs), guess_parents(new, logs)
    else:
        # Corrections lie where the old model was wrong, so what was left uncorrected has to count as right.
        logs = [with_guesses(log, guesses) for log, guesses in zip(logs, before, strict=True)]
    old_marks, new_marks = (
        [mark for log, parents in zip(logs, guesses, strict=True) for mark in marks(log, parents)]
        for guesses in (before, after)
    )
    return Comparison(old_marks, new_marks, threads, hidden)

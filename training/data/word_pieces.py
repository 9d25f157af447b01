"""Makes the shipped word-piece vectors from a sentence encoder. `checkpoints/vectors/README.md` has the command.

Each piece is first encoded alone. The vectors are then fitted so that a sentence's weighted sum is the encoder's.
"""

import json
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from scipy import sparse

from ...models.state.window import Array
from ...models.text.encoder import SentenceEncoder
from ...models.text.tokens import fold, sentence_of, tokenise
from ...models.text.vectors import FILE, WORD_START, WordVectors
from . import corpora
from .cache import Cache
from .logs import labelled_stretch
from .training_data import cached_encoder

ENCODER, _WIDTH = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 384
_PIECES, _SIZE, _FITTED_ON = 90_000, 128, 30_000
_RIDGE, _ITERATIONS = 2.0, 25


def _axes(vectors: Array) -> Array:
    return np.linalg.eigh(np.cov(vectors.T))[1][:, ::-1].astype(np.float32)


def _quantise(table: Array) -> Array:
    rounded: Array = (table * 127 / np.quantile(np.abs(table), 0.9999)).round().clip(-127, 127)
    return rounded.astype(np.int8, order="C")


def encode_pieces() -> dict[str, Array]:
    encoder = SentenceEncoder(ENCODER, _WIDTH, "cpu", torch.bfloat16)
    tokeniser = encoder.tokeniser
    scored = json.loads(tokeniser.backend_tokenizer.to_str())["model"]["vocab"]
    usable = [(-score, number, piece) for number, (piece, score) in enumerate(scored) if score < 0]
    # Text is folded before it is looked up, so each piece stands for its likeliest spelling.
    likeliest: dict[str, tuple[float, int]] = {}
    for surprisal, number, piece in sorted(usable):
        if piece != WORD_START and piece.isprintable():
            likeliest.setdefault(fold(piece), (surprisal, number))
    pieces = list(likeliest)[:_PIECES]
    vectors = encoder.encode_pieces([[tokeniser.bos_token_id, likeliest[p][1], tokeniser.eos_token_id] for p in pieces])
    vectors -= vectors.mean(axis=0)
    # Whole words choose the axes. The first mostly tells them from fragments, and is dropped.
    words = vectors[[piece[0] == WORD_START and len(piece) > 4 for piece in pieces]][:_FITTED_ON]
    return {
        "pieces": np.frombuffer("\n".join(["", *pieces]).encode(), np.uint8),
        "table": np.pad(_quantise(vectors @ _axes(words)[:, 1 : 1 + _SIZE]), [(1, 0), (0, 0)]),
        "surprisals": np.array([0, *(likeliest[piece][0] for piece in pieces)], np.float32),
    }


def fit_to_sentences(vectors: WordVectors, sentences: list[str], encoded: Array) -> Array:
    """One linear map for all pieces, and then ridge regression for those that the sentences use."""
    used = [
        [piece for token in tokenise(sentence) for piece in vectors.pieces_of(token)][:48] for sentence in sentences
    ]
    pieces, starts = np.concatenate(used).astype(np.intp), np.cumsum([0, *map(len, used)])
    bags = sparse.csr_array((vectors.weights[pieces], pieces, starts), (len(used), len(vectors.table)))
    bags = (sparse.diags_array(1 / np.sqrt((bags * bags).sum(axis=1) + 0.01)) @ bags).astype(np.float32)
    targets = (encoded - encoded.mean(axis=0)) @ _axes(encoded)[:, :_SIZE]
    table = vectors.table.astype(np.float32)
    table = table @ np.linalg.lstsq(bags @ table, targets)[0]

    scale = 1 / ((bags * bags).sum(axis=0)[:, None] + _RIDGE)  # preconditioned conjugate gradients
    residual = bags.T @ (targets - bags @ table)
    direction, size = scale * residual, (scale * residual * residual).sum(axis=0)
    for _ in range(_ITERATIONS):
        change = bags.T @ (bags @ direction) + _RIDGE * direction
        step = size / (direction * change).sum(axis=0)
        table, residual = table + step * direction, residual - step * change
        before, size = size, (scale * residual * residual).sum(axis=0)
        direction = scale * residual + size / before * direction
    # A common piece's vector has grown to make up for its small weight, and is cut back to the others' range.
    lengths = np.linalg.norm(table, axis=1, keepdims=True)
    return _quantise(table / np.maximum(lengths / np.quantile(lengths, 0.995), 1))


def training_sentences(data: Path) -> list[str]:
    logs = corpora.load(data, "train", [*corpora.CORPORA, "native-threads"])
    messages = (message for log in logs for message in labelled_stretch(log, 60).messages if message.kind != "system")
    return list(dict.fromkeys(sentence_of(message.text) for message in messages))


if __name__ == "__main__":
    arrays, texts = encode_pieces(), training_sentences(Path(sys.argv[1]))
    whole = cached_encoder(ENCODER, _WIDTH, "cpu", Cache(Path(sys.argv[2])))(texts)
    arrays["table"] = fit_to_sentences(WordVectors(arrays), texts, whole)
    FILE.write_bytes(safetensors.numpy.save(arrays))

"""The model alone, on one core."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.peer import one_core
from unbraid.models import Disentangler, Engine
from unbraid.models.interface import Job
from unbraid.models.links import Links
from unbraid.schema import Message

_STEP = 8
_WARM_UP = 100
_MATRIX = 512


def _feed(engine: Engine, channels: list[list[Message]]) -> None:
    """As a worker does: a few messages from every channel at a time, and the changed rows taken out."""
    states = [(engine.restore({}), Links()) for _ in channels]
    for start in range(0, len(channels[0]), _STEP):
        pairs = zip(states, channels, strict=True)
        engine.assign([Job(state, messages[start : start + _STEP], links) for (state, links), messages in pairs])
        for state, _ in states:
            state.take_changes()


def batched_rate(engine: Engine, channels: list[list[Message]]) -> float:
    with one_core():
        _feed(engine, [messages[:_STEP] for messages in channels])
        began = time.perf_counter()
        _feed(engine, channels)
        return sum(map(len, channels)) / (time.perf_counter() - began)


def one_log_rate(engine: Engine, messages: list[Message]) -> float:
    with one_core():
        Disentangler(engine).add_many(messages[:_WARM_UP])
        began = time.perf_counter()
        Disentangler(engine).add_many(messages)
        return len(messages) / (time.perf_counter() - began)


def split_rate(model: str, messages: list[Message], *flags: str) -> tuple[float, float]:
    """Messages a second of `unbraid split`, from JSON Lines to JSON Lines, and its start-up in seconds."""

    def seconds(some: list[Message]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            chat = Path(folder, "chat.jsonl")
            chat.write_text("\n".join(each.model_dump_json(exclude_defaults=True) for each in some), encoding="utf-8")
            command = [sys.executable, "-m", "unbraid.cli", "split", chat, "--model", model, "--device", "cpu"]
            began = time.perf_counter()
            subprocess.run([*command, *flags, "-o", Path(folder, "out.jsonl")], check=True)
            return time.perf_counter() - began

    with one_core():
        start_up = min(seconds(messages[:5]) for _ in range(3))
        return len(messages) / (seconds(messages) - start_up), start_up


def operations_a_message(engine: Engine) -> float:
    """The floating-point operations of the network's products with its weights."""
    shortlist = engine.config.network.get("shortlist", 12)
    rows = {"read_pair": engine.config.reach.candidates, "rough": engine.config.reach.candidates, "as_candidate": 2}
    rows |= {"enter": shortlist, "comparisons": shortlist, "fine": shortlist, "embedding": 0, "topics": 0}
    uses = {name: next((n for part, n in rows.items() if part in name), 1) for name in engine.weights}
    return sum(2 * array.size * uses[name] for name, array in engine.weights.items() if array.ndim == 2)


def matrix_multiply_rate() -> float:
    """The core's floating-point operations a second, at best."""
    matrix, times = np.ones((_MATRIX, _MATRIX), np.float32), []
    with one_core():
        for _ in range(30):
            began = time.perf_counter()
            matrix @ matrix
            times.append(time.perf_counter() - began)
    return 2 * _MATRIX**3 / min(times)

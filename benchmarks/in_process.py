"""The model alone, on one core. `speed` runs it under each checkout, so it uses only what they all have."""

import json
import sys
import time
from pathlib import Path

from benchmarks.peer import one_core
from unbraid.models import Disentangler, Engine
from unbraid.models.interface import Job, Links
from unbraid.schema import Message

_STEP = 8


def _as_a_worker(engine: Engine, channels: list[list[Message]]) -> None:
    """A few messages from every channel at a time, and the changed rows taken out."""
    states = [(engine.restore({}), Links()) for _ in channels]
    for start in range(0, len(channels[0]), _STEP):
        pairs = zip(states, channels, strict=True)
        engine.assign([Job(state, messages[start : start + _STEP], links) for (state, links), messages in pairs])
        for state, _ in states:
            state.take_changes()


def main(model: str, device: str, chat: str) -> None:
    """Prints the messages a second of the channels in a JSON file."""
    channels = [[Message(**fields) for fields in channel] for channel in json.loads(Path(chat).read_bytes())]
    engine = Engine.load(model, device)
    with one_core():
        began = time.perf_counter()
        _as_a_worker(engine, channels) if len(channels) > 1 else Disentangler(engine).add_many(channels[0])
        print(sum(map(len, channels)) / (time.perf_counter() - began))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""`unbraid gpu`."""

import json
import time
from importlib.resources import files
from importlib.util import find_spec
from itertools import cycle, islice
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..models.interface import Job
from ..models.links import Links
from ..schema import Message
from ..schema.text import count

if TYPE_CHECKING:
    from ..models import Engine

_CHANNELS = (1, 64, 512)
_SECONDS, _HISTORY, _ROUND = 2.0, 100, 16


def _rate(engine: "Engine", channels: int) -> float:
    """As a worker runs it, without Redis: rounds of the demo conversation, on channels whose windows are full."""
    demo = (files("unbraid.web.page") / "demo.jsonl").read_text(encoding="utf-8").splitlines()
    said = enumerate(cycle(line for line in map(json.loads, demo) if line.get("kind") != "system"))
    chat = (Message(id=str(at), author=line["author"], text=line["text"], timestamp=15 * at) for at, line in said)
    engine.assign([first := Job(engine.restore({}), list(islice(chat, _HISTORY)), Links())])
    rows = {name: row for name, row in first.state.take_changes().items() if row}
    states, seconds = [engine.restore(rows) for _ in range(channels)], list[float]()
    size = _ROUND if engine.gpu or not engine.encoder else 1  # a CPU would take minutes to encode a whole round
    while sum(seconds[1:]) < _SECONDS:  # the first round warms the device
        messages, began = list(islice(chat, size if channels > 1 else _ROUND)), time.perf_counter()
        engine.assign([Job(state, messages, Links()) for state in states])
        for state in states:
            state.take_changes()
        seconds.append(time.perf_counter() - began)
    return channels * len(messages) * len(seconds[1:]) / sum(seconds[1:])


def gpu(
    model: Annotated[
        list[str] | None, Option(help="A checkpoint; may be repeated. Default: default, and accurate if installed.")
    ] = None,
    device: Annotated[str, Option(help="cuda, or cuda:N.")] = "cuda",
) -> None:
    """Check that a GPU gives the CPU's answers, and print how fast each is."""
    from ..models import Engine
    from ..models.backends.devices import resolve

    resolve(device := "cuda" if device in ("auto", "cpu") else device)
    import torch

    torch.set_num_threads(1)  # as in a worker
    for name in model or ["default", *["accurate"] * bool(find_spec("transformers"))]:
        engine = Engine.load(name, "cpu")
        on_cpu = _rate(engine, _CHANNELS[1])
        engine.use_device(device)
        assert engine.gpu
        fewest = engine.gpu.fewest_channels
        scoring = f"from {fewest} channels on" if fewest <= engine.gpu.width else "at no number of channels"
        print(f"{engine.label}: {device} agrees with the CPU, and is the faster to score {scoring}.")
        print(f"  one core: {on_cpu:,.0f} messages a second")
        for channels in _CHANNELS:
            print(f"  with {device}, {count(channels, 'channel')}: {_rate(engine, channels):,.0f} messages a second")

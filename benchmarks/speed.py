"""Messages a second and latency, in process, from files and over HTTP, beside another checkout or another system."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from statistics import median

from benchmarks.chat import Chat
from benchmarks.command import flags, heading, row
from benchmarks.load import batches, milliseconds, singles, with_edits
from benchmarks.peer import one_core, peer_rate
from benchmarks.server import CPU_COLUMNS, ROLES, UNBRAID, Run, Server, served
from unbraid.schema import Message

_CHANNELS = 32
_BATCH = 100
_STAGES = ("fetch", "load", "model", "commit")
Environment = Mapping[str, str]


def _options() -> argparse.Namespace:
    parser = flags(__doc__)
    parser.add_argument("--beside", type=Path, help="another checkout, which takes turns with this one")
    parser.add_argument("--peer", help="a shell command that decides every line of {log}, an IRC log")
    parser.add_argument("--size", type=int, default=300, help="messages a channel; the lone one has 32 times as many")
    parser.add_argument("--runs", type=int, default=3, help="of each rate, whose median is given")
    parser.add_argument("--only", choices=["model", "split", "http", "start"], action="append", help="parts to run")
    return parser.parse_args()


class Comparison:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder, self.chat = options, folder, Chat(options.data)
        self.peer = peer_rate(options.peer, self.chat.lines(2 * options.size)) if options.peer else None
        self.checkouts: list[Environment] = [dict(os.environ)]
        if options.beside:
            (folder / "beside").mkdir()
            (folder / "beside" / "unbraid").symlink_to(options.beside.resolve())
            self.checkouts.append(os.environ | {"PYTHONPATH": str(folder / "beside")})

    def compare(self, title: str, measure: Callable[[Environment], dict[str, float]]) -> None:
        runs = [[measure(checkout) for checkout in self.checkouts] for _ in range(self.options.runs)]
        heading(title, "messages a second", "the other checkout", "× that", "× the peer")
        for name in runs[0][0]:
            own, other, *_ = *(median(each[name] for each in turns) for turns in zip(*runs, strict=True)), None
            row(name, own, other, other and own / other, self.peer and own / self.peer)

    def model(self) -> None:
        options, cases = self.options, {}
        for name, count in (("one log", 1), (f"{_CHANNELS} channels", _CHANNELS)):
            channels = self.chat.channels(count, options.size * _CHANNELS // count)
            cases[name] = self.folder / f"{count}.json"
            cases[name].write_text(json.dumps([list(map(_fields, messages)) for messages in channels]))

        def measure(checkout: Environment) -> dict[str, float]:
            command = [sys.executable, "-m", "benchmarks.in_process", options.model, options.device]
            return {
                name: float(subprocess.check_output([*command, chat], env=checkout)) for name, chat in cases.items()
            }

        self.compare("in process, one core", measure)

    def _file(self, count: int, size: int) -> Path:
        path, channels = self.folder / f"{count}-{size}.jsonl", enumerate(self.chat.channels(count, size))
        lines = (json.dumps({"channel": f"room{at}", **_fields(each)}) for at, own in channels for each in own)
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    def _split_seconds(self, checkout: Environment, chat: Path) -> float:
        own = ["--model", self.options.model, "--device", self.options.device, "-o", self.folder / "out.jsonl"]
        began = time.perf_counter()
        subprocess.run([*UNBRAID, "split", chat, *own], check=True, env=checkout, cwd=self.folder)
        return time.perf_counter() - began

    def split(self) -> None:
        total = 2 * self.options.size * _CHANNELS
        tiny, lone, many = self._file(1, 5), self._file(1, total), self._file(_CHANNELS, total // _CHANNELS)

        def measure(checkout: Environment) -> dict[str, float]:
            rates = {}
            for name, chat, cores in (("one channel, one core", lone, one_core), ("many channels", many, nullcontext)):
                with cores():
                    rates[name] = total / (self._split_seconds(checkout, chat) - self._split_seconds(checkout, tiny))
            return rates

        self.compare(f"`unbraid split` of {total:,} messages, start-up apart", measure)

    def start(self) -> None:
        heading("seconds until", "with no kernel compiled", "later")
        fresh = [os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=self.folder)} for _ in range(2)]
        row("`split` of five messages ends", *(self._split_seconds(fresh[0], self._file(1, 5)) for _ in range(2)))
        seconds = []
        for _ in range(2):
            began = time.perf_counter()
            with served(self.options, fresh[1]):
                seconds.append(time.perf_counter() - began)
        row("`serve` is ready", *seconds)

    def http(self) -> None:
        own: dict[str, Run] = {}

        def measure(checkout: Environment) -> dict[str, float]:
            with served(self.options, checkout) as server:
                runs = _load(server, self.chat, self.options.size, latencies=not own)
            if checkout is self.checkouts[0]:
                own.update(runs)
            return {name: run.rate for name, run in list(runs.items())[:2]}

        self.compare("HTTP and Redis", measure)
        heading(
            "this checkout", "messages a second", "median ms", "p99 ms", *CPU_COLUMNS, *map("{} µs".format, _STAGES)
        )
        for name, run in own.items():
            row(name, run.rate, *(milliseconds(run.latencies, q) for q in (0.5, 0.99)), *run.micros(*ROLES, *_STAGES))


def _fields(message: Message) -> dict[str, object]:
    return message.model_dump(mode="json", exclude_defaults=True)


def _load(server: Server, chat: Chat, size: int, latencies: bool) -> dict[str, Run]:
    channels = list(enumerate(chat.channels(_CHANNELS, size)))
    total = _CHANNELS * size
    server.run([singles(f"warm{n}", messages[:10]) for n, messages in channels], _CHANNELS * min(size, 10))
    runs = {f"batches of {_BATCH}": server.run([batches(f"batch{n}", own, _BATCH) for n, own in channels], total)}
    single = runs["single posts"] = server.run([singles(f"single{n}", own) for n, own in channels], total)
    if latencies:
        halves = [singles(f"half{n}", messages[: size // 2]) for n, messages in channels]
        runs["single posts at half that rate"] = server.run(halves, sum(map(len, halves)), single.rate / 2)
        runs["one post at a time"] = server.run([singles("idle", channels[0][1])], size)
        runs["the same, with an edit after every fifth"] = server.run([with_edits("edits", channels[0][1], 5)], size)
    return runs


def main() -> None:
    options = _options()
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(options, Path(folder))
        if comparison.peer:
            print(f"The peer decides {comparison.peer:.1f} messages a second on one core.")
        for part in options.only or ("model", "split", "http", "start"):
            getattr(comparison, part)()


if __name__ == "__main__":
    main()

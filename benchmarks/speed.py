"""Messages a second and latency, in process and over HTTP, beside a peer that is timed in the same run."""

import argparse

from benchmarks import in_process
from benchmarks.chat import Chat
from benchmarks.command import flags, heading, row
from benchmarks.load import batches, milliseconds, singles, with_edits
from benchmarks.peer import peer_rate
from benchmarks.server import CPU_COLUMNS, ROLES, Run, Server, served
from unbraid.models import Engine

_CHANNELS = 32
_BATCH = 100
_STAGES = ("fetch", "load", "model", "commit")


def _options() -> argparse.Namespace:
    parser = flags(__doc__)
    parser.add_argument("--peer", help="a shell command that decides every line of {log}, an IRC log")
    parser.add_argument("--size", type=int, default=500, help="messages a channel; the one log has twice as many")
    parser.add_argument("--channels", type=int, default=64, help="side by side, in process; a GPU wants thousands")
    parser.add_argument("--only", choices=["model", "http"], help="leave out the other half")
    return parser.parse_args()


def _measure_model(options: argparse.Namespace, chat: Chat, peer: float | None) -> None:
    engine = Engine.load(options.model, options.device)
    channels = chat.channels(options.channels, options.size)
    batched = in_process.batched_rate(engine, channels)
    alone = in_process.one_log_rate(engine, chat.channels(1, 2 * options.size)[0])
    heading(f"in process: {engine.label} on {engine.device}", "messages a second", "× the peer")
    row(f"one core, {options.channels} channels", batched, peer and batched / peer)
    row("one log", alone, peer and alone / peer)
    for review in ([], ["--review", "hindsight"]):
        split, start_up = in_process.split_rate(options.model, chat.channels(1, 20_000)[0], *review)
        row(f"{' '.join(['unbraid split', *review])}, after {start_up:.2f} s of start-up", split, peer and split / peer)

    operations, peak = in_process.operations_a_message(engine), in_process.matrix_multiply_rate()
    heading("MFLOP a message", "GFLOP/s side by side", "the core's matrix multiply, GFLOP/s", "share, %")
    row(operations / 1e6, operations * batched / 1e9, peak / 1e9, 100 * operations * batched / peak)


def _load(server: Server, chat: Chat, size: int) -> dict[str, Run]:
    channels = list(enumerate(chat.channels(_CHANNELS, size)))
    total = _CHANNELS * size
    server.run([singles(f"warm{n}", messages[:10]) for n, messages in channels], _CHANNELS * min(size, 10))
    batched = server.run([batches(f"batch{n}", messages, _BATCH) for n, messages in channels], total)
    single = server.run([singles(f"single{n}", messages) for n, messages in channels], total)
    halves = [singles(f"half{n}", messages[: size // 2]) for n, messages in channels]
    return {
        f"batches of {_BATCH}, {_CHANNELS} channels": batched,
        f"single posts, {_CHANNELS} channels": single,
        "single posts at half that rate": server.run(halves, sum(map(len, halves)), single.rate / 2),
        "one post at a time": server.run([singles("idle", channels[0][1])], size),
        "the same, with an edit after every fifth": server.run([with_edits("edits", channels[0][1], 5)], size),
    }


def _measure_service(options: argparse.Namespace, chat: Chat, peer: float | None) -> None:
    with served(options) as server:
        runs = _load(server, chat, options.size)
    heading("HTTP and Redis", "messages a second", "× the peer", "median ms", "p99 ms")
    for name, run in runs.items():
        row(name, run.rate, peer and run.rate / peer, *(milliseconds(run.latencies, q) for q in (0.5, 0.99)))
    if peer:
        idle = milliseconds(runs["one post at a time"].latencies, 0.5)
        print(f"\nThe idle median is {idle * peer / 1000:.2f} of the peer's {1000 / peer:.1f} ms a message.")
    heading("processor time a message", *CPU_COLUMNS, *(f"worker's {stage}, wall µs" for stage in _STAGES))
    for name, run in runs.items():
        row(name, *run.micros(*ROLES, *_STAGES))


def main() -> None:
    options = _options()
    chat = Chat(options.data)
    peer = peer_rate(options.peer, chat.lines(2 * options.size)) if options.peer else None
    if peer:
        print(f"The peer decides {peer:.1f} messages a second on one core.")
    if options.only != "http":
        _measure_model(options, chat, peer)
    if options.only != "model":
        _measure_service(options, chat, peer)


if __name__ == "__main__":
    main()

"""Search, "asked before" and the FAQ over HTTP, on a large store in a real `unbraid serve`.

The store is written straight into Redis, with real texts and stand-in threads and questions, so that no model need run.
The service indexes it as it would any other. Times are the processor's, of the API and Redis together.
"""

import gzip
import re
import subprocess
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import httpx
import orjson
import psutil
import redis

from benchmarks.command import heading, row
from benchmarks.server import UNBRAID
from unbraid.schema import StoredMessage
from unbraid.service.store import layout
from unbraid.service.store.questions import encode_record
from unbraid.service.store.rows import ThreadRow, body_of
from unbraid.threads.questions.records import QuestionRecord

_THREAD, _START = 12, datetime(2020, 1, 1, tzinfo=UTC)
_ASKED = ("how do I deploy my app to heroku?", "как передать переменную между тред группами?", "npm install fails")
_QUERIES = {
    "search: a word that none has": ("/search", [{"q": "zzzz"}]),
    "search: 100 hits": ("/search", [{"q": q} for q in ("the error", "heroku deploy", "ошибка", "from:user7 mongo")]),
    "search: a phrase of common words": ("/search", [{"q": '"it is not the"'}]),
    "search: one channel": ("/channels/room7/search", [{"q": "that function"}]),
    "asked before": ("/similar", [{"text": text, "min_score": 0} for text in _ASKED]),
}


def fill(store: redis.Redis, data: Path, channels: int, size: int) -> None:
    """Every twelfth message asks, opens a thread, and is answered by the next."""
    files = sorted(data.glob("modern/unlabelled/*.jsonl.gz"))
    texts = [orjson.loads(line)["text"] for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]
    said, asked = cycle(texts), cycle([text for text in texts if "?" in text and len(text) > 30])
    blank = StoredMessage(channel="", seq=1, id="1", author="a", text="", timestamp=_START, status="assigned")
    body, thread = orjson.loads(body_of(blank)), ThreadRow.of("THREAD", [blank], None, 0).encode()
    link = {"parent_id": None, "thread_id": "", "confidence": 1, "source": "rule", "model": "none"}
    for number in range(channels):
        name, tables = f"room{number}", {"bodies": {}, "assignments": {}, "threads": {}, "questions": {}}
        for seq, text in enumerate(islice(said, size), 1):
            first, moment = seq - (seq - 1) % _THREAD, _START + timedelta(minutes=100 * seq, seconds=number)
            if seq == first:
                text = next(asked)
                facts = ("answered", text[:80], "model", [seq], [seq + 1], str(seq + 1), [seq + 1], None, None, None)
                tables["questions"][seq] = encode_record(
                    QuestionRecord(seq, str(seq), str(seq), moment, *facts, True, [])
                )
                tables["threads"][seq] = thread.replace(b"THREAD", b"%d" % seq)
            own = {"id": str(seq), "author": f"user{(seq + number) % 500}", "text": text, "timestamp": moment}
            tables["bodies"][seq] = orjson.dumps(body | own, option=orjson.OPT_UTC_Z)
            tables["assignments"][seq] = orjson.dumps(link | {"thread_id": str(first)})
        tables["meta"] = dict.fromkeys(("last", "assigned", "judged"), size) | {"first": 1, "stale": 0, "head": "0-0"}
        tables["meta"] |= dict.fromkeys(("generation", "version", "judge"), f"{number:016x}")
        prefix = layout.partition_of(name, layout.partitions(16)).prefix.decode()
        for table, fields in tables.items():
            store.hset(f"{prefix}{table}:{name}", mapping=fields)
        store.zadd(f"{prefix}channels", {name: 0})


@contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def measure(serve: subprocess.Popen[str], store: psutil.Process, start: str, with_queries: bool) -> None:
    url = next(found[0] for line in serve.stdout if (found := re.search(r"http://\S+", line)))
    (api,), http = psutil.Process(serve.pid).children(), httpx.Client(base_url=url, timeout=None)

    def timed(name: str, path: str, queries: list[dict], times: int = 1) -> None:
        before, walls = sum(sum(each.cpu_times()[:2]) for each in (api, store)), []
        for query in queries * times:
            walls.append(http.get(path, params=query).raise_for_status().elapsed.total_seconds())
        spent = sum(sum(each.cpu_times()[:2]) for each in (api, store)) - before
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{api.pid}/status").read_text())[1])
        row(name, 1000 * spent / len(walls), 1000 * median(walls), peak // 1000)

    timed(f"the first search {start}", "/search", [{"q": "heroku"}])
    timed(f"the first question {start}", "/similar", [{"text": "heroku"}])
    if with_queries:
        for name, (path, queries) in _QUERIES.items():
            timed(name, path, queries, 12 // len(queries))
        timed("the FAQ of one channel", "/channels/room7/faq", [{}])
        timed("the FAQ of all", "/faq", [{}])
        timed("the FAQ of all, again", "/faq", [{}])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the corpora, with modern/unlabelled")
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--channels", type=int, default=200)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder) / "redis.sock"
        with running("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", "--dir", folder) as store:
            while not socket.exists():
                time.sleep(0.05)
            fill(
                redis.Redis(unix_socket_path=str(socket)), given.data, given.channels, given.messages // given.channels
            )
            flags = ("--port", 0, "--workers", 0, "--data-dir", folder, "--redis-url", f"unix://{socket}")
            heading("", "processor, ms", "median wall, ms", "API's peak, MB")
            for start, with_queries in (("with no index", False), ("after a restart", True)):
                with running(*UNBRAID, "serve", *flags, "--allow-data-loss") as serve:
                    measure(serve, psutil.Process(store.pid), start, with_queries)
            print(f"\nThe index takes {sum(path.stat().st_size for path in Path(folder).glob('index/*')) >> 20} MB.")


if __name__ == "__main__":
    main()

"""Gitter, Telegram, Slack and Zulip rooms, as gzipped JSON Lines of messages with a model-made `label`."""

import gzip
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from ...schema import Message
from ...schema.errors import explain
from .graphs import threads_of
from .logs import CorpusError, Log

CONTEXT = 40
"""A stretch's first messages, which are not scored."""
_STRETCH = 340
ENDING = ".jsonl.gz"
SHIPPED = Path(__file__).with_name("labels")


def read_rows(path: Path) -> list[dict[str, Any]]:
    try:
        return [orjson.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines() if line.strip()]
    except (OSError, EOFError, ValueError) as error:
        raise CorpusError(f"{path} is not gzipped JSON Lines: {error}") from None


def shipped_rows(name: str) -> list[dict[str, Any]]:
    return read_rows(SHIPPED / f"{name.replace('-', '_')}{ENDING}")


def more_stretches(unlabelled: Path, corpus: str, pattern: str) -> list[Log]:
    """Stretches of the unlabelled rooms whose labels ship here, by line. Native threads are left out."""
    logs, read = [], cache(read_rows)
    for stretch in shipped_rows(corpus):
        if fnmatch(room := stretch["room"], pattern):
            start, parents = stretch["start"], stretch["parents"]
            rows = read(unlabelled / f"{room}{ENDING}")[start : start + len(parents)]
            for row, parent in zip(rows, parents, strict=True):
                row.pop("in_thread", None)
                row |= {} if parent is None else {"label": rows[parent]["id"]}
            logs.append(log_of(f"{room}-{start}", corpus, rows))
    return logs


def made_up_rooms(corpus: str) -> list[Log]:
    """A language model wrote them, labels and all. They train, and nothing is scored on them."""
    return [log_of(room["room"], corpus, room["messages"], context=0) for room in shipped_rows(corpus)]


def native_stretches(path: Path, corpus: str) -> list[Log]:
    """A room whose only labels are its native replies and threads, in stretches like the labelled ones."""
    rows, name = read_rows(path), path.name.removesuffix(ENDING)
    firsts: dict[str, str] = {}
    for row in rows:
        if "in_thread" in row and firsts.setdefault(row["in_thread"], row["id"]) == row["id"]:
            row["label"] = row["id"]
            del row["in_thread"]
    starts = range(0, max(len(rows) - 2 * CONTEXT, 1), _STRETCH - CONTEXT)
    logs = (log_of(f"{name}-{start}", corpus, rows[start : start + _STRETCH], firsts.items()) for start in starts)
    return [log for log in logs if log.labelled]


def log_of(
    name: str, corpus: str, rows: list[dict[str, Any]], firsts: Iterable[tuple[str, str]] = (), context: int = CONTEXT
) -> Log:
    lines = {row.get("id"): line for line, row in enumerate(rows)}
    roots = {thread: lines[first] for thread, first in firsts if first in lines}
    messages, given = [], set()
    links: dict[int, set[int]] = {}
    joins: dict[int, set[int]] = {}
    for line, row in enumerate(rows):
        fields = {key: value for key, value in row.items() if key != "label"} | {"id": str(line)}
        parent = lines.get(row.get("label", row.get("reply_to", "")))
        if "reply_to" in row:
            fields["reply_to"] = "elsewhere" if parent is None else str(parent)
        if "in_thread" in row:
            root = roots.setdefault(row["in_thread"], line)
            fields["in_thread"] = str(root) if root < line else None
            if root < line and line >= context:
                links[line], joins[line] = set(), {root}
        elif line >= context and parent is not None and parent <= line:
            links[line] = joins[line] = {parent}
        if line in links and "label" not in row:
            given.add(line)
        try:
            messages.append(Message(**fields))
        except ValidationError as error:
            raise CorpusError(f"{name}, line {line + 1}: {explain(error)}") from None
    return Log(name, corpus, messages, links, threads_of(joins), sorted(links), frozenset(given))

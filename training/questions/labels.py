"""Logs whose requests are labelled. All of these labels are model-made."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ...schema import Outcome, StoredMessage
from ...threads.questions.titles import OPTIONS, sentences_of
from ..data import corpora
from ..data.cache import digest
from ..data.logs import CorpusError, Log, excerpt
from ..data.modern import CONTEXT, ENDING, read_rows, shipped_rows

_UNSETTLED = 30
"""A request in a log's last lines may have been answered after them."""


class Request(NamedTuple):
    lines: Sequence[int]
    """The fullest statement first."""
    outcome: Outcome
    answers: Sequence[int]


@dataclass(frozen=True)
class RequestLog:
    log: Log
    requests: list[Request]
    first: int = CONTEXT
    """Earlier requests are not labelled."""

    @property
    def scored(self) -> range:
        return range(self.first, len(self.log.messages) - _UNSETTLED)


def load_requests(data: Path, split: str, corpus: str) -> list[RequestLog]:
    logs = {log.name: log for log in corpora.load(data, split, [corpus])}
    if corpus in ("modern", "discord"):
        return _published(data, split, logs)
    if corpus.startswith("made-up"):
        return [RequestLog(logs[room["room"]], _requests(room["requests"]), 0) for room in shipped_rows(corpus)]
    if corpus.startswith("modern"):
        stretches = {f"{each['room']}-{each['start']}": each for each in shipped_rows(corpus)}
        return [RequestLog(log, _requests(stretches[name]["requests"])) for name, log in logs.items()]
    found = []
    for stretch in shipped_rows("irc-requests"):
        if log := logs.get(stretch["log"]):
            lines = range(*stretch["lines"])
            numbers = {str(line): number for number, line in enumerate(lines)}
            found.append(RequestLog(excerpt(log, lines), _requests(stretch["requests"], numbers)))
    return found


def titled(requests: Iterable[Request], messages: Sequence[StoredMessage]) -> list[list[str]]:
    """The sentences of each request whose titles are labelled."""
    sentences = (sentences_of([messages[line] for line in sorted(each.lines)]) for each in requests)
    return list(filter(good_titles, sentences))


def good_titles(sentences: Sequence[str]) -> list[int]:
    """Those `OPTIONS` that were labelled as good titles, if this request's were labelled."""
    return _titles().get(digest(sentences), [])


@cache
def _titles() -> dict[str, list[int]]:
    """By a digest of the request's sentences, since the project holds no text of real chat."""
    return {row["request"]: [OPTIONS.index(tuple(each)) for each in row["good"]] for row in shipped_rows("titles")}


def _published(data: Path, split: str, logs: Mapping[str, Log]) -> list[RequestLog]:
    path = corpora.folder_of(data, "requests") / f"{split}.jsonl"
    if not path.is_file():
        raise CorpusError(f"there is no {path}; docs/evaluation.md describes the labelled requests")
    found = []
    for stretch in map(orjson.loads, path.read_bytes().splitlines()):
        file = path.parents[1] / stretch["file"]
        if log := logs.get(file.name.removesuffix(ENDING)):
            numbers = {row["id"]: number for number, row in enumerate(read_rows(file))}
            found.append(RequestLog(log, _requests(stretch["requests"], numbers)))
    return found


def _requests(labels: Iterable[Mapping[str, Any]], numbers: Mapping[str, int] | None = None) -> list[Request]:
    def lines(ids: Iterable[str]) -> list[int]:
        return [numbers[each] if numbers else int(each) for each in ids]

    return [Request(lines(each["ids"]), each["outcome"], lines(each["answers"])) for each in labels]

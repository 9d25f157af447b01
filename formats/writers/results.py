"""Writes assigned messages in the format that was asked for."""

import json
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, TextIO

from ...schema import StoredMessage, Thread, UnbraidError
from . import markdown, terminal
from .controls import escaped
from .conversations import Conversation, Selection
from .html import write_html
from .table import write_table
from .wording import possibly_answered

FORMATS = ("text", "jsonl", "json", "csv", "markdown", "html")

_OTHER_NAMES = {"txt": "text", "ndjson": "jsonl", "md": "markdown", "htm": "html"}
_COLUMNS = (
    "channel", "seq", "id", "timestamp", "author", "text", "thread_id", "parent_id", "confidence", "source", "kind",
    "author_id", "mentions", "reply_to", "in_thread", "bot", "url", "metadata", "model",
    "new_thread", "addressees",
)  # fmt: skip
_to_json = StoredMessage.__pydantic_serializer__.to_json
_IN_TABLE = set(_COLUMNS)
_QUESTION_COLUMNS = ("channel", "id", "timestamp", "author", "text", "url", "possibly_answered")


def choose_format(named: str | None, output: Path | None, choices: Sequence[str], default: str = "text") -> str:
    """By `--format`, or else by how `-o` ends."""
    given = (named or (output.suffix[1:] if output else default)).lower()
    if (chosen := _OTHER_NAMES.get(given, given)) in choices:
        return chosen
    if named:
        raise UnbraidError(f'--format: "{named}" is not one of {", ".join(choices)}')
    endings = ", ".join({"text": ".txt", "markdown": ".md"}.get(choice, f".{choice}") for choice in choices)
    raise UnbraidError(f"{output} names no format; end it in one of {endings}, or pass --format")


def write_json(lines: Iterable[str], form: str, out: TextIO) -> None:
    if form == "jsonl":
        out.writelines(f"{escaped(line)}\n" for line in lines)
        return
    out.write("[")
    out.writelines(f"{',' if index else ''}\n{escaped(line)}" for index, line in enumerate(lines))
    out.write("\n]\n")


def _write_page(messages: Iterable[StoredMessage], found: Iterable[Conversation], out: TextIO, title: str) -> None:
    """`found` is read after the last message."""
    threads: dict[str, list[Thread]] = {}
    questions: dict[str, list[str]] = {}

    def passing() -> Iterator[StoredMessage]:
        yield from messages
        for each in found:
            threads.setdefault(each.channel, []).extend(filter(None, [each.thread]))
            questions.setdefault(each.channel, []).extend(question.id for question in each.questions)
        for listed in threads.values():
            listed.sort(key=lambda thread: thread.updated_at, reverse=True)

    write_html(passing(), threads, out, title, questions)


def write_all(messages: Iterable[StoredMessage], form: str, out: TextIO, title: str, selection: Selection) -> None:
    if form in ("jsonl", "json"):
        write_json(map(bytes.decode, map(_to_json, selection.within(messages))), form, out)
    elif form == "csv":
        rows = (message.model_dump(mode="json", include=_IN_TABLE) for message in selection.within(messages))
        write_table(rows, _COLUMNS, out)
    elif form == "html":
        _write_page(selection.within(map(selection.gatherer.add, messages)), selection.conversations(), out, title)
    else:
        (terminal if form == "text" else markdown).write_threads(selection.conversations(messages), out)


def _question(thread: Thread, message: StoredMessage) -> dict[str, Any]:
    doubt = {"possibly_answered": possibly_answered(thread, message)}
    return thread.model_dump(mode="json") | message.model_dump(mode="json") | doubt


def write_unanswered(
    messages: Iterable[StoredMessage], form: str, out: TextIO, title: str, selection: Selection
) -> None:
    waiting = (each for each in selection.conversations(messages) if each.questions)
    questions = ((each.thread, message) for each in waiting if each.thread for message in each.questions)
    if form == "html":
        kept = list(waiting)
        shown = sorted((message for each in kept for message in each.messages), key=attrgetter("channel", "seq"))
        _write_page(shown, kept, out, title)
    elif form in ("jsonl", "json"):
        write_json((json.dumps(_question(*pair), ensure_ascii=False) for pair in questions), form, out)
    elif form == "csv":
        write_table((_question(*pair) for pair in questions), _QUESTION_COLUMNS, out)
    else:
        (terminal if form == "text" else markdown).write_questions(questions, out)

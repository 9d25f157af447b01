"""One self-contained HTML file: the live page's reader, with the messages inside it."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TextIO

from ...schema import StoredMessage, Thread
from ...web.viewer.document import ASSETS, compose, embed

# Only what the page shows: the file gets passed around, and `metadata` may hold anything.
_COLUMNS = (
    "channel", "seq", "id", "author", "text", "kind", "bot", "url", "deleted",
    "parent_id", "thread_id", "confidence", "source",
)  # fmt: skip


def write_html(
    messages: Iterable[StoredMessage],
    threads: Mapping[str, Sequence[Thread]],
    out: TextIO,
    title: str,
    questions: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> None:
    """Streams the messages, and reads `threads` and the ids of open `questions` (by channel) only after the last.

    `out` must encode UTF-8.
    """
    document = compose(title, ASSETS / "js" / "file.js")
    out.write(f'{document.head}{{"columns":{embed([*_COLUMNS, "timestamp", "author_id", "metadata"])},"rows":[')
    people: dict[str | None, int] = {None: 0}  # a number tells namesakes apart as well as their id would
    for index, message in enumerate(messages):
        person = people.setdefault(message.author_id, len(people))
        zone = {"zoneless": True} if (message.metadata or {}).get("zoneless") is True else None
        row = [*(getattr(message, column) for column in _COLUMNS), message.timestamp.isoformat(), person, zone]
        out.write(f"{',' if index else ''}\n{embed(row)}")
    summaries = [
        [channel, [thread.model_dump(mode="json", exclude_defaults=True) for thread in listed]]
        for channel, listed in threads.items()
    ]
    out.write(f'],\n"threads":{embed(summaries)},\n"questions":{embed(list(questions.items()))}}}{document.tail}')

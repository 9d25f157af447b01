"""What opens the data of earlier releases. All of it is format 1, and is brought up to date as it is read.

The first release (f4d2a09) stored no `new_thread` or `addressees`, and its threads had no `first_reply_at` or
`answer_id`. `tests/upgrade/` holds a store of each release.
"""

from collections.abc import Sequence
from typing import Any

from ...schema import StoredMessage
from ...threads.summary import ThreadSummary


def missing_fields(body: bytes, assignment: bytes | None) -> bytes:
    """What a message's JSON lacks. A key cannot stand inside a string, whose quotes are escaped."""
    has_new_thread = body.endswith((b'"new_thread":false', b'"new_thread":true'), 0, body.find(b',"bot":'))
    missing = b"" if has_new_thread else b',"new_thread":false'
    return missing + b',"addressees":[]' if assignment and b',"addressees":' not in assignment else missing


def complete_posted(values: dict[str, Any]) -> None:
    values.setdefault("new_thread", False)


def open_thread(summary: ThreadSummary, rest: list[Any]) -> bool:
    """Reads the end of a thread's row if it is an old one, which must be summed up anew before it is added to."""
    if len(rest) != 2:
        return False
    summary.dated = True
    if rest[1]:
        summary.name(summary.title)
    return True


def lacks_answer(row: bytes) -> bool:
    return b',"answer_id":' not in row


def find_answer(summary: ThreadSummary, messages: Sequence[StoredMessage]) -> None:
    fresh = ThreadSummary.of(summary.id, messages)
    summary.first_reply_at, summary.answer_id = fresh.first_reply_at, fresh.answer_id


def complete_snapshot(then: dict[str, Any], thread: dict[str, Any]) -> None:
    """A thread as it was at an old event, which lacks the last two figures."""
    then["updated_at"] = then["updated_at"].replace("+00:00", "Z")
    if not then["answered"]:
        then["answer_id"] = None
        then["first_reply_at"] = thread["first_reply_at"] if then["possibly_answered"] else None

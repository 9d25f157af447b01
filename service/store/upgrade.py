"""What opens the data of earlier releases. All of it is format 1, and is brought up to date as it is read.

The first release (f4d2a09) stored no `new_thread` or `addressees`, and its threads had no `first_reply_at` or
`answer_id`. Neither it nor the second (90eff74) stored questions. `tests/upgrade/` holds a store of each.
"""

from typing import Any

_CHOSEN = 3


def missing_fields(body: bytes, assignment: bytes | None) -> bytes:
    """What a message's JSON lacks. A key cannot stand inside a string, whose quotes are escaped."""
    has_new_thread = body.endswith((b'"new_thread":false', b'"new_thread":true'), 0, body.find(b',"bot":'))
    missing = b"" if has_new_thread else b',"new_thread":false'
    return missing + b',"addressees":[]' if assignment and b',"addressees":' not in assignment else missing


def complete_posted(values: dict[str, Any]) -> None:
    values.setdefault("new_thread", False)


def thread_state(title: str, resolved: bool, stored: list[Any]) -> tuple[list[Any], bool]:
    """An old row's private part in today's form, and whether it must be summed up anew before it is added to.

    Its questions are found when the channel is next judged.
    """
    asker, last_seq, listed, *rest = stored
    if outdated := len(rest) == 2:
        dated, rank, chosen, stand_in_time, gaps = True, 0, rest[1], 0, []
    else:
        _, dated, rank, _, stand_in_time, gaps = rest
        chosen = rank == _CHOSEN
    state: list[Any] = [
        asker,
        listed,
        dated,
        title,
        min(rank, _CHOSEN - 1),
        "",
        [],
        title if chosen else "",
        last_seq * resolved,
    ]
    return [*state, last_seq, stand_in_time, gaps], outdated or chosen


def complete_thread(public: bytes) -> bytes:
    return public if b',"answer_id":' in public else public[:-1] + b',"first_reply_at":null,"answer_id":null}'


def complete_snapshot(then: dict[str, Any], thread: dict[str, Any]) -> None:
    """A thread as it was at an old event, which lacks the last two figures."""
    then["updated_at"] = then["updated_at"].replace("+00:00", "Z")
    if not then["answered"]:
        then["answer_id"] = None
        then["first_reply_at"] = thread["first_reply_at"] if then["possibly_answered"] else None

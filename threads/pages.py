"""Pages of messages from any number of channels, newest first."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import datetime
from typing import TypeVar

from ..schema import StoredMessage, UnbraidError

Key = tuple[datetime, int, str]
"""A message's time, its seq and its channel, by which lists are ordered."""
Place = tuple[int, str]
"""Its seq and its channel."""
MessageT = TypeVar("MessageT", bound=StoredMessage)
Reader = Callable[[str, list[int]], Awaitable[list[MessageT]]]
"""Gives those of a channel's seqs that are still there."""

_READ_AT_ONCE, _PAGE_CHARACTERS = 100, 2_000_000


class CursorError(UnbraidError):
    pass


async def page_of(keys: Sequence[Key], limit: int, read: Reader[MessageT]) -> tuple[list[MessageT], str | None]:
    """With the next page's cursor, if there are more keys than fit. Long texts make a page shorter."""
    found: list[MessageT] = []
    shown = size = 0
    while shown < min(len(keys), limit) and size < _PAGE_CHARACTERS:
        step = keys[shown : min(shown + _READ_AT_ONCE, limit)]
        found += (more := await gathered([key[1:] for key in step], read))
        size += sum(len(value) for each in more for value in vars(each).values() if isinstance(value, str))
        shown += len(step)
    if shown == len(keys):
        return found, None
    moment, seq, channel = keys[shown - 1]
    return found, urlsafe_b64encode(f"{moment.isoformat()} {seq} {channel}".encode()).decode().rstrip("=")


def key_in(cursor: str) -> Key:
    try:
        moment, seq, channel = urlsafe_b64decode(cursor + "==").decode().split(" ", 2)
        if moment.endswith("+00:00") and seq.isdecimal() and len(seq) <= 12:
            return datetime.fromisoformat(moment), int(seq), channel
    except ValueError:
        pass
    raise CursorError("after: this is not a cursor; pass the `next` of the page before")


async def gathered(places: Collection[Place], read: Reader[MessageT]) -> list[MessageT]:
    """In the order given, without those that are gone."""
    seqs = defaultdict(list)
    for seq, channel in places:
        seqs[channel].append(seq)
    lists = await asyncio.gather(*map(read, seqs, seqs.values()))
    found = {(each.seq, each.channel): each for some in lists for each in some}
    return [found[place] for place in places if place in found]

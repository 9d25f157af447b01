"""Where things lie in Redis: partitions, a channel's tables, and the entries of its indexes.

A channel's key is its partition's prefix, a table's name, a colon and the channel's name. The name comes last, so that
nothing in it can reach another key or change the hash tag. Indexes are sorted sets with equal scores, read by range.
"""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cache
from itertools import count
from zlib import crc32

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from .transport.script import Place

FORMAT = 1
"""The version of the stored format."""

END = b"\xff"
"""No UTF-8 holds this byte, so it ends a name and sorts after all others."""

FIELD = b"\xfe"
"""Nor this one. In news, it parts a channel's fields, and `END` parts the channels."""

LINEAGE = 8
"""So many first characters of a channel's generation stay when it is put in order. `events.lua` knows this too."""

MAX_SEQ = 10**12 - 1
RANK_LENGTH = 30

_YEAR_ONE, _MICROSECOND = datetime.min.replace(tzinfo=UTC), timedelta(microseconds=1)


class Table(StrEnum):
    META = "meta"
    INBOX = "inbox"
    CHANGES = "changes"
    IDS = "ids"
    BODIES = "bodies"
    ASSIGNMENTS = "assignments"
    FIRST_TEXTS = "first_texts"
    FIRST_ASSIGNMENTS = "first_assignments"
    ANCHORS = "anchors"
    THREADS = "threads"
    MEMBERS = "members"
    PEOPLE = "people"
    LAST_SEEN = "last_seen"
    ACTIVITY = "activity"
    UNANSWERED = "unanswered"
    QUESTIONS = "questions"
    OUTCOMES = "outcomes"
    THREAD_QUESTIONS = "thread_questions"
    CITED = "cited"
    UNJUDGED = "unjudged"
    FEED = "feed"
    STATE = "state"
    PINS = "pins"


def _place(tag: object) -> Place:
    prefix = f"unbraid:{{{tag}}}:".encode()
    return Place(prefix, key_slot(prefix))


ROOT = _place("store")


@cache
def partitions(number: int) -> list[Place]:
    """Each takes the first hash tag that falls in its own share of the slots, so that a Cluster fills evenly."""
    found: dict[int, Place] = {}
    places = map(_place, count())
    while len(found) < number:
        place = next(places)
        found.setdefault(place.slot * number // REDIS_CLUSTER_HASH_SLOTS, place)
    return [found[partition] for partition in range(number)]


def partition_of(channel: str, places: list[Place]) -> Place:
    return places[crc32(channel.encode()) % len(places)]


def member(thread_id: str, seq: int) -> bytes:
    return b"%s%s%012d" % (thread_id.encode(), END, seq)


def seq_in(entry: bytes) -> int:
    """Of an index's entry that ends with one."""
    return int(entry[-12:])


def participation(person: str, thread_id: str = "") -> bytes:
    return person.encode() + END + thread_id.encode()


def starting_with(prefix: bytes) -> tuple[bytes, bytes]:
    """The bounds of the entries that start so, lower first."""
    return b"[" + prefix, b"(" + prefix + END


def microseconds(moment: datetime) -> int:
    return (moment - _YEAR_ONE) // _MICROSECOND


def rank(time: int, seq: int = 0) -> bytes:
    """Sorts by message time, in `microseconds`, and then by arrival."""
    return b"%018d%012d" % (time, seq)

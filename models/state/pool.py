"""The arrays that the engine works on: one pool that holds every channel's window, and the buffers of a step."""

import struct
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import NDArray

from ..config import Config
from ..text.vectors import PIECES

Array = NDArray[Any]
WORDS = 32
"""Distinct words of a message that count towards overlap."""
RANKED = 4
"""How many of the likeliest candidates a step reports."""


class Wording(NamedTuple):
    """What a message's text says of it, which an edit changes. People are numbers, and 0 is nobody."""

    target: int
    second_target: int
    third_target: int
    addresses: bool
    loosely: bool
    stranger: bool
    question: bool
    capitalised: bool
    has_link: bool
    has_code: bool
    characters: int
    lines: int


class Setting(NamedTuple):
    """Who wrote a message, and when. Positions count the messages that the model has taken, from 1."""

    position: int
    time: float
    pause: float
    """Seconds since the message before."""
    pace: float
    """The channel's running mean of log(1 + pause)."""
    quick_pace: float
    misdated: int
    """How many of the messages just before it have proved to be stamped wrongly."""
    author: int
    name_bucket: int
    system: bool
    action: bool
    bot: bool
    native: bool
    """It names a parent or a thread."""
    follows_command: bool
    partner: int
    """Whom the author had last mentioned, this message included."""
    previous_position: int
    """Of the author's message before this one; 0 if there is none."""
    previous_time: float
    previous_targeted: bool
    messages_before: int
    natives_before: int
    commands_answered: int


_CODES = {int: "q", float: "d", bool: "?"}
_GIVEN = [(name, _CODES[kind]) for part in (Wording, Setting) for name, kind in get_type_hints(part).items()]
_ROOM = ("replies", "starts", "silences", "mentions", "newcomers", "turns", "length")
_FOUND = [
    *((name, "q") for name in ("slot", "thread", "parent", "parent_author", "thread_size")),
    *((name, "f") for name in ("word_weight", "thread_pace", *(f"room_{name}" for name in _ROOM))),
    ("thread_start", "d"),
]
ROW = np.dtype([(name, f"={code}") for name, code in _GIVEN + _FOUND])
"""One message of a window. Kernels fill in the fields after those of `Wording` and `Setting`."""
pack_row = struct.Struct(f"={''.join(code for _, code in _GIVEN)}{ROW.itemsize - ROW.fields['slot'][1]}x").pack  # type: ignore[index]
pack_wording = struct.Struct("=" + "".join(code for _, code in _GIVEN[: len(Wording._fields)]))
"""The start of a row."""

TOKEN = np.dtype(
    [
        *[("number", "i4"), ("bucket", "u2"), ("rarity", "f4")],
        *[("known", "?"), ("question_mark", "?"), ("stop", "?"), ("bang", "?"), ("emoji", "?")],
        ("pieces", "i4", PIECES),
    ]
)
"""`bucket` is 0 for a token that does not count towards overlap."""
pack_token = struct.Struct(f"=iHf5?{PIECES}i").pack

TIE = np.dtype(
    [(name, "i8") for name in ("other", "given", "given_first", "given_last", "got", "got_first", "got_last")]
)
"""An entry of the mention-history matrix, both ways: how often, and the first and latest position."""
pack_tie = struct.Struct(f"={TIE.itemsize // 8}q").pack

FREE, WITHIN, FIXED = range(3)
"""The model may choose any parent, or one within a given thread, or the parent is given."""
PLAN = np.dtype(
    [(name, "i8") for name in ("channel", "tokens", "ties", "scored", "freedom", "member", "parent", "rank")]
)
"""What to do with a message. `tokens` and `ties` are how many it has. `member` and `parent` are the slots of any
message of its given thread, and of its given parent. `rank` is where an edited message is. Each of those may be -1."""
pack_plan = struct.Struct(f"={PLAN.itemsize // 8}q").pack

CHOICE = np.dtype(
    [
        *[("slot", "i8"), ("parent", "i8"), ("thread_probability", "f8"), ("own_probability", "f8")],
        *[("out_of_order", "?"), ("slots", "i8", RANKED), ("probabilities", "f8", RANKED)],
    ]
)
"""What a step decided, and the likeliest candidates. Messages are named by their slots, and -1 is no parent."""
unpack_choices = struct.Struct(f"=qqdd?{RANKED}q{RANKED}d").iter_unpack

LAYOUT = f"2 {WORDS} {ROW.descr}".encode()
"""Names the form and meaning of stored rows. Raise its number when a meaning changes."""


class Pool(NamedTuple):
    """A message keeps its slot for as long as it is in the window."""

    rows: Array  # [channel, rank] of ROW, newest first; position 0 where there is none yet
    buckets: Array  # [channel, slot, word]
    meanings: Array  # [channel, slot, dimension]
    vectors: Array  # [channel, slot + 1, member, dimension]; the last slot stays zero, for an edge that is absent

    @classmethod
    def of(cls, config: Config, vector_size: int, channels: int) -> "Pool":
        slots = config.reach.rows
        return cls(
            np.zeros((channels, slots), ROW),
            np.zeros((channels, slots, WORDS), np.uint16),
            np.zeros((channels, slots, config.meaning_size), np.float32),
            np.zeros((channels, slots + 1, config.members, vector_size), np.float32),
        )


class Step(NamedTuple):
    """One message from each of some channels. Candidates are newest first, and the first is the message itself."""

    channels: Array  # [message]: its place in the pool
    scored: Array  # [message]: false where its parent is given
    given: Array  # [message, 3]: its freedom, its given thread's number, and its given parent's position
    tokens: Array  # [message, token]
    facts: Array  # [message, feature]
    meanings: Array  # [message, dimension]
    edges: Array  # [message, 3]: the slots of the message before, the author's latest, the mentioned person's latest
    slots: Array  # [message, candidate]
    pairs: Array  # [message, candidate] of every pair feature, by name
    features: Array  # [message, candidate, feature]: those that the network reads
    possible: Array  # [message, candidate]
    threads: Array  # [message, candidate]: which candidate is the latest of the same thread
    authors: Array  # [message, candidate]: which candidate is the latest by the same author
    before: Array  # [message]: the slot of the message before it in its thread, once that is chosen


class Readings(NamedTuple):
    """Messages as they have been read. Each one's tokens and ties follow those of the one before."""

    plans: Array  # [message] of PLAN
    rows: Array  # [message] of ROW
    tokens: Array  # of TOKEN
    ties: Array  # of TIE


class Tables(NamedTuple):
    """What kernels read of a checkpoint."""

    window: int
    decoding: tuple[bool, float, float, float]
    """Whether by thread, and then `self_factor`, `theta` and `delta`."""
    piece_vectors: Array  # [piece, dimension]
    piece_weights: Array  # [piece]
    sums_meaning: bool
    """False where an encoder has put the meaning in the step."""
    message_columns: Array
    pair_columns: Array
    """Where each feature that the network reads is, among all; -1 for one that no kernel computes."""
    places: Array
    """Scratch, by bucket. It is zero between uses."""

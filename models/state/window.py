"""The arrays that kernels work on: a channel's window of messages, the records in it, and the buffers of a step."""

import struct
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import NDArray

from ..config import Config
from ..text.vectors import PIECES

Array = NDArray[Any]
WORDS = 32
"""Distinct words of a message that count towards overlap."""


class TextFacts:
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


class AuthorFacts:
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
_TEXT, _AUTHOR = (
    [(name, _CODES[kind]) for name, kind in get_type_hints(part).items()] for part in (TextFacts, AuthorFacts)
)
_ROOM = ("replies", "starts", "silences", "mentions", "newcomers", "turns", "length")
_FOUND = [
    *((name, "q") for name in ("slot", "thread", "parent", "parent_author", "thread_size")),
    *((name, "f") for name in ("word_weight", "thread_pace", *(f"room_{name}" for name in _ROOM))),
    ("thread_start", "d"),
]
ROW = np.dtype([(name, f"={code}") for name, code in _TEXT + _AUTHOR + _FOUND])
"""One message of a window. Kernels fill in the fields after those of `TextFacts` and `AuthorFacts`."""
pack_text_facts = struct.Struct("=" + "".join(code for _, code in _TEXT)).pack
pack_author_facts = struct.Struct(f"={''.join(code for _, code in _AUTHOR)}{np.dtype(_FOUND).itemsize}x").pack
"""Each takes its fields in order, and the two together make a row."""

TOKEN = np.dtype(
    [
        *[("number", "i4"), ("bucket", "u2"), ("rarity", "f4")],
        *[("known", "?"), ("question_mark", "?"), ("stop", "?"), ("bang", "?"), ("emoji", "?")],
        ("pieces", "i4", PIECES),
    ]
)
"""`bucket` is 0 for a token that does not count towards overlap."""
pack_token = struct.Struct(f"=iHf5?{PIECES}i").pack

CONTACT = np.dtype(
    [(name, "i8") for name in ("other", "given", "given_first", "given_last", "got", "got_first", "got_last")]
)
"""An entry of the mention-history matrix, both ways: how often, and the first and latest position."""
pack_contact = struct.Struct(f"={CONTACT.itemsize // 8}q").pack

LAYOUT = f"2 {WORDS} {ROW.descr}".encode()
"""Names the form and meaning of stored rows. Raise its number when a meaning changes."""


class Window(NamedTuple):
    """A channel's latest messages. Each keeps its slot for as long as it is there."""

    rows: Array  # [rank] of ROW, newest first; position 0 where there is none yet
    buckets: Array  # [slot, word]
    meanings: Array  # [slot, dimension]
    vectors: Array  # [slot + 1, dimension]; the last stays zero, for an edge that is absent

    @classmethod
    def of(cls, config: Config, vector_size: int) -> "Window":
        slots = config.reach.rows
        return cls(
            np.zeros(slots, ROW),
            np.zeros((slots, WORDS), np.uint16),
            np.zeros((slots, config.meaning_size), np.float32),
            np.zeros((slots + 1, vector_size), np.float32),
        )


class Step(NamedTuple):
    """What a network is given of one message. Candidates are newest first, and the first is the message itself."""

    tokens: Array  # [token]
    facts: Array  # [feature]
    meanings: Array  # [dimension]
    edges: Array  # [4]: the slots of the DAG-LSTM's three, and then of the message before in its thread; -1 for none
    slots: Array  # [candidate]
    possible: Array  # [candidate]
    threads: Array  # [candidate]: which candidate is the latest of the same thread
    authors: Array  # [candidate]: which candidate is the latest by the same author
    features: Array  # [candidate, feature]
    logits: Array  # [candidate]: the network's answer

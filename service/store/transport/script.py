"""A Lua script, and one call of it."""

from collections.abc import Sequence
from hashlib import sha1
from typing import NamedTuple

from .node import Argument


class Script:
    def __init__(self, body: str, flags: str = "") -> None:
        self.source = f"#!lua flags={flags}\n{body}"
        self.digest = sha1(self.source.encode(), usedforsecurity=False).hexdigest()


class Place(NamedTuple):
    """Keys that start with `prefix` live in `slot`."""

    prefix: bytes
    slot: int


class Call(NamedTuple):
    script: Script
    place: Place
    arguments: Sequence[Argument] = ()

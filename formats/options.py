"""What a user may say about a file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from .errors import FormatError
from .input.limits import UNPACKED_BYTES

DateOrder = Literal["dmy", "mdy", "ymd"]


def column_mapping(pairs: Iterable[str]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        key, _, name = pair.partition("=")
        if not name.strip():
            raise FormatError(f'--column takes FIELD=NAME, such as author=Speaker, and not "{pair}"', "bad_option")
        mapping[key.strip()] = name.strip()
    return mapping


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    channel: str | None = None
    """Picks one of several channels, or names the only one."""
    name: str | None = None
    """The file's name, where its path does not give it. It may hold a log's channel and date."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """A message's field, to the column or key that holds it."""
    date_order: DateOrder | None = None
    encoding: str | None = None
    timezone: str | None = None
    """The zone of times that name none, as `Europe/Berlin` or `+05:30`."""
    max_bytes: int = UNPACKED_BYTES
    """The most that an archive or a pipe may come to."""

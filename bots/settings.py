"""What every bot can be told."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ..schema import Question, TimeError, UnbraidError, parse_time

Pick = Callable[[str, Sequence[Question]], list[Question]]
"""Has a language model choose the earlier questions with the need of a text. It blocks."""

BRIDGE_PATTERN = r"(?:\[(?P<network>[^\]]+)\] )?<(?P<author>[^>]+)> ?(?P<text>.*)"


@dataclass(frozen=True, kw_only=True)
class BotSettings:
    url: str | None = None
    prefix: str | None = None
    backfill: datetime | None = None
    queue_size: int = 10_000
    trigger: str = "!"
    bridges: tuple[str, ...] = ()
    bridge_pattern: str = BRIDGE_PATTERN
    known_bots: tuple[str, ...] = ()
    hints: bool = False
    pick: Pick | None = None
    notify_after: timedelta = timedelta(minutes=30)

    def __post_init__(self) -> None:
        if self.prefix and not (len(self.prefix) <= 100 and self.prefix.isprintable()):
            raise UnbraidError("--prefix must be at most 100 printable characters")


def parse_since(written: str) -> datetime:
    """A date, a time (UTC unless it has a zone), or an age such as `7d`."""
    now = datetime.now(UTC)
    try:
        moment = parse_time(written, now)
    except TimeError:
        raise UnbraidError(f'--backfill: "{written}" is no date (2019-01-31) or age (90m, 12h, 7d, 4w)') from None
    if moment > now:
        raise UnbraidError(f'--backfill: "{written}" is in the future; give the time at which history should start')
    return max(moment, datetime.fromtimestamp(0, UTC))


def secret(variable: str, what: str) -> str:
    """Tokens come from the environment alone: a flag would show in the process list."""
    value = os.environ.get(variable, "").strip()
    if not value:
        raise UnbraidError(f"set the environment variable {variable} to {what}")
    if not value.isprintable():
        raise UnbraidError(f"{variable} holds a line break or a control character; check how it was copied")
    return value

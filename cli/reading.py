"""What the commands that read chat files share: their flags, warnings and progress bars."""

import gc
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..formats import ReadOptions, Record
from ..formats.anonymize.anonymizer import Anonymizer
from ..formats.merge.archive import Archive, open_archive
from ..formats.options import DateOrder, column_mapping
from ..formats.progress import Bars
from ..formats.writers.controls import say
from ..schema import Notice, UnbraidError

_ORDERS: dict[str, DateOrder] = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}
_WHEN = "a date, RFC 3339, Unix seconds, or a span such as 7d, which counts back from the last message."

Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="Chat exports: files, folders, zips, gzips, or - for standard input. Those of one chat are merged.",
    ),
]
SinceFlag = Annotated[str | None, Option(metavar="WHEN", help=f"Only messages from then on: {_WHEN}")]
UntilFlag = Annotated[str | None, Option(metavar="WHEN", help="Only messages up to then. A date includes its day.")]
AnonymizeFlag = Annotated[
    bool, Option("--anonymize", help="Give people pseudonyms, and drop ids, profile links, addresses and numbers.")
]
AlsoHideFlag = Annotated[
    list[str] | None, Option(metavar="NAME,...", help="More names or words to hide. Implies --anonymize.")
]
ModelFlag = Annotated[str, Option(metavar="NAME", help="A model's name, or a checkpoint's folder.")]
DeviceFlag = Annotated[str, Option(metavar="NAME", help="auto, cpu or cuda.")]
ChannelFlag = Annotated[
    str | None, Option(metavar="NAME", help="One of the file's channels, or a name for its only one.")
]


def _flag(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning, rich_help_panel="Reading the file")


@dataclass
class ReadFlags:
    column: Annotated[list[str] | None, _flag("FIELD=NAME", "A field's column or key, such as author=Speaker.")] = None
    date_order: Annotated[str | None, _flag("dmy|mdy|ymd", "How to read 01/02/24, if the file does not tell.")] = None
    encoding: Annotated[str | None, _flag("NAME", "Such as cp1250, if the guess is wrong.")] = None
    timezone: Annotated[str | None, _flag("ZONE", "For times that name none: Europe/Berlin, or +02:00.")] = None

    def options(self, channel: str | None) -> ReadOptions:
        columns, order = column_mapping(self.column or ()), _ORDERS.get((self.date_order or "").lower())
        if self.date_order is not None and not order:
            raise UnbraidError(f'--date-order: "{self.date_order}" is not one of {", ".join(_ORDERS)}')
        return ReadOptions(
            channel=channel, columns=columns, date_order=order, encoding=self.encoding, timezone=self.timezone
        )


@contextmanager
def opened(
    files: Sequence[Path],
    options: ReadOptions,
    bars: Bars,
    through: Callable[[Iterable[Record]], Iterable[Record]] = iter,
) -> Iterator[Archive]:
    """SIGTERM unwinds as Ctrl-C does, so that a half-written output is removed."""
    # A file makes many objects and few cycles, and each full collection walks every imported module.
    gc.set_threshold(20_000, 20, 20)
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with closing(bars), open_archive(files, options, warn, lambda read: through(bars.reading(read))) as archive:
            yield archive
    finally:
        signal.signal(signal.SIGTERM, before)


def anonymizer_of(anonymize: bool, also_hide: list[str] | None) -> Anonymizer | None:
    return Anonymizer(also_hide=",".join(also_hide or ()).split(",")) if anonymize or also_hide else None


def report(anonymizer: Anonymizer | None) -> None:
    for line in anonymizer.report() if anonymizer else ():
        say(line)


def warn(notice: Notice) -> None:
    say(f"warning: {notice.detail}")

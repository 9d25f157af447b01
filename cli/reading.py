"""What the commands that read chat files share: their flags, warnings and progress bars."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..formats import ReadOptions, Record
from ..formats.anonymize.anonymizer import Anonymizer
from ..formats.merge.archive import Archive, column_mapping, open_archive
from ..formats.options import DateOrder
from ..formats.progress import Bars
from ..formats.writers.controls import one_line
from ..models.catalog import locate
from ..offline.splitting import untangle
from ..schema import Notice, StoredMessage, UnbraidError

_PANEL = "Reading the file"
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
ColumnFlag = Annotated[
    list[str] | None,
    Option(metavar="FIELD=NAME", help="A field's column or key, such as author=Speaker.", rich_help_panel=_PANEL),
]
DateOrderFlag = Annotated[
    str | None,
    Option(metavar="dmy|mdy|ymd", help="How to read 01/02/24, if the file does not tell.", rich_help_panel=_PANEL),
]
EncodingFlag = Annotated[
    str | None, Option(metavar="NAME", help="Such as cp1250, if the guess is wrong.", rich_help_panel=_PANEL)
]
TimezoneFlag = Annotated[
    str | None,
    Option(metavar="ZONE", help="For times that name none: Europe/Berlin, or +02:00.", rich_help_panel=_PANEL),
]


def read_options(
    channel: str | None,
    columns: list[str] | None,
    date_order: str | None,
    encoding: str | None,
    timezone: str | None = None,
) -> ReadOptions:
    mapping = column_mapping(columns or ())
    if date_order is not None and date_order.lower() not in _ORDERS:
        raise UnbraidError(f'--date-order: "{date_order}" is not one of {", ".join(_ORDERS)}')
    order = _ORDERS.get((date_order or "").lower())
    return ReadOptions(channel=channel, columns=mapping, date_order=order, encoding=encoding, timezone=timezone)


@contextmanager
def opened(
    files: Sequence[Path],
    options: ReadOptions,
    bars: Bars,
    through: Callable[[Iterable[Record]], Iterable[Record]] = iter,
) -> Iterator[Archive]:
    """SIGTERM unwinds as Ctrl-C does, so that a half-written output is removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with closing(bars), open_archive(files, options, warn, lambda read: through(bars.reading(read))) as archive:
            yield archive
    finally:
        signal.signal(signal.SIGTERM, before)


def threaded(
    files: Sequence[Path],
    options: ReadOptions,
    *,
    model: str = "default",
    device: str = "auto",
    anonymizer: Anonymizer | None = None,
) -> Iterator[StoredMessage]:
    """`open_archive`, with warnings and a progress bar."""
    locate(model)
    with opened(files, options, bars := Bars()) as archive:
        yield from untangle(archive, model, device, anonymizer=anonymizer, bars=bars)


def anonymizer_of(anonymize: bool, also_hide: list[str] | None) -> Anonymizer | None:
    return Anonymizer(also_hide=",".join(also_hide or ()).split(",")) if anonymize or also_hide else None


def report(anonymizer: Anonymizer | None) -> None:
    for line in anonymizer.report() if anonymizer else ():
        print(one_line(line), file=sys.stderr)


def warn(notice: Notice) -> None:
    print(f"warning: {one_line(notice.detail)}", file=sys.stderr)

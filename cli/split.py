"""`unbraid split`."""

import sys
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

from typer import Option

from ..formats.progress import Bars
from ..formats.writers.controls import say
from ..formats.writers.conversations import Selection
from ..formats.writers.output import check_output, open_output
from ..formats.writers.results import FORMATS, choose_format, write_all, write_unanswered
from ..models.catalog import locate
from ..offline.scorecard import Scorecard
from ..offline.splitting import untangle, without_hints
from ..schema import Period
from ..schema.period import empty_notice
from ..threads.local import LocalChat
from . import reading
from .groups import with_group
from .review import LlmFlags, ReviewFlag

_FORMAT_HELP = f"{', '.join(FORMATS)}. Default: by -o's extension; else text on a terminal and jsonl in a pipe."


@with_group(LlmFlags, "llm")
@with_group(reading.ReadFlags, "flags")
def split(
    flags: reading.ReadFlags,
    llm: LlmFlags,
    files: reading.Files,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="Write to this file, such as threads.html.")
    ] = None,
    form: Annotated[str | None, Option("--format", metavar="FORMAT", help=_FORMAT_HELP)] = None,
    channel: reading.ChannelFlag = None,
    since: reading.SinceFlag = None,
    until: reading.UntilFlag = None,
    anonymize: reading.AnonymizeFlag = False,
    also_hide: reading.AlsoHideFlag = None,
    unanswered: Annotated[bool, Option("--unanswered", help="List only the questions that nobody answered.")] = False,
    ignore_replies: Annotated[
        bool, Option("--ignore-replies", help="Hide native replies, and score the model and simple rules on them.")
    ] = False,
    review: ReviewFlag = None,
    model: reading.ModelFlag = "default",
    device: reading.DeviceFlag = "auto",
) -> None:
    """Show the threads of chat exports. Needs no server."""
    output = None if str(output) == "-" else output
    options = flags.options(channel)
    chosen = choose_format(form, output, FORMATS, "text" if unanswered or sys.stdout.isatty() else "jsonl")
    if output:
        check_output(output, *files)
    Period.parse(since, until)
    locate(model)
    reviewer = None if review is None else llm.reviewer(review)
    scorecard = Scorecard() if ignore_replies else None
    # Lines that stream to the terminal would tear a bar, and show progress themselves.
    streams = not output and sys.stdout.isatty() and chosen not in ("text", "markdown")
    bars = Bars(shown=not streams or review == "llm", always=bool(reviewer))
    with reading.opened(files, options, bars, without_hints if scorecard else iter) as archive:
        anonymizer = reading.anonymizer_of(anonymize, also_hide)
        period = Period.parse(since, until, archive.end)
        messages = untangle(
            archive,
            model,
            device,
            reviewer=reviewer,
            period=period,
            anonymizer=anonymizer,
            scorecard=scorecard,
            bars=bars,
        )
        spoken = (message.timestamp for message in archive.messages() if message.is_speech and message.timestamp)
        if (since or until) and not any(map(period.__contains__, chain(filter(None, [archive.end]), spoken))):
            say(f"warning: {empty_notice(archive.end)}")
        title = "Threads" if anonymizer else archive.name
        with open_output(output) as out, TemporaryFile() as file:
            write = write_unanswered if unanswered else write_all
            write(messages, chosen, out, title, Selection(LocalChat(model, file), period))
    reading.report(anonymizer)
    if scorecard:
        print(scorecard.report(), file=sys.stderr)
    if output and sys.stderr.isatty():
        print(f"Wrote {output}", file=sys.stderr)
    if reviewer:
        reviewer.raise_if_failed()

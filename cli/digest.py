"""`unbraid digest`."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..formats.anonymize.anonymizer import Anonymizer
from ..formats.writers.output import check_output, open_output
from ..schema import Digest, Period, StoredMessage, UnbraidError
from . import reading
from .review import LlmBudgetFlag, LlmModelFlag, LlmTimeoutFlag, LlmUrlFlag, llm_settings, say

if TYPE_CHECKING:
    from ..client import Client

_Digests = dict[str, tuple[Digest, Callable[[str], Sequence[StoredMessage]]]]
"""By channel, each with the way to the first messages of a thread."""

_FORMATS = {"txt": "text", "md": "markdown", "htm": "html"} | {
    name: name for name in ("text", "json", "markdown", "html")
}
_PANEL = "From a running service"


def digest(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="Chat exports, as for `unbraid split`.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="Write to this file, such as digest.html.")
    ] = None,
    form: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="text, json, markdown or html. Default: by -o, or text.")
    ] = None,
    channel: Annotated[str | None, Option(metavar="NAME", help="Only this channel. Default: each.")] = None,
    since: reading.SinceFlag = None,
    until: reading.UntilFlag = None,
    anonymize: reading.AnonymizeFlag = False,
    threads: Annotated[int, Option(metavar="N", min=1, max=100, help="How many main threads to show.")] = 10,
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="Default: UNBRAID_URL, or the local one.", rich_help_panel=_PANEL),
    ] = None,
    api_key: Annotated[
        str | None, Option(metavar="KEY", help="Default: UNBRAID_API_KEY.", rich_help_panel=_PANEL)
    ] = None,
    model: reading.ModelFlag = "default",
    device: reading.DeviceFlag = "auto",
    column: reading.ColumnFlag = None,
    date_order: reading.DateOrderFlag = None,
    encoding: reading.EncodingFlag = None,
    timezone: reading.TimezoneFlag = None,
    llm_url: LlmUrlFlag = None,
    llm_model: LlmModelFlag = None,
    llm_budget: LlmBudgetFlag = None,
    llm_timeout: LlmTimeoutFlag = None,
) -> None:
    """Sum up a period of chat: its main threads and their answers, open questions, and who helped."""
    from ..client import Client
    from ..review.endpoint import LlmEndpoint
    from ..review.headlines import add_headlines
    from ..threads.report import render

    output = None if str(output) == "-" else output
    chosen = _format(form, output)
    if bool(files) == bool(url or (channel and not files)):
        raise UnbraidError("name either files, or a service with --url URL and --channel NAME")
    if output:
        check_output(output, *files or ())
    Period.parse(since, until)
    # A variable that was set for reviews must not send a digest's text anywhere unasked.
    settings = llm_settings(url=llm_url, model=llm_model, budget=llm_budget, timeout=llm_timeout)
    endpoint = LlmEndpoint(settings) if llm_url or llm_model else None

    def finish(digests: _Digests) -> None:
        if endpoint:
            add_headlines(
                [(each, read(each.id)) for made, read in digests.values() for each in made.threads], endpoint, say
            )
        with open_output(output) as out:
            out.write(render({name: made for name, (made, _) in digests.items()}, chosen))

    if files:
        options = reading.read_options(channel, column, date_order, encoding, timezone)
        messages = list(reading.threaded(files, options, model=model, device=device, anonymize=anonymize))
        end = max((message.timestamp for message in messages), default=None)
        finish(_of_messages(messages, Period.parse(since, until, end), threads))
        return
    with Client(url, api_key=api_key) as client:
        names = [channel] if channel else [each.name for each in client.iter_channels()]
        finish((_anonymous if anonymize else _of_service)(client, names, Period.parse(since, until), threads))


def _format(named: str | None, output: Path | None) -> str:
    if chosen := _FORMATS.get((named or (output.suffix[1:] if output else "text")).lower()):
        return chosen
    if named:
        raise UnbraidError(f'--format: "{named}" is not one of text, json, markdown, html')
    raise UnbraidError(f"{output} names no format; end it in .html, .md, .json or .txt, or pass --format")


def _of_messages(
    messages: Iterable[StoredMessage], period: Period, limit: int, resolved: Collection[tuple[str, str | None]] = ()
) -> _Digests:
    from ..threads.insights import Insights

    def of_channel(name: str, own: list[StoredMessage]) -> tuple[Digest, Callable[[str], Sequence[StoredMessage]]]:
        insights = Insights.of(own, resolved={thread_id for channel, thread_id in resolved if channel == name})
        made = asyncio.run(insights.digest(period=period, limit=limit))
        return made, lambda thread_id: [message for message in own if message.thread_id == thread_id]

    channels = defaultdict(list)
    for message in messages:
        channels[message.channel].append(message)
    return {name: of_channel(name, own) for name, own in channels.items()}


def _of_service(client: "Client", names: list[str], period: Period, limit: int) -> _Digests:
    def of_channel(name: str) -> tuple[Digest, Callable[[str], Sequence[StoredMessage]]]:
        made = client.digest(name, since=period.since, until=period.until, limit=limit)
        return made, lambda thread_id: client.thread(name, thread_id).messages

    return {name: of_channel(name) for name in names}


def _anonymous(client: "Client", names: list[str], period: Period, limit: int) -> _Digests:
    """A name may turn up in any text, so all who ever wrote must be known. Titles are made anew."""
    messages = [message for name in names for message in client.iter_messages(name)]
    closed = {(name, thread.id) for name in names for thread in client.iter_threads(name) if thread.resolved}
    hidden = list(map(Anonymizer(messages).message, messages))
    pairs = zip(messages, hidden, strict=True)
    resolved = {(new.channel, new.thread_id) for old, new in pairs if (old.channel, old.thread_id) in closed}
    return _of_messages(hidden, period, limit, resolved)

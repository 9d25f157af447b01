"""What `digest`, `questions`, `ask` and `faq` share: chat from files or from a service, a period, and an output."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Any, Literal, TextIO, TypeVar

from pydantic import BaseModel
from typer import Argument, Option

from ..formats.anonymize.anonymizer import Anonymizer
from ..formats.progress import Bars
from ..formats.writers.output import check_output, open_output
from ..formats.writers.results import choose_format
from ..models.catalog import locate
from ..offline.splitting import untangle
from ..review.reviewer import Reviewer, ReviewError
from ..schema import Notice, Period, ResolvedPeriod, UnbraidError
from . import reading
from .groups import with_group
from .review import LlmFlags, ReviewFlag

if TYPE_CHECKING:
    from ..client import Client
    from ..review.llm.offers import OfferChecker
    from ..threads.insights import Insights
    from ..threads.local import LocalChannel, LocalChat

ResultT = TypeVar("ResultT", bound=BaseModel)
Route = Literal["questions", "digest", "similar", "faq"]

_PANEL = "From a running service"


@dataclass
class FileChat:
    """Threaded in this process. With `--anonymize`, its messages are anonymous already."""

    chat: "LocalChat"
    period: Period
    model: str

    @property
    def sources(self) -> "list[LocalChannel]":
        return list(self.chat.channels.values())

    @property
    def names(self) -> list[str]:
        return list(self.chat.channels)

    @cached_property
    def _insights(self) -> "Insights":
        from ..threads.insights import Insights, encoder_of

        return Insights(*self.sources, encoder=encoder_of(self.model))

    def query(self, route: Route, *text: str, channel: str | None = None, **query: Any) -> Any:
        """In the period, and in one channel or all."""
        asked = getattr(self._insights, route)
        return asyncio.run(asked(*text, channels=channel and [channel], period=self.period, **query))

    def label(self, channel: str) -> str:
        return channel


@dataclass
class ServedChat:
    client: "Client"
    channel: str | None
    prefix: str | None
    period: Period
    unprepared: Anonymizer | None

    @cached_property
    def names(self) -> list[str]:
        return [self.channel] if self.channel else [each.name for each in self.client.iter_channels(prefix=self.prefix)]

    @cached_property
    def anonymizer(self) -> Anonymizer | None:
        """A name may turn up in any text, so it reads the channels whole."""
        if self.unprepared:
            self.unprepared.learn(message for name in self.names for message in self.client.iter_messages(name))
        return self.unprepared

    def query(self, route: Route, *text: str, channel: str | None = None, **query: Any) -> Any:
        from ..threads.anonymous import anonymous

        query |= {"prefix": None if channel else self.prefix, "since": self.period.since, "until": self.period.until}
        result = getattr(self.client, route)(channel or self.channel, *text, **query)
        return anonymous(result, self.anonymizer) if self.anonymizer else result

    def label(self, channel: str) -> str:
        return self.anonymizer.channel(channel) if self.anonymizer else channel

    def copy_to(self, chat: "LocalChat") -> "LocalChat":
        """Into this process, so that a review changes nothing in the service."""
        for name in self.names:
            resolved = {thread.id for thread in self.client.iter_threads(name) if thread.resolved}
            for message in self.client.iter_messages(name):
                shown = chat.add(self.anonymizer.message(message) if self.anonymizer else message)
                if message.thread_id in resolved:
                    chat.channels[shown.channel].resolved[str(shown.thread_id)] = shown.seq
        return chat


@dataclass
class Inputs(reading.ReadFlags, LlmFlags):
    """Each field is a flag of the commands that `with_inputs` makes."""

    files: Annotated[list[Path] | None, Argument(metavar="[FILE...]", help="Chat exports, as for `unbraid split`.")] = (
        None
    )
    output: Annotated[Path | None, Option("--output", "-o", metavar="OUT", help="Write to this file.")] = None
    channel: Annotated[str | None, Option(metavar="NAME", help="Only this channel. Default: all.")] = None
    prefix: Annotated[str | None, Option(metavar="TEXT", help="Only the channels whose names start so.")] = None
    since: reading.SinceFlag = None
    until: reading.UntilFlag = None
    anonymize: reading.AnonymizeFlag = False
    also_hide: reading.AlsoHideFlag = None
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="Default: UNBRAID_URL, or the local one.", rich_help_panel=_PANEL),
    ] = None
    api_key: Annotated[str | None, Option(metavar="KEY", help="Default: UNBRAID_API_KEY.", rich_help_panel=_PANEL)] = (
        None
    )
    review: ReviewFlag = None
    model: reading.ModelFlag = "default"
    device: reading.DeviceFlag = "auto"

    def __post_init__(self) -> None:
        """Refuses what can be refused before any work is done."""
        self.output = None if str(self.output) == "-" else self.output
        served = self.url or (not self.files and (self.channel or self.prefix is not None))
        if bool(self.files) == bool(served):
            raise UnbraidError("name either files, or a service with --url URL")
        if self.channel and self.prefix:
            raise UnbraidError("give --channel or --prefix, not both")
        if self.output:
            check_output(self.output, *self.files or ())
        Period.parse(self.since, self.until)
        self.anonymizer = reading.anonymizer_of(self.anonymize, self.also_hide)
        self.reviewing: Reviewer | None = None
        self.failure: ReviewError | None = None

    def format(self, named: str | None, choices: Sequence[str]) -> str:
        return choose_format(named, self.output, choices, choices[0])

    @contextmanager
    def open(self, *, reviews_if_named: bool = True) -> Iterator[FileChat | ServedChat]:
        """An endpoint that is named by a flag is asked for a review, unless the command has another use for it."""
        from ..threads.local import LocalChat

        if name := self.review or (reviews_if_named and self.names_endpoint and "llm"):
            self.reviewing = self.reviewer(name)
        with ExitStack() as stack:
            local = LocalChat(self.model, stack.enter_context(TemporaryFile()))
            chat = self._read_files(local) if self.files else self._connect(stack)
            if self.reviewing:
                read = FileChat(chat.copy_to(local), chat.period, self.model) if isinstance(chat, ServedChat) else chat
                chat = _reviewed(read, self.reviewing, LocalChat(self.model, stack.enter_context(TemporaryFile())))
            yield chat

    def checked(self, found: ResultT, check: "Callable[[OfferChecker], ResultT]") -> ResultT:
        """By the language model, if one is named. Where it fails, the small model's result stands."""
        if not (self.names_endpoint or self.review == "llm"):
            return found
        try:
            return check(self.checker(self.reviewing))
        except ReviewError as error:
            self.failure = ReviewError(f"the offers were not checked: {error}")
            return found

    def _connect(self, stack: ExitStack) -> ServedChat:
        from ..client import Client

        client = stack.enter_context(Client(self.url, api_key=self.api_key))
        period = self._told(client.period(self.channel, prefix=self.prefix, since=self.since, until=self.until))
        return ServedChat(client, self.channel, self.prefix, period, self.anonymizer)

    def _read_files(self, chat: "LocalChat") -> FileChat:
        from ..threads.periods import resolve

        options, bars = self.options(self.channel), Bars()
        locate(self.model)
        with reading.opened(self.files or (), options, bars) as archive:
            for message in untangle(archive, self.model, self.device, anonymizer=self.anonymizer, bars=bars):
                if message.channel.startswith(self.prefix or ""):
                    chat.add(message)
        if self.prefix and not chat.channels:
            raise UnbraidError(f'--prefix: no channel\'s name starts with "{self.prefix}"')
        return FileChat(
            chat, self._told(asyncio.run(resolve(list(chat.channels.values()), self.since, self.until))), self.model
        )

    def _told(self, resolved: ResolvedPeriod) -> Period:
        if (self.since or self.until) and (notice := resolved.notice()):
            reading.warn(Notice(code="empty_period", detail=notice))
        return resolved.period

    def write(self) -> AbstractContextManager[TextIO]:
        return open_output(self.output)


def _reviewed(read: FileChat, reviewer: Reviewer, chat: "LocalChat") -> FileChat:
    from ..review.files import review_messages

    with closing(Bars(always=True)) as bars:
        advance = bars.start("Reviewing", sum(map(len, read.sources)))
        for message in review_messages(chain.from_iterable(read.sources), reviewer, advance, read.period):
            chat.add(message)
    for source in read.sources:
        chat.channels[source.channel].resolved = source.resolved
    return replace(read, chat=chat)


def with_inputs(run: Callable[..., None]) -> Callable[..., None]:
    """Makes a command of a function whose first parameter is `inputs`, and whose others are its own flags."""

    @wraps(run)
    def command(inputs: Inputs, **flags: Any) -> None:
        run(inputs, **flags)
        reading.report(inputs.anonymizer)
        if failure := (inputs.reviewing and inputs.reviewing.failure) or inputs.failure:
            raise failure

    return with_group(Inputs, "inputs")(command)

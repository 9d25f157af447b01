"""What `digest`, `questions`, `ask` and `faq` share: chat from files or from a service, a period, and an output."""

import asyncio
import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from inspect import signature
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Any, TextIO, TypeVar

from pydantic import BaseModel
from typer import Argument, Option

from ..formats.anonymize.anonymizer import Anonymizer
from ..formats.writers.output import check_output, open_output
from ..schema import Notice, Period, ResolvedPeriod, UnbraidError
from . import reading

if TYPE_CHECKING:
    from ..client import Client
    from ..threads.local import LocalChannel, LocalChat

ResultT = TypeVar("ResultT", bound=BaseModel)

_PANEL = "From a running service"
_OTHER_NAMES = {"txt": "text", "md": "markdown", "htm": "html", "ndjson": "jsonl"}


@dataclass
class FileChat:
    """Threaded in this process. With `--anonymize`, its messages are anonymous already."""

    chat: "LocalChat"
    period: Period

    @property
    def sources(self) -> "list[LocalChannel]":
        return list(self.chat.channels.values())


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

    def shown(self, result: ResultT) -> ResultT:
        """All that comes from the service passes through here on its way out."""
        from ..threads.anonymous import anonymous

        return anonymous(result, self.anonymizer) if self.anonymizer else result


@dataclass
class Inputs:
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
    model: reading.ModelFlag = "default"
    device: reading.DeviceFlag = "auto"
    column: reading.ColumnFlag = None
    date_order: reading.DateOrderFlag = None
    encoding: reading.EncodingFlag = None
    timezone: reading.TimezoneFlag = None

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

    def format(self, named: str | None, choices: Sequence[str]) -> str:
        """By `--format`, or else by how `-o` ends, or else the first of `choices`."""
        given = (named or (self.output.suffix[1:] if self.output else choices[0])).lower()
        if (chosen := _OTHER_NAMES.get(given, given)) in choices:
            return chosen
        if named:
            raise UnbraidError(f'--format: "{named}" is not one of {", ".join(choices)}')
        raise UnbraidError(f"{self.output} names no format; pass --format with one of {', '.join(choices)}")

    @contextmanager
    def open(self) -> Iterator[FileChat | ServedChat]:
        if not self.files:
            from ..client import Client

            with Client(self.url, api_key=self.api_key) as client:
                period = self._told(client.period(self.channel, prefix=self.prefix, since=self.since, until=self.until))
                yield ServedChat(client, self.channel, self.prefix, period, self.anonymizer)
            return
        from ..threads.local import LocalChat
        from ..threads.periods import resolve

        options = reading.read_options(self.channel, self.column, self.date_order, self.encoding, self.timezone)
        # A file makes many objects and few cycles, and each full collection walks every imported module.
        gc.set_threshold(20_000, 20, 20)
        messages = reading.threaded(
            self.files, options, model=self.model, device=self.device, anonymizer=self.anonymizer
        )
        with TemporaryFile() as file:
            chat = LocalChat(self.model, file)
            for message in messages:
                if message.channel.startswith(self.prefix or ""):
                    chat.add(message)
            if self.prefix and not chat.channels:
                raise UnbraidError(f'--prefix: no channel\'s name starts with "{self.prefix}"')
            yield FileChat(chat, self._told(asyncio.run(resolve(list(chat.channels.values()), self.since, self.until))))

    def _told(self, resolved: ResolvedPeriod) -> Period:
        if (self.since or self.until) and (notice := resolved.notice()):
            reading.warn(Notice(code="empty_period", detail=notice))
        return resolved.period

    @contextmanager
    def write(self) -> Iterator[TextIO]:
        with open_output(self.output) as out:
            yield out


def with_inputs(run: Callable[..., None]) -> Callable[..., None]:
    """Makes a command of a function whose first parameter is `Inputs`, and whose others are its own flags."""
    shared = {field.name for field in fields(Inputs)}

    def command(**flags: Any) -> None:
        inputs = Inputs(**{name: value for name, value in flags.items() if name in shared})
        run(inputs, **{name: value for name, value in flags.items() if name not in shared})
        reading.report(inputs.anonymizer)

    _, *own = signature(run).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *signature(Inputs).parameters.values())]
    command.__dict__["__signature__"] = signature(run).replace(parameters=parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = run.__doc__
    return command

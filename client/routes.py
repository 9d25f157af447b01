"""Every HTTP route, described once for both clients."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from pydantic import TypeAdapter

from ..schema import (
    ChannelOrigin,
    ChannelPage,
    Context,
    ContextPart,
    Digest,
    Erased,
    Faq,
    Imported,
    MarkSource,
    Message,
    MessagePage,
    NoQuestion,
    Origins,
    Outcome,
    Question,
    QuestionPage,
    ResolvedPeriod,
    SimilarThreads,
    Status,
    StoredBatch,
    StoredMessage,
    Thread,
    ThreadDetail,
    ThreadPage,
    When,
)
from . import bodies
from .address import Address
from .bodies import Fields
from .calls import ApiRequest, Body, T, listing, path, read_as, route

Order = Literal["asc", "desc"]
Format = Literal["text", "markdown", "html"]
Span = timedelta | str | float
_STORED = read_as(StoredMessage)
_MARKED = TypeAdapter[Question | NoQuestion](Question | NoQuestion)
_LONGEST_QUERY = 2000
"""Characters of a text that are sent in a URL. Percent-encoding may make each twelve bytes."""


class Times(TypedDict, total=False):
    since: When | None
    until: When | None


class Paging(TypedDict, total=False):
    after: str | None
    limit: int | None


class PageOfTimes(Times, Paging):
    pass


class Scope(Times, total=False):
    """Where no channel is named, the query covers all with this `prefix`."""

    prefix: str | None
    limit: int | None


class SearchScope(Scope, total=False):
    channels: Iterable[str] | None
    """Where no channel is named, only these."""


class ContextOptions(TypedDict, total=False):
    limit: int | None
    max_chars: int | None
    follow: Literal["parents"] | None
    include: ContextPart | Iterable[ContextPart]
    prefix: str | None
    """`related` answers come from the channels with it. By default they come from the message's own."""


def _nothing(_: bytes) -> None:
    return None


def _batch(content: bytes) -> list[StoredMessage]:
    return StoredBatch.model_validate_json(content).messages


def _lines(content: bytes) -> list[StoredMessage]:
    return [_STORED(line) for line in content.splitlines()]


def _get(body: type[Body], *segments: str | int, **query: object) -> ApiRequest[Body]:
    return ApiRequest("GET", path(*segments), read_as(body), query)


def _context(
    channel: str, id: str | int, read: Callable[[bytes], T], options: ContextOptions, **query: object
) -> ApiRequest[T]:
    include = options.get("include", ())
    query = {**options, **query, "include": (include if isinstance(include, str) else ",".join(include)) or None}
    return ApiRequest("GET", _message_path(channel, id, "context"), read, query)


def _within(channel: str | None, name: str, read: Callable[[bytes], T], /, **query: Any) -> ApiRequest[T]:
    """A route of one channel, or its twin across several. A large channel takes long."""
    prefix, names = query.pop("prefix", None), query.pop("channels", None)
    if channel is not None:
        return ApiRequest("GET", path("channels", channel, name), read, query, slow=True)
    if names is not None:  # an empty list would be left out, and so mean every channel
        query["channel"] = names if isinstance(names, str) else list(names) or [""]
    return ApiRequest("GET", path(name), read, query | {"prefix": prefix}, slow=True)


def _question(content: bytes) -> Question | None:
    return found if isinstance(found := _MARKED.validate_json(content), Question) else None


def _message_path(channel: str, id: str | int, *rest: str) -> str:
    return path("channels", channel, "messages", id, *rest)


class Routes:
    _address: Address

    @property
    def url(self) -> str:
        """The service's address, without any password."""
        return self._address.shown

    @route
    def post(
        self,
        channel: str,
        message: Message | None = None,
        *,
        wait: bool = True,
        create: bool = True,
        **fields: Unpack[Fields],
    ) -> ApiRequest[StoredMessage]:
        """Posts a `Message`, or its fields. The answer is `pending` if `wait` is off or no worker answered in time."""
        content = bodies.one(Message.model_validate({**dict(message or {}), **fields}))
        query = {"wait": wait, "create": None if create else False}
        return ApiRequest("POST", path("channels", channel, "messages"), _STORED, query, content)

    @route
    def post_batch(
        self,
        channel: str,
        messages: Iterable[Message],
        *,
        wait: bool = True,
        on_conflict: Literal["skip"] | None = None,
        create: bool = True,
    ) -> ApiRequest[list[StoredMessage]]:
        """Posts messages in one request, all or none. With `skip`, a conflicting id gives what is stored."""
        query = {"wait": wait, "on_conflict": on_conflict, "create": None if create else False}
        return ApiRequest("POST", path("channels", channel, "messages", "batch"), _batch, query, bodies.many(messages))

    @route
    def import_file(
        self,
        file: str | PathLike[str],
        *,
        channel: str | None = None,
        prefix: str | None = None,
        date_order: Literal["dmy", "mdy", "ymd"] | None = None,
        encoding: str | None = None,
        timezone: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> ApiRequest[Imported]:
        """Uploads a chat export, and waits until all of it is stored. `columns` maps a field to its column."""
        query = {
            "filename": Path(file).name,
            "channel": channel,
            "prefix": prefix,
            "date_order": date_order,
            "encoding": encoding,
            "timezone": timezone,
            "column": [f"{field}={name}" for field, name in (columns or {}).items()],
        }
        content = Path(file).read_bytes()
        return ApiRequest("POST", "/imports", read_as(Imported), query, content, "application/octet-stream", slow=True)

    @route
    def import_messages(self, channel: str, messages: Iterable[Message]) -> ApiRequest[Imported]:
        """Merges history with a channel: what it lacks goes in by time. Each message needs its id and timestamp."""
        # A seq and a status mark a line as unbraid's own, whose ids are taken exactly.
        lines = (b'{"seq":0,"status":"pending",%b\n' % each.model_dump_json().encode()[1:] for each in messages)
        query, content = {"filename": "messages.jsonl", "channel": channel}, b"".join(lines)
        return ApiRequest("POST", "/imports", read_as(Imported), query, content, "application/octet-stream", slow=True)

    @route
    def origins(self, *, prefix: str | None = None) -> ApiRequest[Origins]:
        """Which chat each channel holds, as far as imports have noted it."""
        return _get(Origins, "origins", prefix=prefix)

    @route
    def set_origin(self, channel: str, origin: ChannelOrigin) -> ApiRequest[None]:
        """Notes which chat a channel holds. What is noted already stays."""
        return ApiRequest(
            "PUT", path("channels", channel, "origin"), _nothing, content=origin.model_dump_json().encode()
        )

    @route
    def channels(self, *, prefix: str | None = None, **page: Unpack[Paging]) -> ApiRequest[ChannelPage]:
        """One page of channels."""
        return _get(ChannelPage, "channels", prefix=prefix, **page)

    iter_channels = listing(channels, lambda page: page.channels)

    @route
    def messages(self, channel: str, *, order: Order = "asc", **page: Unpack[PageOfTimes]) -> ApiRequest[MessagePage]:
        """One page of a channel's messages."""
        return _get(MessagePage, "channels", channel, "messages", order=order, **page)

    iter_messages = listing(messages, lambda page: page.messages)

    @route
    def search(
        self,
        channel: str | None = None,
        q: str = "",
        *,
        author: str | None = None,
        or_author: bool = False,
        after: str | None = None,
        **scope: Unpack[SearchScope],
    ) -> ApiRequest[MessagePage]:
        """One page of the messages with every word and "phrase" of `q`, newest first."""
        query = {"q": q or None, "author": author, "or_author": or_author or None, "after": after}
        return _within(channel, "search", read_as(MessagePage), **query, **scope)

    iter_search = listing(search, lambda page: page.messages)

    @route
    def questions(
        self,
        channel: str | None = None,
        *,
        open: bool = True,
        outcome: Outcome | Iterable[Outcome] = (),
        thread: str | None = None,
        after: str | None = None,
        **scope: Unpack[Scope],
    ) -> ApiRequest[QuestionPage]:
        """One page of the questions that nobody took up, of those with an `outcome`, or with `open=False` of all."""
        outcomes = (outcome if isinstance(outcome, str) else ",".join(outcome)) or None
        query = {"open": open, "outcome": outcomes, "thread": thread, "after": after}
        return _within(channel, "questions", read_as(QuestionPage), **query, **scope)

    iter_questions = listing(questions, lambda page: page.messages)

    @route
    def mark_question(
        self, channel: str, id: str | int, **change: Unpack[bodies.MarkFields]
    ) -> ApiRequest[Question | None]:
        """Overrules the model. `outcome=None` says that the message is no question, and then the answer is `None`."""
        content = json.dumps(change).encode()
        return ApiRequest("PATCH", path("channels", channel, "questions", id), _question, content=content)

    @route
    def unmark_question(
        self, channel: str, id: str | int, *, source: MarkSource = "correction"
    ) -> ApiRequest[Question | None]:
        """Takes a mark back."""
        return ApiRequest("DELETE", path("channels", channel, "questions", id, "mark"), _question, {"source": source})

    @route
    def similar(
        self,
        channel: str | None,
        text: str,
        *,
        min_score: float | None = None,
        answered: bool | None = None,
        exclude: str | int | None = None,
        exclude_in: str | None = None,
        **scope: Unpack[SearchScope],
    ) -> ApiRequest[SimilarThreads]:
        """The threads with a question like `text`, best first: the close ones, or with `min_score=0` the nearest.

        `exclude` is a thread's id, and `exclude_in` its channel.
        """
        query = {"min_score": min_score, "answered": answered, "exclude": exclude, "exclude_in": exclude_in}
        return _within(channel, "similar", read_as(SimilarThreads), text=text[:_LONGEST_QUERY], **query, **scope)

    @route
    def faq(
        self, channel: str | None = None, *, answered: bool | None = None, **scope: Unpack[SearchScope]
    ) -> ApiRequest[Faq]:
        """What two people or more have asked, the most asked first, each with its best answer."""
        return _within(channel, "faq", read_as(Faq), answered=answered, **scope)

    @route
    def faq_report(
        self,
        channel: str | None = None,
        *,
        format: Format = "text",
        answered: bool | None = None,
        **scope: Unpack[SearchScope],
    ) -> ApiRequest[str]:
        """The same, as `unbraid faq` writes it."""
        return _within(channel, "faq", bytes.decode, format=format, answered=answered, **scope)

    @route
    def digest(
        self, channel: str | None = None, *, anonymize: bool = False, **scope: Unpack[Scope]
    ) -> ApiRequest[Digest]:
        """A period's main threads, its questions, and who helped."""
        return _within(channel, "digest", read_as(Digest), anonymize=anonymize, **scope)

    @route
    def digest_report(
        self, channel: str | None = None, *, format: Format = "text", anonymize: bool = False, **scope: Unpack[Scope]
    ) -> ApiRequest[str]:
        """The same, as `unbraid digest` writes it."""
        return _within(channel, "digest", bytes.decode, format=format, anonymize=anonymize, **scope)

    @route
    def period(
        self, channel: str | None = None, *, prefix: str | None = None, **times: Unpack[Times]
    ) -> ApiRequest[ResolvedPeriod]:
        """Counts spans back from the last message, and not from now. With no channel, that of all with `prefix`."""
        return _get(ResolvedPeriod, "period", channel=channel, prefix=prefix, **times)

    @route
    def export(self, channel: str) -> ApiRequest[list[StoredMessage]]:
        """All of a channel in one request."""
        return ApiRequest("GET", path("channels", channel, "export"), _lines)

    @route
    def message(self, channel: str, id: str | int, *, wait: bool = False) -> ApiRequest[StoredMessage]:
        """One message. With `wait`, a pending one is waited for."""
        return ApiRequest("GET", _message_path(channel, id), _STORED, {"wait": wait})

    @route
    def context(self, channel: str, id: str | int, **options: Unpack[ContextOptions]) -> ApiRequest[Context]:
        """For a prompt: the thread's first message and its latest up to this one, or its chain of `parents` first."""
        return _context(channel, id, read_as(Context), options)

    @route
    def context_text(self, channel: str, id: str | int, **options: Unpack[ContextOptions]) -> ApiRequest[str]:
        """The same as a transcript, all of which fits `max_chars`."""
        return _context(channel, id, bytes.decode, options, format="text")

    @route
    def threads(
        self,
        channel: str,
        *,
        unanswered: bool = False,
        participant: str | None = None,
        quiet_for: Span | None = None,
        **page: Unpack[PageOfTimes],
    ) -> ApiRequest[ThreadPage]:
        """One page of a channel's threads, latest activity first."""
        filters = {"unanswered": unanswered or None, "participant": participant, "quiet_for": quiet_for}
        return _get(ThreadPage, "channels", channel, "threads", **filters, **page)

    iter_threads = listing(threads, lambda page: page.threads)

    @route
    def thread(
        self, channel: str, id: str | int, *, order: Order = "asc", **page: Unpack[Paging]
    ) -> ApiRequest[ThreadDetail]:
        """A thread, with one page of its messages."""
        return _get(ThreadDetail, "channels", channel, "threads", id, order=order, **page)

    iter_thread = listing(thread, lambda page: page.messages)

    @route
    def set_parent(
        self, channel: str, id: str | int, parent_id: str | int | None, *, source: MarkSource = "correction"
    ) -> ApiRequest[StoredMessage]:
        """Moves a message with its replies; `None` starts a thread. A `review` yields to people and native links."""
        content = json.dumps({"parent_id": parent_id, "source": source}).encode()
        return ApiRequest("PUT", _message_path(channel, id, "parent"), _STORED, content=content)

    @route
    def edit_message(self, channel: str, id: str | int, text: str) -> ApiRequest[StoredMessage]:
        """Changes a message's text. It keeps its place."""
        return ApiRequest("PATCH", _message_path(channel, id), _STORED, content=bodies.changes(text=text))

    @route
    def update_thread(
        self, channel: str, id: str | int, *, resolved: bool | None = None, title: str | None = None
    ) -> ApiRequest[Thread]:
        """Marks a thread resolved or open, or names it."""
        content = bodies.changes(resolved=resolved, title=title)
        return ApiRequest("PATCH", path("channels", channel, "threads", id), read_as(Thread), content=content)

    @route
    def delete_message(self, channel: str, id: str | int) -> ApiRequest[StoredMessage]:
        """Erases a message's text everywhere, and leaves a tombstone."""
        return ApiRequest("DELETE", _message_path(channel, id), _STORED)

    @route
    def delete_author(self, channel: str, author: str) -> ApiRequest[Erased]:
        """Erases one person's messages and name."""
        return ApiRequest("DELETE", path("channels", channel, "authors", author), read_as(Erased))

    @route
    def delete_channel(self, channel: str) -> ApiRequest[None]:
        """Erases all of a channel."""
        return ApiRequest("DELETE", path("channels", channel), _nothing, removes=True)

    @route
    def health(self) -> ApiRequest[Status]:
        """Whether the API process is up."""
        return _get(Status, "healthz")

    @route
    def ready(self) -> ApiRequest[Status]:
        """The model and the workers. Raises `ServiceError` unless Redis and a worker answer."""
        return _get(Status, "readyz")

    @route
    def metrics(self) -> ApiRequest[str]:
        """The metrics, in Prometheus's text format."""
        return ApiRequest("GET", "/metrics", bytes.decode)

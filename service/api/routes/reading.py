"""Reading channels, messages and threads."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse, Response, StreamingResponse
from pydantic import BeforeValidator

from ....schema import ChannelPage, Context, ContextPart, MessagePage, StoredMessage, ThreadDetail, ThreadPage
from ..calls import CallDep, Json
from ..paths import ChannelPath, MessagePath, ThreadPath
from ..queries import After, Limit, OptionalName, Order, Prefix, QuietFor, Since, Until, Wait

router = APIRouter(tags=["Reading"])

_EXPORT_PAGE = 200

Unanswered = Annotated[bool, Query(description="Only threads with a question that is `ignored`.")]
Follow = Annotated[Literal["parents"] | None, Query(description="Give its chain of parents room before the rest.")]
MaxChars = Annotated[int | None, Query(ge=1, le=10**9, description="The most characters of text in the answer.")]
Include = Annotated[
    tuple[ContextPart, ...],
    Query(description="`recent`: other threads' last lines. `related`: earlier answers. Commas may part them."),
    BeforeValidator(lambda given: [part.strip() for each in given for part in each.split(",") if part.strip()]),
]
ContextLimit = Annotated[
    int | None,
    Query(ge=1, le=1000, description="The most of its thread's messages: 20, or 100 with `include` and `max_chars`."),
]
RelatedPrefix = Annotated[
    str | None, Query(max_length=256, description="Earlier answers come from these channels. Default: this one.")
]
_TRANSCRIPT = {"content": {"text/plain": {"schema": {"type": "string"}}}}


@router.get("/channels", response_model=ChannelPage)
async def list_channels(call: CallDep, prefix: Prefix = "", after: After = None, limit: Limit = 100) -> Json:
    """The channels that the key reaches, by name."""
    return Json(await call.store.channels(prefix=call.grant.narrow(prefix), after=after, limit=limit))


@router.get("/channels/{channel}/messages", response_model=MessagePage)
async def list_messages(
    call: CallDep,
    channel: ChannelPath,
    after: After = None,
    limit: Limit = 100,
    order: Order = "asc",
    since: Since = None,
    until: Until = None,
) -> Json:
    """Messages in the order of their arrival. Pass `next` as `after`; it is `null` at the end."""
    return Json(
        await call.store.messages(
            channel, after=after, limit=limit, descending=order == "desc", since=since, until=until
        )
    )


@router.get("/channels/{channel}/messages/{id}", response_model=StoredMessage)
async def get_message(call: CallDep, channel: ChannelPath, id: MessagePath, wait: Wait = False) -> Json:
    """One message. Its `status` says whether it has been assigned."""
    return Json((await call.store.message(channel, id, wait=call.patience(wait))).json)


@router.get("/channels/{channel}/messages/{id}/context", response_model=Context, responses={200: _TRANSCRIPT})
async def get_context(
    call: CallDep,
    channel: ChannelPath,
    id: MessagePath,
    limit: ContextLimit = None,
    max_chars: MaxChars = None,
    follow: Follow = None,
    include: Include = (),
    prefix: RelatedPrefix = None,
    format: Annotated[Literal["json", "text"], Query(description="`text` is a transcript for a prompt.")] = "json",
) -> Response:
    """For a bot's prompt: this message, the one that it answers, and its thread's first and latest, oldest first."""
    context = await call.store.context(
        channel,
        id,
        limit=limit or (100 if include and max_chars else 20),
        max_chars=max_chars,
        follow_parents=bool(follow),
        include=include,
        prefix=None if prefix is None else call.grant.narrow(prefix),
        as_text=format == "text",
        wait=call.patience(),
    )
    return PlainTextResponse(context) if format == "text" else Json(context)


@router.get("/channels/{channel}/threads", response_model=ThreadPage)
async def list_threads(
    call: CallDep,
    channel: ChannelPath,
    after: After = None,
    limit: Limit = 100,
    unanswered: Unanswered = False,
    participant: OptionalName = None,
    since: Since = None,
    until: Until = None,
    quiet_for: QuietFor = None,
) -> Json:
    """Threads, latest activity first. The time filters test `updated_at`. System lines are left out."""
    return Json(
        await call.store.threads(
            channel,
            after=after,
            limit=limit,
            unanswered=unanswered,
            participant=participant,
            since=since,
            until=until,
            quiet_for=quiet_for,
        )
    )


@router.get("/channels/{channel}/threads/{id}", response_model=ThreadDetail)
async def get_thread(
    call: CallDep, channel: ChannelPath, id: ThreadPath, after: After = None, limit: Limit = 100, order: Order = "asc"
) -> Json:
    """A thread with a page of its messages. After a correction has merged it away, it has `merged_into`."""
    return Json(await call.store.thread(channel, id, after=after, limit=limit, descending=order == "desc"))


class JsonLines(StreamingResponse):
    media_type = "application/x-ndjson"


@router.get("/channels/{channel}/export", response_class=JsonLines)
async def export_channel(call: CallDep, channel: ChannelPath) -> JsonLines:
    """Every stored message, one a line. `unbraid train --from` takes corrections, marks and replies as labels."""

    async def read(after: str | None) -> MessagePage:
        return MessagePage.model_validate_json(await call.store.messages(channel, after=after, limit=_EXPORT_PAGE))

    async def lines(page: MessagePage) -> AsyncIterator[str]:
        while True:
            yield "".join(message.model_dump_json(exclude_unset=True) + "\n" for message in page.messages)
            if page.next is None:
                return
            page = await read(page.next)

    # The first page is read at once, while an error can still set the response's status.
    return JsonLines(lines(await read(None)))

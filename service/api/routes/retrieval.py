"""Search, "asked before" and the FAQ, in one channel or across all that a key reaches."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from ....schema import Faq, MessagePage, Period, SimilarThreads
from ....threads.report import render_faq
from ..calls import MANY, CallDep, Json
from ..paths import ChannelPath
from ..problems import ApiError
from ..queries import After, Limit, OptionalName, Since, Until
from .questions import MEDIA_TYPES, REPORTS, Format

router = APIRouter(tags=["Retrieval"])

_LONGEST_SEARCH, _LONGEST_TEXT = 1000, 10_000

Answered = Annotated[bool | None, Query(description="Only those with an answer to show, or only those without.")]


async def _existing(call: CallDep, channel: ChannelPath) -> None:
    call.channels = await call.store.retrieval.require(channel)


async def _among(
    call: CallDep, channel: Annotated[list[str] | None, Query(description="Only these. Repeat it for each.")] = None
) -> None:
    for name in filter(None, channel or ()):
        call.grant.check_channel(name)
    call.channels = channel


_ONE, _MANY = [Depends(_existing)], [*MANY, Depends(_among)]


def _check_length(name: str, text: str, most: int) -> str:
    if len(text) > most:
        raise ApiError(422, "query_too_long", f"this is too long; shorten it to {most:,} characters", at=(name,))
    return text


def _words(most: int, description: str) -> Any:
    return Query(description=description, json_schema_extra={"maxLength": most})


@router.get("/search", name="search_all_messages", dependencies=_MANY, response_model=MessagePage)
@router.get("/channels/{channel}/search", dependencies=_ONE, response_model=MessagePage)
async def search_messages(
    call: CallDep,
    q: Annotated[str, _words(_LONGEST_SEARCH, 'Words in any order, "a phrase", and from:name.')] = "",
    author: OptionalName = None,
    or_author: Annotated[bool, Query(description="Also what was written by someone whom `q` names.")] = False,
    since: Since = None,
    until: Until = None,
    after: After = None,
    limit: Limit = 100,
) -> Json:
    """The messages with every word of `q`, in any form, newest first."""
    page = await call.store.retrieval.search(
        _check_length("q", q, _LONGEST_SEARCH),
        prefix=call.prefix,
        channels=call.channels,
        author=author,
        or_author=or_author,
        period=Period(since, until),
        after=after,
        limit=limit,
    )
    return Json(page.model_dump_json())


@router.get("/similar", name="find_all_similar", dependencies=_MANY, response_model=SimilarThreads)
@router.get("/channels/{channel}/similar", dependencies=_ONE, response_model=SimilarThreads)
async def find_similar(
    call: CallDep,
    text: Annotated[str, _words(_LONGEST_TEXT, "A question, in any words.")],
    limit: Annotated[int, Query(ge=1, le=100, description="The most threads in the answer.")] = 5,
    min_score: Annotated[
        float | None, Query(ge=0, le=1, description="Default: only close ones. 0 gives the nearest anyway.")
    ] = None,
    answered: Answered = None,
    since: Since = None,
    until: Until = None,
    exclude: Annotated[OptionalName, Query(description="A thread to leave out, such as the asker's own.")] = None,
    exclude_in: Annotated[OptionalName, Query(description="That thread's channel.")] = None,
) -> Json:
    """The threads with a question like `text`, best first, with their answers."""
    found = await call.store.retrieval.similar(
        _check_length("text", text, _LONGEST_TEXT),
        prefix=call.prefix,
        channels=call.channels,
        period=Period(since, until),
        limit=limit,
        min_score=min_score,
        answered=answered,
        exclude=exclude,
        exclude_in=exclude_in,
    )
    return Json(found.model_dump_json())


@router.get("/faq", name="get_faq_of_all", dependencies=_MANY, response_model=Faq, responses={200: REPORTS})
@router.get("/channels/{channel}/faq", dependencies=_ONE, response_model=Faq, responses={200: REPORTS})
async def get_faq(
    call: CallDep,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most entries.")] = 50,
    answered: Answered = None,
    format: Format = "json",
) -> Response:
    """What two people or more have asked, the most asked first, each with its best answer."""
    faq = await call.store.retrieval.faq(
        prefix=call.prefix, channels=call.channels, period=Period(since, until), limit=limit, answered=answered
    )
    if format == "json":
        return Json(faq.model_dump_json())
    return Response(await asyncio.to_thread(render_faq, faq, format), media_type=MEDIA_TYPES[format])

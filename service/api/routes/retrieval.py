"""Search, "asked before" and the FAQ, in one channel or across all that a key reaches."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response

from ....schema import Faq, MessagePage, Period, SimilarThreads
from ....threads.report import render_faq
from ..calls import CallDep, Json
from ..paths import ChannelPath
from ..problems import ApiError
from ..queries import After, Limit, OptionalName, Prefix, Since, Until
from .questions import MEDIA_TYPES, REPORTS

router = APIRouter(tags=["Retrieval"])

_LONGEST_SEARCH, _LONGEST_TEXT = 1000, 10_000

Scope = dict[str, Any]
Answered = Annotated[bool | None, Query(description="Only those with an answer to show, or only those without.")]


async def _one(call: CallDep, channel: ChannelPath) -> Scope:
    return {"channels": await call.store.retrieval.require(channel)}


async def _many(
    call: CallDep,
    prefix: Prefix = "",
    channel: Annotated[list[str] | None, Query(description="Only these. Repeat it for each.")] = None,
) -> Scope:
    for name in filter(None, channel or ()):
        call.grant.check_channel(name)
    return {"prefix": call.grant.narrow(prefix), "channels": channel}


One = Annotated[Scope, Depends(_one)]
Many = Annotated[Scope, Depends(_many)]


def _check_length(name: str, text: str, most: int) -> str:
    if len(text) > most:
        raise ApiError(422, "query_too_long", f"this is too long; shorten it to {most:,} characters", at=(name,))
    return text


def _words(most: int, description: str) -> Any:
    return Query(description=description, json_schema_extra={"maxLength": most})


@dataclass
class _Search:
    q: Annotated[str, _words(_LONGEST_SEARCH, 'Words in any order, "a phrase", and from:name.')] = ""
    author: OptionalName = None
    or_author: Annotated[bool, Query(description="Also what was written by someone whom `q` names.")] = False
    since: Since = None
    until: Until = None
    after: After = None
    limit: Limit = 100

    async def within(self, call: CallDep, scope: Scope) -> Json:
        page = await call.store.retrieval.search(
            _check_length("q", self.q, _LONGEST_SEARCH),
            author=self.author,
            or_author=self.or_author,
            period=Period(self.since, self.until),
            after=self.after,
            limit=self.limit,
            **scope,
        )
        return Json(page.model_dump_json())


@dataclass
class _Similar:
    text: Annotated[str, _words(_LONGEST_TEXT, "A question, in any words.")]
    limit: Annotated[int, Query(ge=1, le=100, description="The most threads in the answer.")] = 5
    min_score: Annotated[
        float | None, Query(ge=0, le=1, description="Default: only close ones. 0 gives the nearest anyway.")
    ] = None
    answered: Answered = None
    since: Since = None
    until: Until = None
    exclude: Annotated[OptionalName, Query(description="A thread to leave out, such as the asker's own.")] = None
    exclude_in: Annotated[OptionalName, Query(description="That thread's channel.")] = None

    async def within(self, call: CallDep, scope: Scope) -> Json:
        found = await call.store.retrieval.similar(
            _check_length("text", self.text, _LONGEST_TEXT),
            period=Period(self.since, self.until),
            limit=self.limit,
            min_score=self.min_score,
            answered=self.answered,
            exclude=self.exclude,
            exclude_in=self.exclude_in,
            **scope,
        )
        return Json(found.model_dump_json())


@dataclass
class _Faq:
    since: Since = None
    until: Until = None
    limit: Annotated[int, Query(ge=1, le=1000, description="The most entries.")] = 50
    answered: Answered = None
    format: Annotated[Literal["json", "text", "markdown", "html"], Query(description="As `unbraid faq` writes it.")] = (
        "json"
    )

    async def within(self, call: CallDep, scope: Scope) -> Response:
        period = Period(self.since, self.until)
        faq = await call.store.retrieval.faq(period=period, limit=self.limit, answered=self.answered, **scope)
        if self.format == "json":
            return Json(faq.model_dump_json())
        return Response(await asyncio.to_thread(render_faq, faq, self.format), media_type=MEDIA_TYPES[self.format])


Search = Annotated[_Search, Depends()]
Similar = Annotated[_Similar, Depends()]
Asked = Annotated[_Faq, Depends()]


@router.get("/channels/{channel}/search", response_model=MessagePage)
async def search_messages(call: CallDep, search: Search, scope: One) -> Json:
    """The messages with every word of `q`, in any form, newest first."""
    return await search.within(call, scope)


@router.get("/search", response_model=MessagePage)
async def search_all_messages(call: CallDep, search: Search, scope: Many) -> Json:
    """The same, in every channel with this prefix that the key reaches."""
    return await search.within(call, scope)


@router.get("/channels/{channel}/similar", response_model=SimilarThreads)
async def find_similar(call: CallDep, similar: Similar, scope: One) -> Json:
    """The threads with a question like `text`, best first, with their answers."""
    return await similar.within(call, scope)


@router.get("/similar", response_model=SimilarThreads)
async def find_all_similar(call: CallDep, similar: Similar, scope: Many) -> Json:
    """The same, in every channel with this prefix that the key reaches."""
    return await similar.within(call, scope)


@router.get("/channels/{channel}/faq", response_model=Faq, responses={200: REPORTS})
async def get_faq(call: CallDep, asked: Asked, scope: One) -> Response:
    """What two people or more have asked, the most asked first, each with its best answer."""
    return await asked.within(call, scope)


@router.get("/faq", response_model=Faq, responses={200: REPORTS})
async def get_faq_of_all(call: CallDep, asked: Asked, scope: Many) -> Response:
    """The same, over every channel with this prefix that the key reaches."""
    return await asked.within(call, scope)

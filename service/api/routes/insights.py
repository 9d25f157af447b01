"""Search and "asked before"."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query

from ....schema import MessagePage, Period, SimilarThreads
from ..calls import CONSISTENT, CallDep
from ..paths import ChannelPath
from ..queries import Limit, OptionalName, Since, Until


@asynccontextmanager
async def _keeping_indexes(app: FastAPI) -> AsyncIterator[None]:
    task = asyncio.create_task(app.state.store.insights.keep_up())
    yield
    task.cancel()
    await asyncio.wait([task])


router = APIRouter(tags=["Insights"], dependencies=CONSISTENT, lifespan=_keeping_indexes)

Before = Annotated[str, Query(pattern="^([1-9][0-9]{0,11})?$", description="The `next` of the page before.")]
Words = Annotated[str, Query(max_length=1000, description="Words, in any order and case.")]
Text = Annotated[str, Query(max_length=10_000, description="A question, in any words.")]
ThreadLimit = Annotated[int, Query(ge=1, le=100, description="The most threads in the answer.")]


@router.get("/channels/{channel}/search")
async def search_messages(
    call: CallDep,
    channel: ChannelPath,
    q: Words = "",
    author: OptionalName = None,
    since: Since = None,
    until: Until = None,
    after: Before = "",
    limit: Limit = 100,
) -> MessagePage:
    """The messages with every word of `q`, newest first. A word of four letters or more may be the start of one."""
    await call.store.questions.settle(channel, "threads", call.patience())
    insights = call.store.insights.of(channel)
    return await insights.search(q, author=author, period=Period(since, until), after=after, limit=limit)


@router.get("/channels/{channel}/similar")
async def find_similar(
    call: CallDep, channel: ChannelPath, text: Text, limit: ThreadLimit = 5, exclude: OptionalName = None
) -> SimilarThreads:
    """Threads that open with the same thing as `text`, best first, with their answers. `exclude` is a thread's id."""
    await call.store.questions.of(channel)
    return await call.store.insights.of(channel).similar(text, limit=limit, exclude=exclude)

"""Questions, the marks on them, and the digest."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import AfterValidator

from ....schema import Digest, MarkChange, MarkSource, NoQuestion, Period, Question, QuestionPage, ResolvedPeriod
from ....threads import periods
from ....threads.anonymous import anonymizer_for, anonymous
from ....threads.digest import make_digest
from ....threads.questions.listing import list_questions, parse_outcomes
from ....threads.questions.source import QuestionSource
from ....threads.report import name_of_many, render
from ..calls import CONSISTENT, CallDep, Json
from ..paths import ChannelPath, MessagePath
from ..queries import After, Limit, OptionalName, Prefix, Since, Until, Written
from ..spec import json_body

router = APIRouter(tags=["Questions"], dependencies=CONSISTENT)

MEDIA_TYPES = {"text": "text/plain", "markdown": "text/markdown", "html": "text/html"}
REPORTS = {"content": {media_type: {"schema": {"type": "string"}} for media_type in MEDIA_TYPES.values()}}


class _Listing:
    def __init__(
        self,
        open: Annotated[bool, Query(description="Only those that nobody has taken up: `outcome=ignored`.")] = True,
        outcome: Annotated[
            list[str],
            Query(description="Any of solved, answered, replied, ignored and dropped. It overrules `open`."),
            AfterValidator(parse_outcomes),
        ] = [],  # noqa: B006
        since: Since = None,
        until: Until = None,
        after: After = None,
        limit: Limit = 100,
    ) -> None:
        period = Period(since, until)
        self._list = partial(
            list_questions, open=open, outcome=parse_outcomes(outcome), period=period, after=after, limit=limit
        )

    async def of(self, sources: Sequence[QuestionSource], thread: str | None = None) -> Json:
        return Json((await self._list(sources, thread=thread)).model_dump_json())


class _Report:
    def __init__(
        self,
        since: Since = None,
        until: Until = None,
        limit: Annotated[int, Query(ge=1, le=100, description="The most main threads.")] = 10,
        format: Annotated[
            Literal["json", "text", "markdown", "html"], Query(description="As `unbraid digest` writes it.")
        ] = "json",
        anonymize: Annotated[bool, Query(description="Give people pseudonyms, and drop ids and links.")] = False,
    ) -> None:
        self._period, self._limit, self._format, self._anonymize = Period(since, until), limit, format, anonymize

    async def of(self, name: str, sources: Sequence[QuestionSource]) -> Response:
        digest = await make_digest(sources, period=self._period, limit=self._limit)
        if self._anonymize:
            anonymizer = await anonymizer_for(sources)
            name, digest = anonymizer.channel(name), await asyncio.to_thread(anonymous, digest, anonymizer)
        if self._format == "json":
            return Json(digest.model_dump_json())
        return Response(render({name: digest}, self._format), media_type=MEDIA_TYPES[self._format])


Listing = Annotated[_Listing, Depends()]
Report = Annotated[_Report, Depends()]


@router.get("/channels/{channel}/questions", response_model=QuestionPage, name="list_questions")
async def list_channel_questions(
    call: CallDep,
    channel: ChannelPath,
    listing: Listing,
    thread: Annotated[OptionalName, Query(description="Only this thread's.")] = None,
) -> Json:
    """Questions, newest first, those in the middle of a thread too, each with its outcome and its answer."""
    return await listing.of([await call.store.questions.of(channel)], thread)


@router.get("/questions", response_model=QuestionPage)
async def list_all_questions(call: CallDep, listing: Listing, prefix: Prefix = "") -> Json:
    """The same, from every channel with this prefix that the key reaches."""
    return await listing.of(await call.store.questions.under(call.grant.narrow(prefix)))


@router.patch(
    "/channels/{channel}/questions/{id}",
    response_model=Question | NoQuestion,
    openapi_extra=json_body(MarkChange, {"outcome": "solved", "answer_ids": ["2"]}),
)
async def mark_question(call: CallDep, channel: ChannelPath, id: MessagePath) -> Json:
    """Overrules the model. `{"outcome": null}` says that the message is no question."""
    change = await call.body(MarkChange)
    return Json((await call.store.mark(channel, id, change, wait=call.patience())).model_dump_json())


@router.delete("/channels/{channel}/questions/{id}/mark", response_model=Question | NoQuestion)
async def unmark_question(
    call: CallDep,
    channel: ChannelPath,
    id: MessagePath,
    source: Annotated[MarkSource, Query(description="Whose mark: a person's, or a review's.")] = "correction",
) -> Json:
    """Takes a mark back, so that the judgement under it holds again."""
    return Json((await call.store.unmark(channel, id, source, wait=call.patience())).model_dump_json())


@router.get("/channels/{channel}/digest", response_model=Digest, responses={200: REPORTS})
async def get_digest(call: CallDep, channel: ChannelPath, report: Report) -> Response:
    """A period's main threads, questions, helpers, wait for a reply, and activity."""
    return await report.of(channel, [await call.store.questions.of(channel)])


@router.get("/digest", response_model=Digest, responses={200: REPORTS})
async def get_digest_of_all(call: CallDep, report: Report, prefix: Prefix = "") -> Response:
    """One digest of every channel with this prefix that the key reaches."""
    return await report.of(name_of_many(prefix), await call.store.questions.under(call.grant.narrow(prefix)))


@router.get("/period")
async def resolve_period(
    call: CallDep, channel: OptionalName = None, prefix: Prefix = "", since: Written = None, until: Written = None
) -> ResolvedPeriod:
    """Counts spans back from the last message of a channel, or of all with this prefix, as the commands do."""
    if channel:
        call.grant.check_channel(channel)
    sources = await call.store.questions.as_they_are(channel, call.grant.narrow(prefix))
    return await periods.resolve(sources, since, until)

"""Questions, the marks on them, and the digest."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import AfterValidator

from ....schema import Digest, MarkChange, MarkSource, NoQuestion, Period, Question, QuestionPage, ResolvedPeriod
from ....threads import periods
from ....threads.anonymous import anonymizer_for, anonymous
from ....threads.digest import make_digest
from ....threads.questions import listing
from ....threads.questions.listing import parse_outcomes
from ....threads.report import name_of_many, render
from ...store.questions import StoredQuestions
from ..calls import CONSISTENT, MANY, ONE, CallDep, Json
from ..paths import ChannelPath, MessagePath
from ..queries import After, Limit, OptionalName, Prefix, Since, Until, Written
from ..spec import json_body

router = APIRouter(tags=["Questions"], dependencies=CONSISTENT)

MEDIA_TYPES = {"text": "text/plain", "markdown": "text/markdown", "html": "text/html"}
REPORTS = {"content": {media_type: {"schema": {"type": "string"}} for media_type in MEDIA_TYPES.values()}}
Format = Annotated[
    Literal["json", "text", "markdown", "html"], Query(description="As the command of its name writes it.")
]
Outcomes = Annotated[
    list[str],
    Query(description="Any of solved, answered, replied, ignored and dropped. It overrules `open`."),
    AfterValidator(parse_outcomes),
]


async def _sources(call: CallDep) -> list[StoredQuestions]:
    questions = call.store.questions
    return [await questions.of(call.channels[0])] if call.channels else await questions.under(call.prefix)


@router.get("/questions", name="list_all_questions", dependencies=MANY, response_model=QuestionPage)
@router.get("/channels/{channel}/questions", dependencies=ONE, response_model=QuestionPage)
async def list_questions(
    call: CallDep,
    open: Annotated[bool, Query(description="Only those that nobody has taken up: `outcome=ignored`.")] = True,
    outcome: Outcomes = [],  # noqa: B006
    thread: Annotated[OptionalName, Query(description="Only this thread's.")] = None,
    since: Since = None,
    until: Until = None,
    after: After = None,
    limit: Limit = 100,
) -> Json:
    """Questions, newest first, those in the middle of a thread too, each with its outcome and its answer."""
    sources, outcomes, period = await _sources(call), parse_outcomes(outcome), Period(since, until)
    page = await listing.list_questions(
        sources, open=open, outcome=outcomes, period=period, thread=thread, after=after, limit=limit
    )
    return Json(page.model_dump_json())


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


@router.get("/digest", name="get_digest_of_all", dependencies=MANY, response_model=Digest, responses={200: REPORTS})
@router.get("/channels/{channel}/digest", dependencies=ONE, response_model=Digest, responses={200: REPORTS})
async def get_digest(
    call: CallDep,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, Query(ge=1, le=100, description="The most main threads.")] = 10,
    format: Format = "json",
    anonymize: Annotated[bool, Query(description="Give people pseudonyms, and drop ids and links.")] = False,
) -> Response:
    """A period's main threads, questions, helpers, wait for a reply, and activity."""
    name, sources = call.channels[0] if call.channels else name_of_many(call.prefix), await _sources(call)
    digest = await make_digest(sources, period=Period(since, until), limit=limit)
    if anonymize:
        anonymizer = await anonymizer_for(sources)
        name, digest = anonymizer.channel(name), await asyncio.to_thread(anonymous, digest, anonymizer)
    if format == "json":
        return Json(digest.model_dump_json())
    return Response(render({name: digest}, format), media_type=MEDIA_TYPES[format])


@router.get("/period")
async def resolve_period(
    call: CallDep, channel: OptionalName = None, prefix: Prefix = "", since: Written = None, until: Written = None
) -> ResolvedPeriod:
    """Counts spans back from the last message of a channel, or of all with this prefix, as the commands do."""
    if channel:
        call.grant.check_channel(channel)
    sources = await call.store.questions.as_they_are(channel, call.grant.narrow(prefix))
    return await periods.resolve(sources, since, until)

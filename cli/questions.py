"""`unbraid questions`."""

import asyncio
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from ..schema import OUTCOMES, Outcome, Question, UnbraidError
from .inputs import FileChat, Inputs, with_inputs


@with_inputs
def questions(
    inputs: Inputs,
    outcome: Annotated[
        list[str] | None,
        Option(metavar="NAME,...", help=f"Only these: {', '.join(OUTCOMES)}. Default: all."),
    ] = None,
    form: Annotated[
        str | None,
        Option("--format", metavar="FORMAT", help="text, jsonl, json, csv, markdown or html. Default: by -o, or text."),
    ] = None,
) -> None:
    """List the questions, newest first, with what became of each and its answer."""
    from ..threads.questions.listing import parse_outcomes
    from ..threads.report import QUESTION_FORMATS, write_questions

    chosen = inputs.format(form, QUESTION_FORMATS)
    try:
        wanted = parse_outcomes(outcome or ())
    except ValueError as error:
        raise UnbraidError(f"--outcome: {error}") from None
    with inputs.open() as chat, inputs.write() as out:
        if isinstance(chat, FileChat):
            found = _of_files(chat, wanted)
        else:
            since, until = chat.period.since, chat.period.until
            served = chat.client.iter_questions(
                chat.channel, prefix=chat.prefix, open=False, outcome=wanted, since=since, until=until
            )
            found = map(chat.shown, served)
        write_questions(found, chosen, out)


def _of_files(chat: FileChat, outcomes: list[Outcome]) -> Iterator[Question]:
    from ..threads.questions.listing import list_questions

    after = None
    while True:
        listing = list_questions(
            chat.sources, open=False, outcome=outcomes, period=chat.period, after=after, limit=1000
        )
        page = asyncio.run(listing)
        yield from page.messages
        if (after := page.next) is None:
            return

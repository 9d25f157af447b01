"""`unbraid questions`."""

from collections.abc import Iterator
from typing import Annotated

from typer import Option

from ..schema import OUTCOMES, Outcome, Question, UnbraidError
from .inputs import FileChat, Inputs, ServedChat, with_inputs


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
        write_questions(_all(chat, wanted), chosen, out)


def _all(chat: FileChat | ServedChat, outcomes: list[Outcome]) -> Iterator[Question]:
    after = None
    while True:
        page = chat.query("questions", open=False, outcome=outcomes, after=after, limit=1000)
        yield from page.messages
        if (after := page.next) is None:
            return

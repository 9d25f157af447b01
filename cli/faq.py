"""`unbraid faq`."""

from functools import partial
from typing import Annotated

from typer import Option

from ..schema import NEAREST
from .ask import FormatFlag
from .inputs import Inputs, with_inputs


@with_inputs
def faq(
    inputs: Inputs,
    limit: Annotated[
        int | None,
        Option(metavar="N", min=1, max=1000, help="The most entries. Default: 50, and ten without an answer."),
    ] = None,
    answered: Annotated[
        bool | None, Option("--answered/--unanswered", help="Only those with an answer, or only those without.")
    ] = None,
    form: FormatFlag = None,
) -> None:
    """What keeps being asked, with its best answer, and what keeps going unanswered."""
    from ..threads.report import LIST_FORMATS, render_faq

    chosen = inputs.format(form, LIST_FORMATS)
    with inputs.open(reviews_if_named=False) as chat:
        grouped = chat.query("faq", limit=limit or 50, answered=answered)
        if limit is None and answered is None:
            # What is asked most has nearly always been answered once.
            lacking = chat.query("faq", limit=10, answered=False).entries
            grouped.entries += [each for each in lacking if each not in grouped.entries]
        nearest = partial(chat.query, "similar", limit=NEAREST, min_score=0)
        found = inputs.checked(grouped, lambda llm: llm.faq(grouped, nearest))
        found.entries = [entry for entry in found.entries if answered in (None, bool(entry.answer))]
    with inputs.write() as out:
        out.write(render_faq(found, chosen))

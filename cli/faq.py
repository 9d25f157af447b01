"""`unbraid faq`."""

import asyncio
from typing import Annotated

from typer import Option

from ..schema import NEAREST, Faq
from .ask import FormatFlag, finder
from .inputs import FileChat, Inputs, ServedChat, with_inputs


@with_inputs
def faq(
    inputs: Inputs,
    limit: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=1000,
            help="The most entries. Default: 50, and the ten most asked without an answer.",
        ),
    ] = None,
    answered: Annotated[
        bool | None, Option("--answered/--unanswered", help="Only those with an answer, or only those without.")
    ] = None,
    form: FormatFlag = None,
) -> None:
    """What keeps being asked, with its best answer, and what keeps going unanswered."""
    from ..threads.retrieval.report import FORMATS, render_faq

    chosen = inputs.format(form, FORMATS)
    with inputs.open(reviews_if_named=False) as chat:
        grouped, nearest = _entries(chat, limit or 50, answered), finder(chat)
        if limit is None and answered is None:
            # What is asked most has nearly always been answered once.
            grouped.entries += [each for each in _entries(chat, 10, False).entries if each not in grouped.entries]
        found = inputs.checked(grouped, lambda checker: checker.faq(grouped, lambda text: nearest(text, NEAREST, 0)))
        found.entries = [entry for entry in found.entries if answered in (None, bool(entry.answer))]
    with inputs.write() as out:
        out.write(render_faq(found, chosen))


def _entries(chat: FileChat | ServedChat, limit: int, answered: bool | None) -> Faq:
    if isinstance(chat, FileChat):
        return asyncio.run(chat.retrieval.faq(period=chat.period, limit=limit, answered=answered))
    since, until = chat.period.since, chat.period.until
    return chat.shown(
        chat.client.faq(chat.channel, prefix=chat.prefix, since=since, until=until, limit=limit, answered=answered)
    )

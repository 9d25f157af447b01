"""`unbraid ask`."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

from ..schema import NEAREST, SimilarThreads, UnbraidError
from .inputs import FileChat, Inputs, ServedChat, with_inputs

FormatFlag = Annotated[
    str | None,
    Option("--format", metavar="FORMAT", help="text, markdown, html, json or jsonl. Default: by -o, or text."),
]


@with_inputs
def ask(
    inputs: Inputs,
    text: Annotated[str, Argument(metavar="TEXT", help="The question, in any words.")],
    limit: Annotated[int, Option(metavar="N", min=1, max=100, help="The most threads to show.")] = 3,
    min_score: Annotated[
        float, Option(metavar="P", min=0, max=1, help="Leave out those less likely to have the same need.")
    ] = 0,
    form: FormatFlag = None,
) -> None:
    """Has this been solved here before? Shows the nearest earlier questions, with their answers."""
    from ..threads.retrieval.report import FORMATS, render_similar

    chosen = inputs.format(form, FORMATS)
    if not text.strip():
        raise UnbraidError('give the question first: unbraid ask "TEXT" FILE')
    with inputs.open(reviews_if_named=False) as chat:
        nearest = finder(chat)
        found = inputs.checked(
            nearest(text, limit, min_score),
            lambda checker: checker.similar(text, nearest(text, max(limit, NEAREST), min_score)),
        )
        del found.threads[limit:]
    with inputs.write() as out:
        out.write(render_similar(found, chosen))


def finder(chat: FileChat | ServedChat) -> Callable[[str, int, float], SimilarThreads]:
    """It takes a text, a limit and a least score."""
    if isinstance(chat, FileChat):
        similar = chat.retrieval.similar
        return lambda text, limit, least: asyncio.run(similar(text, period=chat.period, limit=limit, min_score=least))
    since, until = chat.period.since, chat.period.until
    return lambda text, limit, least: chat.shown(
        chat.client.similar(
            chat.channel, text, prefix=chat.prefix, since=since, until=until, limit=limit, min_score=least
        )
    )

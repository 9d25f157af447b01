"""`unbraid ask`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from ..schema import NEAREST, UnbraidError
from .inputs import Inputs, with_inputs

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
    from ..threads.report import LIST_FORMATS, render_similar

    chosen = inputs.format(form, LIST_FORMATS)
    if not text.strip():
        raise UnbraidError('give the question first: unbraid ask "TEXT" FILE')
    with inputs.open(reviews_if_named=False) as chat:
        nearest = partial(chat.query, "similar", text, min_score=min_score)
        found = inputs.checked(nearest(limit=limit), lambda llm: llm.similar(text, nearest(limit=max(limit, NEAREST))))
        del found.threads[limit:]
    with inputs.write() as out:
        out.write(render_similar(found, chosen))

"""`unbraid digest`."""

from typing import Annotated

from typer import Option

from .inputs import Inputs, with_inputs


@with_inputs
def digest(
    inputs: Inputs,
    form: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="text, json, markdown or html. Default: by -o, or text.")
    ] = None,
    together: Annotated[bool, Option("--together", help="One digest of all the channels, not one of each.")] = False,
    threads: Annotated[int, Option(metavar="N", min=1, max=100, help="How many main threads to show.")] = 10,
) -> None:
    """Sum up a period of chat: its main threads and their answers, open questions, and who helped."""
    from ..threads.report import FORMATS, name_of_many, render

    chosen = inputs.format(form, FORMATS)
    with inputs.open() as chat:
        if together and not inputs.channel:
            digests = {chat.label(name_of_many(inputs.prefix or "")): chat.query("digest", limit=threads)}
        else:
            digests = {chat.label(name): chat.query("digest", channel=name, limit=threads) for name in chat.names}
    with inputs.write() as out:
        out.write(render(digests, chosen))

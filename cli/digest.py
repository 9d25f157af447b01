"""`unbraid digest`."""

import asyncio
from typing import Annotated

from typer import Option

from ..schema import Digest
from .inputs import FileChat, Inputs, ServedChat, with_inputs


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
    name = name_of_many(inputs.prefix or "") if together and not inputs.channel else None
    with inputs.open() as chat:
        digests = _of_files(chat, name, threads) if isinstance(chat, FileChat) else _of_service(chat, name, threads)
    with inputs.write() as out:
        out.write(render(digests, chosen))


def _of_files(chat: FileChat, together: str | None, limit: int) -> dict[str, Digest]:
    from ..threads.digest import make_digest

    groups = {together: chat.sources} if together else {source.channel: [source] for source in chat.sources}
    return {name: asyncio.run(make_digest(each, period=chat.period, limit=limit)) for name, each in groups.items()}


def _of_service(chat: ServedChat, together: str | None, limit: int) -> dict[str, Digest]:
    digests, since, until = {}, chat.period.since, chat.period.until
    for name in [None] if together else chat.names:
        made = chat.client.digest(name, prefix=None if name else chat.prefix, since=since, until=until, limit=limit)
        label = name or str(together)
        digests[chat.anonymizer.channel(label) if chat.anonymizer else label] = chat.shown(made)
    return digests

"""`unbraid digest`."""

import asyncio
from typing import Annotated

from typer import Option

from ..schema import Digest, DigestThread, StoredMessage
from .inputs import FileChat, Inputs, ServedChat, with_inputs
from .review import LlmBudgetFlag, LlmModelFlag, LlmTimeoutFlag, LlmUrlFlag, llm_settings, say

_Threads = list[tuple[DigestThread, list[StoredMessage]]]


@with_inputs
def digest(
    inputs: Inputs,
    form: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="text, json, markdown or html. Default: by -o, or text.")
    ] = None,
    together: Annotated[bool, Option("--together", help="One digest of all the channels, not one of each.")] = False,
    threads: Annotated[int, Option(metavar="N", min=1, max=100, help="How many main threads to show.")] = 10,
    llm_url: LlmUrlFlag = None,
    llm_model: LlmModelFlag = None,
    llm_budget: LlmBudgetFlag = None,
    llm_timeout: LlmTimeoutFlag = None,
) -> None:
    """Sum up a period of chat: its main threads and their answers, open questions, and who helped."""
    from ..review.endpoint import LlmEndpoint
    from ..review.headlines import MESSAGES, add_headlines
    from ..threads.report import FORMATS, name_of_many, render

    chosen = inputs.format(form, FORMATS)
    # A variable that was set for reviews must not send a digest's text anywhere unasked.
    settings = llm_settings(url=llm_url, model=llm_model, budget=llm_budget, timeout=llm_timeout)
    endpoint = LlmEndpoint(settings) if llm_url or llm_model else None
    name = name_of_many(inputs.prefix or "") if together and not inputs.channel else None
    with inputs.open() as chat:
        read = MESSAGES if endpoint else 0
        if isinstance(chat, FileChat):
            digests, main = _of_files(chat, name, threads, read)
        else:
            digests, main = _of_service(chat, name, threads, read)
    if endpoint:
        add_headlines(main, endpoint, say)
    with inputs.write() as out:
        out.write(render(digests, chosen))


def _of_files(chat: FileChat, together: str | None, limit: int, read: int) -> tuple[dict[str, Digest], _Threads]:
    """The digests by name, and each main thread with the first `read` of its messages."""
    from ..threads.digest import make_digest

    groups = {together: chat.sources} if together else {source.channel: [source] for source in chat.sources}
    digests = {name: asyncio.run(make_digest(each, period=chat.period, limit=limit)) for name, each in groups.items()}
    threads = (thread for made in digests.values() for thread in made.threads)
    return digests, [(each, chat.chat.channels[each.channel].members(each.id, read)) for each in threads]


def _of_service(chat: ServedChat, together: str | None, limit: int, read: int) -> tuple[dict[str, Digest], _Threads]:
    digests, main, (since, until) = {}, _Threads(), (chat.period.since, chat.period.until)
    for name in [None] if together else chat.names:
        made = chat.client.digest(name, prefix=None if name else chat.prefix, since=since, until=until, limit=limit)
        label = name or str(together)
        digests[chat.anonymizer.channel(label) if chat.anonymizer else label] = shown = chat.shown(made)
        for thread, hidden in zip(made.threads, shown.threads, strict=True) if read else ():
            main.append((hidden, chat.shown(chat.client.thread(thread.channel, thread.id, limit=read)).messages))
    return digests, main

"""`unbraid mcp`."""

import asyncio
import threading
from concurrent.futures import Future
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..formats import ReadOptions
from ..formats.anonymize.anonymizer import Anonymizer
from ..formats.merge.archive import open_archive
from ..models.catalog import locate
from ..offline.splitting import untangle
from ..schema import UnbraidError
from . import reading
from .groups import with_group

if TYPE_CHECKING:
    from ..agents.exports import ExportedChat

REFUSAL_SECONDS = 0.3
"""A file that is refused within this time ends the command. After it, the tools tell the error."""


@with_group(reading.ReadFlags, "flags")
def mcp(
    flags: reading.ReadFlags,
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="Chat exports to serve, in place of a service.")
    ] = None,
    url: Annotated[str | None, Option(help="The service. Default: UNBRAID_URL, else the local one.")] = None,
    anonymize: reading.AnonymizeFlag = False,
    also_hide: reading.AlsoHideFlag = None,
    model: reading.ModelFlag = "default",
    device: reading.DeviceFlag = "auto",
    channel: reading.ChannelFlag = None,
) -> None:
    """Let an AI agent read threads: a read-only MCP server on standard input and output."""
    from ..client.process import require

    require("mcp")
    if files and url:
        raise UnbraidError("give export files or --url, not both")
    if not files and (anonymize or also_hide or channel):
        raise UnbraidError("--anonymize and --channel are for export files; a key's prefix narrows a service")
    if Path("-") in (files or ()):
        raise UnbraidError("standard input carries the protocol here; name the file")
    options = flags.options(channel)

    from ..agents.mcp import build_server
    from ..client import AsyncClient

    async def serve() -> None:
        async with AsyncClient(url, retries=2) as client:
            await build_server(client).run_stdio_async()

    if files:
        with TemporaryFile() as texts:
            anonymizer = reading.anonymizer_of(anonymize, also_hide)
            build_server(_load(files, options, model, device, anonymizer, texts)).run()
    else:
        asyncio.run(serve())


def _load(
    files: list[Path], options: ReadOptions, model: str, device: str, anonymizer: Anonymizer | None, texts: IO[bytes]
) -> "Future[ExportedChat]":
    """The work goes on in the background, since a client waits only so long for the handshake."""
    loading: Future[ExportedChat] = Future()
    read = threading.Event()

    def work() -> None:
        try:
            with open_archive(files, options, reading.warn) as archive:
                read.set()
                from ..agents.exports import ExportedChat
                from ..threads.insights import encoder_of

                messages = untangle(archive, model, device, anonymizer=anonymizer)
                loading.set_result(ExportedChat(messages, texts, model, encoder_of(model)))
            reading.report(anonymizer)
        except Exception as error:  # each tool call raises it
            loading.set_exception(error)
        read.set()

    locate(model)
    for file in files:
        file.stat()
    threading.Thread(target=work, daemon=True).start()
    read.wait(REFUSAL_SECONDS)
    if loading.done():
        loading.result()
    return loading

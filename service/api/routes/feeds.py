"""The WebSocket feeds. A refusal is an HTTP answer to the handshake."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from starlette.status import WS_1013_TRY_AGAIN_LATER
from starlette.websockets import WebSocketState

from ...store.errors import StoreError
from ...store.feed import frame
from ..access import SUBPROTOCOL
from ..calls import CallDep
from ..paths import ChannelPath
from ..queries import After, OptionalName, Prefix

router = APIRouter()

Heartbeat = Annotated[float | None, Query(ge=1, le=3600)]


@router.websocket("/channels/{channel}/feed")
async def channel_feed(
    call: CallDep,
    socket: WebSocket,
    channel: ChannelPath,
    after: After = None,
    thread: OptionalName = None,
    questions: bool = False,
    heartbeat: Heartbeat = None,
) -> None:
    async with call.store.feed(channel, after=after, thread=thread, questions=questions) as frames:
        await _relay(frames, socket, heartbeat)


@router.websocket("/feed")
async def many_feeds(
    call: CallDep, socket: WebSocket, prefix: Prefix = "", questions: bool = False, heartbeat: Heartbeat = None
) -> None:
    async with call.store.feed_many(call.grant.narrow(prefix), questions=questions) as frames:
        await _relay(frames, socket, heartbeat)


async def _relay(frames: AsyncIterator[str], socket: WebSocket, heartbeat: float | None) -> None:
    await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope.get("subprotocols", ()) else None)
    tasks = [asyncio.create_task(_send_all(frames, socket)), asyncio.create_task(_until_closed(socket))]
    if heartbeat:
        tasks.append(asyncio.create_task(_beat(socket, heartbeat)))
    with socket.app.state.metrics.open_feeds.track_inprogress():
        try:
            finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
    for task in finished:
        task.result()


async def _send_all(frames: AsyncIterator[str], socket: WebSocket) -> None:
    with suppress(WebSocketDisconnect):
        try:
            async for text in frames:
                await socket.send_text(text)
        except StoreError as error:
            socket.app.state.metrics.dropped_feeds.labels(error.code).inc()
            await socket.close(WS_1013_TRY_AGAIN_LATER, f"{error.code}: reconnect with after=<the last cursor>")


async def _beat(socket: WebSocket, seconds: float) -> None:
    """A browser's script cannot see the protocol's own pings."""
    with suppress(WebSocketDisconnect):
        await asyncio.sleep(seconds)
        while socket.application_state is WebSocketState.CONNECTED:
            await socket.send_text(frame("heartbeat", cursor=None))
            await asyncio.sleep(seconds)


async def _until_closed(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass

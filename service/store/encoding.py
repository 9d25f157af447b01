"""Has a worker run its sentence encoder for an API process, which loads no torch. Pub/Sub stores none of the text."""

import asyncio
import random
from collections.abc import Sequence
from functools import partial

import numpy as np
import orjson

from ...threads.retrieval.queries import Encoder, EncoderError
from ...threads.retrieval.similarity import Floats
from . import scripts
from .database import ENCODE, Database, new_token
from .layout import ROOT
from .results import WorkerReport
from .transport.listener import Listener
from .transport.script import Call

_PATIENCE_SECONDS = 10


class EncodingClient:
    def __init__(self, database: Database) -> None:
        self._database, self._name = database, f"encoded:{new_token()}"
        self._listener: Listener | None = None
        self._subscribed = asyncio.Event()
        self._waiting: dict[bytes, asyncio.Future[bytes]] = {}

    async def find(self) -> Encoder | None:
        """That of one of the active workers."""
        _, stored = await self._database.router.run(Call(scripts.WORKERS, ROOT))
        reports = [each for each in map(WorkerReport.model_validate_json, stored) if each.active and each.encoder]
        worker = random.choice(reports) if reports else None
        return Encoder(worker.encoder, partial(self._encode, worker.id)) if worker else None

    async def close(self) -> None:
        if self._listener:
            await self._listener.close()

    async def _encode(self, worker: str, texts: Sequence[str]) -> Floats:
        self._listener = self._listener or self._database.listen(
            self._name.encode(), lambda _, reply: self._hear(reply), lambda _: self._subscribed.set(), [ROOT]
        )
        token = new_token()
        self._waiting[token.encode()] = reply = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._subscribed.wait()
                heard = await self._database.publish(ENCODE + worker.encode(), orjson.dumps([self._name, token, texts]))
                if heard and await reply:
                    return np.frombuffer(reply.result(), "<f4").reshape(len(texts), -1)
        except TimeoutError:
            pass
        finally:
            del self._waiting[token.encode()]
        raise EncoderError("no worker has run the encoder")

    def _hear(self, reply: bytes) -> None:
        token, _, vectors = reply.partition(b" ")
        if (waiting := self._waiting.get(token)) and not waiting.done():
            waiting.set_result(vectors)

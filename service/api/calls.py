"""The one dependency of every route. A route has no other way to the store, so none can skip the access checks."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, cast

from fastapi import Depends
from pydantic import ValidationError
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from ...schema import Message
from ..settings import Settings
from ..store.store import Store
from .access import Grant
from .bodies import BodyT, read_batch, read_body
from .paths import ChannelPath, decode_segment
from .problems import invalid_parameter
from .queries import Prefix


@dataclass(slots=True)
class ApiCall:
    store: Store
    settings: Settings
    grant: Grant
    connection: HTTPConnection
    prefix: str = ""
    channels: list[str] | None = None
    """What a route is about, if it serves both one channel and several."""

    @property
    def request(self) -> Request:
        return cast(Request, self.connection)

    def patience(self, wait: bool = True) -> float:
        return self.settings.max_wait if wait else 0

    def parameters(self, model: type[BodyT]) -> BodyT:
        connection = self.connection
        query = connection.query_params if connection.scope["query_string"] else {}
        try:
            return model.model_validate({**query, **connection.path_params})
        except ValidationError as error:
            raise invalid_parameter(error.errors()[0]) from None

    async def body(self, model: type[BodyT]) -> BodyT:
        return await read_body(self.request, model, self.settings)

    async def batch(self) -> list[Message]:
        return await read_batch(self.request, self.settings)


async def admit(connection: HTTPConnection) -> ApiCall:
    state = connection.app.state
    grant = state.gate.admit(connection)
    names = connection.path_params
    names.update({name: decode_segment(name, segment) for name, segment in names.items()})
    if "channel" in names:
        grant.check_channel(names["channel"])
    return ApiCall(state.store, state.settings, grant, connection)


CallDep = Annotated[ApiCall, Depends(admit)]


async def _in_one(call: CallDep, channel: ChannelPath) -> None:
    call.channels = [channel]


async def _in_many(call: CallDep, prefix: Prefix = "") -> None:
    call.prefix = call.grant.narrow(prefix)


ONE, MANY = [Depends(_in_one)], [Depends(_in_many)]
"""For a route of one channel, and for its twin across all with a prefix that the key reaches."""


async def _consistent(call: CallDep) -> AsyncIterator[None]:
    async with call.store.questions.consistent():
        yield


CONSISTENT = [Depends(_consistent, scope="function")]
"""For routers that answer from whole channels, and so must not answer from one that is half threaded."""


class Json(Response):
    """JSON that the store has already made. It is sent as it is, and not validated again."""

    media_type = "application/json"

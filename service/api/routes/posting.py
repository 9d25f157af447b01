"""Posting messages."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from ....schema import Message, StoredBatch, StoredMessage
from ...store.errors import StoreError
from ..bodies import Batch
from ..calls import CallDep, Json, admit
from ..paths import ChannelPath, message_path
from ..problems import from_store
from ..queries import Wait
from ..spec import json_body, parameters

router = APIRouter(tags=["Posting"])

_QUESTION = {"id": "1", "author": "ana", "text": "wifi died after the update"}
_ANSWER = {"id": "2", "author": "bo", "text": "ana: which card is it?"}

OnConflict = Annotated[
    Literal["error", "skip"], Query(description="`skip` answers a conflict with the stored message, for backfills.")
]
Create = Annotated[bool, Query(description="With `false`, a channel that does not exist is not made, and gives 404.")]


class _PostParameters(BaseModel):
    channel: ChannelPath
    wait: Wait = True
    create: Create = True


def _pending(model: type) -> dict[str, Any]:
    location = {"description": "`GET` it with `?wait=true` to wait.", "required": True, "schema": {"type": "string"}}
    return {"model": model, "description": "Stored, but not yet assigned.", "headers": {"Location": location}}


@router.post(
    "/channels/{channel}/messages",
    status_code=201,
    response_model=StoredMessage,
    response_description="Stored and assigned.",
    responses={200: {"model": StoredMessage, "description": "A retry: nothing changed."}, 202: _pending(StoredMessage)},
    openapi_extra=json_body(Message, _QUESTION) | parameters(_PostParameters),
)
async def post_message(request: Request) -> Json:
    """Stores a message, and answers with its parent and thread. A retry is safe if the message has an `id`."""
    # The busiest route does for itself what FastAPI does for the others, and so is spared the router: see `direct`.
    call = await admit(request)
    given = call.parameters(_PostParameters)
    message, wait = await call.body(Message), call.patience(given.wait)
    (stored,) = await call.store.post(given.channel, [message], wait=wait, after=None if given.create else "*")
    if stored.pending:
        return Json(stored.json, 202, {"Location": message_path(given.channel, stored.id)})
    return Json(stored.json, 201 if stored.created else 200)


@router.post(
    "/channels/{channel}/messages/batch",
    response_model=StoredBatch,
    response_description="All are stored and assigned.",
    responses={202: _pending(StoredBatch)},
    openapi_extra=json_body(Batch, {"messages": [_QUESTION, _ANSWER]}),
)
async def post_batch(
    call: CallDep, channel: ChannelPath, wait: Wait = True, on_conflict: OnConflict = "error", create: Create = True
) -> Json:
    """Stores messages in order, all or none. An error names the index of the message at fault."""
    messages = await call.batch()
    try:
        batch = await call.store.post(
            channel,
            messages,
            wait=call.patience(wait),
            skip_conflicts=on_conflict == "skip",
            after=None if create else "*",
        )
    except StoreError as error:
        raise from_store(error, batch=True) from error
    body = b'{"messages":[%b]}' % b",".join(stored.json for stored in batch)
    if pending := [stored.id for stored in batch if stored.pending]:
        return Json(body, 202, {"Location": message_path(channel, pending[-1])})
    return Json(body)

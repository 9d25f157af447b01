"""Importing a chat export."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from ....formats import ReadOptions
from ....formats.options import column_mapping
from ....schema import ChannelOrigin, Imported, Origins
from ...store.importing import ImportStore
from .. import imports
from ..calls import CallDep
from ..paths import ChannelPath
from ..queries import Prefix
from ..spec import json_body

router = APIRouter(tags=["Posting"])

_UNPACKED_TIMES = 4
_FILE = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.post(
    "/imports",
    response_description="All is stored and assigned.",
    responses={202: {"model": Imported, "description": "All is stored, and some is not yet assigned."}},
    openapi_extra={"requestBody": _FILE},
)
async def import_file(
    call: CallDep,
    response: Response,
    filename: Annotated[str, Query(max_length=1024, description="It may give a log's channel and date.")] = "",
    channel: Annotated[str, Query(max_length=256, description="Picks one of several, or names the only one.")] = "",
    prefix: Annotated[str, Query(max_length=255, description="Put before each channel's name.")] = "",
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, Query(description="For ambiguous dates.")] = None,
    encoding: Annotated[str, Query(max_length=40, description="For a file whose encoding is guessed wrongly.")] = "",
    timezone: Annotated[str, Query(max_length=64, description="For times that name none: a name, or +02:00.")] = "",
    column: Annotated[list[str] | None, Query(max_length=32, description="FIELD=NAME, as in author=Speaker.")] = None,
) -> Imported:
    """The body is any file that `unbraid split` reads. It is merged with what is stored of the same chat."""
    with imports.refusals():
        options = ReadOptions(
            name=filename or "chat",
            channel=channel or None,
            columns=column_mapping(column or ()),
            date_order=date_order,
            encoding=encoding or None,
            # An unescaped `+` in a query arrives as a space.
            timezone=timezone.replace(" ", "+") or None,
            max_bytes=_UNPACKED_TIMES * call.settings.max_import,
        )
        imported, pending = await imports.take(call, options, prefix)
    response.status_code = 202 if pending else 200
    return imported


@router.get("/origins")
async def list_origins(call: CallDep, prefix: Prefix = "") -> Origins:
    """Which chat each channel holds, as far as imports have noted it. `unbraid replay` finds its channel by this."""
    channels = await ImportStore(call.store.database).channels(call.grant.narrow(prefix))
    return Origins(channels=imports.noted_origins(call, channels))


@router.put(
    "/channels/{channel}/origin", status_code=204, openapi_extra=json_body(ChannelOrigin, {"origin": "discord:22"})
)
async def set_origin(call: CallDep, channel: ChannelPath) -> None:
    """Notes which chat a channel holds, so that its exports are merged with it. What is noted already stays."""
    noted = await call.body(ChannelOrigin)
    noted.prefix = None if noted.prefix is None else call.grant.narrow(noted.prefix)
    await ImportStore(call.store.database).note(channel, noted)

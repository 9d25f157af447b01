"""Request bodies. Any Content-Type is read as JSON, since `curl -d` claims to send a form."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Literal, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError
from starlette.requests import Request

from ...schema import Message
from ...schema.errors import field_path
from ...schema.fields import Id, Text
from ..settings import Limits
from .limits import check_fields
from .problems import ApiError, Location, invalid_field

BodyT = TypeVar("BodyT", bound=BaseModel)

_MOST_FIELDS = 64
_VALUES_AT_ONCE = 60_000
_FIRST_SLICE = 1 << 14
_TURN_SECONDS = 0.01
_DECODER = json.JSONDecoder()
_BATCH_OPENING = re.compile(r'\s*+\{\s*+"messages"\s*+:\s*+\[\s*+')
_BATCH_CLOSING = re.compile(r"\s*+\]\s*+\}\s*+")
_COMMA = re.compile(r"\s*+,\s*+")


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Batch(_Body):
    messages: list[Message]


class Correction(_Body):
    parent_id: Id | None = Field(description="An earlier message, or `null` to start a thread.")
    source: Literal["correction", "review"] = Field(
        default="correction", description="A `review` gets 409 on a native link, a correction or an earlier review."
    )


class Edit(_Body):
    text: Text


class ThreadChange(_Body):
    resolved: StrictBool | None = None
    title: Annotated[Text, Field(max_length=256)] | None = Field(
        default=None, description="An empty title restores the one taken from the first message."
    )


async def receive_body(request: Request, limit: int, take: Callable[[bytes], object]) -> None:
    """Passes the body on in chunks, and refuses it as soon as it is known to be too large."""
    declared, size = request.headers.get("content-length", ""), 0
    while size <= limit and not (declared.isdecimal() and int(declared) > limit):
        event = await request.receive()
        if event["type"] == "http.disconnect":
            raise ApiError(400, "bad_request", "the client left before its body had arrived")
        size += len(event["body"])
        take(event["body"])
        if size <= limit and not event.get("more_body"):
            return
    raise ApiError(413, "body_too_large", f"the body is over the limit of {limit:,} bytes; send it in parts")


async def read_body(request: Request, model: type[BodyT], limits: Limits) -> BodyT:
    return validate(model, _parse(await _text(request, limits), limits), limits)


async def read_batch(request: Request, limits: Limits) -> list[Message]:
    """Item by item, so that a hostile batch costs one error and not a million, and other requests get their turns."""
    messages: list[Message] = []
    turn_ends = time.perf_counter() + _TURN_SECONDS
    for index, item in enumerate(_items(await _text(request, limits), limits)):
        messages.append(validate(Message, item, limits, ("messages", index)))
        if time.perf_counter() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.perf_counter() + _TURN_SECONDS
    return messages


def validate(model: type[BodyT], value: object, limits: Limits, within: Location = ()) -> BodyT:
    if isinstance(value, dict):
        if len(value) > _MOST_FIELDS or not all(map(str.isascii, value)):
            unknown = next(name for name in value if name not in model.model_fields)
            raise invalid_field({"type": "extra_forbidden", "msg": "", "loc": (unknown,)}, within)
        check_fields(value, limits, within)
    try:
        return model.model_validate(value)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        # A misspelt field is both unknown and missing, and the first says more.
        raise invalid_field(min(faults, key=lambda fault: fault["type"] != "extra_forbidden"), within) from None


async def _text(request: Request, limits: Limits) -> str:
    body = bytearray()
    await receive_body(request, limits.max_body, body.extend)
    try:
        return body.decode(json.detect_encoding(body), "surrogatepass")
    except UnicodeDecodeError as error:
        raise _not_json(f"is not UTF-8 (byte {error.start})") from None


def _parse(text: str, limits: Limits) -> object:
    """The standard parser keeps large integers exact, and lets validation name the field with a NaN or surrogate."""
    _refuse_crowded(text, limits, ("body",))
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        fault = f"is not JSON ({error.msg}: line {error.lineno}, column {error.colno})" if text else "is empty"
    except RecursionError:
        fault = "is nested too deeply"
    except ValueError:
        fault = "has a number with too many digits"
    raise _not_json(fault)


def _items(text: str, limits: Limits) -> Iterable[object]:
    if _crowded(text, limits) and (opening := _BATCH_OPENING.match(text)):
        return _items_one_by_one(text, opening.end(), limits)
    value = _parse(text, limits)
    items = value.get("messages") if isinstance(value, dict) else None
    validate(Batch, value | {"messages": []} if isinstance(value, dict) and isinstance(items, list) else value, limits)
    if len(cast(list[object], items)) > limits.max_batch:
        raise _too_many_messages(limits)
    return cast(list[object], items)


def _items_one_by_one(text: str, start: int, limits: Limits) -> Iterator[object]:
    """Each is parsed from a slice, so that no one item can hold the event loop either."""
    for index in range(limits.max_batch):
        item, length = _leading_value(text, start, limits, ("messages", index))
        yield item
        if _BATCH_CLOSING.fullmatch(text, start + length):
            return
        if not (comma := _COMMA.match(text, start + length)):
            raise _not_json(f'has something other than a comma or "]}}" after messages[{index}]')
        start = comma.end()
    raise _too_many_messages(limits)


def _leading_value(text: str, start: int, limits: Limits, at: Location) -> tuple[object, int]:
    size = _FIRST_SLICE
    while True:
        piece = text[start : start + size]
        _refuse_crowded(piece, limits, at)
        with suppress(ValueError, RecursionError):
            return _DECODER.raw_decode(piece)
        if len(piece) < size:
            raise _not_json(f"is not JSON in {field_path(at)}")
        size += size // 2


def _crowded(text: str, limits: Limits) -> bool:
    """Whether it may hold far more values than one message can. Parsing millions in one go takes seconds."""
    most = _VALUES_AT_ONCE + limits.max_text + limits.max_url + limits.max_metadata + limits.max_mentions
    return len(text) > most and sum(map(text.count, ",[{")) > most


def _refuse_crowded(text: str, limits: Limits, at: Location) -> None:
    if _crowded(text, limits):
        try:
            with suppress(ValueError):
                _DECODER.decode(text[:_FIRST_SLICE])
        except RecursionError:
            raise _not_json("is nested too deeply") from None
        allowed = f"{limits.max_text:,} characters of text, {limits.max_mentions:,} mentions"
        detail = f"it is far over a message's limits of {allowed} and {limits.max_metadata:,} bytes of metadata"
        raise ApiError(422, "too_large", detail, at=at)


def _too_many_messages(limits: Limits) -> ApiError:
    detail = f"it is over the limit of {limits.max_batch:,} messages; send several batches"
    return ApiError(422, "too_large", detail, at=("messages",))


def _not_json(fault: str) -> ApiError:
    return ApiError(422, "invalid_json", f"the body {fault}; send one JSON object in UTF-8")

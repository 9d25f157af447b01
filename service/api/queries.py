"""Query parameters that several routes share, and the header that names those which a route does not know."""

from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Query
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute, APIWebSocketRoute
from pydantic import AfterValidator, BeforeValidator
from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...schema import parse_span, parse_time

IGNORED = "Unbraid-Ignored"
_MOST_IGNORED, _LONGEST_IGNORED = 16, 64
_FORMS = "RFC 3339, Unix seconds, a date, or a span such as `7d`, which counts back from now"

_NoneIfEmpty = AfterValidator(lambda given: given or None)

After = Annotated[str | None, Query(max_length=2048, description="The `next` of the page before."), _NoneIfEmpty]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items in the answer.")]
Order = Annotated[Literal["asc", "desc"], Query(description="`asc` is oldest first.")]
Prefix = Annotated[str, Query(max_length=256, description="Only channels whose names start with this.")]
Wait = Annotated[bool, Query(description="Wait for the assignment.")]
OptionalName = Annotated[str | None, Query(max_length=256), _NoneIfEmpty]


def _read_with(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda given: parse(given) if given else None, json_schema_input_type=str | None)


Since = Annotated[datetime | None, Query(description=f"From then on: {_FORMS}."), _read_with(parse_time)]
Until = Annotated[
    datetime | None,
    Query(description=f"Up to then: {_FORMS}. A date includes its whole day."),
    _read_with(partial(parse_time, end_of_day=True)),
]
Written = Annotated[
    str | None,
    Query(description="RFC 3339, Unix seconds, a date, or a span such as `7d`."),
    _read_with(lambda given: parse_time(given) and given),
]
QuietFor = Annotated[
    timedelta | None,
    Query(description="Only threads with no message for this long: a span such as `15m`, or seconds."),
    _read_with(parse_span),
]


class NameIgnored:
    """Without this, a misspelt filter would seem to have worked."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if not scope.get("query_string"):
            return self.app(scope, receive, send)

        async def naming_ignored(message: Message) -> None:
            if message["type"] in ("http.response.start", "websocket.accept") and (names := _ignored(scope)):
                message["headers"] = [*message.get("headers", ()), (IGNORED.lower().encode(), names.encode())]
            await send(message)

        return self.app(scope, receive, naming_ignored)


def _ignored(scope: Scope) -> str:
    if not isinstance(route := scope.get("route"), APIRoute | APIWebSocketRoute):
        return ""
    read_by_hand = (getattr(route, "openapi_extra", None) or {}).get("parameters", ())
    known = _declared(route.dependant) | {each["name"] for each in read_by_hand if each["in"] == "query"}
    unknown = [name for name in QueryParams(scope["query_string"]) if name and name not in known]
    return ", ".join(quote(name, safe="")[:_LONGEST_IGNORED] for name in unknown[:_MOST_IGNORED])


def _declared(dependant: Dependant) -> set[str]:
    return {field.alias for field in dependant.query_params}.union(*map(_declared, dependant.dependencies))

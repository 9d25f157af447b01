"""Every error becomes `application/problem+json` (RFC 9457) here."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response

from ...schema import Problem, UnbraidError
from ...schema.errors import field_path
from ...threads.pages import CursorError
from ..store.errors import StoreError, bad_cursor

MEDIA_TYPE = "application/problem+json"
Location = tuple[int | str, ...]

_LONGEST_NAME = 80
_ABOUT_THE_HOSTS = ("redis_unavailable", "replica_unavailable", "store_misconfigured")
"""Their details may name an address or a path, which is no business of a key with a prefix."""
_REWORDED = {
    "missing": ("missing_field", "this field is required"),
    "extra_forbidden": ("unknown_field", "there is no such field; remove it, or put it in `metadata`"),
    "model_type": ("invalid_field", "must be a JSON object"),
    "string_unicode": ("invalid_field", "it holds a lone surrogate; send whole Unicode characters"),
}


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


class ApiError(UnbraidError):
    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        *,
        at: Location = (),
        headers: Mapping[str, str] | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        field = _printable(field_path(tuple(part[:_LONGEST_NAME] if isinstance(part, str) else part for part in at)))
        super().__init__(f"{field}: {detail}" if field else detail)
        self.headers = headers
        self.at = at
        self.problem = Problem(
            title=HTTPStatus(status).phrase,
            status=status,
            code=code,
            detail=_printable(str(self)),
            field=field or None,
            index=at[1] if len(at) > 1 and at[0] == "messages" and isinstance(at[1], int) else None,
            columns=None if columns is None else list(map(_printable, columns)),
        )

    def response(self) -> Response:
        return Response(self.problem.model_dump_json(exclude_none=True), self.problem.status, self.headers, MEDIA_TYPE)


EXPECTED = (ApiError, StoreError, CursorError, RequestValidationError, WebSocketRequestValidationError, HTTPException)
"""Anything else is a fault of the service: it is logged, and gets 500."""


def invalid_field(fault: Mapping[str, Any], within: Location = ()) -> ApiError:
    """From one of pydantic's faults."""
    code, reason = _REWORDED.get(fault["type"], ("invalid_field", fault["msg"].removeprefix("Value error, ")))
    return ApiError(422, code, reason, at=(*within, *fault["loc"]) or ("body",))


def invalid_parameter(fault: Mapping[str, Any]) -> ApiError:
    at = tuple(part for part in fault["loc"] if part not in ("path", "query"))
    return ApiError(422, "invalid_parameter", fault["msg"].removeprefix("Value error, "), at=at)


def from_store(error: StoreError, *, batch: bool = False) -> ApiError:
    at: Location = ("messages", error.index) if batch and error.index is not None else ()
    headers = {"Retry-After": str(error.retry_after)} if error.retry_after else None
    return ApiError(error.status, error.code, str(error), at=at, headers=headers)


def _from_router(connection: HTTPConnection, error: HTTPException) -> ApiError:
    if error.status_code == 404:
        return ApiError(404, "no_such_route", "no such route; percent-encode names in paths, and see /docs")
    if error.status_code == 405:
        allowed = ", ".join(connection.app.state.methods_of(connection.scope["path"])) or "GET"
        return ApiError(405, "method_not_allowed", f"this route takes {allowed}", headers={"Allow": allowed})
    return ApiError(error.status_code, "bad_request", error.detail, headers=error.headers)


def _translate(connection: HTTPConnection, error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case StoreError():
            return from_store(error)
        case CursorError():
            return from_store(bad_cursor())
        case RequestValidationError() | WebSocketRequestValidationError():
            return invalid_parameter(error.errors()[0])
        case HTTPException():
            return _from_router(connection, error)
    return ApiError(500, "internal_error", "a fault in the service; its log has the traceback")


async def answer(connection: HTTPConnection, error: Exception) -> Response:
    refusal = _translate(connection, error)
    if refusal.problem.code in _ABOUT_THE_HOSTS:
        grant = connection.app.state.gate.recognise(connection)
        if not (grant and grant.reaches_all):
            refusal.problem.detail = (
                "the service's store is not answering as it should; try again, or tell its operator"
            )
    return refusal.response()


def install(app: FastAPI) -> None:
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, answer)

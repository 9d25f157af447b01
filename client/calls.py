"""A request as data, and the descriptors that turn one description of it into a blocking and an async method."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import wraps
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload
from urllib.parse import quote, urlencode

import httpx
from pydantic import BaseModel, ValidationError

from ..schema import UnbraidError
from .errors import ServiceError, refusal

if TYPE_CHECKING:
    from . import AsyncClient, Client

P = ParamSpec("P")
T = TypeVar("T")
Body = TypeVar("Body", bound=BaseModel)
_PAGE = 500


def path(*segments: str | int) -> str:
    """Names percent-encoded. One that a URL would drop is refused: `DELETE messages/..` would erase the channel."""
    for segment in segments:
        if segment in ("", ".", ".."):
            raise UnbraidError(f'"{segment}" cannot be a name or an id: it cannot stand in a URL path')
    try:
        return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)
    except UnicodeEncodeError:
        raise UnbraidError("a name or an id holds a lone surrogate; use whole Unicode characters") from None


def target(where: str, query: Mapping[str, object]) -> str:
    """The path with its query. `None` leaves a parameter out, and a list repeats it."""
    given = [
        (name, _as_text(each))
        for name, value in query.items()
        for each in (value if isinstance(value, list) else [value])
        if each is not None
    ]
    return f"{where}?{urlencode(given, quote_via=quote)}" if given else where


def _as_text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return str(value).lower() if isinstance(value, bool) else str(value)


def read_as(body: type[Body]) -> Callable[[bytes], Body]:
    return body.model_validate_json


@dataclass(frozen=True)
class ApiRequest(Generic[T]):
    method: str
    path: str
    read: Callable[[bytes], T]
    query: Mapping[str, object] = field(default_factory=dict)
    content: bytes | None = None
    content_type: str = "application/json"
    slow: bool = False
    """Its answer takes as long as its input is large, so no timeout applies."""
    removes: bool = False
    """A 404 on a later try means that an earlier one worked, and only its answer was lost."""

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        return http.build_request(
            self.method,
            target(self.path, self.query),
            content=self.content,
            headers={} if self.content is None else {"content-type": self.content_type},
            timeout=httpx.Timeout(None, connect=http.timeout.connect) if self.slow else http.timeout,
        )

    def result(self, response: httpx.Response, repeated: bool) -> T:
        erased = repeated and self.removes and response.status_code == 404
        if not response.is_success and not erased:
            raise refusal(response.status_code, response.headers, response.content)
        if self.method == "GET" and (ignored := response.headers.get("unbraid-ignored")):
            raise UnbraidError(f"the service would ignore these arguments, so check their names: {ignored}")
        try:
            return self.read(response.content)
        except ValidationError as error:
            detail = "the answer is not one that unbraid gives; check the address"
            raise ServiceError(response.status_code, "unexpected_answer", detail) from error


@dataclass(frozen=True)
class Pages(Generic[T]):
    """Every item of a paged route."""

    call: ApiRequest[Any]
    items: Callable[[Any], Sequence[T]]

    def after(self, page: Any) -> ApiRequest[Any] | None:
        return None if page.next is None else replace(self.call, query={**self.call.query, "after": page.next})


def _bind(describe: Callable[..., Any], client: Any, perform: str) -> Any:
    @wraps(describe)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, perform)(describe(self, *args, **kwargs))

    return method if client is None else MethodType(method, client)


class route(Generic[P, T]):
    """Makes a method that describes an `ApiRequest` perform it."""

    def __init__(self, describe: Callable[Concatenate[Any, P], ApiRequest[T]]) -> None:
        self.describe = describe

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    def __get__(self, client: object, owner: type) -> Any:
        return _bind(self.describe, client, "_send")


class listing(Generic[P, T]):
    """The twin of a paged route that iterates over the items of every page. Its `limit` is the size of a page."""

    def __init__(self, paged: route[P, Body], items: Callable[[Body], Sequence[T]]) -> None:
        @wraps(paged.describe)
        def describe(*args: Any, **kwargs: Any) -> Pages[T]:
            call = paged.describe(*args, **kwargs)
            return Pages(replace(call, query={**call.query, "limit": call.query.get("limit") or _PAGE}), items)

        describe.__doc__ = f"Every item of `{paged.describe.__name__}`, fetched page by page."
        self.describe = describe

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[P, AsyncIterator[T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    def __get__(self, client: object, owner: type) -> Any:
        return _bind(self.describe, client, "_walk")

"""The OpenAPI document: what FastAPI derives, with the bodies, errors, limits and keys that it cannot see."""

from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ...schema import Event, MarkChange, Message, Problem
from ..settings import Settings
from .bodies import Batch, Correction, Edit, ThreadChange
from .problems import MEDIA_TYPE

DESCRIPTION = """
Post each chat message as it arrives, and get back its parent and its thread.
A channel exists once it is posted to. Names and ids may be any Unicode: percent-encode them in paths.

**Feeds.** `WS /channels/{channel}/feed?after=&thread=&questions=` sends a channel's events as JSON frames (see the
`Event` schema), and `after=<cursor>` resumes with nothing missed or repeated. `WS /feed?prefix=` sends the live
events of many channels.

**Errors** are `application/problem+json`, with a stable `code`.
A query parameter that a route does not know is ignored, and named in an `Unbraid-Ignored` header.
Ignore response fields, frame types and `source` values that you do not know.
"""

_REFERENCE = "#/components/schemas/{model}"
_MEANINGS = {
    401: "The API key is missing or unknown.",
    403: "The key does not reach this, or the Host or Origin is not allowed.",
    404: "No such channel, message or thread.",
    408: "The upload stalled.",
    409: "The id is another message's, the target is deleted or merged away, or a review met a settled link.",
    413: "The body is too large.",
    422: "A field or parameter is wrong, and `detail` names it. Nothing was stored.",
    429: "Too many requests, or too many waiting messages. Nothing was stored.",
    503: "Redis or a worker is away. A write may have been stored; a retry with the same id is safe.",
    507: "Redis is full. Deleting still works.",
}
_OPEN_PATHS = ("/healthz", "/readyz")


def json_body(model: type[BaseModel], example: object) -> dict[str, Any]:
    """For a route that reads its own body, after the key and the size have been checked."""
    content = {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}, "example": example}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def parameters(model: type[BaseModel]) -> dict[str, Any]:
    """For a route that reads its own parameters. The model's required fields are those in the path."""
    schema = model.model_json_schema()
    listed = []
    for name, field in schema["properties"].items():
        required = name in schema["required"]
        place = {"name": name, "in": "path" if required else "query", "required": required}
        listed.append(place | {"description": field["description"], "schema": field})
    return {"parameters": listed}


def _problem(status: int) -> dict[str, Any]:
    response: dict[str, Any] = {
        "description": _MEANINGS[status],
        "content": {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}},
    }
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        response["headers"] = {"Retry-After": {"required": True, "schema": {"type": "integer"}}}
    return response


def _statuses(path: str, method: str, operation: dict[str, Any]) -> list[int]:
    if path in _OPEN_PATHS:
        return [403, 503] if path == "/readyz" else [403]
    applies = {
        404: any(each["name"] == "channel" for each in operation.get("parameters", ())),
        408: path == "/imports",
        409: method in ("post", "put", "patch"),
        413: "requestBody" in operation,
        422: "parameters" in operation,
        507: method in ("post", "put", "patch"),
    }
    return [status for status in _MEANINGS if applies.get(status, True)]


def _add_schemas(schemas: dict[str, Any], settings: Settings) -> None:
    models = (Message, Batch, Correction, Edit, ThreadChange, MarkChange, Problem, Event)
    _, found = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)
    schemas |= found["$defs"] | schemas
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    fields = schemas["Message"]["properties"]
    fields["text"]["maxLength"] = schemas["Edit"]["properties"]["text"]["maxLength"] = settings.max_text
    fields["url"]["anyOf"][0]["maxLength"] = settings.max_url
    fields["mentions"]["maxItems"] = settings.max_mentions
    fields["metadata"]["description"] += (
        f" At most {settings.max_metadata:,} bytes of JSON, and {settings.max_metadata_depth} levels."
    )
    schemas["Batch"]["properties"]["messages"]["maxItems"] = settings.max_batch


def complete(spec: dict[str, Any], settings: Settings) -> dict[str, Any]:
    _add_schemas(spec["components"]["schemas"], settings)
    if settings.api_key:
        spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            operation["responses"] |= {str(status): _problem(status) for status in _statuses(path, method, operation)}
            if settings.api_key:
                operation["security"] = [{"key": []}, {}] if path in _OPEN_PATHS else [{"key": []}]
    return spec

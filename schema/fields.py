"""The scalar types that messages are made of."""

import json
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, Strict

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST_SECONDS = -6e10
_LATEST_SECONDS = 1e11  # the year 5138 in seconds, 1973 in milliseconds
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")
_DATE_AND_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ][0-9]{2}:[0-9]{2}")


def _whole_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"character {error.start} is a lone surrogate; send whole Unicode characters") from None
    return text


def _path_segment(name: str) -> str:
    if name in (".", ".."):
        raise ValueError(f'"{name}" cannot stand in a URL path; choose another name')
    return name


def _integer_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _from_seconds(seconds: float) -> datetime:
    if seconds >= _LATEST_SECONDS:
        raise ValueError("this looks like milliseconds; send Unix seconds or RFC 3339")
    return _EPOCH + timedelta(seconds=seconds)


def parse_timestamp(value: object) -> datetime:
    """RFC 3339 or Unix seconds, as UTC. No zone means UTC."""
    moment = value
    try:
        if isinstance(value, str) and _DATE_AND_TIME.match(value):
            moment = datetime.fromisoformat(value.upper())
        if isinstance(moment, datetime):
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        pass
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        moment = float(value)
    if isinstance(moment, int | float) and not isinstance(moment, bool) and moment > _EARLIEST_SECONDS:
        return _from_seconds(moment)
    shown = json.dumps(value[:40]) if isinstance(value, str) else "this value"
    raise ValueError(f"{shown} is not RFC 3339 or Unix seconds")


Text = Annotated[str, Strict(), AfterValidator(_whole_unicode)]
Name = Annotated[str, Strict(), Field(min_length=1, max_length=256)]
"""To count its characters, pydantic decodes it, and so refuses a lone surrogate itself."""
ChannelName = Annotated[Name, AfterValidator(_path_segment)]
Id = Annotated[ChannelName, BeforeValidator(_integer_as_text, json_schema_input_type=ChannelName | int)]
_Seconds = Annotated[float, Field(gt=_EARLIEST_SECONDS, lt=_LATEST_SECONDS)]
Timestamp = Annotated[datetime, BeforeValidator(parse_timestamp, json_schema_input_type=datetime | _Seconds)]

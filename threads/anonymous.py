"""Takes the people out of a finished result: a digest, a page of questions, or anything else made of messages."""

import asyncio
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from ..formats.anonymize.anonymizer import Anonymizer
from ..schema import Helper, Period, StoredMessage, Thread
from .questions.source import QuestionSource

ResultT = TypeVar("ResultT", bound=BaseModel)

_TEXTS = ("title", "full_text", "answer_text")
_IDS = ("answer_id", "merged_into")
_LISTS_OF_IDS = ("answer_ids", "line_ids", "answer_line_ids")


async def anonymizer_for(sources: Sequence[QuestionSource]) -> Anonymizer:
    """A name may turn up in any text, so it learns from every message."""
    anonymizer = Anonymizer()
    for source in sources:
        async for messages in source.scan(Period()):
            await asyncio.to_thread(anonymizer.learn, messages)  # long texts would hold up the service's other requests
    return anonymizer


def anonymous(result: ResultT, anonymizer: Anonymizer) -> ResultT:
    """A copy. Beside messages and threads, it knows the fields `channel` and `title` of any model."""
    changes: dict[str, Any] = {}
    for name, value in result:
        if isinstance(value, BaseModel):
            changes[name] = anonymous(value, anonymizer)
        elif value and isinstance(value, list) and isinstance(value[0], BaseModel):
            changes[name] = [anonymous(each, anonymizer) for each in value]
        elif value and name in _TEXTS:
            changes[name] = anonymizer.text(_without_cut_words(value) if name == "title" else value)
        elif name in _IDS:
            changes[name] = anonymizer.message_id(value)
        elif name in _LISTS_OF_IDS:
            changes[name] = list(map(anonymizer.message_id, value))
        elif value and name == "channel":
            changes[name] = anonymizer.channel(value)
    if isinstance(result, StoredMessage):
        hidden = anonymizer.message(result)
        changes |= {name: getattr(hidden, name) for name in StoredMessage.model_fields}
    elif isinstance(result, Thread):
        people = list(map(anonymizer.name, result.participants))
        changes |= {"id": anonymizer.message_id(result.id), "participants": people, "url": None}
    elif isinstance(result, Helper):
        changes["author"] = anonymizer.name(result.author)
    return result.model_copy(update=changes)


def _without_cut_words(title: str) -> str:
    """Where a title was cut, its end may be half of a name, an address or a number, which would not be recognised."""
    if not title.endswith("…"):
        return title
    words = title.split(" ")
    kept = " ".join(words[:-1]) if len(words) > 1 else title[:-20]
    return kept.rstrip("0123456789+()-./ ") + "…"

"""A request for help, and what became of it."""

from typing import Literal

from pydantic import Field

from .message import StoredMessage

Outcome = Literal["solved", "answered", "replied", "ignored", "dropped"]
JudgedBy = Literal["model", "review", "correction"]


class Question(StoredMessage):
    """The message that states a request, wherever in its thread it stands."""

    outcome: Outcome
    answer_ids: list[str] = Field(description="Up to three, best first. Empty where none is sure enough to show.")
    title: str = Field(description="The need in one line, in the asker's words.")
    judged_by: JudgedBy

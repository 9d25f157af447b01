"""A request for help, and what became of it."""

from typing import Literal, get_args

from pydantic import Field

from .mark import Outcome
from .message import StoredMessage

JudgedBy = Literal["model", "review", "correction"]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


class Question(StoredMessage):
    """The message that states a request, wherever in its thread it stands."""

    outcome: Outcome
    answer_ids: list[str] = Field(description="Up to three, best first. Empty where none is sure enough to show.")
    title: str = Field(description="The need in one line, in the asker's words.")
    judged_by: JudgedBy
    line_ids: list[str] = Field(default_factory=list, description="The asker's lines that state it, its own included.")
    full_text: str = Field(default="", description="The text of those lines.")
    answer: StoredMessage | None = Field(default=None, description="The first of `answer_ids`.")
    answer_line_ids: list[str] = Field(default_factory=list, description="That, and its writer's lines around it.")
    answer_text: str | None = Field(default=None, description="The text of those lines.")
    confirmation: StoredMessage | None = Field(default=None, description="The asker's word that it worked.")
    first_reply: StoredMessage | None = Field(default=None, description="Where another person took it up.")


class NoQuestion(StoredMessage):
    """What a mark leaves of a message that asks nothing."""

    outcome: None = None

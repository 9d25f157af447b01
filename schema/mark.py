"""What a person or a reviewer says of a question, over the model."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, model_validator

from .fields import Id, Text

Outcome = Literal["solved", "answered", "replied", "ignored", "dropped"]
MarkSource = Literal["correction", "review"]

_AnswerIds = Annotated[list[Id], Field(max_length=3)]
_Title = Annotated[Text, Field(max_length=256)]


class Mark(BaseModel):
    """Kept with the message that it is about. A field that is `null` is left to the model."""

    model_config = ConfigDict(extra="forbid")

    source: MarkSource = Field(default="correction", description="A `correction` is a person's.")
    question: StrictBool = True
    outcome: Outcome | None = None
    answer_ids: _AnswerIds | None = None
    title: _Title | None = None
    reopened_after: Id | None = Field(default=None, description="Replies up to this message do not count.")

    @property
    def cited_ids(self) -> list[str]:
        """The other messages that it names."""
        return [*(self.answer_ids or ()), *filter(None, [self.reopened_after])]

    def renamed(self, new_id: Callable[[str], str | None]) -> Self:
        answer_ids = self.answer_ids and [new for old in self.answer_ids if (new := new_id(old))]
        reopened_after = self.reopened_after and new_id(self.reopened_after)
        return self.model_copy(update={"answer_ids": answer_ids, "reopened_after": reopened_after})


class MarkChange(BaseModel):
    """What is left out stays as it was. Any message that is given a mark becomes a question."""

    model_config = ConfigDict(extra="forbid")

    outcome: Outcome | None = Field(default=None, description="`null` says that it is no question.")
    answer_ids: _AnswerIds | None = Field(default=None, description="Best first. Empty says that none is an answer.")
    title: _Title | None = Field(default=None, description="An empty title restores the model's.")
    question: StrictBool | None = Field(default=None, description="`true` leaves the rest to the model.")
    reopen: StrictBool = Field(default=False, description="It is `ignored` until somebody replies again.")
    source: MarkSource = Field(default="correction", description="A `review` gets 409 where a person has marked it.")

    @model_validator(mode="before")
    @classmethod
    def _null_is_no_question(cls, given: Any) -> Any:
        return {"question": False} | given if isinstance(given, dict) and given.get("outcome", "") is None else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.model_dump(exclude_defaults=True, exclude={"source"}):
            raise ValueError("it changes nothing; set outcome, answer_ids, title, question or reopen")
        if self.question is False and (self.outcome or self.answer_ids or self.title or self.reopen):
            raise ValueError("what is no question has no outcome, answer or title; leave those out")
        if self.reopen and (self.outcome or self.answer_ids):
            raise ValueError("a reopened question has no outcome or answer yet; leave those out")
        if self.answer_ids and self.outcome not in (None, "solved", "answered"):
            raise ValueError(f"a question that is {self.outcome} has no answer; leave out outcome or answer_ids")
        return self

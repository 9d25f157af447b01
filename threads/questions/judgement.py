"""What is known of one question."""

from dataclasses import dataclass

from ...schema import JudgedBy, Outcome


@dataclass(frozen=True, slots=True)
class Judgement:
    """All of its messages are in the question's own thread, or among the `NEAR` that follow one of that thread's."""

    id: str
    """The message that states the need."""
    thread_id: str
    outcome: Outcome
    title: str
    line_ids: tuple[str, ...] = ()
    """The asker's lines that state it, in order, `id` among them."""
    answer_ids: tuple[str, ...] = ()
    """Best first. Empty where no answer is sure enough to show, whatever the outcome."""
    confirmation_id: str | None = None
    """The asker's line that says it worked."""
    reply_id: str | None = None
    """The first line by which another person took it up."""
    judged_by: JudgedBy = "model"

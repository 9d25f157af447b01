"""`solved`: a person's word on which answer worked."""

from collections.abc import Sequence

from ..schema import Question, StoredMessage
from .adapter import CommandRequest
from .events import relay_of
from .quoting import heading
from .view import Rooms, View

LOOK_BACK = 200
"""How many of a channel's latest questions, and of a thread's latest messages, are looked at."""
UNKNOWN = "I cannot tell which question you mean. Say solved in reply to its answer."
NOT_ALLOWED = "Only the asker, or someone who helped, can say that a question is solved."


async def mark_solved(
    rooms: Rooms, view: View, request: CommandRequest, target: StoredMessage | None, names: Sequence[str]
) -> str:
    """Says what was done. `target` is what the request replies to, and `names` those of the answer's writer."""
    client, channel, person = rooms.client, rooms.channels[request.room], request.message.person
    question = await _meant(rooms, view, request, target)
    if question is None:
        return UNKNOWN
    thread = await client.thread(channel, question.thread_id or question.id, order="desc", limit=LOOK_BACK)
    later = [each for each in thread.messages if each.seq > question.seq and each.id != request.message.id]
    replies = [each for each in later if each.is_speech and not each.bot]
    if person not in (question.person, *(each.person for each in replies)) and not await _is_helper(rooms, request):
        return NOT_ALLOWED
    if names:
        answers = [each for each in replies if each.person in names or each.author in names]
        if not answers:
            return "I see no reply by that person to the question. Say solved in reply to its answer."
    else:
        # "Any luck?" is often answered with the same word.
        answers = [each for each in replies if each.id == request.message.reply_to and not each.text.endswith("?")]
    if answers:
        best = next((each for each in answers if names and each.id in question.answer_ids), answers[0])
        await client.mark_question(channel, question.id, outcome="solved", answer_ids=[best.id])
    else:
        await client.mark_question(channel, question.id, outcome="solved")
    # A bridge's user is answered in public.
    return "Marked as solved." if relay_of(request.message) else f"Marked as solved: {heading(question.title)}"


async def _meant(rooms: Rooms, view: View, request: CommandRequest, target: StoredMessage | None) -> Question | None:
    """A question in the target's thread, or with no target, the person's own latest."""
    channel, message = rooms.channels[request.room], request.message
    if target is None:
        page = await rooms.client.questions(channel, open=False, limit=LOOK_BACK)
        own = (each for each in view.questions(page.messages) if each.person == message.person)
        return None if message.reply_to or message.in_thread else next(own, None)
    thread = await rooms.client.thread(channel, target.thread_id or target.id, limit=1)
    until = target.timestamp if message.reply_to else None
    found = view.questions((await rooms.client.questions(channel, open=False, thread=thread.id, until=until)).messages)
    if not found and thread.messages[0].person == message.person:  # the model took it for no question
        first = thread.messages[0]
        found = view.questions(
            [Question(**vars(first), outcome="ignored", answer_ids=[], title=first.text, judged_by="model")]
        )
    return max(found, key=lambda each: (each.person == message.person, target.id in each.answer_ids), default=None)


async def _is_helper(rooms: Rooms, request: CommandRequest) -> bool:
    helpers = rooms.adapter.helpers
    return bool(helpers and not relay_of(request.message) and await rooms.adapter.readable(request, [helpers]))

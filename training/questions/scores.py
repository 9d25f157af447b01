"""How well judged questions match the labelled requests."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ...schema import StoredMessage
from ...threads.questions.judgement import Judgement
from ...threads.questions.model import QuestionModel
from ...threads.questions.records import records_of
from ...threads.questions.titles import best_options
from ..evaluation.metrics import Counts
from .labels import Request, RequestLog, good_titles, titled

_SLACK = 2
"""A question matches a request by the same author that has a line within this many."""

Match = tuple[Judgement | None, Request | None]


def as_marked(model: QuestionModel, messages: Sequence[StoredMessage]) -> list[Judgement]:
    """The questions as users are shown them: the model's, overruled by marks."""
    ids = {message.seq: message.id for message in messages}
    return [
        Judgement(each.id, each.thread_id, each.outcome, each.title, answer_ids=tuple(ids[seq] for seq in each.answers))
        for each in records_of(model.judge(messages), messages, ids, {}, {})
    ]


def matches(labelled: RequestLog, judged: Iterable[Judgement]) -> Iterator[Match]:
    """Each request and each question once, with its match if it has one. Messages' ids are their lines."""
    messages, left = labelled.log.messages, list(labelled.requests)
    for question in judged:
        line = int(question.id)
        near = [
            (distance, index)
            for index, request in enumerate(left)
            if messages[request.lines[0]].author == messages[line].author
            and (distance := min(abs(own - line) for own in request.lines)) <= _SLACK
        ]
        request = left.pop(min(near)[1]) if near else None
        if (min(request.lines) if request else line) in labelled.scored:
            yield question, request
    yield from ((None, request) for request in left if min(request.lines) in labelled.scored)


def score(logs: Sequence[RequestLog], judged: Sequence[Iterable[Judgement]]) -> dict[str, Counts]:
    pairs = [pair for log, own in zip(logs, judged, strict=True) for pair in matches(log, own)]

    def count(outcomes: Collection[str] = ()) -> Counts:
        said = [[bool(each and (not outcomes or each.outcome in outcomes)) for each in pair] for pair in pairs]
        return Counts(sum(gold for _, gold in said), sum(ours for ours, _ in said), sum(map(all, said)))

    shown = [(int(question.answer_ids[0]), request) for question, request in pairs if question and question.answer_ids]
    right = sum(bool(request and answer in request.answers) for answer, request in shown)
    return {
        "request": count(),
        "ignored": count({"ignored"}),
        "waiting": count({"ignored", "replied"}),
        "solved": count({"solved"}),
        "answer": Counts(sum(bool(request and request.answers) for _, request in pairs), len(shown), right),
    }


def titles_right(model: QuestionModel, logs: Sequence[RequestLog], stored: Sequence[Sequence[StoredMessage]]) -> str:
    """Of the labelled requests that have several sentences to choose from."""
    requests = [each for log, own in zip(logs, stored, strict=True) for each in titled(log.requests, own)]
    chosen = best_options(requests, model.networks) if requests else []
    right = sum(option in good_titles(own) for own, option in zip(requests, chosen, strict=True))
    first = sum(0 in good_titles(own) for own in requests)
    return f"Titles: {right} of {len(requests)} are among those labelled good. The first sentence is in {first}."


def by_corpus(logs: Sequence[RequestLog], judged: Sequence[Sequence[Judgement]]) -> dict[str, dict[str, Counts]]:
    rows = {}
    for corpus in dict.fromkeys(each.log.corpus for each in logs):
        own = [index for index, each in enumerate(logs) if each.log.corpus == corpus]
        rows[corpus] = score([logs[index] for index in own], [judged[index] for index in own])
    return rows | {"all": score(logs, judged)}


def table(rows: Mapping[str, Mapping[str, Counts]]) -> list[str]:
    """As Markdown."""
    lines = [
        "| | requests | request F1 | ignored F1 | waiting F1 | solved F1 | answer precision | answer recall |",
        "|---" * 8 + "|",
    ]
    for name, own in rows.items():
        rates = [own[key].f1 for key in ("request", "ignored", "waiting", "solved")]
        cells = (f"{rate:.1f}" for rate in (*rates, own["answer"].precision, own["answer"].recall))
        lines.append(f"| {name} | {own['request'].gold} | {' | '.join(cells)} |")
    return lines

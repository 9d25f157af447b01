"""The message, thread and event types."""

from .answers import (
    ChannelOrigin,
    Erased,
    Imported,
    ImportedChannel,
    Origins,
    Problem,
    Status,
    StoredBatch,
    WorkerStatus,
)
from .digest import ActivityBucket, Digest, DigestThread, Helper
from .errors import UnbraidError
from .event import Event
from .mark import Mark, MarkChange, MarkSource, Outcome
from .message import DOUBTFUL, Alternative, Assignment, Kind, Message, Notice, StoredMessage
from .pages import Channel, ChannelPage, MessagePage, QuestionPage, ThreadPage
from .period import Period, ResolvedPeriod, TimeError, When, parse_span, parse_time
from .question import OUTCOMES, JudgedBy, NoQuestion, Question
from .retrieval import (
    CLOSE_SCORE,
    HINT_SCORE,
    NEAREST,
    Context,
    ContextPart,
    Faq,
    FaqEntry,
    RelatedAnswer,
    SimilarThread,
    SimilarThreads,
)
from .thread import Thread, ThreadDetail

__all__ = [
    "CLOSE_SCORE",
    "DOUBTFUL",
    "HINT_SCORE",
    "NEAREST",
    "OUTCOMES",
    "ActivityBucket",
    "Alternative",
    "Assignment",
    "Channel",
    "ChannelOrigin",
    "ChannelPage",
    "Context",
    "ContextPart",
    "Digest",
    "DigestThread",
    "Erased",
    "Event",
    "Faq",
    "FaqEntry",
    "Helper",
    "Imported",
    "ImportedChannel",
    "JudgedBy",
    "Kind",
    "Mark",
    "MarkChange",
    "MarkSource",
    "Message",
    "MessagePage",
    "NoQuestion",
    "Notice",
    "Origins",
    "Outcome",
    "Period",
    "Problem",
    "Question",
    "QuestionPage",
    "RelatedAnswer",
    "ResolvedPeriod",
    "SimilarThread",
    "SimilarThreads",
    "Status",
    "StoredBatch",
    "StoredMessage",
    "Thread",
    "ThreadDetail",
    "ThreadPage",
    "TimeError",
    "UnbraidError",
    "When",
    "WorkerStatus",
    "parse_span",
    "parse_time",
]

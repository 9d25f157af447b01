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
from .message import DOUBTFUL, Alternative, Assignment, Kind, Message, Notice, StoredMessage
from .pages import Channel, ChannelPage, Context, MessagePage, SimilarThreads, ThreadPage
from .period import Period, TimeError, When, parse_span, parse_time
from .question import JudgedBy, Outcome, Question
from .thread import SimilarThread, Thread, ThreadDetail

__all__ = [
    "DOUBTFUL",
    "ActivityBucket",
    "Alternative",
    "Assignment",
    "Channel",
    "ChannelOrigin",
    "ChannelPage",
    "Context",
    "Digest",
    "DigestThread",
    "Erased",
    "Event",
    "Helper",
    "Imported",
    "ImportedChannel",
    "JudgedBy",
    "Kind",
    "Message",
    "MessagePage",
    "Notice",
    "Origins",
    "Outcome",
    "Period",
    "Problem",
    "Question",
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

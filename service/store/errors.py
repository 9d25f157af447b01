"""What the store refuses, and why. Each error has a stable `code` and the HTTP status that suits it."""

from ...schema import UnbraidError


class StoreError(UnbraidError):
    status = 503
    code = "store_error"
    retry_after: int | None = None

    def __init__(self, detail: str, code: str | None = None, index: int | None = None) -> None:
        super().__init__(detail)
        self.code = code or self.code
        self.index = index
        """The place in its batch of the message at fault."""


class NotFoundError(StoreError):
    """`channel_not_found`, `message_not_found` or `thread_not_found`."""

    status, code = 404, "not_found"


class ConflictError(StoreError):
    """`id_conflict`, `message_deleted` for an edit of a tombstone, `thread_merged`, or why a reviewer may not move."""

    status, code = 409, "id_conflict"


class InvalidError(StoreError):
    """`invalid_cursor`, `unknown_parent`, `invalid_parent` or `unknown_answer`."""

    status, code = 422, "invalid"


class QueueFullError(StoreError):
    status, code, retry_after = 429, "queue_full", 1


class UnavailableError(StoreError):
    """`redis_unavailable`, `replica_unavailable` or `worker_unavailable`. The write may have happened."""

    status, code, retry_after = 503, "redis_unavailable", 1


class StoreFullError(StoreError):
    status, code = 507, "store_full"


class MisconfiguredError(StoreError):
    """No retry helps: a bad URL, a refused password, or data in a format that this release cannot read."""

    status, code, retry_after = 503, "store_misconfigured", 30


class TooSlowError(StoreError):
    """A feed's reader fell too far behind. It can resume from its last cursor."""

    code = "too_slow"


def no_channel() -> NotFoundError:
    return NotFoundError("no such channel; a channel exists once it is posted to", "channel_not_found")


def no_message() -> NotFoundError:
    return NotFoundError("no message in this channel has that id", "message_not_found")


def no_thread() -> NotFoundError:
    return NotFoundError("no such thread; a thread's id is that of the message that started it", "thread_not_found")


def bad_cursor() -> InvalidError:
    return InvalidError("after: this is not a cursor that the service gave; pass one back unchanged", "invalid_cursor")

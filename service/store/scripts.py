"""The Lua scripts. All but those that take in new text run on a full Redis, so that it can drain and be emptied."""

from importlib.resources import files

from .transport.script import Script

_FOLDER = files(__package__) / "lua"
_READS, _WHEN_FULL = "no-writes", "allow-oom"


def _load(name: str, flags: str = "") -> Script:
    return Script("".join((_FOLDER / f"{part}.lua").read_text("utf-8") for part in ("prelude", name)), flags)


POST = _load("post")
ENQUEUE = _load("enqueue")
STAGE = _load("stage")

ASK_JUDGING = _load("judging", _WHEN_FULL)
BARRIER = _load("barrier", _WHEN_FULL)
CLAIM = _load("claim", _WHEN_FULL)
COMMIT = _load("commit", _WHEN_FULL)
DELETE_CHANNEL = _load("delete_channel", _WHEN_FULL)
ENQUEUE_ERASURE = _load("enqueue", _WHEN_FULL)
HEARTBEAT = _load("heartbeat", _WHEN_FULL)
LEASE = _load("lease", _WHEN_FULL)
MARK_SLOW = _load("mark_slow", _WHEN_FULL)
NOTE_ORIGIN = _load("note_origin", _WHEN_FULL)
OPEN = _load("open", _WHEN_FULL)
REWRITING = _load("rewriting", _WHEN_FULL)
REWRITTEN = _load("rewritten", _WHEN_FULL)
SWAP = _load("swap", _WHEN_FULL)
UNSTAGE = _load("stage", _WHEN_FULL)

BACKLOG = _load("backlog", _READS)
CHANNELS = _load("channels", _READS)
EVENTS = _load("events", _READS)
FETCH = _load("fetch", _READS)
FIND = _load("find", _READS)
JUDGING = _load("judging", _READS)
LINKS = _load("links", _READS)
OUTCOME = _load("outcome", _READS)
PAGE = _load("page", _READS)
PARENTS = _load("parents", _READS)
READ = _load("read", _READS)
ROWS = _load("rows", _READS)
STALE = _load("stale", _READS)
SWEEP = _load("sweep", _READS)
THREAD = _load("thread", _READS)
THREADS = _load("threads", _READS)
VERSIONS = _load("versions", _READS)
WORKERS = _load("workers", _READS)

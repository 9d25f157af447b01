"""The size of one channel's model state, as Redis holds it, after many messages from many people."""

import random
from itertools import islice

from benchmarks.chat import Chat
from benchmarks.command import flags, heading, row
from unbraid.models import Engine
from unbraid.models.interface import Job
from unbraid.models.links import Links
from unbraid.schema import Message

_STEP = 100
_ADDRESSED = 0.5


def _recast(message: Message, authors: list[str], users: int, chance: random.Random) -> Message:
    """Real words from made-up people, half of them addressed to a recent speaker."""
    text = message.text
    if authors and chance.random() < _ADDRESSED:
        text = f"{chance.choice(authors[-50:])}: {text}"
    authors.append(f"user{len(authors) if len(authors) < users else chance.randrange(users)}")
    return message.model_copy(update={"author": authors[-1], "text": text})


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="messages")
    parser.add_argument("--users", type=int, default=10_000, help="people who write them")
    options = parser.parse_args()
    engine, chance = Engine.load(options.model, options.device), random.Random(0)
    authors: list[str] = []
    messages = (_recast(message, authors, options.users, chance) for message in Chat(options.data).channel(0))
    state, links, largest = engine.restore({}), Links(), 0
    rows: dict[str, bytes] = {}
    while step := list(islice(messages, min(_STEP, options.size - len(authors)))):
        engine.assign([Job(state, step, links)])
        rows = {name: value for name, value in (rows | state.take_changes()).items() if value is not None}
        size = sum(len(name.encode()) + len(value) for name, value in rows.items())
        largest = max(largest, size)
    heading("model", "messages", "users", "rows", "bytes at the end", "bytes at most")
    row(engine.label, len(authors), len(set(authors)), len(rows), size, largest)


if __name__ == "__main__":
    main()

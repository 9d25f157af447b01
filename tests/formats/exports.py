"""Exports of made-up chats, for the tests of a second file."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2024, 3, 20, 10, tzinfo=UTC)


def talk(numbers, people=("Ana", "Bo", "Cy"), topic="wifi", start=START, step=60):
    """Each odd message answers the one before it."""
    lines = []
    for number in numbers:
        to = f"{people[(number - 1) % len(people)]}: " if number % 2 else ""
        lines.append((start + timedelta(seconds=step * number), people[number % len(people)], f"{to}{topic} {number}"))
    return lines


def texts(lines):
    return [text for _, _, text in lines]


def whatsapp(lines):
    return "".join(f"{moment:%d/%m/%Y, %H:%M} - {author}: {text}\n" for moment, author, text in lines)


def irc(lines):
    """It names no date."""
    return "".join(f"[{moment:%H:%M}] <{author}> {text}\n" for moment, author, text in lines)


def untimed(lines):
    return "".join(json.dumps({"author": author, "text": text}) + "\n" for _, author, text in lines)


def numbered(lines):
    """Its ids are row numbers, which another export does not share."""
    return "id,time,author,text\n" + "".join(
        f"{row},{moment.isoformat()},{author},{text}\n" for row, (moment, author, text) in enumerate(lines, 1)
    )


def discord(lines, channel_id="22", name="general"):
    messages = [
        {
            "id": f"{channel_id}{int(moment.timestamp())}",
            "type": "Default",
            "timestamp": moment.isoformat(),
            "content": text,
            "author": {"id": f"9000000{ord(author[0])}", "name": author},
        }
        for moment, author, text in lines
    ]
    channel = {"id": channel_id, "type": "GuildTextChat", "name": name}
    return json.dumps({"guild": {"id": "11", "name": "Guild"}, "channel": channel, "messages": messages})


def telegram(lines, chat_id=7, name="Family"):
    """A basic group, whose messages have no links."""
    messages = [
        {"id": int(moment.timestamp()) // 60, "type": "message", "date": f"{moment:%Y-%m-%dT%H:%M:%S}"}
        | {"date_unixtime": str(int(moment.timestamp())), "from": author, "from_id": f"user{author}", "text": text}
        for moment, author, text in lines
    ]
    return json.dumps({"name": name, "type": "private_group", "id": chat_id, "messages": messages})


def edited(lines, index, text=None):
    moment, author, said = lines[index]
    return [*lines[:index], (moment, author, f"{said}!" if text is None else text), *lines[index + 1 :]]


def with_ids(lines, ids):
    rows = (
        {"id": key, "timestamp": moment.isoformat(), "author": author, "text": text}
        for key, (moment, author, text) in zip(ids, lines, strict=True)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


class History:
    """A random chat, and three overlapping exports of it. Between them, people rename, edit and delete."""

    WORDS = ("wifi", "driver", "kernel", "lunch", "sound", "reboot", "cable", "update", "printer", "monday", "grub")

    def __init__(self, chance, form):
        moment, self.lines = START, []
        for number in range(70):
            moment += timedelta(seconds=chance.choice([1, 5, 20, 90]))
            text = "ok" if chance.random() < 0.25 else f"{number} {' '.join(chance.sample(self.WORDS, 4))}"
            self.lines.append((moment, chance.choice(["Ana", "Bo", "Cy"]), text))
        self.first = texts(self.lines)
        names, gone, self.exports, self.held = {}, set(), [], []
        cuts = sorted(chance.sample(range(25, 55), 2))
        for start, stop in (0, cuts[0]), (cuts[0] - 18, cuts[1]), (cuts[1] - 18, 70):
            kept = [number for number in range(start, stop) if number not in gone]
            lines = [(at, names.get(who, who), text) for at, who, text in map(self.lines.__getitem__, kept)]
            self.exports.append(with_ids(lines, kept) if form is with_ids else form(lines))
            self.held.append(kept)
            if stop < 70:
                telling = [number for number in kept[-16:] if self.first[number] != "ok"]
                changed, deleted = chance.sample(telling, 2)
                self.lines = edited(self.lines, changed)
                gone.add(deleted)
                renamed = chance.choice(["Ana", "Bo", "Cy"])
                names[renamed] = f"{names.get(renamed, renamed)} L"

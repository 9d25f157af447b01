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

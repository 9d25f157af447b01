"""One made-up conversation, as each program would export it."""

import csv
import io
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

CASES = Path(__file__).with_name("cases")
CHAT = [
    (datetime(2024, 3, 14, 9, 5, tzinfo=UTC), "ana", "wifi died after the update, any idea?"),
    (datetime(2024, 3, 14, 12, 6, tzinfo=UTC), "José", "ana: which card is it? ça dépend"),
    (datetime(2024, 3, 15, 21, 7, tzinfo=UTC), "zoe", 'how do I mount a "raw" disk; is it safe'),
]


def lines(pattern, rows=CHAT):
    return "".join(pattern.format(time=time, author=author, text=text) + "\n" for time, author, text in rows)


def table(header, rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows([header, *rows])
    return out.getvalue()


def document(value):
    return json.dumps(value, ensure_ascii=False, indent=1)


def json_lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            content = content if isinstance(content, str | bytes) else document(content)
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def slack_message(ts, user="U1", text="hi", **more):
    return {"type": "message", "ts": ts, "user": user, "text": text, **more}


def slack_export(days):
    users = [
        {"id": "U1", "name": "ana.b", "profile": {"display_name": "ana", "real_name": "Ana B"}},
        {"id": "U2", "name": "bo", "profile": {"display_name": "", "real_name": "Bo Li"}},
    ]
    return {"users.json": users, "channels.json": [{"id": "C1", "name": "help"}], **days}


def discord_message(number, author="ana", content="hi", timestamp="2024-03-14T09:05:00+00:00", **more):
    user = {"id": f"id-{author}", "name": f"{author}_1", "nickname": author, "isBot": False}
    return {"id": str(number), "type": "Default", "timestamp": timestamp, "content": content, "author": user, **more}


def discord_export(*messages, channel_id="20"):
    return document({"guild": {"id": "10"}, "channel": {"id": channel_id, "name": "help"}, "messages": messages})


def telegram_message(number, author="ana", text="hi", time=1710407100, **more):
    fields = {"id": number, "type": "message", "date_unixtime": str(time), "from": author, "from_id": f"user-{author}"}
    return {**fields, "text": text, **more}


def telegram_chat(*messages, chat_id=77):
    return {"name": "help", "type": "private_supergroup", "id": chat_id, "messages": messages}


def matrix_event(name, sender="ana", kind="m.room.message", time=1710407100, **content):
    fields = {"event_id": name, "sender": f"@{sender}:example.org", "origin_server_ts": time * 1000}
    return {**fields, "room_id": "!room:example.org", "type": kind, "content": content}


def _each(make):
    return [make(number, int(time.timestamp()), time, author, text) for number, (time, author, text) in enumerate(CHAT)]


SAMPLES = {
    "irssi": "--- Log opened Thu Mar 14 09:00:00 2024\n"
    + lines("{time:%H:%M} <@{author}> {text}", CHAT[:2])
    + "--- Day changed Fri Mar 15 2024\n"
    + lines("{time:%H:%M} < {author}> {text}", CHAT[2:])
    + "--- Log closed Fri Mar 15 22:00:00 2024\n",
    "dated irc": lines("[{time:%Y-%m-%d %H:%M:%S}] <{author}> {text}"),
    "weechat": lines("{time:%Y-%m-%d %H:%M:%S}\t+{author}\t{text}"),
    "twitch text": lines("[{time:%Y-%m-%d %H:%M:%S}] #help {author}: {text}"),
    "twitch": "".join(
        _each(lambda n, s, _, a, t: f"@id=m{n};tmi-sent-ts={s}000;display-name={a} :x!x@x PRIVMSG #help :{t}\n")
    ),
    "whatsapp ios": lines("[{time:%d/%m/%Y, %H:%M:%S}] {author}: {text}"),
    "whatsapp android": lines("{time:%m/%d/%y, %I:%M %p} - {author}: {text}"),
    "csv": table(["timestamp", "author", "text"], CHAT),
    "discord csv": table(
        ["AuthorID", "Author", "Date", "Content", "Attachments", "Reactions"],
        _each(lambda n, _, time, a, t: [n, f"{a}#0001", f"{time:%d-%b-%y %I:%M %p}", t, "", ""]),
    ),
    "jsonl": json_lines(*_each(lambda n, s, _, a, t: {"id": n, "user": a, "message": t, "time": s})),
    "json list": document(_each(lambda n, s, _, a, t: {"sender": {"name": a}, "body": t, "created_at": s * 1000})),
    "slack day": document(_each(lambda n, s, _, a, t: slack_message(f"{s}.000000", a, t, user_profile={"name": a}))),
    "discord": discord_export(*_each(lambda n, _, time, a, t: discord_message(n, a, t, time.isoformat()))),
    "telegram": document(telegram_chat(*_each(lambda n, s, _, a, t: telegram_message(n, a, t, s)))),
    "element": document(
        {"room_name": "help", "messages": _each(lambda n, s, _, a, t: matrix_event(f"${n}", a, time=s, body=t))}
    ),
}

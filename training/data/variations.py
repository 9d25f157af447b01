"""Alters labelled logs into the kinds of room that the corpora lack, so that a model learns to tell rooms apart."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from math import exp, log
from random import Random

from ...schema import Message
from .graphs import threads_of
from .logs import Log, excerpt

_ADDRESS = re.compile(r"@?([^\s:,]+)\s*[:,]?\s+(?=\S)")
_UNLINKED = {"reply_to": None, "in_thread": None, "new_thread": False}
_SLOW_SHARE = 0.5
_BOTS = ("ubotu", "ubottu")


def vary(source: Log, random: Random) -> Log:
    spoken = [line for line in range(source.labelled[-1] + 1) if source.messages[line].kind != "system"]
    if source.corpus.startswith("native"):
        return _rescale(source, random) if random.random() < 0.5 else source
    if source.corpus in ("modern", "modern-more", "discord", "made-up"):
        return _vary_modern(source, random)
    if source.corpus == "gitter":
        varied = _retime(excerpt(source, spoken), _closer_dialogs(source, spoken, random))
        return _drop_addresses(varied, random.uniform(0.3, 1.0), random)
    if source.corpus == "ubuntu" and random.random() < _SLOW_SHARE:
        varied, dropped = _thin(source, spoken, random), random.uniform(0.3, 1.0)
    else:
        stretch, dropped = exp(random.uniform(-0.5, 1.5)), random.uniform(0.1, 0.6)
        varied = _retime(excerpt(source, spoken), [pause * stretch for pause in _pauses(source, spoken, random)])
    return _drop_addresses(_press_reply(varied, random) if random.random() < 0.3 else varied, dropped, random)


def _vary_modern(source: Log, random: Random) -> Log:
    if random.random() < 0.7:
        source = _without(source, {line for line, message in enumerate(source.messages) if message.bot})
    if random.random() < 0.5:
        source = _shorten_threads(source, random)
    if random.random() < 0.3:
        source = _overlap_threads(source, random)
    if random.random() < 0.6:
        source = _rescale(source, random)
    if source.given:
        return hide_native_links(source) if random.random() < 0.4 else source
    if random.random() < 0.55:
        source = _press_reply(source, random)
    return _drop_addresses(source, random.uniform(0.0, 1.0), random)


def vary_in_place(source: Log, random: Random) -> Log:
    """Every line keeps its number: other silences, another use of Reply, and fewer addresses."""
    source = _rescale(source, random)
    if random.random() < (0.7 if source.given else 0.4):
        source = hide_native_links(source) if source.given else _press_reply(source, random)
    return _drop_addresses(source, random.uniform(0.5, 1.0), random)


def hide_native_links(source: Log) -> Log:
    """They become labels like any other."""
    messages = [message.model_copy(update=_UNLINKED) for message in source.messages]
    return replace(source, messages=messages, given=frozenset())


def _times(source: Log, lines: Sequence[int]) -> list[float]:
    return [stamp.timestamp() if (stamp := source.messages[line].timestamp) else 0.0 for line in lines]


def _pauses(source: Log, lines: Sequence[int], random: Random) -> list[float]:
    """The seconds before each line. Where the log gives only minutes, seconds are made up."""
    times = _times(source, lines)
    if all(time % 60 == 0 for time in times):
        times = sorted(time + random.uniform(0, 60) for time in times)
    return [abs(after - before) for before, after in zip(times[:1] + times, times, strict=False)]


def _retime(source: Log, pauses: Sequence[float]) -> Log:
    messages, time = [], 1e9
    for message, pause in zip(source.messages, pauses, strict=True):
        time += round(pause)
        messages.append(message.model_copy(update={"timestamp": datetime.fromtimestamp(time, UTC)}))
    return replace(source, messages=messages)


def _rescale(source: Log, random: Random) -> Log:
    """Shorter or longer silences. Pauses of under a minute or so are how fast people type, and stay."""
    power, lines = random.uniform(0.5, 1.15), range(len(source.messages))
    return _retime(
        source, [60 * (pause / 60) ** power if pause > 60 else pause for pause in _pauses(source, lines, random)]
    )


def _without(source: Log, dropped: Collection[int]) -> Log:
    """A reply to a dropped line goes to that line's parent."""
    links: dict[int, set[int]] = {}
    for line in sorted(source.links):
        links[line] = {
            up for parent in source.links[line] for up in (links.get(parent, ()) if parent in dropped else [parent])
        }
    kept = [line for line in range(len(source.messages)) if line not in dropped]
    return excerpt(replace(source, links=links), kept) if set(source.labelled) - set(dropped) else source


def _shorten_threads(source: Log, random: Random) -> Log:
    """A room where threads start more readily: each is cut short, and the next follows as soon as it did."""
    typical, seen = exp(random.uniform(log(4), log(25))), Counter[int]()
    sizes = {thread: 1 + random.expovariate(1 / typical) for thread in sorted(set(source.threads.values()))}
    pauses, kept = _pauses(source, range(len(source.messages)), random), []
    for line in range(len(source.messages)):
        thread = source.threads.get(line, -1)
        seen[thread] += line in source.links
        if line not in source.links or seen[thread] <= sizes[thread]:
            kept.append(line)
    return _retime(excerpt(source, kept), [pauses[line] for line in kept])


def _overlap_threads(source: Log, random: Random) -> Log:
    """A busier room: a thread often starts while the one before it is still going, if it has other people."""
    lines = range(len(source.messages))
    times, members = _times(source, lines), dict[int, list[int]]()
    for line in source.labelled:
        members.setdefault(source.threads[line], []).append(line)
    share, shift = random.uniform(0.2, 0.7), 0.0
    before: list[int] = []
    for thread, own in members.items():
        people = {source.messages[line].author for line in before}
        if thread == own[0] and before and source.messages[thread].author not in people and random.random() < share:
            start = times[random.choice(before)] + exp(random.gauss(log(60), 1.2))
            shift = min(shift, start - times[thread])
        if thread == own[0]:
            for line in own:
                times[line] += shift
            before = own
    order = sorted(lines, key=lambda line: (line >= source.labelled[0], times[line], line))
    pauses = [max(times[line] - times[last], 0) for last, line in zip(order[:1] + order, order, strict=False)]
    return _retime(excerpt(source, order), pauses)


def _press_reply(source: Log, random: Random) -> Log:
    """People press Reply mostly where the parent is not the line above, and in place of a mention."""
    habit, messages, pressed = random.uniform(0.3, 1.0), list(source.messages), set()
    keen = {author: min(1.0, habit * random.uniform(0.3, 1.7)) for author in sorted({each.author for each in messages})}
    times = _times(source, range(len(messages)))
    for line, parents in source.links.items():
        if not parents or (parent := max(parents)) == line:
            continue
        message, other = messages[line], messages[parent].author
        text = re.sub(rf"^\s*@?{re.escape(other)}\b\s*[:,]?\s*|\s*@{re.escape(other)}\b", "", message.text)
        far = parent < line - 1 or times[line] - times[parent] > 1800
        chance = (
            (0.2 if far else 0.01) if other == message.author else 0.9 if far else 0.6 if text != message.text else 0.3
        )
        if random.random() < chance * keen[message.author]:
            messages[line] = message.model_copy(update={"reply_to": str(parent), "text": text or message.text})
            pressed.add(line)
    labelled = [line for line in source.labelled if line not in pressed]
    return replace(source, messages=messages, labelled=labelled) if labelled else source


def _closer_dialogs(source: Log, lines: Sequence[int], random: Random) -> list[float]:
    """Gitter's dialogs were sampled, so the silences between them are longer than in a live room."""
    pauses = _pauses(source, lines, random)
    return [
        min(pause, exp(random.gauss(log(3600), 1.5))) if source.threads[line] == line else pause
        for line, pause in zip(lines, pauses, strict=True)
    ]


def _thin(source: Log, lines: Sequence[int], random: Random) -> Log:
    """Deals a busy log's threads into several quiet stretches, which then follow one another at a slower pace."""
    hands = random.randint(2, 8)
    hand_of = {thread: random.randrange(hands) for thread in sorted(set(source.threads.values()))}
    order: list[int] = []
    pauses: list[float] = []
    stretch = exp(random.uniform(0, 1.5))
    for hand in range(hands):
        dealt = [line for line in lines if line in source.threads and hand_of[source.threads[line]] == hand]
        for index, (line, pause) in enumerate(zip(dealt, _pauses(source, dealt, random), strict=True)):
            before, thread = dealt[index - 1], source.threads[line]
            same_writer = source.messages[before].author == source.messages[line].author
            if index == 0 or (thread != source.threads[before] and pause > 120):
                pause += exp(random.gauss(log(1200), 1.5))
            elif not same_writer and random.random() < (0.3 if before == thread else 0.06):
                pause += exp(random.gauss(log(400), 1.5))  # on a slow channel, an answer may take hours
            pauses.append(pause * stretch)
        order += dealt
    return _retime(excerpt(source, order), pauses)


def _drop_addresses(source: Log, share: float, random: Random) -> Log:
    """Also flags the channel's bot as one, as platforms other than IRC would."""
    nicks = {message.author.lower() for message in source.messages}

    def alter(message: Message) -> Message:
        address = _ADDRESS.match(message.text)
        if address and address[1].lower() in nicks and random.random() < share:
            message = message.model_copy(update={"text": message.text[address.end() :]})
        return message.model_copy(update={"bot": True}) if message.author in _BOTS else message

    return replace(source, messages=[alter(message) for message in source.messages])


def exchanges_in(logs: Sequence[Log]) -> list[list[Message]]:
    """Each thread that opens with a question, as far as it is between its asker and the first to answer."""
    found = []
    for source in (source for source in logs if source.links):
        members: dict[int, list[Message]] = {}
        for line in source.labelled:
            if source.threads[line] == line or source.threads[line] in members:
                members.setdefault(source.threads[line], []).append(source.messages[line])
        for own in members.values():
            people = list(dict.fromkeys(message.author for message in own))
            third = next(
                (at for at, message in enumerate(own) if message.author in people[2:] or message.bot), len(own)
            )
            opening = own[0].text
            if "?" in opening and len(opening) > 15 and "@" not in opening and third and own[0].kind == "message":
                found.append(own[: min(third, 8)])
    return found


def help_desk(exchanges: Sequence[Sequence[Message]], random: Random) -> Log:
    """A room where strangers each put their question to one helper, who may be a bot, and may never speak."""
    helper, bot = random.choice(["helper", "supportbot", "Assistant", "mod_team", "Morgan"]), random.random() < 0.5
    silent, addresses, tags = random.random() < 0.15, random.choice([0, 0, 0.5, 1, 1]), random.choice([0.8, 1, 1])
    pace, delay = exp(random.uniform(log(5), log(4000))), exp(random.uniform(log(2), log(10 if bot else 120)))
    delay = min(delay, random.uniform(2, 8)) if random.random() < 0.25 else delay
    longest, time = random.choice([1, 2, 2, 3, 3, 4, 8, 8]), 1e9
    thought = max(random.choice([5, 25]), pace * random.uniform(0, 0.4))
    delay = max(delay, pace * random.uniform(0, 0.3)) if random.random() < 0.4 else delay
    if random.random() < 0.3:  # the same few things are asked again and again
        exchanges = random.choices(exchanges, k=random.randint(6, 20))
    stock = [each.text for own in random.choices(exchanges, k=12) for each in own[1:] if each.author != own[0].author]
    stock = [text for text in stock if len(text) < 70 and not re.search("[@:]", text)][: random.choice([0, 3, 8])]
    if in_turn := random.random() < 0.45:  # each is answered at once, and has the last word before the next one asks
        longest, addresses = 3, random.choice([0, 0, 0, 1])
        exchanges = [
            own for own in exchanges if [each.author == own[0].author for each in own[1:3]] == [False, True]
        ] or exchanges
    said: list[tuple[float, int, Message]] = []
    for number, exchange in enumerate(random.choices(exchanges, k=random.randint(6, 36))):
        time += pace * exp(random.gauss(0, random.choice([0.01, 0.7])))
        if in_turn and said:
            time = said[-1][0] + min(pace, 4 * thought) * random.uniform(0.3, 1)
        at, asker, names = time, f"guest{random.randrange(10**4)}_{number}", {each.author.lower() for each in exchange}
        for turn, message in enumerate(exchange[:longest]):
            asks, address = message.author == exchange[0].author, _ADDRESS.match(message.text)
            text = message.text[address.end() :] if address and address[1].lower() in names else message.text
            text = random.choice(stock) if stock and not asks else text  # a few stock answers
            if asks and random.random() < (0.5 if turn else tags):
                text = f"@{helper} {text}"
            elif not asks and random.random() < addresses:
                text = f"@{asker} {text}"
            at += bool(turn) * exp(random.gauss(log(thought if asks else delay), 0.7))
            if asks or not silent:
                fields = {"author": asker if asks else helper, "text": text, "bot": bot and not asks}
                said.append((at, number, Message(**fields, timestamp=datetime.fromtimestamp(round(at), UTC))))
    said.sort(key=lambda each: each[0])
    latest: dict[int, int] = {}
    links = {}
    for line, (_, number, message) in enumerate(said):
        message.id, links[line], latest[number] = str(line), {latest.get(number, line)}, line
    return Log("help-desk", "help-desk", [message for *_, message in said], links, threads_of(links), list(links))

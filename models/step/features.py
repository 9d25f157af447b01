"""What the networks are told about a message and its candidate parents: the table of names, and the kernels.

A checkpoint lists its features by name, so a released name keeps its meaning for ever: add a new one instead.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backends.compiler import jitable, kernel
from ..backends.simd import clear, records
from ..catalog import CheckpointError
from ..papers import features as paper_features
from ..state.window import CONTACT, WORDS, Array
from ..text.tokens import BUCKETS

Record = Any
"""One element of a structured array."""

_MESSAGE_TABLE = {
    "@message": """length characters empty one_token word_weight unknown_words has_question_mark ends_in_question_mark
        ends_in_stop capitalised has_link has_code command follows_command answers_commands action bot mentions_someone
        mentions_several addresses mentions_loosely mentions_stranger mentioned_is_present author_is_new author_messages
        author_distance author_silence author_spoke_last author_last_mentioned_someone author_partners pause
        pause_over_ten_minutes pace quick_pace""",
    "@room": """native author_replies room_replies room_starts room_silences room_mentions room_newcomers room_turns
        room_age room_speakers length_for_room lines emoji pause_over_a_minute pause_over_three_hours pause_at_pace
        author_silence_over_an_hour author_was_mentioned mentioned_is_bot mentioned_by_others mentioned_before""",
}
_PAIR_TABLE = {
    "@distance": """itself just_before nearness distance seconds seconds_over_a_minute seconds_over_an_hour
        seconds_at_pace longest_pause longest_pause_over_ten_minutes""",
    "@speakers": """same_author own_latest own_messages_since authors_latest authors_messages_since
        other_speakers_since authors_share open_questions_since""",
    "@mentions": """mentions_candidate addresses_candidate mentions_candidate_loosely mentions_another
        candidate_mentions_author candidate_mentions_another mutual_mention latest_mutual_mention
        latest_to_mention_author latest_open_by_mentioned author_mentioned_since candidate_addressed_since same_target
        uses_candidates_name candidate_uses_authors_name""",
    "@history": """mentions_given mentions_received mention_given_recency mention_received_recency mention_given_since
        mention_received_since candidate_is_partner author_is_candidates_partner same_partner""",
    "@words": "shared_words shared_weight rarest_shared_word share_of_message share_of_candidate shared_with_author",
    "@meaning": "cosine cosine_behind_best cosine_with_author",
    "@threads": """starts_thread ends_thread thread_distance thread_idle thread_size thread_age thread_speakers
        author_in_thread author_last_in_thread author_ends_thread author_started_thread author_mentioned_in_thread
        mentioned_in_thread mentioned_last_in_thread candidate_is_alone_in_thread replies candidate_answered_author
        candidate_answered_authors_latest candidate_continues_itself author_last_answered_candidate
        author_last_answered_its_author shared_with_thread cosine_with_thread""",
    "@flow": """mention_given_before mention_received_before candidate_replied_to_author seconds_over_a_day
        thread_idle_at_its_pace thread_idle_over_an_hour threads_started_since thread_ends_in_question
        cosine_with_thread_mean best_cosine_in_thread share_of_message_in_thread""",
}
MESSAGE_GROUPS = {group: names.split() for group, names in _MESSAGE_TABLE.items()}
PAIR_GROUPS = {group: names.split() for group, names in _PAIR_TABLE.items()}
FACTS = np.dtype([(name, "f4") for names in MESSAGE_GROUPS.values() for name in names])
PAIR = np.dtype([(name, "f4") for names in PAIR_GROUPS.values() for name in names])
PAIR_GROUPS |= {group: list(features) for group, features in paper_features.GROUPS.items()}

_ROOM_MEMORY = 60
"""A room's habits are running means over about this many messages."""
_LOG = np.log1p(np.arange(2048, dtype=np.float32))
"""log(1 + count), looked up."""
_NAME = WORDS + 1
_BY_THREAD = np.dtype(
    [(name, "i8") for name in "size speakers own own_latest started mentions_author mentioned mentioned_last".split()]  # noqa: SIM905
    + [("others", "i8"), ("words", "i8"), ("shared", "f8"), ("cosine", "f8"), ("best_cosine", "f8")]
)
_BY_AUTHOR = np.dtype([("size", "i8"), ("contact", "i8"), ("shared", "f8"), ("cosine", "f8")])
_BY_CANDIDATE = np.dtype(
    [("later", "i8"), ("words", "i8"), ("names", "i8"), ("hits", "i8"), ("is_named", "?")]
    + [(name, "f8") for name in ("shared", "rarest", "cosine", "seconds", "thread_length")]
)


class Scratch(NamedTuple):
    """What `describe_pairs` works in."""

    found: Array  # [candidate] of _BY_CANDIDATE
    by_thread: Array  # [candidate] of _BY_THREAD
    by_author: Array  # [candidate] of _BY_AUTHOR
    links: Array  # [2, candidate]: each one's parent and target
    sums: Array  # [candidate, dimension]
    rarities: Array  # [word]: of the message's words, from `observe`
    weights: Array  # [word]
    places: Array  # [bucket], and zero between uses

    @classmethod
    def of(cls, size: int, meaning_size: int) -> "Scratch":
        records = (np.zeros(size, kind) for kind in (_BY_CANDIDATE, _BY_THREAD, _BY_AUTHOR))
        links, sums = np.zeros((2, size), np.int64), np.zeros((size, meaning_size), np.float32)
        return cls._make([*records, links, sums, np.zeros(WORDS), np.zeros(WORDS), np.zeros(BUCKETS, np.uint8)])


def select(wanted: Iterable[str], groups: Mapping[str, Sequence[str]]) -> list[str]:
    """The features of these names, in order. A name that starts with `@` stands for a whole group."""
    everything = {name for group in groups.values() for name in group}
    chosen: list[str] = []
    for name in wanted:
        if name not in groups and name not in everything:
            raise CheckpointError(f'no feature "{name}": the groups are {", ".join(groups)}; or upgrade unbraid')
        chosen += groups.get(name, [name])
    return list(dict.fromkeys(chosen))


def visible(features: Sequence[str], blind_to: Iterable[str]) -> list[bool]:
    blind = select(blind_to, PAIR_GROUPS)
    return [name not in blind for name in features]


@jitable
def latest_by(rows: Array, person: int) -> int:
    """The rank of a person's latest earlier message, or 0."""
    for rank in range(1, len(rows)):
        if rows[rank].author == person:
            return rank
    return 0


@jitable
def _mentions(row: Record, person: int) -> bool:
    return bool(row.target == person or row.second_target == person or row.third_target == person)


@jitable
def _note_habits(rows: Array, length: float) -> None:
    """Carries the room's running means on to the newest row."""
    q, last = rows[0], rows[min(1, len(rows) - 1)]
    rate = 1 / min(q.position + 3, _ROOM_MEMORY)
    q.room_replies = last.room_replies + rate * (q.native - last.room_replies)
    q.room_starts = last.room_starts + rate * ((last.parent == 0) - last.room_starts)
    q.room_silences = last.room_silences + rate * ((q.pause > 900) - last.room_silences)
    q.room_mentions = last.room_mentions + rate * ((q.target > 0) - last.room_mentions)
    q.room_newcomers = last.room_newcomers + rate * ((latest_by(rows[:30], q.author) == 0) - last.room_newcomers)
    q.room_turns = last.room_turns + rate * ((q.author != last.author) - last.room_turns)
    q.room_length = last.room_length + (length - last.room_length) / min(q.position, _ROOM_MEMORY)


@jitable
def describe_message(f: Record, rows: Array, tokens: Array, contacts: Array) -> None:
    """The features of `rows[0]`. They are computed once, and reach its later uses through its vector."""
    q, size = rows[0], len(tokens)
    own_latest, mentioned_latest = latest_by(rows, q.author), latest_by(rows, q.target)
    unknown = emoji = partners = speakers = askers = 0
    for token in tokens:
        unknown, emoji = unknown + (not token.known), emoji + token.emoji
    f.author_was_mentioned = f.mentioned_before = 0
    for contact in contacts:
        partners += contact.given > 0 or latest_by(rows, contact.other) > 0
        if contact.got:
            f.author_was_mentioned = max(f.author_was_mentioned, 1 / math.sqrt(max(q.position - contact.got_last, 1)))
        if contact.other == q.target:
            f.mentioned_before = 1
    for rank in range(1, min(len(rows), 40)):
        if latest_by(rows, rows[rank].author) == rank:
            speakers += 1
            askers += q.target > 0 and rows[rank].target == q.target and rows[rank].author != q.author
    _note_habits(rows, _LOG[size])
    pause, spoke = math.log1p(q.pause), q.messages_before > 0
    silence = math.log1p(abs(q.time - q.previous_time)) * spoke

    f.length = _LOG[size] / 2
    f.characters = _LOG[q.characters] / 4
    f.empty = size == 0
    f.one_token = size == 1
    f.word_weight = math.log1p(q.word_weight)
    f.unknown_words = unknown / (size + 1)
    f.has_question_mark = q.question
    f.ends_in_question_mark = size > 0 and tokens[size - 1].question_mark
    f.ends_in_stop = size > 0 and tokens[size - 1].stop
    f.capitalised = q.capitalised
    f.has_link = q.has_link
    f.has_code = q.has_code
    f.command = size > 0 and tokens[0].bang
    f.follows_command = q.follows_command
    f.answers_commands = q.commands_answered / (q.messages_before + 1)
    f.action = q.action
    f.bot = q.bot
    f.mentions_someone = q.target > 0
    f.mentions_several = q.second_target > 0
    f.addresses = q.addresses
    f.mentions_loosely = q.loosely
    f.mentions_stranger = q.stranger
    f.mentioned_is_present = mentioned_latest > 0
    f.author_is_new = not spoke
    f.author_messages = _LOG[min(q.messages_before, 30)] / 2
    f.author_distance = _LOG[min(q.position - q.previous_position, 200)] / 3 * spoke
    f.author_silence = silence / 5
    f.author_spoke_last = own_latest == 1
    f.author_last_mentioned_someone = q.previous_targeted
    f.author_partners = math.log1p(partners)
    f.pause = pause / 4
    f.pause_over_ten_minutes = max(0.0, pause - 6.4) / 2
    f.pace = q.pace / 3
    f.quick_pace = q.quick_pace / 3

    f.native = q.native
    f.author_replies = 2 * (q.natives_before + 2 * q.room_replies) / (q.messages_before + 2)
    f.room_replies = 2 * math.sqrt(q.room_replies)
    f.room_starts = 4 * q.room_starts
    f.room_silences = 4 * q.room_silences
    f.room_mentions = 2 * q.room_mentions
    f.room_newcomers = 3 * q.room_newcomers
    f.room_turns = q.room_turns
    f.room_age = 2 / math.sqrt(min(q.position, _ROOM_MEMORY))
    f.room_speakers = _LOG[speakers] / 2
    f.length_for_room = (_LOG[size] - q.room_length) / 2
    f.lines = _LOG[min(q.lines, 20)]
    f.emoji = emoji / (size + 1) * 2
    f.pause_over_a_minute = max(0.0, pause - 4) / 3
    f.pause_over_three_hours = min(max(0.0, pause - 9.3), 4.0) / 1.5
    f.pause_at_pace = (pause - q.pace) / 3
    f.author_silence_over_an_hour = min(max(0.0, silence - 8.2), 6.0) / 2
    f.mentioned_is_bot = mentioned_latest > 0 and rows[mentioned_latest].bot
    f.mentioned_by_others = _LOG[askers]


@jitable
def _compare_words(found: Array, rows: Array, buckets: Array, rarities: Array, places: Array, weights: Array) -> None:
    """Fills in what each candidate shares with the message, and the weight of each of the message's words.

    A word weighs by its rarity at large and in this window, so no language needs a list of stop words.
    """
    q, own = rows[0], buckets[rows[0].slot]
    for word in range(len(rarities)):
        places[own[word]] = word + 1
    places[q.name_bucket] = _NAME
    clear(weights)
    for rank in range(1, len(rows)):
        each = found[rank]
        each.is_named = places[rows[rank].name_bucket] > 0
        for bucket in buckets[rows[rank].slot]:
            if not bucket:
                break
            if places[bucket] == _NAME:
                each.names += 1
            elif places[bucket]:
                each.hits |= 1 << (places[bucket] - 1)
                weights[places[bucket] - 1] += 1
    places[q.name_bucket] = 0
    for word in range(len(rarities)):
        places[own[word]] = 0
        weights[word] = rarities[word] ** 2 / math.sqrt(max(weights[word], 1))
    for each in found:
        for word in range(len(rarities) if each.hits else 0):
            if each.hits >> word & 1:
                each.words += 1
                each.shared += weights[word]
                each.rarest = max(each.rarest, weights[word])


@jitable
def _compare_meanings(found: Array, rows: Array, meanings: Array, threads: Array, sums: Array) -> None:
    """Fills in each candidate's cosine with the message, and the length of its thread's sum of meanings up to it."""
    own = meanings[rows[0].slot]
    for rank in range(1, len(rows)):
        if threads[rank] == rank:
            clear(sums[rank])
    for rank in range(len(rows) - 1, 0, -1):
        other, total = meanings[rows[rank].slot], sums[threads[rank]]
        cosine = squares = np.float32(0)
        for at in range(len(own)):
            cosine += own[at] * other[at]
            total[at] += other[at]
            squares += total[at] * total[at]
        found[rank].cosine, found[rank].thread_length = cosine, math.sqrt(squares)


@jitable
def _log(value: float) -> float:
    return np.log(np.float32(value) + np.float32(1)) if value else 0.0


@kernel
def describe_pairs(
    pairs: Array,
    rows: Array,
    buckets: Array,
    meanings: Array,
    words: int,
    packed_contacts: bytes,
    threads: Array,
    authors: Array,
    scratch: Scratch,
) -> int:
    """The features of the message `q` and each candidate `c`. "Since" is between the two. Gives their number."""
    found, by_thread, by_author, links, sums, rarities, weights, places = scratch
    rows, rarities, contacts = rows[: len(pairs)], rarities[:words], records(packed_contacts, CONTACT)
    q, size = rows[0], len(rows)
    clear(pairs)
    clear(found)
    clear(by_thread)
    clear(by_author)
    _compare_words(found, rows, buckets, rarities, places, weights)
    _compare_meanings(found, rows, meanings, threads, sums)
    own_weight, best_cosine, own_latest = 0.0, 0.0, latest_by(rows, q.author)
    for word in range(len(rarities)):
        own_weight += weights[word]
    for number in range(len(contacts)):
        latest = latest_by(rows, contacts[number].other)
        if latest:
            by_author[latest].contact = number + 1

    parents, targets = links[0], links[1]
    for rank in range(size):
        c, each, thread, author = rows[rank], found[rank], by_thread[threads[rank]], by_author[authors[rank]]
        parents[rank], targets[rank] = c.parent, c.target if rank else 0
        each.later, each.seconds = author.size, _log(abs(q.time - c.time))
        best_cosine = max(best_cosine, each.cosine)
        author.size += 1
        author.shared += each.shared
        author.cosine += each.cosine
        thread.speakers += each.later == 0
        if rank:
            own, mentioned = c.author == q.author, _mentions(q, c.author)
            thread.size += 1
            thread.own += own
            thread.own_latest += rank == own_latest
            thread.started += own and c.parent == 0
            thread.mentions_author += _mentions(c, q.author)
            thread.mentioned += mentioned
            thread.mentioned_last += mentioned and each.later == 0
            thread.others += c.parent_author != 0 and c.parent_author != c.author
            thread.words |= each.hits
            thread.shared += each.shared
            thread.cosine += each.cosine
            thread.best_cosine = max(thread.best_cosine, each.cosine)

    pause = longest_pause = 0.0
    own_since = speakers_since = questions_since = mutual_since = mentions_since = open_since = starts_since = 0
    for rank in range(size):
        f, c, each, earlier = pairs[rank], rows[rank], found[rank], rank > 0
        thread, author, last = by_thread[threads[rank]], by_author[authors[rank]], rows[threads[rank]]
        own = earlier and c.author == q.author
        mentioned, mentioning = earlier and _mentions(q, c.author), earlier and _mentions(c, q.author)
        replies = addressed = 0
        for later in range(rank):
            replies += parents[later] == c.position
            addressed += targets[later] == c.author

        f.itself = rank == 0
        f.just_before = rank == 1
        f.nearness = 2 / (1 + rank)
        f.distance = _LOG[min(q.position - c.position, 500)] / 2
        f.seconds = each.seconds / 4
        f.seconds_over_a_minute = max(each.seconds - 4, 0.0) / 2
        f.seconds_over_an_hour = max(each.seconds - 8, 0.0) / 2
        f.seconds_over_a_day = min(max(each.seconds - 11.3, 0.0), 3.0)
        f.seconds_at_pace = (each.seconds - q.pace) / 3
        f.longest_pause = longest_pause / 4
        f.longest_pause_over_ten_minutes = max(longest_pause - 6.4, 0.0) / 2

        f.same_author = own
        f.own_latest = earlier and rank == own_latest
        f.own_messages_since = _LOG[own_since]
        f.authors_latest = each.later == 0
        f.authors_messages_since = _LOG[each.later]
        f.other_speakers_since = _LOG[speakers_since] / 2
        f.authors_share = _LOG[author.size] / 2
        f.open_questions_since = _LOG[questions_since]

        f.mentions_candidate = mentioned
        f.addresses_candidate = q.target == c.author and q.addresses
        f.mentions_candidate_loosely = mentioned and q.loosely
        f.mentions_another = q.target > 0 and not mentioned
        f.candidate_mentions_author = mentioning
        f.candidate_mentions_another = c.target > 0 and not mentioning
        f.mutual_mention = mentioned and mentioning
        f.latest_mutual_mention = mentioned and mentioning and not mutual_since
        f.latest_to_mention_author = mentioning and not mentions_since
        f.latest_open_by_mentioned = mentioned and c.target == 0 and not open_since
        f.author_mentioned_since = _LOG[mentions_since]
        f.candidate_addressed_since = _LOG[addressed]
        f.same_target = earlier and q.target > 0 and c.target == q.target
        f.uses_candidates_name = each.is_named and not own
        f.candidate_uses_authors_name = each.names

        if author.contact:
            contact = contacts[author.contact - 1]
            f.mentions_given, f.mentions_received = _LOG[min(contact.given, 20)], _LOG[min(contact.got, 20)]
            f.mention_given_recency = (contact.given > 0) / math.sqrt(q.position - contact.given_last)
            f.mention_received_recency = (contact.got > 0) / math.sqrt(q.position - contact.got_last)
            f.mention_given_since, f.mention_received_since = (
                contact.given_last > c.position,
                contact.got_last > c.position,
            )
            f.mention_given_before = 0 < contact.given_first < c.position
            f.mention_received_before = 0 < contact.got_first < c.position
        f.candidate_is_partner = q.partner == c.author
        f.author_is_candidates_partner = c.partner == q.author
        f.same_partner = earlier and q.partner > 0 and c.partner == q.partner

        f.shared_words = _LOG[each.words]
        f.shared_weight = _log(2 * each.shared)
        f.rarest_shared_word = 2 * each.rarest
        f.share_of_message = 2 * each.shared / (own_weight + 0.2)
        f.share_of_candidate = 2 * each.words / (c.word_weight * 1.5 + 1)
        f.shared_with_author = _log(author.shared) if each.later == 0 else pairs[authors[rank]].shared_with_author
        f.cosine = 3 * each.cosine
        f.cosine_behind_best = 3 * (each.cosine - best_cosine)
        f.cosine_with_author = 3 * author.cosine / (author.size - (authors[rank] == 0) + 0.5)

        idle, ends = found[threads[rank]].seconds, threads[rank] == rank
        f.starts_thread = earlier and c.parent == 0
        f.ends_thread = ends
        f.thread_distance = _LOG[threads[rank]] / 2
        f.thread_idle = idle / 4
        f.thread_idle_at_its_pace = (idle - last.thread_pace) / 3
        f.thread_idle_over_an_hour = max(idle - 8, 0.0) / 2
        f.thread_size = _LOG[min(last.thread_size, 60)] / 2
        f.thread_speakers = _LOG[thread.speakers]
        f.thread_ends_in_question = earlier and last.question
        f.author_in_thread = _LOG[thread.own]
        f.author_last_in_thread = thread.own_latest
        f.author_ends_thread = earlier and last.author == q.author
        f.author_started_thread = thread.started > 0
        f.author_mentioned_in_thread = thread.mentions_author > 0
        f.mentioned_in_thread = _LOG[thread.mentioned]
        f.mentioned_last_in_thread = thread.mentioned_last
        f.candidate_is_alone_in_thread = thread.others == 0
        f.replies = _LOG[replies]
        f.candidate_answered_author = c.parent_author == q.author
        f.candidate_replied_to_author = c.parent_author == q.author and c.native
        f.candidate_answered_authors_latest = c.parent > 0 and c.parent == q.previous_position
        f.candidate_continues_itself = c.parent_author == c.author
        f.author_last_answered_candidate = own_latest > 0 and c.position == rows[own_latest].parent
        f.author_last_answered_its_author = own_latest > 0 and c.author == rows[own_latest].parent_author
        f.cosine_with_thread = 3 * thread.cosine / (thread.size + 0.5)
        f.cosine_with_thread_mean = 3 * thread.cosine / (found[threads[rank]].thread_length + 0.3)
        f.best_cosine_in_thread = 3 * thread.best_cosine
        if ends and earlier:
            f.thread_age = _log(abs(q.time - c.thread_start)) / 5
            f.shared_with_thread = _log(thread.shared)
            f.threads_started_since = _LOG[starts_since]
            for word in range(len(rarities)):
                f.share_of_message_in_thread += 2 * (thread.words >> word & 1) * weights[word] / (own_weight + 0.2)
        elif earlier:
            same = pairs[threads[rank]]
            f.thread_age, f.shared_with_thread = same.thread_age, same.shared_with_thread
            f.threads_started_since = same.threads_started_since
            f.share_of_message_in_thread = same.share_of_message_in_thread

        if c.pause > pause:
            pause, longest_pause = c.pause, _log(c.pause)
        own_since += own
        speakers_since += each.later == 0
        questions_since += earlier and c.question and c.target == 0
        mutual_since += mentioned and mentioning
        mentions_since += mentioning
        open_since += mentioned and c.target == 0
        starts_since += earlier and c.parent == 0
    return size

"""Names that a chat gives away besides those of its writers: in notices, cards, introductions and handles."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from itertools import groupby

from .people import HAN, HANGUL, HONORIFIC, KANA, UNSPACED, common_words, fold

_NOTICES = (
    "(?:You're|{} is|{} are) now known as {}", "(?:Nick change: )?{} (?:→|->) {}$", "(?:Joins|Parts|Quits): {}",
    "{} (?:changed|set) (?:their|his|her) (?:display ?|nick)?name to {}", "Topic .{0,60}?set by {}",
    ".{0,80}?[ [][+-][ovh]+ ([^] ]+)", "{} (?:gives|removes) .{1,30}? (?:to|from) {}",
    "{} (?:was|were|has been) (?:added|removed|kicked|banned|invited)(?: (?:from|off|to) \\S+)?(?: by {})?",
    "{} (?:has )?(?:added|removed|invited|kicked|banned|accepted) {}", "Your security code with {} changed",
    "{} (?:has |have )?(?:joined|left|quit|requested to join|created|changed|pinned|unsent|is now an admin)",
    "(?:invite|remove) members: {}", "{}['’]s security code", "{} (?:hat|hast) {} (?:hinzugefügt|entfernt|eingeladen)",
    "{} (?:ist .*beigetreten|hat (?:die Gruppe )?verlassen)", "{} (?:añadió|añadiste|eliminó|eliminaste|agregó) a {}",
    "{} (?:se unió|salió|entrou|saiu|a rejoint|est partie?|ha abbandonato|bergabung|keluar|katıldı|ayrıldı)",
    "{} (?:adicionou|removeu|a ajouté|avez ajouté|a retiré|ha aggiunto|ha rimosso|menambahkan|mengeluarkan) {}",
    "{} heeft {} (?:toegevoegd|verwijderd)", "{} (?:добавил|удалил|пригласил)\\S* {}", "{} (?:вступил|вышел|покинул)",
    "{}님이 {}님을", "{}님[이을]", "{}が{}を(?:グループ|招待|追加|退会)", "{}が(?:グループ|参加|退出|退会)",
    "{}(?:邀请|邀請|添加)了?{}(?:加入|$)", "{}(?:已经?|已經)?(?:加入|退出|离开|離開|撤回)",
)  # fmt: skip
"""Each `{}` is one or more people."""
_NAMES = r'((?:(?! [("\[]|: ).){1,200}?)'
_LAST_NAMES = r"(.{1,200}?)(?= (?:to|from|as|at|on) | [(\[]|: |!|\.?$)"
_NOTICE = re.compile(
    "|".join(re.sub(r"\{\}(?=(\)\?)?$)", lambda _: _LAST_NAMES, each) for each in _NOTICES).replace("{}", _NAMES)
)
_RENAME = re.compile(" now known as | → | -> |name to ")
_AND = re.compile(r", (?:and )?|、|님(?:, |과 )| (?:and|und|y|e|et|en|dan|и) ")
_NOT_A_NAME = re.compile(
    r"(?:you|du|dich|você|tú|vous|вы|вас|the|an?|this|their|\d+ others?)\b|(?:\S+ ){5}|[#&]|你$|あなた$", re.I
)
_HOST_MASK = re.compile(r"\s*[(\[](?:[ni]=|~)?([^\s@()\[\]]{1,30})@([^\s()\[\]]{1,100})[)\]]")
_AFTER_NAMES = re.compile(r'[:"“„«]| [(\[]|(?<=\w{3})\. ')
_OF_NOTICES = re.compile(
    r".{,2}|(?:Gruppe|Nachricht|Sicherheits|Telefon|Einladung|Selbstl|Anzeige|Profil|Admin|Anruf|Netsplit|Disappear)\w*"
    r"|Betreff|Raum|Chat|Community|Meta|Tier|Prime|Reacted|Pinned|Irssi|Você|Vous|Hai|Anda|Kamu|Die|Der|Das|Diese|Есть"
)
"""Words that notices capitalise. German does so with every noun."""
_LONGEST_NOTICE = 16
_CARD = re.compile(
    r"(?m)(?:^|\[|: \d*-?)([^\[\]<>:/\n]{1,80})\.vcf\b|^(?:F?N:|\[(?:Contact|連絡先)\] ?|연락처: )(.{1,80})"
)
_INTRODUCTION = re.compile(
    r"(?i:(?<!\w)(?:(my name is|my name['’]s|ich hei(?:ß|ss)e|je m['’]appelle|me llamo|meu nome é|mi chiamo|меня зовут)"
    r"|i['’]?m|i am|this is|it['’]?s|call me|name['’]s|ich bin|je suis|soy|sou|sono|ik ben|я)) "
    r"([^\W\d_]{2,30})(?: ([^\W\d_a-z][^\W\d_]+))?"
    r"|(?<!\w)((?:(?!Hi |Hey |Hello )[A-Z][a-z]{1,30} (?=[A-Z]))?[^\W\d_]{3,30}) here\b"
    r"|(?<!\S)[-–—~] ?([^\W\d_]{3,30})$"
)
_UNSPACED_INTRODUCTION = re.compile(
    rf"(?:我叫|我的名字[是叫]|제 이름은 )([{HAN}{HANGUL}]{{2,3}})|([{HAN}]{{1,5}}|[{KANA}]{{2,8}})と(?:申|もう)します"
    rf"|(?:我是|저는 |私は)([{HAN}{HANGUL}]{{2,3}})"
)
HANDLE = r"(?<![0-9A-Za-z])@(?P<handle>[^\W\d][\w.-]{0,63}(?<![.-])(?::[\w-]+(?:\.[\w-]+)+|\#\d{4})?)"
_HANDLE = re.compile(HANDLE)
_DIRECT_CHAT = re.compile(r"mpdm-(.+?)(?:-\d+)?|(?:Direct Messages - Private - )(.+?)(?: \[\d+\])?")

_LETTERS = rf"([^\W\d_{UNSPACED}]{{3,20}})(?![\w'’/-]|\.\w)"
_CAPITALISED = rf"([A-ZÀ-ÞА-Я][^\W\d_A-Z{UNSPACED}]{{2,20}})"
_GREETING = "thanks|thank you|thx|hi|hey|hello|welcome|dear|cc|mrs?|ms|dr|sorry|danke|merci|gracias|спасибо"
_CUES = (
    (3, re.compile(rf"(?i)\b(?:{_GREETING})[,.]? {_LETTERS}")),
    (3, re.compile(rf"((?:(?<![{HAN}])[{HAN}]{{1,2}}|[{HAN}]|(?<!\w)[{HANGUL}{KANA}]{{2,3}}))(?:{HONORIFIC})")),
    (2, re.compile(rf"^{_LETTERS}[:,] ")),
    (2, re.compile(rf"(?i)\b(?:ask|asked|tell|told|ping|call|met|i['’]m|i am) {_LETTERS}")),
    (2, re.compile(rf"(?<!\S){_LETTERS}(?: (?:said|says|told|wrote|thinks|knows|mentioned|asked)\b)")),
    (2, re.compile(rf"(?<!\S){_CAPITALISED}['’]s\b")),
    (1, re.compile(rf"(?<![^\s(\"“]){_CAPITALISED}(?![\w'’/-]|\.\w)")),
)
"""How strongly each suggests that the word in it is a name."""


def _may_be_name(text: str) -> bool:
    return not _NOT_A_NAME.match(text) and not any(word in common_words() for word in text.split()[1:] if len(word) > 3)


def in_notice(text: str) -> Iterator[tuple[str, ...]]:
    """The names of each person in a join, a rename or the like."""
    bare = _HOST_MASK.sub("", text := text[:1000]).partition("\n")[0]
    if found := _NOTICE.match(bare):
        names = [name.strip(' "“”~@\u202f') for names in filter(None, found.groups()) for name in _AND.split(names)]
        names = [name for name in names if _may_be_name(name)]
        account = [mask[1] for mask in _HOST_MASK.finditer(text)][:1]
        yield from [tuple(names)] if _RENAME.search(bare) else zip(names)
        yield from ((name, *account) for name in names[:1] if account)
    elif len(words := re.findall(r"[^\s,.、]+|,", _AFTER_NAMES.split(bare)[0])) <= _LONGEST_NOTICE:  # in any language
        names = [" ".join(run) for capitalised, run in groupby(words, str.istitle) if capitalised]
        yield from zip(name for name in names if fold(name) not in common_words() and not _OF_NOTICES.fullmatch(name))


def hosts_in(notice: str) -> list[str]:
    return [mask[2].lower() for mask in _HOST_MASK.finditer(notice[:1000])]


def on_cards(text: str) -> list[str]:
    return [found[1] or found[2] for found in _CARD.finditer(text)]


def introductions(text: str) -> Iterator[tuple[str, bool]]:
    """What the writer may be calling themselves, and whether they say outright that it is their name."""
    for found in _INTRODUCTION.finditer(text):
        name = found[2] or found[4] or found[5]
        if name.istitle() or fold(name) not in common_words():
            yield f"{name} {found[3]}" if found[3] and found[3].istitle() else name, bool(found[1])
    for found in () if text.isascii() else _UNSPACED_INTRODUCTION.finditer(text):
        yield found[1] or found[2] or found[3], not found[3]


def handles(text: str) -> list[str]:
    """Those that cannot be ordinary words, and so name someone without their `@` too."""
    found = [found[1] for found in _HANDLE.finditer(text) if found[1].isascii()]
    return [name for name in found if fold(name) not in common_words() and not re.fullmatch("[a-z]{,8}", name)]


def in_channel_name(name: str, known: Container[str]) -> list[str]:
    """A direct chat is named after its people."""
    found = _DIRECT_CHAT.fullmatch(name)
    names = re.split("--|, ", found[1] or found[2] if found else name)
    return names if found or (len(names) > 1 and any(each in known for each in names)) else []


class Leftovers:
    """The words of the anonymous text that look most like names."""

    def __init__(self) -> None:
        self._cues: dict[str, set[int]] = {}
        self._counts = Counter[str]()

    def note(self, text: str) -> None:
        for number, (_, cue) in enumerate(_CUES):
            for word in cue.findall(text):
                if fold(word) not in common_words():
                    self._cues.setdefault(word, set()).add(number)
                    self._counts[word] += 1

    def likeliest(self, most: int) -> list[str]:
        def rank(word: str) -> tuple[int, int]:
            return sum(_CUES[number][0] for number in self._cues[word]), self._counts[word]

        return sorted(self._cues, key=rank, reverse=True)[:most]

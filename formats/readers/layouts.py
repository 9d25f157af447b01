"""How each program lays out its text export.

A pattern matches a whole line, and its groups say what the line is. With `stamp` it starts a message, or a notice if
it has no `author`. With `text` alone it is a notice that has no time. `day` dates the lines below, `channel` and
`server` name the chat, and a line with no group is passed over. A line that matches nothing continues the one above.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ..dates.stamps import visible
from ..record import NOBODY, as_attachments
from . import discord

Fields = dict[str, Any]


class Layout(NamedTuple):
    platform: str
    lines: tuple[re.Pattern[str], ...]
    finish: Callable[[Fields, Fields], None] = lambda fields, parts: None
    """Takes the program's own marks out of a message. It is also given the groups of the first line."""
    sign: re.Pattern[str] | None = None
    """What the start of the file must hold, where the lines alone could be another program's."""
    after_gap: tuple[re.Pattern[str], ...] = ()
    """These count only after an empty line."""
    preamble: tuple[re.Pattern[str], ...] = ()
    """These count only before the first message. The other lines there are passed over."""
    dated: bool = True
    """Each stamp has a date."""
    names_days: bool = False
    marks_names: bool = True
    """Otherwise `author` is only a name's first word, and the rest of it starts `text`."""


def _patterns(*patterns: str) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(pattern, re.S) for pattern in patterns)


def _take(fields: Fields, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """Cuts it out of the text."""
    if found := pattern.search(fields["text"]):
        fields["text"] = fields["text"][: found.start()] + fields["text"][found.end() :]
    return found


_LEAD = r"[\s\u200e\u200f\u202a-\u202e\ufeff]*+"
_NOT_IRC = r"(?!<[^<>]+>|#\w+ \w+: |[*→←⇐—]+ |@\S+=|-[!-]|<--)"
# Notices are in the phone's language, so they are told by their shape: `Ana changed the subject to "to do: this"`.
_SAID = r"""(?:(?![^"“”„«»「:]{0,100}\s["“„«「][^"“”«»」:]{0,100}:)(?P<author>.{1,100}?):(?:[ \xa0]|$))?(?P<text>.*)"""
_MARK = "\u200e"
_MENTION = re.compile("@\u2068~?\\s?([^\u2068\u2069]{1,100})\u2069")
_SENT_THING = re.compile(r"https?://|^<.*>|omitted$|\n")
_EDITED = re.compile(
    r"(?<=\S)\s?\u200e<[^<>:\n]{4,50}>\Z|\s<[^<>:\n]{0,30}(?:was edited|edit[óa]d?[oa]?\b|bearbeitet|modifi[éc]|bewerkt"
    r"|измен|редаг|düzenlendi|diedit|edytowan|redigera?[dte]|muokat|upraven|szerkeszt|編集|编辑|編輯|수정|تعديل|נערכה"
    r"|एडिट|แก้ไข|chỉnh sửa|επεξεργ)[^<>:\n]{0,30}>\Z",
    re.I,
)


def _whatsapp(fields: Fields, parts: Fields) -> None:
    edited = fields["text"].endswith(">") and _take(fields, _EDITED)
    text = fields["text"]
    # iOS marks the text of whatever it wrote itself, and also the start of the line if that stands for an attachment.
    marked = text.startswith(_MARK) and _MARK not in parts.get("lead", _MARK)
    if marked and not edited and not _SENT_THING.search(visible(text)):
        fields["kind"] = "system"
    fields["author"] = fields["author"].removeprefix("~ ")
    if not text.isascii():
        fields["mentions"] = _MENTION.findall(text)
        fields["text"] = visible(text) if fields["author"] == NOBODY else re.sub("[\u200e\u2068\u2069]", "", text)


_ELEMENT_REPLY = re.compile(r'\A<@(?P<author>[^\s:]+):[^\s>]+(?: "(?P<quote>.{0,40}?)")?> ')
_ELEMENT_NOTICE = r"(?![^:]{1,100}? (?:left the room|removed|banned|kicked|rejected the invitation)\b)"
_ELEMENT_FILE = re.compile(r"(.{1,100}?) sent (?:an? )(image|sticker|video|file)\.?(?: \(.*\))?")


def _element(fields: Fields, parts: Fields) -> None:
    reply = _take(fields, _ELEMENT_REPLY)
    fields["quote"] = (reply["quote"] or "", reply["author"]) if reply else ("", "")
    if fields["kind"] == "system" and (sent := _ELEMENT_FILE.fullmatch(fields["text"])):
        fields.update(author=sent[1], text=f"[{sent[2]}]", kind="message")
    elif fields["kind"] == "system" and (acted := re.fullmatch(r"\* (\S+) (.*)", fields["text"], re.S)):
        fields.update(author=acted[1], text=acted[2], kind="action")


_SIGNAL_QUOTE = re.compile(r"\A\n++((?:>.*+\n?)++)")
_SIGNAL_REACTIONS = re.compile(r"\n\(- .{1,2000}? -\)")
_SIGNAL_FILE = re.compile(r"!?\[([^\[\]\n]{0,255})\]\((\.\.?/[^()\n]{1,500})\) *")
_SIGNAL_NOTICE = re.compile(r"\(This message was deleted\)|(Incoming|Outgoing|Missed) (\w+ )?call( \(.*\))?|")


def _signal(fields: Fields, parts: Fields) -> None:
    quote = _take(fields, _SIGNAL_QUOTE)
    _take(fields, _SIGNAL_REACTIONS)
    files = [name or path for name, path in _SIGNAL_FILE.findall(fields["text"])]
    text = _SIGNAL_FILE.sub("", fields["text"]).rstrip() or as_attachments(files)
    fields.update(text=text, quote=(quote[1] if quote else "", ""))
    if _SIGNAL_NOTICE.fullmatch(text):
        fields["kind"] = "system"


_ZOOM_STAMP = r"(?P<stamp>(?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d)"
_ZOOM_FROM_AND_TO = (
    ("From", "[Tt]o"), ("Von", "[Aa]n"), ("De", "(?:[aàÀ]|[Pp]ara)"), ("Da", "a"), ("Van", "(?:[Nn]aar|[Aa]an)"),
    ("Od", "[Dd]o"), ("От", "(?:[Кк]ому|для|до)"), ("Fr[åa]n?", "[Tt]ill?"), ("Dari", "[Kk]e(?:pada)?"),
    ("Từ", "(?:[Đđ]ến|tới)"), ("Kimden", "Kime"), ("来自|[从從]", "(?:[到对對至]|发给)"),
    ("開始|送信元|差出人", "(?:終了|に|送信先|宛先)"), ("발신자|시작", "(?:수신자|종료)"),
)  # fmt: skip
_ZOOM_HEADERS = (
    *(
        rf"\s++(?:{by})\s++(?P<author>.{{1,100}}?)(?:  ?{to}  ?(?P<to>(?:(?! {to} ).){{1,120}}?))? ?:"
        for by, to in _ZOOM_FROM_AND_TO
    ),
    r"\s++(?P<author>.{1,100}?)  ?(?:[对對致]|から)  ?(?P<to>.{1,120}?) ?[:：]",
)
_ZOOM_REPLY = re.compile(
    r"\A(?:Replying to|Antworte?n? auf|Respondiendo a|Respondendo a|Répondre à|En réponse à|Rispondendo a"
    r"""|Antwoord verzenden naar|Ответ на|回复|回覆) ?["“„«](.{1,2000}?)["”“»]:?(?:\s*\n|\Z| (?=[^"\n]*(?:\n|\Z)))"""
    r"""|\A[^"\n]{0,30}["“„«「]([^\n]{1,30}\.\.\.)["”“»」][^"\n]{0,20}\n\n""",  # in any language, if it is cut short
    re.S,
)
_EMOJI = "[\u2600-\u2b55\U0001f300-\U0001faff]"
_ZOOM_REACTION = re.compile(
    r"(?:Reacted to|A réagi à|Reagiu a|Reaccionó a|Se ha reaccionado a|Hat auf|Ha reagito a|Heeft gereageerd op) "
    r".{1,2000} (?:with|avec|com|con|mit|met) [^\w ]\S{0,20}(?: reagiert)?"
    r'|Removed an? \S+ (?:reaction )?from ".*"'
    rf"""|(?=.*{_EMOJI})[^"\n]{{0,40}}["“„«「][^\n]{{20}}\.\.\.["”“»」][^"\n]{{0,30}}""",
    re.S,
)
_ZOOM_REACTORS = re.compile(rf"(?:\n[^\n:]{{1,300}}:{_EMOJI}[^\w\n]{{0,8}}+){{1,20}}\Z")
_ZOOM_PRIVATE = re.compile(r"(.+?) ?[(（][^()]{2,20}[)）]")


def _zoom(fields: Fields, parts: Fields) -> None:
    fields["text"] = _ZOOM_REACTORS.sub("", fields["text"].replace("\n\t", "\n").strip())
    reply, private = _take(fields, _ZOOM_REPLY), _ZOOM_PRIVATE.fullmatch(parts.get("to") or "")
    fields.update(quote=(reply[1] or reply[2] if reply else "", ""), mentions=[private[1]] if private else [])
    if _ZOOM_REACTION.fullmatch(fields["text"]):
        fields["kind"] = "system"


def _line(fields: Fields, parts: Fields) -> None:
    """iOS quotes a text of several lines as a CSV would."""
    text = fields["text"]
    if "\n" in text and text[0] == text[-1] == '"':
        fields["text"] = text[1:-1].replace('""', '"')


def _qq(fields: Fields, parts: Fields) -> None:
    if fields["author_id"] in ("10000", "1000000") or fields["author"] == "系统消息":
        fields.update(author=NOBODY, author_id="", kind="system")
    elif fields["author"] == NOBODY:
        fields.update(author=fields["author_id"] or NOBODY, kind="message")


_WHATSAPP_HEADERS = (
    rf"(?P<lead>{_LEAD})\[(?P<stamp>[^\]]{{8,60}})(?<!UTC)\]\s",  # iOS
    rf"{_LEAD}(?P<stamp>\d.{{7,60}}?)\s[-–]\s",  # Android
    rf"(?P<lead>{_LEAD})(?P<stamp>\d.{{7,30}}?\d(?:\s\S{{2,5}})?): ",  # older iOS
)
_LINE_DAY = r"(?P<day>\d{4}[/.]\d\d?[/.]\d\d? ?[(（].{1,4}[)）]|\w{3}, \d\d?/\d\d?/\d{4})\s*"
_LINE_TITLE = _patterns(
    r"(?:(?:\[LINE\] ?)?Chat (?:history )?(?:with|in) "
    r"|\[LINE\] ?(?:[與与]|Obrolan (?:dengan|di) |ประวัติการ\S+? ?(?:กับ|ใน) ?)?)"
    r"「?(?P<channel>.+?)」?(?:と?のトーク(?:履歴)?|的聊天[記记]?[錄录]?|님?과의? ?대화.*)?\s*"
)
_LINE_NOTICE = (
    r"(?:(?:joined|left) the (?:group|chat)|unsent a message)\."
    r"|(?:参加|退[会出]|取り消)しました。?|已(?:加入|退出|收回)..。?"
)
_KAKAO_MEMBERS = r"(?: \d+| \(\d+(?:명| people)?\))?"
_KAKAO_TITLE = _patterns(
    rf"(?P<channel>.+?){_KAKAO_MEMBERS} ?(?:님?과 )?카카오톡 대화.*",
    rf"KakaoTalk Chats with (?P<channel>.+?){_KAKAO_MEMBERS}(?:-\d+\.txt)?\s*",
    rf"(?P<channel>.+?){_KAKAO_MEMBERS} (?:with )?KakaoTalk Chats\s*",
)
KAKAO_NOTICE = (
    r"(?P<text>.{1,500}님[이을] (?:들어왔|나갔|초대[했하]였?|내보냈|부?방장(?:이 되|에서 해제되)었)습니다\..*"
    r"|.{1,100} (?:joined|left) this chatroom\..*|[A-Z][^.,]{1,40} invited [A-Z].{1,200}\."
    r"|(?:채팅방 관리자가 메시지를 가렸|메시지가 삭제되었)습니다\.|The message has been deleted\.)"
)
_KAKAO_STAMP = r"(?P<stamp>\d\d?:\d\d.{4,24}?\d{4}|\w.{8,40}?\d:\d\d(?:\s?(?i:[AP]M))?)"
_DISCORD_HEADER = r"\s*\[(?P<stamp>[^\]]{8,60})\] (?P<author>%s)(?: \(pinned\))?\s*"
_DISCORD_PREAMBLE = _patterns(r"\s*Guild: (?P<server>.*)", r"\s*Channel: (?:(?P<server>.*) / )?(?P<channel>.*)")

LAYOUTS = (
    Layout(
        "discord",
        (),
        discord.finish_text,
        re.compile(r"={20}\s+Guild:"),
        _patterns(_DISCORD_HEADER % r"\S.{0,100}?"),
        _DISCORD_PREAMBLE,
    ),
    Layout(
        "line",
        _patterns(r"(?P<stamp>[^\t]{4,16})\t(?:(?P<author>[^\t]{0,100})\t)?(?P<text>.*)", _LINE_DAY),
        _line,
        re.compile(
            r"\A\s*(?:\[LINE\]|Chat history )|^(?!---)[^\t:\n]{0,20}\d{4}[^\t:\n]{0,20}\n+[^\t\n]{0,4}\d:\d\d.{0,3}\t",
            re.M,
        ),
        _patterns(r"(?P<day>(?=.*\d{4})[^\t:]{8,40})"),
        _LINE_TITLE,
        dated=False,
        names_days=True,
    ),
    Layout(  # from a PC
        "line",
        _patterns(
            rf"(?P<stamp>\d\d:\d\d) (?P<text>.{{0,100}}(?:{_LINE_NOTICE}))\s*",
            r"(?P<stamp>\d\d:\d\d) (?P<author>\S{1,100}) (?P<text>.*)",
            r"(?P<day>\d{4}\.\d\d\.\d\d \D{2,20})",
        ),
        sign=re.compile(r"\A\s*\d{4}\.\d\d\.\d\d \D{2,20}\n\d\d:\d\d [^<*]"),
        dated=False,
        names_days=True,
        marks_names=False,
    ),
    Layout(
        "kakaotalk",
        _patterns(
            r"\[(?P<author>.{1,100}?)\] \[(?P<stamp>[^\]]{4,14})\] ?(?P<text>.*)",
            r"-{5,} (?P<day>.{8,40}?) -{5,}\s*",
            KAKAO_NOTICE,
        ),
        sign=re.compile(r"^-{5,} .{8,40} -{5}", re.M),
        preamble=_KAKAO_TITLE,
        dated=False,
        names_days=True,
    ),
    Layout(
        "kakaotalk",
        _patterns(_KAKAO_STAMP + r"(?:, (?P<author>.{1,100}?) :(?: |$)|[,:] )(?P<text>.*)"),
        sign=re.compile(r"\d:\d\d(?:\s?(?i:[AP]M))?, .{1,100}? : "),
        after_gap=_patterns(r"(?P<day>(?=.*\d{4}).{8,40})"),
        preamble=_KAKAO_TITLE,
    ),
    Layout(
        "qq",
        _patterns(
            r"(?P<stamp>\d{4}[-/]\d\d?[-/]\d\d?\D{1,10}\d\d?:\d\d:\d\d(?: [AP]M)?) (?:【[^】]{0,20}】 ?)*"
            r"(?P<author>.{0,100}?)(?:[(<](?P<author_id>\d{5,12}|[^\s<>]+@[^\s<>]+)[)>])?\s*",
            r"={60,}\s*|消息分[组組][:：].*",
            r"消息[对對]象[:：](?P<channel>.+)",
        ),
        _qq,
        re.compile(r"^消息(?:[记記][录錄]|[对對]象)|^\d{4}[-/][\d :/-]{10,15} [^<].{0,100}\(\d{5,12}\)$", re.M),
        preamble=_patterns("消息[记記][录錄].*"),
    ),
    Layout(
        "zoom",
        _patterns(
            *(rf"{_ZOOM_STAMP}{header}(?:\s|$)(?P<text>.*)" for header in _ZOOM_HEADERS),
            _ZOOM_STAMP + r"(?:\t| (?=[^<\t]+:\t))(?P<author>[^\t]{1,100}?)"  # of a recording
            r"(?: to (?P<to>[^\t]{1,100}\)))?:(?:\t|$)(?P<text>.*)",
        ),
        _zoom,
        dated=False,
    ),
    Layout(
        "signal",
        _patterns(r"\[(?P<stamp>\d{4}-\d\d-\d\d,? [\d:]{5,8})\] " + _NOT_IRC + _SAID),
        _signal,
        re.compile(r"^\[[\d ,:-]{16,20}\] (?:Me:|.{1,100}?: (?:.*  $|\n+>))", re.M),
    ),
    Layout(  # Android's WhatsApp gives no seconds
        "matrix",
        _patterns(
            r"(?P<stamp>\w.{7,50}?\d[:.]\d\d[:.]\d\d\D{0,8}?) - " + _ELEMENT_NOTICE + _SAID,
            r"(?P<stamp>\w.{7,50}?\d[:.]\d\d[:.]\d\d\D{0,8}?) - (?P<text>.*)",
        ),
        _element,
    ),
    *(Layout("whatsapp", _patterns(header + _NOT_IRC + _SAID), _whatsapp) for header in _WHATSAPP_HEADERS),
    Layout(  # with its preamble cut off, only an account's name tells a header
        "discord",
        (),
        discord.finish_text,
        re.compile(r"\A\s*\[[^\]\n]{8,60}\] [^:\n]+\n+[^\[]"),
        _patterns(_DISCORD_HEADER % r"[\w.]{2,32}|[^:<>]{2,32}#\d{4}"),
    ),
)
"""Of two that fit a file equally well, the earlier reads it."""

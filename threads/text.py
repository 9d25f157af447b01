"""What a message's words tell by themselves: a greeting, and the title that they would make."""

import re
from collections.abc import Sequence

from ..schema import StoredMessage

_READ = 2000
"""How many of a text's first characters are read."""
_TITLE_LENGTH = 80

_CROWD = (
    r"(?:all|every ?(?:one|body)|there|guys|folks|people|ppl|team|friends|y'?all|again|room|channel"
    r"|a todos|todos|pessoal|galera|gente|zusammen|à tous|всем|коллеги|ребята?|народ|друзья)"
)
_HELLO = (
    r"(?:hi+|hiya|he+y+a?|h[ae]llo+|howdy|yo|greetings|(?:good )?(?:morning|afternoon|evening)"
    r"|hola|buenas|ol[aá]|oi|bom dia|boa (?:tarde|noite)|ciao|salve|salut|bonjour|bonsoir|moin"
    r"|(?:всем )?(?:привет(?:ствую)?|здравствуйте|добры[йи] (?:день|вечер)|доброе утро|доброго (?:дня|времени суток))"
    r"|你好|大家好|こんにちは|안녕하세요)"
)
_SMALL_TALK = (
    r"(?:how (?:are|r) (?:you|u|ya|things)(?: all)?(?: doing)?(?: today)?|how'?s (?:it going|every\w+(?: doing)?|life)"
    r"|wh?at'?s (?:up|new)|wh?a[sz]+up|sup|qu[eé] tal|[cç]a va|wie geht'?s|tudo bem|как дела)"
    rf"(?=[^\w\s]|\s*$|\s+{_CROWD})"
)
# The possessive `++` and `*+` keep a long run of greetings from taking exponential time.
_GREETING = re.compile(rf"\W*+(?:(?:{_HELLO}|{_SMALL_TALK})\b(?:[ ,]+{_CROWD}\b)?[^\w@<\[`\"'(¿/#$]*+)++", re.I)

_FILLER = re.compile(
    r"(?:(?:please|pl[sz]|guys|hel+p|i|i'm|am|need|some|can|could|is|are|you|me|us|out|with|any ?(?:one|body|1)|it|to"
    r"|some ?(?:one|body|thing)|t?here|on(?:line)?|in|around|up|have|got|a|an|quick|question|problem|this|that|so|and"
    r"|yes|yeah|yep|no|nope|ok(?:ay)?|sure|lol|(?:ha)+|hm+|cool|nice|welcome|thanks?|what|hi|hey|hello"
    r"|помогите|пожалуйста|есть|вопрос|кто|тут|нужна|помощь|да|нет|ок|спасибо|tem|algu[eé]m|a[ií]|sim|não)\b|\W)*+",
    re.I,
)

_MENTIONS = re.compile(r"(?:(?:<@[!&]?\w+>|@[\w./-]+)[\s,:;]*)+")
_SUBJECT = (
    r"(?:and|or|'s|says|said|told|wrote|means|meant|mentioned|suggested|knows|gives|throws|fails|works|seems"
    r"|\w{3,}ed (?:an?|that|me)"
    r"|(?:is|was|has|does|did|can|will)(?:n'?t|'t)?(?! (?:it|there|this|that|the|my|your?|i|we|any|some|u\b)))\b"
)
_ADDRESS = re.compile(rf"(?:<@[!&]?\w+>|@[\w.-]++)(?:\s*[,:;][\s,:;]*|$|\s++(?!{_SUBJECT}))", re.I)
_FILE = re.compile(
    r"!\[[^\]\n]{0,200}\]\([^)\s]*\)"
    r"|\[(?:file|image|photo|video|audio|voice|sticker|gif|attachment|media)\b[^\]\n]{0,200}\]"
    r"|<(?:media omitted|attached:[^>\n]{0,200})>|\b(?:image|video|audio|sticker|gif|document) omitted\b"
    r"|^.{0,200}\(file attached\)|^[\w()-]{1,100}\.(?:png|jpe?g|gif|webp|mp[34]|mov|opus|pdf|zip)$",
    re.I | re.M,
)
_MARKDOWN_LINK = re.compile(r"\[([^\[\]\n]{0,200})\]\([^)\s]*/[^)\s]*\)")
_LINK = re.compile(r"\b(?:https?://|www\.)(?:www\.)?([^\s/?)]*)(?:\S*[^\s?)])?")
_CODE = re.compile(r"```.*?(?:```|$)", re.S)
_FENCE = re.compile(r"```(?:\w{1,12}$)?", re.M)
_QUOTE = re.compile(r"^(?:>|&gt;) .*$", re.M)
_DECORATION = re.compile(r"(?<!\w):[a-z_+][\w+-]*:|\*\*|[\u200e\u200f]")
_LETTERS = re.compile(r"[^\W\d_]{2}")


def is_filler(words: str) -> bool:
    """They have no subject: "can anyone help?", "yes"."""
    return _FILLER.fullmatch(words) is not None


def own_words(text: str, addressees: Sequence[str] = ()) -> str:
    """What the writer says, without opening greetings and mentions, quotations, blocks of code or files."""
    words = _spaced(text)
    if "](" in words:
        words = _MARKDOWN_LINK.sub(r"\1", _FILE.sub(" ", words))
    for pattern in (_CODE, _QUOTE, _FILE):
        words = pattern.sub(" ", words)
    return without_opening(_DECORATION.sub("", words), addressees)


def without_links(text: str, instead: str = " ") -> str:
    return _LINK.sub(instead, text)


def with_hosts(text: str) -> str:
    """Each link is cut to its host."""
    return _LINK.sub(r"\1", text)


def telling_title(message: StoredMessage) -> str | None:
    """`None` for a greeting, "can anyone help?", a bare mention, a file, a link or a number."""
    words = own_words(message.text, message.addressees)
    rest = _MENTIONS.sub(" ", without_links(words))
    for name in (*message.addressees, *message.mentions[:10]):
        rest = rest.replace(name, " ")
    return title_of(with_hosts(words)) if _LETTERS.search(rest) and not is_filler(rest) else None


def fallback_title(message: StoredMessage) -> str:
    """For a thread that opens with this message, while none of its messages has a telling title."""
    if message.deleted:
        return ""
    start = message.text[:_READ]
    is_greeting = len(start) <= 100 and _GREETING.fullmatch(_spaced(start))
    if is_greeting or (_LETTERS.search(words := own_words(start)) and is_filler(words)):
        return title_of(start)
    if _FILE.search(start):
        return title_of(f"A file from {message.author}")
    if link := _LINK.search(start):
        return title_of(f"A link to {link[1]}")
    return title_of(f"{'Code' if '```' in start else 'A message'} from {message.author}")


def excerpt(text: str, length: int, addressees: Sequence[str] = ()) -> str:
    """For quoting in a digest: on one line, without its opening greeting and mentions, and without markup."""
    words = _MARKDOWN_LINK.sub(r"\1", _FILE.sub(" [file] ", _spaced(text)))
    words = without_opening(_FENCE.sub(" ", _DECORATION.sub("", _QUOTE.sub(" ", words))), addressees)
    return title_of(words or text, length)


def title_of(text: str, length: int = _TITLE_LENGTH) -> str:
    """The start of the text on one line, cut between words where it can be."""
    title = " ".join(text.lstrip()[:_READ].split())
    if len(title) <= length:
        return title
    cut = title.rfind(" ", length // 2, length)
    return title[: cut if cut > 0 else length - 1] + "…"


def without_opening(text: str, addressees: Sequence[str] = ()) -> str:
    """Without the greetings and addresses that it starts with. A name that is the sentence's subject stays."""
    words = text.strip()
    for name in addressees[:2]:
        if words.startswith((f"{name}:", f"{name},")):
            words = words[len(name) + 1 :].lstrip()
    while True:
        # A name may have several words.
        name = max((each for each in addressees if words.startswith(f"@{each}")), key=len, default="")
        rest = "@x" + words[len(name) + 1 :] if name else words
        if not (opening := _ADDRESS.match(rest) or _GREETING.match(rest)):
            return words
        words = rest[opening.end() :]


def _spaced(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", text.lstrip()[:_READ].replace("’", "'")).strip()

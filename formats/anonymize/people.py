"""Who is who, and where a text names them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files

from ...schema.unicode import normalize

HAN, KANA, HANGUL = "\u3005\u3400-\u9fff", "\u3041-\u30fa\u30fc", "\uac00-\ud7af"
UNSPACED = f"\u0e00-\u0e7f{HAN}{KANA}{HANGUL}"
"""Thai, Japanese and Chinese put no space after a name, and Korean joins a particle to it."""
HONORIFIC = (
    "老师|老師|先生|女士|小姐|同学|同學|经理|經理|教授|医生|主任|老板|师傅|阿姨|[总總哥姐叔工君様氏]|さん|くん|ちゃん|さま|先輩|[部課社]長"
    "| ?(?:씨|님|선생|쌤|선배|대리|교수|[과부팀사차실]장)"
)

_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+(?:['’]t\b)?")
_PART = re.compile(
    rf"[{HAN}]+|(?!さん|くん|ちゃん)[\u3041-\u3096]{{2,}}|[\u30a1-\u30fa\u30fc]{{2,}}|[{HANGUL}]+|[\u0e00-\u0e7f]{{3,}}"
    rf"|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+"
)
_UNSPACED_NAME = re.compile(rf"[{HAN}]{{2,5}}|[{HANGUL}]{{3,4}}")
_SHORT_NAME = re.compile(rf"[{UNSPACED}]|[\u3041-\u3096]{{2}}")
_AFTER_NAME = re.compile(HONORIFIC)
_ALONE = re.compile(
    rf"(?<![^\W{KANA}问問找给給和跟谢謝叫让讓请請小老阿])[{HAN}](?![^\W{KANA}说說的来來在你也是会會去呢吗嗎已刚剛])"
)
_FUNCTION_WORD = re.compile(
    ".|about|all|also|am|an|and|any|are|as|at|be|bot|but|by|can|did|do|for|from|get|go|good|got|had|has|have|he|help"
    "|her|here|hi|him|his|how|if|in|is|it|its|just|me|mr|mrs|my|new|no|not|now|of|ok|on|one|or|our|out|she|so|some"
    "|that|the|them|then|there|they|this|to|too|up|us|user|was|we|what|when|who|why|will|with|yes|you|your"
)
"""Someone may go by one of these. It is then replaced only where it is capitalised within a sentence, or addressed."""
_SEPARATOR = 4
_USES_OF_A_NAME, _USES_A_MESSAGE = 50, 5
_PLAIN_LETTERS = str.maketrans("ıłøđ", "ilod")
_HUMP = re.compile("[A-Z][a-z]{2,}")
_INFLECTIONS = (
    (re.compile("([а-яёіїє]{3,}?)[аяйиь]?"), "{}а {}я {}у {}ю {}е {}и {}ы {}ой {}ей {}ом {}ем {}ым"),
    (re.compile("([\u0621-\u064a]{3,})"), "و{} ل{} ب{}"),
    (re.compile("([\u05d0-\u05ea]{3,})"), "ו{} ל{} ש{} מ{}"),
    (re.compile("([a-z]{4,})"), "{}s"),
)
"""A name's stem, and the forms that grammar gives it."""


@lru_cache(maxsize=1 << 16)
def fold(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", normalize("NFKD", word)).casefold().translate(_PLAIN_LETTERS)


def words_of(name: str) -> tuple[str, ...]:
    return tuple(map(fold, _WORD.findall(name)))


@cache
def common_words() -> frozenset[str]:
    """Folded words that are seldom names. `training/data/common_words.py` makes the list."""
    return frozenset(fold.__wrapped__(files(__package__).joinpath("common_words.txt").read_text("utf-8")).split())


def _parts(name: str) -> list[str]:
    """The family name of a Chinese or a Korean has one character, and that of a Japanese mostly two."""
    parts = _PART.findall(name[:100])
    for part in parts[:1] if len(parts) == 1 else [part for part in parts if len(part) > 2]:
        if _UNSPACED_NAME.fullmatch(part):
            cut = 1 if len(part) < 4 else 2
            parts += part[:cut], part[cut:]
            parts += (part[:2], part[2]) if len(part) == 3 and part < "\uac00" else ()
    # MiraVoll is also "Mira", and silva88 is "silva".
    parts += (hump for hump in _HUMP.findall(name[:100]) if fold(hump) not in common_words())
    parts += [re.sub(r"(?<=\D{4})\d+$", "", part) for part in parts]
    return [
        part for part in dict.fromkeys(parts) if (len(part) > 1 or _SHORT_NAME.match(part)) and not part.isdecimal()
    ]


def _inflected(word: str) -> list[str]:
    stems = ((found[1], forms) for stem, forms in _INFLECTIONS if (found := stem.fullmatch(word.lower())))
    return [form for stem, forms in stems for form in forms.replace("{}", stem).split() if form not in common_words()]


class People:
    """People become `person1`, `person2` and so on. A number tells nothing of a name, as a hash of it would."""

    def __init__(self) -> None:
        self.count = 0
        self.by_id: dict[str, str] = {}
        self.by_name: dict[str, str] = {}
        self._with_id: set[str] = set()
        self._phrases: dict[tuple[str, ...], str] = {}
        self._parts: dict[tuple[str, ...], str] = {}
        self._anywhere: set[tuple[str, ...]] = set()
        """The rest may be ordinary words, and are names only where they are capitalised or addressed."""
        self._forced: set[tuple[str, ...]] = set()
        self._guessed = defaultdict[tuple[str, ...], set[str]](set)
        """A piece of a handle, or a handle that was only seen after an `@`, with the people whom it may name."""
        self._certain: set[tuple[str, ...]] = set()
        self._ordinary: set[tuple[str, ...]] = set()
        self.longest: dict[str, int] = {}
        """The most words of a name that starts with this one."""

    def add(self, key: str, *names: str, spoke: bool = False, split: bool = True, certain: bool = True) -> str:
        """One person's id, which may be empty, and names. An id outlasts renames, and tells namesakes apart."""
        names = tuple(filter(None, map(str.strip, names)))
        if not (pseudonym := self.by_id.get(key)):
            namesake = next(filter(None, map(self.by_name.get, names)), None)
            pseudonym = namesake if namesake and not (key and namesake in self._with_id) else self._next()
            if key:
                self.by_id[key] = pseudonym
                self._with_id.add(pseudonym)
                account = re.fullmatch(r"@(.+?):.+|(.+)@.+", key)
                names += (key,) * (len(key) > 5) + ((account[1] or account[2],) if account else ())
        for name in names:
            self._learn(name, pseudonym, spoke=spoke and name == names[0], split=split and name != key)
            self._guessed[words_of(name)].add(pseudonym)
            self._certain.update([words_of(name)] * certain)
        return pseudonym

    def pseudonym(self, name: str) -> str:
        """For a name or a platform's id. A stranger gets one that is not looked for in text."""
        return self.by_id.get(name) or self.knows(name) or self.by_name.setdefault(name, self._next())

    def knows(self, name: str) -> str | None:
        return self.by_name.get(name) or self._phrases.get(words := words_of(name)) or self._parts.get(words)

    def force(self, name: str) -> None:
        """It goes wherever it stands, whatever else it may mean."""
        self._learn(name, self.pseudonym(name), spoke=True, split=True)
        self._forced.add(words_of(name))

    def spare_ordinary(self, uses: Counter[str], activity: Counter[str]) -> None:
        """A guess that is written far more often than its people write or are mentioned is a word, as in `git-fan`."""
        for name, people in self._guessed.items():
            expected = _USES_OF_A_NAME + _USES_A_MESSAGE * sum(activity[each] for each in people) / len(people)
            if len(name) == 1 and name not in self._certain and uses[name[0]] > expected:
                self._ordinary.add(name)

    def _next(self) -> str:
        self.count += 1
        return f"person{self.count}"

    def _learn(self, name: str, pseudonym: str, *, spoke: bool, split: bool) -> None:
        self.by_name.setdefault(name, pseudonym)
        if digits := re.sub(r"\D", "", name) * (not any(map(str.isalpha, name))):
            self.by_name.setdefault(digits, pseudonym)
        if not (whole := words_of(name)) or 0 < len(digits) <= 5:
            return
        self._phrases.setdefault(whole, pseudonym)
        self._watch(whole, sure=spoke)
        # Ana Silva is also "ana", "Silva" and "anasilva". A part that two people share stands for neither.
        parts = _parts(name) if split else []
        for place, part in enumerate(
            [*parts, re.sub(r"[\W_]", "", name), *(form for each in parts for form in _inflected(each))]
        ):
            if (words := words_of(part)) != whole and words:
                self._parts[words] = pseudonym if self._parts.get(words, pseudonym) == pseudonym else "[name]"
                self._watch(words, sure=spoke and not place and " " in name)
                self._guessed[words].add(pseudonym)
                self._certain.update([words] * (" " in name or not name.isascii()))

    def _watch(self, words: tuple[str, ...], *, sure: bool) -> None:
        self.longest[words[0]] = max(self.longest.get(words[0], 0), len(words))
        if sure or len(words) > 1 or (len(words[0]) > 2 and words[0] not in common_words()):
            self._anywhere.add(words)

    def find(self, text: str) -> Iterable[tuple[int, int, str]]:
        """Where each name starts and ends, and its pseudonym. Of two that start together, the longer counts."""
        found = list(_WORD.finditer(text))
        words, done = [fold(word[0]) for word in found], 0
        for index, word in enumerate(words):
            if word not in self.longest or (start := found[index].start()) < done:
                continue
            for length in range(min(self.longest[word], len(words) - index, 12), 0, -1):
                name, end = tuple(words[index : index + length]), found[index + length - 1].end()
                close = end - start <= sum(map(len, name)) + _SEPARATOR * length
                pseudonym = close and (self._phrases.get(name) or self._parts.get(name))
                if pseudonym and (name in self._forced or self._is_meant(name, text, start, end)):
                    yield start, (done := end), pseudonym
                    break

    def _is_meant(self, name: tuple[str, ...], text: str, start: int, end: int) -> bool:
        written, before = text[start:end], text[max(0, start - 2) : start]
        addressed = before.endswith("@") or (not before and text[end : end + 1] in tuple(":,，、"))
        if name in self._ordinary:
            return addressed
        if _SHORT_NAME.fullmatch(written):
            return addressed or bool(_AFTER_NAME.match(text, end) or _ALONE.match(text, start))
        if len(name) == 1 and _FUNCTION_WORD.fullmatch(name[0]):
            return addressed or (len(written) > 1 and written.istitle() and before[:1].isalpha())
        return name in self._anywhere or addressed or not written.islower()

"""The labelled corpora, and which part of each trains, chooses and reports."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ...formats.readers.irc import parse_lines
from . import modern
from .annotations import LABELS, TEXTS, links_from, read_lines, read_rows
from .gitter import parse_room
from .graphs import chains_of, threads_of
from .logs import CorpusError, Log
from .variations import hide_native_links

SPLITS = ("train", "dev", "test")
_PARTS: dict[str, dict[str, tuple[str, ...]]] = {
    "ubuntu": {split: (f"{split}/*",) for split in SPLITS},
    "channel-two": {"train": ("channel-two/*.pilot",), "dev": ("channel-two/*.dev",)},
    "new-domains": {"train": ("new-domains/*.0",), "dev": ("new-domains/*.1",)},
    "gitter": {
        "train": ("Gitter", "Typescript", "angular", "dl4j"),
        "dev": ("Appium",),
        "test": ("docker", "ethereum", "nodejs"),
    },
    "modern": {"train": ("train/*",), "dev": ("dev/*",)},
    "discord": {"train": ("train/*",), "dev": ("dev/*",)},
    "modern-more": {"train": ("*[!k]",), "dev": ("*dask",)},
    "modern-requests": {"train": ("*",)},
    "made-up": {"train": ("*",)},
    "made-up-more": {"train": ("*",)},
    "native-replies": {"train": ("unlabelled/telegram-*",)},
    "native-threads": {
        "train": ("unlabelled/slack-*[!m]", "unlabelled/zulip-*[!k]"),
        "dev": ("unlabelled/slack-*random", "unlabelled/zulip-*dask"),
    },
}
CORPORA = ("ubuntu", "channel-two", "new-domains", "gitter", "modern", "discord")
"""Those with labels of their own. The others have only the platform's replies and threads."""
_IRC_SOURCE = "clone https://github.com/jkkummerfeld/irc-disentanglement and give its data/ folder"
_MODERN_SOURCE = "docs/evaluation.md says how to make it from the public archives"
_GITTER_SOURCE = "copy the rooms in data/manual of https://github.com/LiveChat2021/LiveChat into that folder"


def load(data: Path, split: str, corpora: Sequence[str] = ("ubuntu",)) -> list[Log]:
    """`data` holds irc/, gitter/ and modern/, or is that irc/ folder. A corpus with no such split adds nothing."""
    if split not in SPLITS:
        raise CorpusError(f'there is no split "{split}"; choose from {", ".join(SPLITS)}')
    logs = []
    for corpus in dict.fromkeys(corpora):
        if corpus not in _PARTS:
            raise CorpusError(f'there is no corpus "{corpus}"; choose from {", ".join(_PARTS)}')
        for part in _PARTS[corpus].get(split, ()):
            logs += _READERS.get(corpus, _modern_logs)(data, corpus, part)
    if not logs:
        raise CorpusError(f"{' and '.join(corpora) or 'an empty list of corpora'}: there is no {split} split")
    return logs


def has(corpus: str, split: str) -> bool:
    """True of an unknown corpus, which `load` then names in its error."""
    return split in _PARTS.get(corpus, SPLITS)


def _irc_logs(data: Path, corpus: str, pattern: str) -> list[Log]:
    for folder in (data, data / "irc", data / "data"):
        if paths := sorted(folder.glob(pattern + LABELS)):
            return [_irc_log(path, corpus) for path in paths]
    raise CorpusError(f"{data} holds no {pattern}{LABELS}; {_IRC_SOURCE}")


def _irc_log(labels: Path, corpus: str) -> Log:
    name = labels.name.removesuffix(LABELS)
    texts = [path for ending in TEXTS if (path := labels.with_name(name + ending)).is_file()]
    if not texts:
        raise CorpusError(f"{labels} has no {name}.raw.txt beside it; {_IRC_SOURCE}")
    messages = list(parse_lines(read_lines(texts[0])))
    links = links_from(read_rows(labels))
    if not links:
        raise CorpusError(f"{labels} holds no links; {_IRC_SOURCE}")
    if max(links) >= len(messages):
        raise CorpusError(f"{labels} labels line {max(links)}, but {texts[0].name} has only {len(messages)} lines")
    return Log(name, corpus, messages, links, threads_of(links), sorted(links))


def folder_of(data: Path, name: str) -> Path:
    beside, inside = data.resolve().parent / name, data / name
    return beside if beside.is_dir() and not inside.is_dir() else inside


def _modern_logs(data: Path, corpus: str, pattern: str) -> list[Log]:
    folder = folder_of(data, "discord" if corpus == "discord" else "modern")
    if not (paths := sorted(folder.glob(pattern + modern.ENDING))):
        raise CorpusError(f"{folder} holds no {pattern}{modern.ENDING}; {_MODERN_SOURCE}")
    if corpus in CORPORA:
        return [modern.log_of(path.name.removesuffix(modern.ENDING), corpus, modern.read_rows(path)) for path in paths]
    logs = [log for path in paths for log in modern.native_stretches(path, corpus)]
    return list(map(hide_native_links, logs)) if corpus == "native-threads" else logs


def _more_modern(data: Path, corpus: str, pattern: str) -> list[Log]:
    if not (folder := folder_of(data, "modern") / "unlabelled").is_dir():
        raise CorpusError(f"there is no folder {folder}; {_MODERN_SOURCE}")
    return modern.more_stretches(folder, corpus, pattern)


def _room(data: Path, corpus: str, name: str) -> list[Log]:
    path = folder_of(data, "gitter") / f"{name}.txt"
    messages, dialogs = parse_room(read_lines(path) if path.is_file() else [])
    if not messages:
        raise CorpusError(f"{path.parent} holds no Gitter room {path.name}; {_GITTER_SOURCE}")
    threads = threads_of(chains_of(dict(enumerate(dialogs))))
    return [Log(name, corpus, messages, {}, threads, list(threads))]


_READERS: dict[str, Callable[[Path, str, str], list[Log]]] = {
    **dict.fromkeys(("ubuntu", "channel-two", "new-domains"), _irc_logs),
    "gitter": _room,
    **dict.fromkeys(("modern-more", "modern-requests"), _more_modern),
    **dict.fromkeys(("made-up", "made-up-more"), lambda _, corpus, __: modern.made_up_rooms(corpus)),
}

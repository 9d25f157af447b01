"""Puts markup, styles and script into one document, whose policy lets nothing else run or load."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template

from emoji import EMOJI_DATA, STATUS

from ...schema import DOUBTFUL
from .bundle import bundle

ASSETS = Path(__file__).parent

_CHAT_NAMES = {
    "simple_smile": "🙂", "slight_smile": "🙂", "slight_frown": "🙁", "upside_down": "🙃", "face_palm": "🤦",
    "the_horns": "🤘",
}  # fmt: skip
"""Common short codes of Slack and Discord that neither Unicode nor GitHub has."""


@dataclass(frozen=True, slots=True)
class Document:
    """`head`, then JSON made by `embed`, then `tail`."""

    head: str
    tail: str
    policy: str


def embed(value: object) -> str:
    """JSON that cannot end the element in which it stands."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def compose(
    title: str, entry: Path, styles: Sequence[Path] = (), controls: str = "", connect: str = "'none'"
) -> Document:
    script = bundle(entry)
    style = "".join(path.read_text(encoding="utf-8") for path in [*sorted(ASSETS.glob("css/*.css")), *styles])
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        f"connect-src {connect}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    logo = (ASSETS / "logo.svg").read_text(encoding="utf-8")
    values = {
        "title": escape(title),
        "policy": policy,
        "style": style,
        "script": script,
        "controls": controls,
        "logo": logo,
        "icon": b64encode(logo.encode()).decode(),
        "doubtful": DOUBTFUL,
        "emoji": _short_codes(),
    }
    head, tail = (ASSETS / "page.html").read_text(encoding="utf-8").split("$data")
    return Document(Template(head).substitute(values), Template(tail).substitute(values), policy)


@cache
def _short_codes() -> str:
    listed = {emoji: about for emoji, about in EMOJI_DATA.items() if about["status"] == STATUS["fully_qualified"]}
    # Where a name has two meanings, chat means the alias: ":cat:" is the face.
    names = [(about["en"], emoji) for emoji, about in listed.items() if "skin_tone" not in about["en"]]
    names += [(alias, emoji) for emoji, about in listed.items() for alias in about.get("alias", ())]
    return embed(_CHAT_NAMES | {name.strip(":").lower().replace("-", "_"): emoji for name, emoji in names})


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"

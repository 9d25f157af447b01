"""Earlier threads and the FAQ, for people and for programs."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files

from pydantic import BaseModel

from ...formats.writers.controls import escaped
from ...schema import Faq, SimilarThreads
from ..report import ENDINGS, templates

FORMATS = (*ENDINGS, "json", "jsonl")


def render_similar(found: SimilarThreads, form: str) -> str:
    """`form` is one of `FORMATS`."""
    if form not in ENDINGS:
        return _json(found, found.threads, form)
    return templates().get_template(f"similar.{ENDINGS[form]}").render(threads=found.threads)


def render_faq(faq: Faq, form: str) -> str:
    if form not in ENDINGS:
        return _json(faq, faq.entries, form)
    script = (files("unbraid.threads") / "templates" / "faq.js").read_text("utf-8")
    sections = {
        "Asked and answered": [entry for entry in faq.entries if entry.answer],
        "Still without an answer": [entry for entry in faq.entries if not entry.answer],
    }
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return templates().get_template(f"faq.{ENDINGS[form]}").render(sections=sections, script=script, script_hash=digest)


def _json(whole: BaseModel, items: Sequence[BaseModel], form: str) -> str:
    lines = [whole.model_dump_json(indent=2)] if form == "json" else [item.model_dump_json() for item in items]
    return "".join(f"{escaped(line)}\n" for line in lines)

import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unbraid
from unbraid.schema import unicode
from unbraid.schema.unicode import normalize

FORMS = ("NFC", "NFD", "NFKC", "NFKD")


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.sampled_from(["é", "e\u0301", "한국어", "ｶﾞ", "ﬁ", "㌕", "Ｆ", "ệ", "नमस्ते", "👍🏽"]), max_size=60))
def test_ordinary_text_is_normalised_as_unicode_says(words):
    text = " ".join(words)
    assert [normalize(form, text) for form in FORMS] == [unicodedata.normalize(form, text) for form in FORMS]


@pytest.mark.parametrize("marks", ["\u0315\u0301\u0316", "\u0f73\u0f75", "\uff9e\u0301\u0334"])
def test_no_long_run_of_marks_is_sorted_at_once(marks, monkeypatch):
    lengths, real = [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or real(form, text))
    text = "a" + marks * 1000
    assert sorted(normalize("NFKD", text)) == sorted("".join(real("NFKD", each) for each in text))
    assert max(lengths) <= 33


def test_every_character_that_becomes_a_mark_counts_as_one():
    characters = map(chr, range(0x20000))
    marks = [each for each in characters if unicodedata.combining(unicodedata.normalize("NFKD", each)[0])]
    assert all(unicode._MARKS.fullmatch(mark * 32) for mark in marks)


@pytest.mark.parametrize("form", FORMS)
def test_a_text_of_ligatures_does_not_grow(form):
    assert normalize(form, "\ufdfa" * 1000 + " word") == "\ufdfa" * 1000 + " word"


def test_nothing_else_normalises():
    root = Path(unbraid.__file__).parent
    sources = [path for path in root.glob("[!.]*/**/*.py") if path.parts[len(root.parts)] != "tests"]
    callers = [path.name for path in sources if re.search(r"unicodedata(\.| import .*)normalize", path.read_text())]
    assert callers == ["unicode.py"]

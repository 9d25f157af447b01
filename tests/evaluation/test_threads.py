import pytest

from unbraid.threads.text import title_of


@pytest.mark.parametrize(
    ("text", "title"),
    [(" two\n lines ", "two lines"), ("seven77 " * 30, "seven77 " * 9 + "seven77…"), ("字" * 200, "字" * 79 + "…")],
)
def test_a_title_is_one_short_line(text, title):
    assert title_of(text) == title

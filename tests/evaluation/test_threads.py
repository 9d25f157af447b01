import pytest

from benchmarks import context
from tests.evaluation.doubles import log_of
from unbraid.threads.text import title_of
from unbraid.training.evaluation.metrics import Counts, total
from unbraid.training.evaluation.predict import Prediction


@pytest.mark.parametrize(
    ("text", "title"),
    [(" two\n lines ", "two lines"), ("seven77 " * 30, "seven77 " * 9 + "seven77…"), ("字" * 200, "字" * 79 + "…")],
)
def test_a_title_is_one_short_line(text, title):
    assert title_of(text) == title


LOG = log_of(["ana why is it slow?", "bo where is it?", "cy the disk", "ana thanks"], {0: {0}, 1: {1}, 2: {0}, 3: {2}})
ASTRAY = {0: {0}, 1: {1}, 2: {1}, 3: {0}}


def test_the_context_measurement_counts_the_lines_before_each_message():
    prompts = list(context.measure(LOG, Prediction(ASTRAY), limit=3))
    assert total(prompt["thread"] for prompt in prompts) == Counts(3, 2, 1)
    assert total(prompt["last lines"] for prompt in prompts) == Counts(3, 5, 2)
    assert context.thread_context([1, 4, 6, 8, 9], limit=3) == [1, 8, 9]

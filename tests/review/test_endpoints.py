"""Each way in which a real endpoint differs or fails, on a stand-in that does the same."""

import json

import pytest

from tests.review.chat import glued, links, untangled
from tests.review.endpoint import Endpoint, asked, by_topic, dribbles, fails, hangs, hangs_up, says, texts
from unbraid.review.catalog import load_reviewer
from unbraid.review.files import review_messages
from unbraid.schema import UnbraidError

UNSEEN_THOUGHTS = {"content": "1>1", "usage": {"prompt_tokens": 900, "completion_tokens": 3, "total_tokens": 2500}}


def tokens(handler):
    return sum(len(turn["content"]) for turn in handler.asked["messages"]) // 3


def refusal(message, **fields):
    return fails(400, json.dumps({"error": {"message": message} | fields}))


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_variables_are_read_and_the_url_may_end_anywhere_usual(endpoint, monkeypatch, ending):
    variables = {"URL": endpoint.url.removesuffix("/v1") + ending, "MODEL": "tiny", "KEY": "sk-1", "UNCHECKED": "1"}
    for name, value in (variables | {"OPTIONS": '{"temperature": null, "seed": 1}'}).items():
        monkeypatch.setenv(f"UNBRAID_LLM_{name}", value)
    list(review_messages(glued(3), load_reviewer("llm")))
    (request,) = endpoint.requests
    assert (request["path"], request["key"], request["model"]) == ("/v1/chat/completions", "Bearer sk-1", "tiny")
    assert (request["seed"], "temperature" in request) == (1, False)


@pytest.mark.parametrize("settings", [{}, {"url": "localhost:11434"}, {"url": "http://localhost"}])
def test_there_is_no_default_address_or_model(settings):
    with pytest.raises(UnbraidError, match=r"--llm-(url|model)"):
        load_reviewer("llm", **settings)


def test_text_follows_no_redirect_and_passes_no_plain_proxy(run, endpoint, monkeypatch):
    with Endpoint() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        endpoint.usually = fails(307, location=f"{elsewhere.url}/chat/completions")
        _, said = run(glued(3))
    assert (len(endpoint.requests), elsewhere.requests) == (1, [])
    assert "answered 307" in said


@pytest.mark.parametrize(
    ("too_long", "context"),
    [
        (says(lambda prompt: "\n".join(f"{n}>1" for n in asked(prompt)), usage={"prompt_tokens": 4096}), 4096),
        (says("What would you like me to do?", usage={"prompt_tokens": 2050}), 4096),
        (says("", usage={"prompt_tokens": 3000}), 3000),
        (refusal("the request exceeds the available context size", n_ctx=4096), 4096),
        (refusal("This model's maximum context length is 4096 tokens. However, you requested more"), 4096),
    ],
    ids=["ollama", "later ollama", "own context", "llama.cpp", "vllm"],
)
def test_windows_are_fitted_to_a_short_context(run, endpoint, too_long, context):
    def behave(handler, prompt):
        fitting = says(by_topic, usage={"prompt_tokens": tokens(handler), "completion_tokens": 5 * len(asked(prompt))})
        cut.extend([prompt] * (tokens(handler) > context))
        (too_long if tokens(handler) > context else fitting)(handler, prompt)

    endpoint.usually, cut = behave, []
    wordy = {line: {"text": f"topic{line % 3} " + "word " * 10} for line in range(500)}
    after, said = run(glued(500, changes=wordy), window=340, parallel=4)
    assert links(after) == untangled(500)
    assert (f"context holds {context:,} tokens" in said, len(cut) <= 4) == (True, True)


def test_the_longest_lines_fit_a_short_context_and_a_part_that_fails_costs_no_other(run, endpoint):
    def behave(handler, prompt):
        answer = "No." if texts(prompt)[asked(prompt)[0]].startswith("topic0 0 ") else by_topic
        says(answer, usage={"prompt_tokens": min(tokens(handler) * 3, 4096)})(handler, prompt)

    endpoint.usually = behave
    after, said = run(glued(32, changes={n: {"text": f"topic{n % 3} {n} " + "字" * 300} for n in range(32)}))
    assert [int(message.id) for message in after if not message.marks] == [0, 1, 2, 3]
    assert "no review of 4 messages" in said and "review failed" not in said


def test_a_count_that_is_round_by_chance_is_no_context(run, endpoint):
    endpoint.script = [says(by_topic, usage={"prompt_tokens": count}) for count in (1024, 1044)]
    after, said = run(glued(9))
    assert (links(after), "context" in said) == (untangled(9), False)


def test_an_answer_that_was_cut_is_never_read(run, endpoint):
    endpoint.script = [says(lambda prompt: by_topic(prompt).partition("57>54")[0] + "57>5", "length")]
    assert links(run(glued(60))[0]) == untangled(60)


@pytest.mark.parametrize(
    "thinking", [{"reasoning": "Hm"}, {"reasoning_content": "Hm"}, {"content": "<think>Hm"}, {}, UNSEEN_THOUGHTS]
)
@pytest.mark.parametrize("needs", [20_000, 10**9])
def test_a_thinking_model_gets_room_or_else_is_asked_not_to_think(run, endpoint, thinking, needs):
    def behave(handler, prompt):
        done = handler.asked["max_tokens"] > needs or handler.asked.get("reasoning_effort") == "none"
        (says(by_topic) if done else says("", "length", **thinking))(handler, prompt)

    endpoint.usually = behave
    assert links(run(glued(120))[0]) == untangled(120)
    assert len(endpoint.requests) == (3 if needs == 20_000 else 4)


def test_fields_that_a_reasoning_model_refuses_are_changed_once(run, endpoint):
    def behave(handler, prompt):
        if "max_tokens" in handler.asked:
            refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")(handler, prompt)
        elif "temperature" in handler.asked:
            refusal("Unsupported value: 'temperature' does not support 0 with this model.")(handler, prompt)
        else:
            says(by_topic)(handler, prompt)

    endpoint.usually = behave
    assert links(run(glued(120))[0]) == untangled(120)
    assert (len(endpoint.requests), "max_completion_tokens" in endpoint.requests[-1]) == (4, True)


@pytest.mark.parametrize(
    ("misbehave", "cause", "requests"),
    [
        (hangs, "gave no answer in 0.05 seconds", 4),
        (dribbles, "gave no answer in 0.05 seconds", 4),
        (hangs_up, "no answer from", 12),
        (fails(500, "out of\x1b[2J memory"), "answered 500 out of [2J memory", 12),
        (fails(401, "sk-1 is wrong"), "401 [key] is wrong; check UNBRAID_LLM_KEY", 1),
        (fails(400, "no"), "answered 400 no", 4),
        (fails(429, retry_after="86400"), "answered 429", 1),
        (fails(429, '{"error": {"code": "insufficient_quota"}}'), "no credit left", 1),
        (fails(200, "<html>"), "did not answer as OpenAI's chat route", 4),
        (fails(200, '{"choices": []}'), "did not answer as OpenAI's chat route", 4),
        (says("1>1\n" * 300_000), "over 1,048,576 bytes", 4),
        (says(None), "fewer than half of the links", 4),
        (says(lambda prompt: by_topic(prompt).partition("REQ")[0]), "nothing of the questions", 4),
        (says(by_topic, "content_filter"), "content filter", 4),
        (says(by_topic, "length"), "was cut off", 28),
        (says("la " * 99, "length", {"completion_tokens": 9000}), "wrote on and on", 4),
    ],
)
def test_an_endpoint_that_fails_loses_nothing_and_is_soon_given_up(run, endpoint, misbehave, cause, requests):
    endpoint.usually = misbehave
    after, said = run(glued(400), timeout=0.05 if misbehave in (hangs, dribbles) else 60, key="sk-1")
    assert after == glued(400)
    assert cause in said.partition("most of the review failed")[2]
    assert len(endpoint.requests) <= requests
    endpoint.usually = says(by_topic)
    assert links(run(glued(400))[0]) == untangled(400)


def test_429_and_a_passing_fault_are_waited_out(run, endpoint, pauses):
    endpoint.script = [fails(429, retry_after="7"), *[fails(429)] * 3, fails(503)]
    assert links(run(glued(9))[0]) == untangled(9)
    assert pauses == pytest.approx([7, 0.5, 1, 2, 4], rel=0.25)

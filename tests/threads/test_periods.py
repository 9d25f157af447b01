import json

import pytest

from tests.api.calling import connect_http, post_all, refusal
from tests.formats.conftest import unbraid  # noqa: F401
from tests.formats.samples import json_lines
from tests.serving import serve_toy

CHAT = [
    {"author": "ana", "text": "an old word", "timestamp": "2023-03-01T10:00:00Z"},
    {"author": "ana", "text": "wifi died", "timestamp": "2023-04-12T10:00:00Z"},
    {"author": "bo", "text": "ana: which card?", "timestamp": "2023-04-13T10:00:00Z"},
    {"author": "cy", "text": "a wrong clock", "timestamp": "2999-01-01T10:00:00Z"},
    *[{"author": "di", "text": "joined", "kind": "system", "timestamp": "2023-09-01T10:00:00Z"}] * 101,
]
HINT = "the last is of 2023-04-13, and --since 2023-04-07 --until 2023-04-13 gives its week"


@pytest.fixture(scope="module")
def served():
    keys, headers = ["all", "team,prefix=team/"], {"Authorization": "Bearer all"}
    with serve_toy(api_key=keys) as url, connect_http(url, headers=headers) as client:
        post_all(client, "/channels/help", CHAT)
        yield client


@pytest.mark.parametrize("where", ["file", "service"])
def test_a_span_counts_back_from_the_last_speech_and_an_empty_period_says_when_that_was(
    served,
    unbraid,  # noqa: F811
    tmp_path,
    where,
):
    (file := tmp_path / "help.jsonl").write_text(json_lines(*CHAT))
    source = [file] if where == "file" else ["--url", served.base_url, "--api-key", "all"]

    def digest(*flags):
        status, out, err = unbraid("digest", *source, *flags)
        assert status == 0, err
        return out, err

    week = digest("--since", "7d", "--until", "2024-01-01", "--format", "json")[0]
    assert week == digest("--since", "2023-04-07", "--until", "2023-04-13", "--format", "json")[0]
    assert '"messages":2,' in json.dumps(json.loads(week), separators=",:")
    assert [HINT in said for said in digest("--since", "2023-05-01", "--until", "2023-12-31")] == [True, True]
    if where == "file":
        assert "wifi died" in unbraid("split", file, "--since", "7d")[1]
    assert HINT in unbraid("questions", *source, "--since", "2023-03-05", "--until", "2023-03-06")[2]


def test_the_route_resolves_a_period_within_a_keys_reach(served):
    assert served.get("/period?since=1d").json()["since"] == "2023-04-12T10:00:00Z"
    assert served.get("/channels/help/digest?since=7d&until=1d").json()["last_message_at"] == "2023-04-13T10:00:00Z"
    assert refusal(served.get("/period?since=soon")) == (422, "invalid_parameter")
    scoped = {"Authorization": "Bearer team"}
    assert served.get("/period", headers=scoped).json()["last_message_at"] is None
    assert refusal(served.get("/period?channel=help", headers=scoped)) == (403, "channel_forbidden")

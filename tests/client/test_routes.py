import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from itertools import islice

import httpx
import pytest
from pydantic import ValidationError

from unbraid.client import ServiceError
from unbraid.client.bodies import Fields
from unbraid.client.calls import ApiRequest
from unbraid.schema import ChannelOrigin, Message, UnbraidError


def use_every_route(client, channel, file):
    ever = {"since": date(1999, 1, 1), "until": date(2999, 1, 1)}
    assert client.post(channel, id=1, author="ana", text="how do I fix wifi?", timestamp=1e9).thread_id == "1"
    batch = [Message(id="2", author="bo", text="lunch"), Message(id="3", author="cy", text="bo: yes")]
    assert [each.thread_id for each in client.post_batch(channel, batch, on_conflict="skip", create=False)] == [
        "2",
        "2",
    ]
    assert [each.name for each in client.channels(prefix=channel, after="", limit=5).channels] == [channel]
    assert len(client.messages(channel, after="").messages) == 3
    assert [each.id for each in client.messages(channel, limit=2, order="desc", **ever).messages] == ["3", "2"]
    assert client.message(channel, 1, wait=True).timestamp == datetime.fromtimestamp(1e9, UTC)
    assert [each.id for each in client.context(channel, 3, limit=5, max_chars=99).messages] == ["2", "3"]
    waiting = client.threads(channel, unanswered=True, participant="ana", **ever, after="", limit=5)
    assert [thread.id for thread in waiting.threads] == ["1"]
    assert [each.id for each in client.thread(channel, 2, after="", limit=1, order="desc").messages] == ["3"]
    assert [each.id for each in client.search(channel, "WIFI fix", author="ana", until="1d").messages] == ["1"]
    assert [each.id for each in client.iter_search(channel, "lunch", since=timedelta(hours=1))] == ["2"]
    assert [each.id for each in client.iter_questions(channel, thread="1", **ever)] == ["1"]
    assert client.questions(channel, since="1d").messages == []
    assert client.mark_question(channel, 2, outcome="solved", answer_ids=["3"]).answer.text == "bo: yes"
    assert [
        each.id for each in client.questions(prefix=channel, outcome=["solved", "dropped"], limit=5, **ever).messages
    ] == ["2"]
    assert client.unmark_question(channel, 2) is None
    assert all(
        "wifi" in client.digest_report(each, prefix=channel, format="html", limit=5, **ever) for each in (channel, None)
    )
    for place, scope in ((channel, ever | {"limit": 5}), (None, ever | {"limit": 5, "channels": [channel]})):
        assert [thread.id for thread in client.similar(place, "how do I fix wifi?", **scope).threads] == ["1"]
        assert client.search(place, "wifi", **scope).messages and client.faq(place, **scope).entries == []
        assert "two people" in client.faq_report(place, **scope)
    assert client.search(None, "wifi", channels=[]).messages == []
    options = {"limit": 5, "max_chars": 500, "follow": "parents", "include": ["recent", "related"], "prefix": ""}
    assert client.context_text(channel, "1", **options).splitlines()[-1].startswith("ana: ")
    assert client.digest(channel, until=date(2001, 9, 9)).messages == 1
    assert [thread.id for thread in client.iter_threads(channel, quiet_for=timedelta(days=1))] == ["1"]
    assert client.set_parent(channel, 2, 1, source="review").source == "review"
    assert client.set_parent(channel, 3, 1).thread_id == "1"
    assert client.set_parent(channel, 3, None).thread_id == "3"
    assert client.edit_message(channel, 2, "dinner").text == "dinner"
    assert client.update_thread(channel, 1, resolved=True).resolved
    assert client.period(channel, since=timedelta(days=7)).notice() is None
    assert client.period(prefix=channel, until=date(2000, 1, 1)).empty
    assert client.delete_message(channel, 2).deleted
    assert client.delete_author(channel, "cy").erased == 1
    assert [each.deleted for each in client.export(channel)] == [False, True, True]
    client.set_origin(channel, ChannelOrigin(origin="discord:22"))
    assert client.origins(prefix=channel).channels[channel].origin == "discord:22"
    assert client.post(channel, id=4, author="di", text="late", create=False).seq == 4
    older = Message(id="null", author="ed", text="first", timestamp=9e8)
    assert client.import_messages(channel, [older]).channels[0].added == client.message(channel, "null").seq == 1
    assert client.delete_channel(channel) is None
    with pytest.raises(ServiceError, match="no such channel"):
        client.post(channel, author="di", text="too late", create=False)
    assert client.import_file(file, channel=channel, columns={"author": "a=b", "text": "c"}).channels[0].added == 2
    assert (client.health().status, client.ready().status) == ("ok", "ready")
    assert "# TYPE" in client.metrics()


def test_every_route_and_parameter_of_the_spec_has_a_method_that_works(client, url, channel, tmp_path, monkeypatch):
    calls, build = [], ApiRequest.request
    monkeypatch.setattr(ApiRequest, "request", lambda call, http: calls.append(call) or build(call, http))
    file = tmp_path / "log.jsonl"
    file.write_text('{"a=b": "ana", "c": "one"}\n{"a=b": "bo", "c": "two"}\n')
    use_every_route(client, channel, file)

    paths = httpx.get(f"{url}/openapi.json").json()["paths"]
    operations = [(method.upper(), path, about) for path in paths for method, about in paths[path].items()]
    assert len(operations) >= 23
    for method, path, about in operations:
        shape = re.sub(r"\{\w+\}", "[^/]+", path)
        made = [call for call in calls if call.method == method and re.fullmatch(shape, call.path)]
        assert made, f"no method for {method} {path}"
        offered = {each["name"] for each in about.get("parameters", []) if each["in"] == "query"}
        assert {name for call in made for name in call.query} == offered, f"{method} {path}"


def test_post_takes_every_field_of_a_message_as_a_keyword():
    assert Fields.__annotations__.keys() == Message.model_fields.keys()


@pytest.mark.parametrize(
    "name", ["#a b", "!r:host", "a/messages/1", "a%2Fb", "{x}?y=1&z", "日本語+😀", "a\x00\n", "..."]
)
def test_any_name_reaches_its_own_channel_and_message(client, channel, name):
    stored = client.post(channel + name, id=name, author=name, text="hi")
    assert (stored.channel, stored.id) == (channel + name, name)
    assert client.message(channel + name, name) == stored
    assert [thread.id for thread in client.iter_threads(channel + name, participant=name)] == [name]


@pytest.mark.parametrize("name", ["..", ".", "", "\ud800"])
def test_an_id_that_a_url_would_drop_is_refused_and_erases_nothing(client, channel, name):
    client.post(channel, author="ana", text="hi")
    with pytest.raises(UnbraidError, match=r"cannot stand in a URL|surrogate"):
        client.delete_message(channel, name)
    assert len(client.messages(channel).messages) == 1


def test_iterators_cross_pages(client, channel):
    client.post_batch(channel, [Message(id=n, author=f"u{n}", text="hi", in_thread=n % 120) for n in range(520)])
    assert [each.seq for each in client.iter_messages(channel)] == list(range(1, 521))
    assert [each.seq for each in islice(client.iter_messages(channel, order="desc"), 2)] == [520, 519]
    assert len({thread.id for thread in client.iter_threads(channel)}) == 120
    assert [each.id for each in client.iter_thread(channel, 119)] == ["119", "239", "359", "479"]
    assert [each.name for each in client.iter_channels(prefix=channel)] == [channel]


def test_a_refusal_has_its_status_code_and_cause(client, channel):
    client.post(channel, id="1", author="ana", text="one")
    with pytest.raises(ServiceError) as refusal:
        client.post(channel, id="1", author="ana", text="two")
    assert (refusal.value.status, refusal.value.code) == (409, "id_conflict")
    assert refusal.value.detail in str(refusal.value)


def test_a_misspelt_filter_is_an_error(client, channel):
    client.post(channel, author="ana", text="hi")
    with pytest.raises(UnbraidError, match="check their names: sinse"):
        client.messages(channel, sinse="1d")


def test_a_misspelt_field_is_refused_before_anything_is_sent(client, channel):
    with pytest.raises(ValidationError, match="replyto"):
        client.post(channel, author="ana", text="hi", replyto="1")


def test_importing_the_client_loads_no_model_or_server():
    check = "import sys, unbraid.client; assert not {'torch', 'numpy', 'redis', 'fastapi'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)

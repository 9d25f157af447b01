import json

import pytest

from tests.formats.by_name import by_name  # noqa: F401
from tests.formats.samples import json_lines
from unbraid.formats.anonymize.anonymizer import Anonymizer
from unbraid.schema import Message

PEOPLE = [
    Message(author="Ana Silva", author_id="U024BE7LH", text=""),
    Message(author="zoë_", text=""),
    Message(author="+49 151 12345678", text=""),
    Message(author="田中", text=""),
    Message(author="Will", text=""),
    Message(author="Иван Петров", text=""),
    Message(author="ana-on-holiday", author_id="U024BE7LH", text=""),
]


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("@Ana Silva, thanks ana! Ask Silva's friend", "@person1, thanks person1! Ask person1's friend"),
        ("<@U024BE7LH> is ana-on-holiday", "@person1 is person1"),
        ("ZOE: banana", "person2: banana"),
        ("@4915112345678 or +49 151 12345678", "@person3 or person3"),
        ("@田中さん、田中さん", "@person4さん、person4さん"),
        ("will: it will work, says Will", "person5: it will work, says person5"),
        ("иван, привет", "person6, привет"),
        ("@stranger and @stranger. @here", "@person7 and @person7. @here"),
        ("@someone:example.org", "@person7"),
        ("write to ana.s+x@mail.example.org.", "write to [email]."),
        ("(555) 010-4477, +44 20 7946 0958, 555-0104, 0612345678", "[number], [number], [number], [number]"),
        ("06.12.34.56.78 or 8 (912) 345-67-89", "[number] or [number]"),
        ("t.me/ana, https://github.com/someone and https://example.org/u/12", "[link], [link] and [link]"),
        ("https://discord.com/users/80351110224678912 https://example.social/@x", "[link] [link]"),
        ("https://gist.github.com/zoe/1f2e", "[link]"),
        ("https://github.com/torvalds/linux/issues/1",) * 2,
        ("5.15.0-91 on 192.168.100.200, 2024-03-05 12:30, 05.03.2024, 3.14159265, 1 000 000, 2019-2024",) * 2,
    ],
)
def test_people_leave_the_text_and_the_rest_stays(text, clean):
    assert Anonymizer(PEOPLE).text(text) == clean


CHAT = json_lines(
    {
        "channel": "Chat with Marisol Vega",
        "id": "1700000000.000100",
        "author": "Marisol Vega",
        "author_id": "U024BE7LH",
        "text": "Quentin, how do I reset my router? marisol@example.org",
        "url": "https://team.example/archives/C1/p1700000000000100",
        "metadata": {"phone": "+1 555 010 4477"},
    },
    {
        "channel": "Chat with Marisol Vega",
        "id": "1700000001.000100",
        "author": "*",
        "kind": "system",
        "text": "Odile joined",
    },
    {
        "channel": "Chat with Marisol Vega",
        "id": "1700000002.000100",
        "author": "Quentin",
        "text": "where is Vega's router?",
    },
    {
        "channel": "Chat with Marisol Vega",
        "id": "1700000003.000100",
        "author": "Quentin",
        "text": "@Marisol Vega call +1 555 010 4477",
        "mentions": ["U024BE7LH"],
        "reply_to": "1700000000.000100",
    },
)


@pytest.mark.usefixtures("by_name")
@pytest.mark.parametrize("flags", [[], ["--unanswered"]])
@pytest.mark.parametrize("form", ["text", "jsonl", "json", "csv", "markdown", "html"])
def test_no_output_names_anyone(unbraid, reader, form, flags):
    status, out, _ = unbraid("split", reader.save(CHAT, "Marisol.jsonl"), "--anonymize", "--format", form, *flags)
    secrets = ["Marisol", "marisol", "Vega", "Quentin", "Odile", "U024BE7LH", "010 4477", "170000000", "team.example"]
    assert (status, "person2" in out, [secret for secret in secrets if secret in out]) == (0, True, [])


@pytest.mark.usefixtures("by_name")
def test_links_and_pseudonyms_stay_true(unbraid, reader):
    first, _, _, reply = map(json.loads, unbraid("split", reader.save(CHAT), "--anonymize")[1].splitlines())
    assert (reply["parent_id"], reply["thread_id"], reply["mentions"]) == (first["id"], first["id"], [first["author"]])
    assert (first["channel"], reply["text"]) == ("Chat with person1", "@person1 call [number]")

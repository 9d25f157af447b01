import json

import pytest

from tests.formats.by_name import by_name  # noqa: F401
from tests.formats.samples import CASES, json_lines, slack_message, telegram_chat, telegram_message, zipped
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
        ("ask @someone, and someone will. Someone must", "ask @person7, and someone will. Someone must"),
        ("203.0.113.58:22, 2001:db8::7 or http://10.0.0.2/a", "[address]:22, [address] or [link]"),
        (
            "*!~bo@host.example, (~bo@user/bo), bo@box:~$ c-24-1-2-3.example.net",
            "[address], ([address]), [address]:~$ [address]",
        ),
        (
            "at 54.3182, -3.9076 or 54°19'05\"N 3°54'27\"E. geo:1.234,5.678",
            "at [location] or [location]. geo:[location]",
        ),
        ("https://maps.app.goo.gl/a1 https://example.org/?at=54.3182,3.9076", "[link] [link]"),
        ("N 51° 30.444 W 000° 07.668, 北纬39.90,东经116.40", "[location], [location],[location]"),
        ("00:1A:2B:3C:4D:5E ip-10-1-2-3", "[address] [address]"),
        ("BEGIN:VCARD\nFN:Bo\nEND:VCARD", "[contact]"),
        ("std::vector, 12:30:45, react@18.2.0, 1,000 2,000, version 1.2.3.4, text-1.2.4.1, ::1",) * 2,
        ("5.15.0-91 on 127.0.0.1, 2024-03-05 12:30, 05.03.2024, 3.14159265, 1 000 000, 2019-2024",) * 2,
    ],
)
def test_people_leave_the_text_and_the_rest_stays(text, clean):
    assert Anonymizer(PEOPLE).text(text) == clean


def said(author, text, kind="message"):
    return Message(author=author, text=text, kind=kind)


@pytest.mark.parametrize(
    ("clue", "text", "clean"),
    [
        (said("ana", "ana is now known as brume", "system"), "brume is ana", "person1 is person1"),
        (said("ana", "ana → brume", "system"), "ask brume", "ask person1"),
        (
            said("ana", "ana (~dunmarrow@a.example.net) has joined #b", "system"),
            "dunmarrow a.example.net",
            "person1 [address]",
        ),
        (
            said("*", "You added Hesper Quince, brume and Mark", "system"),
            "hesper, brume: Mark, you mark it",
            "person1, person2: person3, you mark it",
        ),
        (said("*", "Ana hat Hesper Quince hinzugefügt", "system"), "Quince hat", "person2 hat"),
        (
            said("*", "한여울님이 배준솔님과 문가람님을 초대했습니다.", "system"),
            "가람아, 배 선생님, 배 먹자",
            "person3아, person2 선생님, 배 먹자",
        ),
        (said("*", "Messages and calls are end-to-end encrypted. Tap to learn more.", "system"), *["Tap Messages"] * 2),
        (said("*", "Disappearing messages were changed", "system"), *["Disappearing ink"] * 2),
        (said("ana", "ana has quit (someone added kubectl)", "system"), *["kubectl"] * 2),
        (said("jkowal", "Hi all, Janek Kowal here"), "ask Janek", "ask person1"),
        (said("xxdanak92", "hi, I'm Dana Kowal"), "dana, or Kowal?", "person1, or person1?"),
        (said("newbie_ubuntu", "I'm new, and Ubuntu is hard"), *["a new one"] * 2),
        (said("ana", "<attached: 00000012-Hollis Brackwater.vcf>"), "ring Hollis", "ring person2"),
        (said("ana", "cc @quill_88"), "quill_88 knows", "person2 knows"),
        (said("*", "Hesper Quince gick med via gruppens länk", "system"), "hesper vet", "person1 vet"),
        (said("*", "Ana dodał(a) użytkownika Hesper", "system"), "Hesper wie", "person2 wie"),
        (said("*", "Hesper hat die Gruppe erstellt", "system"), "Hespers Gruppe", "person1 Gruppe"),
        (said("*", "Nick change: brume -> odo", "system"), "brume is odo", "person1 is person1"),
        (said("*", "mode/#help [+o brume] by ChanServ", "system"), "ask brume", "ask person1"),
        (said("MiraVoll", "hi"), "Mira, or Voll", "person1, or person1"),
        (said("Ayşe Yılmaz (Quill)", "hi"), "ayseyilmazquill, Yilmaz, quill", "person1, person1, person1"),
        (said("Иван Петров", "да"), "Ивану и Петрова", "person1 и person1"),
        (said("محمد علي", "نعم"), "شكرا لمحمد", "شكرا person1"),
        (said("q1", "我叫韩柏舟"), "问柏舟，邮箱bo@example.org谢谢", "问person1，邮箱[email]谢谢"),
        (said("ana", "BEGIN:VCARD\nN:Quince;Hesper;;;"), "ring Hesper", "ring person2"),
        (said("韩柏舟", "好"), "老韩说他去韩国，问柏舟", "老person1说他去韩国，问person1"),
        (said("森下楓花", "はい"), "森下さんと楓花", "person1さんとperson1"),
    ],
)
def test_a_name_goes_however_the_chat_gave_it_away(clue, text, clean):
    assert Anonymizer([clue]).text(text) == clean


def test_a_piece_of_a_handle_that_everyone_uses_as_a_word_stays_but_a_given_name_goes():
    chat = [said("gitlab-fan", "cc @Kubernetes"), said("Hesper Quince", "hi")]
    chat += [said("bo", "Hesper runs GitLab on Kubernetes")] * 60
    assert (
        Anonymizer(chat).text("Hesper: GitLab, Kubernetes or @Kubernetes") == "person2: GitLab, Kubernetes or @person4"
    )


EXPECTED = json.loads((CASES / "anonymize" / "expected.json").read_bytes())


@pytest.mark.usefixtures("by_name")
@pytest.mark.parametrize("name", EXPECTED)
def test_every_name_that_an_export_gives_goes(unbraid, name):
    status, out, _ = unbraid("split", CASES / "anonymize" / name, "--anonymize")
    assert (status, "person1" in out, [secret for secret in EXPECTED[name]["gone"] if secret in out]) == (0, True, [])


@pytest.mark.usefixtures("by_name")
def test_a_direct_chat_does_not_name_someone_who_never_wrote_in_it(unbraid, reader):
    chat = telegram_chat(telegram_message(1, text="Hesper, are you there?")) | {"type": "personal_chat"}
    out = unbraid("split", reader.save(json.dumps(chat | {"name": "Hesper Quince"})), "--anonymize")[1]
    assert ("are you there" in out, "Hesper" in out, "Quince" in out) == (True, False, False)


@pytest.mark.usefixtures("by_name")
def test_slacks_other_names_go_from_text_and_from_a_group_chats_name(unbraid, reader):
    users = [
        {"id": "U1", "name": "mvoll", "profile": {"display_name": "kiln", "real_name": "Mira Voll"}},
        {"id": "U2", "name": "will", "real_name": "Hesper Quince"},
    ]
    day = [slack_message("1.0", text="Mira Voll here, is hesper in?")]
    export = zipped({"users.json": users, "mpdm-mvoll--will--brume-1/2024-03-14.json": day})
    message = json.loads(unbraid("split", reader.save(export), "--anonymize")[1])
    assert (message["channel"], message["text"]) == ("person1, person2, person3", "person1 here, is person2 in?")


@pytest.mark.usefixtures("by_name")
@pytest.mark.parametrize("command", ["split", "digest"])
def test_the_command_ends_with_what_it_replaced_and_left_and_takes_more(unbraid, reader, command):
    text = "How do I reach Ottoline or the mark? Thanks Zebedee, says ana@example.org"
    path = reader.save(json_lines({"author": "ana", "text": text, "time": 1710407100}))
    report = unbraid(command, path, "--anonymize")[2]
    assert "1 person got a pseudonym. Replaced in text: 1 email." in report
    assert "may be names: Zebedee, Ottoline\n" in report
    _, out, report = unbraid(command, path, "--also-hide", "ottoline,Zebedee", "--also-hide", "mark")
    assert "How do I reach person2 or the person4?" in out
    assert "Nothing that was left looks like a name" in report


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

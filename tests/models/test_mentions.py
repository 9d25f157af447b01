import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from unbraid.models import Disentangler
from unbraid.models.text.mentions import Mentions
from unbraid.schema import Message

PEOPLE = {
    "Marguerite": "U1",
    "Ana María López": "U2",
    "田中": "U3",
    "will": "U4",
    "|kip_|": "U5",
    "kip": "U6",
    "Дмитрий": "U7",
    "john.doe": "U8",
    "प्रिया": "U9",
    "help": "U10",
}
NAMES = {key: name for name, key in PEOPLE.items()}


@pytest.fixture
def hear(engine):
    channel = Disentangler(engine)

    def hear(text, author="me", **fields):
        return channel.add(author, text, **fields).addressees

    for name, author_id in PEOPLE.items():
        hear("hi", name, author_id=author_id)
    return hear


@pytest.mark.parametrize(
    ("text", "mentioned"),
    [
        ("@marguerite look", "U1"),
        ("Marguerite: look", "U1"),
        ("thanks Marguerite!", "U1"),
        ("that is Marguerite's idea, I think so", "U1"),
        ("look <@U1>", "U1"),
        ("<@!U1> look", "U1"),
        ("<@U1|someone> look", "U1"),
        ("marg: look", "U1"),
        ("margeurite, look", "U1"),
        ("ask Ana María López about it", "U2"),
        ("@Ana María López hola", "U2"),
        ("ana: hola", "U2"),
        ("それは田中さんに聞いて", "U3"),
        ("@田中 これ見て", "U3"),
        ("will: look", "U4"),
        ("ask @will about it", "U4"),
        ("|kip_|: look", "U5"),
        ("kip: look", "U6"),
        ("дмитрий, смотри", "U7"),
        ("@john.doe look", "U8"),
        ("धन्यवाद प्रिया", "U9"),
        ("Marguerite, @kip: look", "U1 U6"),
        ("it will work", ""),
        ("will it work?", ""),
        ("help, my disk is full", ""),
        ("can anyone help", ""),
        ("mail root@will please", ""),
    ],
)
def test_a_mention_is_found_as_people_write_it(hear, text, mentioned):
    assert hear(text) == [NAMES[key] for key in mentioned.split()]


@pytest.mark.parametrize("key", ["U2", "Ana María López"])
def test_the_platform_may_declare_a_mention_by_id_or_name(hear, key):
    assert hear("look", mentions=[key]) == [NAMES["U2"]]


def test_a_renamed_person_answers_to_both_names_and_their_id(hear):
    hear("new name", "Daisy", author_id="U1")
    assert hear("Daisy: hi") == hear("Marguerite: hi") == hear("<@U1> hi") == ["Daisy"]


def test_only_so_many_names_are_looked_for_in_one_message(hear):
    assert hear("kip " * 10 + "Marguerite") == [NAMES["U6"], NAMES["U1"]]
    assert hear("kip " * 200 + "Marguerite") == [NAMES["U6"]]


@pytest.mark.parametrize(
    ("text", "fields", "addressees"),
    [
        ("@DocsBot where are the docs?", {}, ["DocsBot"]),
        ("where are the docs?", {"mentions": ["U77"]}, ["U77"]),
        ("@everyone the docs have moved", {}, []),
        ("add the @Override annotation", {}, []),
        ("fwiw: it works here", {}, []),
    ],
)
def test_someone_yet_to_speak_is_an_addressee_only_if_plainly_addressed(hear, text, fields, addressees):
    assert hear(text, **fields) == addressees


@given(st.sampled_from(["🙂", "a", "李", "_"]), st.sampled_from(["", " ", "-", "🎉"]), st.integers(1, 8))
@example("🙂", "", 3)
@settings(max_examples=8)
def test_no_crowd_of_namesakes_makes_a_message_costly(engine, start, glue, length):
    channel, steps = Disentangler(engine), []
    names = [glue.join([start] * (length - 1) + [chr(0x1F400 + number)]) for number in range(250)]
    channel.add_many([Message(author=name, text="hi") for name in names])
    end_of, look_up = Mentions._end_of, engine.stepper.reader.vocabulary.look_up
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Mentions, "_end_of", lambda *arguments: steps.append(1) or end_of(*arguments))
        patch.setattr(engine.stepper.reader.vocabulary, "look_up", lambda token: steps.append(1) or look_up(token))
        channel.add("me", (start + glue) * 1000)
    assert 0 < len(steps) < 50_000

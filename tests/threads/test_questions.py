import pytest

from tests.threads.chatting import chat, ids
from unbraid.threads.questions.rules import is_question, open_questions
from unbraid.threads.text import is_greeting


@pytest.mark.parametrize(
    "text",
    [
        "where do the logs go?",
        "hi all, how do I reset my password",
        "Good morning everyone! Is there a way to pin a version",
        "hey, how's it going? my build doesn’t work",
        "how are you deploying this",
        "anyone know a good pdf editor",
        "I can't log in since yesterday",
        "wifi died after the update",
        "getting a weird error on startup",
        "please help",
        "seen this https://example.org/a?",
        "it prints ```\nok\n``` what does that mean?",
        "/usr/bin/ld fails, why?",
        "这个怎么安装？",
        "有人在吗",
        "インストールできますか",
        "كيف أثبت هذا؟",
        "¿dónde está el archivo",
        "Πώς το εγκαθιστώ;",
        "hallo, kann mir jemand helfen",
        "подскажите как настроить сеть",
        "может кто сталкивался с такой ошибкой",
        "alguém sabe como instalar isso",
    ],
)
def test_a_request_for_help_is_a_question(text):
    assert is_question(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "???",
        "hello?",
        "hi all, how are you?",
        "ana: are you there?",
        "what a lovely day",
        "the release is out: https://example.org/notes?v=2#why",
        "use `ready ? a : b` there",
        "```\nSELECT * FROM t WHERE id = ?\n```",
        "the fix was user?.name",
        "> how do I reset it?\nfrom the settings page",
        "!help grub",
        "I can't wait for friday",
        "we have no problems so far",
        "thanks for the help",
        "nevermind, it was crashing because of a typo",
        "deploy finished",
    ],
)
def test_greetings_links_code_and_news_are_not_questions(text):
    assert not is_question(text)


@pytest.mark.parametrize("unit", ["hi ", "how are you all, ", "are you there ", "ok ", "- ", "hm"])
def test_a_long_run_of_one_phrase_is_judged_by_what_follows_it(unit):
    run = unit * (360 // len(unit))
    assert not is_greeting(f"{run} zz")
    assert is_question(f"{run} zz, how do I stop it")


def test_only_the_start_of_a_long_text_counts():
    assert not is_question("log line\n" * 4000 + "why?")


ASKED = ("ana", "How do I reset my password?", None)
ANSWERED = ("bo", "Use the link under the login form.", 1)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([ASKED], ["1"]),
        ([ASKED, ANSWERED], []),
        ([ASKED, ("ana", "Is there another way?", 1)], ["1"]),
        ([ASKED, ("helper", "Please wait for a person.", 1, {"bot": True})], ["1"]),
        ([ASKED, ("bo", "hi", 1)], ["1"]),
        ([ASKED, ("bo", "", 1, {"deleted": True})], ["1"]),
        ([ASKED, ("ana", "never mind, I found it", 1)], []),
        ([ASKED, ("bo", "Which version are you on?", 1)], []),
        ([("ana", "hi", None), ("bo", "hello", 1), ("ana", "Where do the logs go?", 2)], ["3"]),
        ([ASKED, ANSWERED, ("cy", "Does it work on Windows too?", 2)], ["3"]),
        ([ASKED, ANSWERED, ("ana", "Thanks. And how do I change my name?", 2)], ["3"]),
        ([ASKED, ANSWERED, ("cy", "А как сменить почту?", 2), ("ana", "thanks", 2), ("bo", "any time", 4)], ["3"]),
        ([ASKED, ANSWERED, ("cy", "How do I do it on a phone?", 2), ("bo", "The same way.", 3)], []),
        ([ASKED, ANSWERED, ("cy", "How do I do it on a phone?", 2), ("bo", "cy: same", 2, {"addressees": ["cy"]})], []),
    ],
)
def test_a_question_is_open_until_someone_else_takes_it_up(lines, expected):
    assert ids(open_questions(chat(*lines))) == expected

import pytest

from tests.threads.chatting import alone, chat
from unbraid.threads.text import fallback_title, telling_title


def title(text, **fields):
    (message,) = chat(("ana", text, None, fields))
    return telling_title(message) or fallback_title(message)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@bo", "A message from ana"),
        ("<@123456> <@!99>", "A message from ana"),
        ("#42", "A message from ana"),
        ("", "A message from ana"),
        ("<Media omitted>", "A file from ana"),
        ("\u200eimage omitted", "A file from ana"),
        ("IMG-2018.jpg (file attached)", "A file from ana"),
        ("[file: plan.pdf]", "A file from ana"),
        ("[![blob](https://example.org/thumb.png)](https://example.org/a.png)", "A file from ana"),
        ("https://www.example.org/a?b=1", "A link to example.org"),
        ("```\nls\n```", "Code from ana"),
        ("hi all", "hi all"),
        ("Boa noite, pessoal", "Boa noite, pessoal"),
        ("history is gone", "history is gone"),
        ("@bo noticed a leak", "@bo noticed a leak"),
        ("can anyone help?", "can anyone help?"),
        ("Hi all, @bo the build is red", "the build is red"),
        ("Всем привет! Как обновить базу?", "Как обновить базу?"),
        ("[image: a.png] why is this blue?", "why is this blue?"),
        ("@bo, is the build red?", "is the build red?"),
        ("@bo is on holiday, who signs this?", "@bo is on holiday, who signs this?"),
        ("@bo's script fails", "@bo's script fails"),
        ("@bo and I get a 403", "@bo and I get a 403"),
        ("数据库连不上", "数据库连不上"),
    ],
)
def test_a_title_is_never_a_bare_mention_a_file_or_a_number(text, expected):
    assert title(text) == expected


def test_a_name_alone_is_a_bare_mention():
    assert title("bo: ?", addressees=["bo"]) == "A message from ana"


def test_a_plea_or_a_roll_call_waits_for_a_better_title():
    assert not any(map(telling_title, alone("anyone here?", "hi, I have a question", "please help me!", "yes", "i am")))


@pytest.mark.parametrize("text", ["@Bo van Dijk why is it red?", "Hi @**Bo van Dijk**, why is it red?"])
def test_a_name_of_several_words_goes_whole(text):
    assert title(text, addressees=["Bo", "Bo van Dijk"]) == "why is it red?"

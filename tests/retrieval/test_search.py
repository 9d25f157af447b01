import pytest

from tests.threads.chatting import START, alone, chat, ids
from unbraid.schema import Period, UnbraidError
from unbraid.threads.insights import Insights


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("RESET password", "my password, can I reset it?"),
        ("depl", "The Deployment failed"),
        ("cafe", "au CAFÉ"),
        ("strasse", "Straße"),
        ("istanbul", "İSTANBUL"),
        ("ЕЛКА", "ёлка стоит"),
        ("οδοσ", "ΟΔΌΣ"),
        ("数据库", "我的数据库连不上"),
        ("库", "我的数据库连不上"),
        ("docker安装", "怎么安装Docker？"),
        ("ｶﾞｲﾄﾞ", "このガイドを見て"),
        ("서버", "서버가 죽었어요"),
        ("ฐานข้อมูล", "เชื่อมต่อฐานข้อมูลไม่ได้"),
        ("كتاب", "أين الكتاب"),
        ("किताब", "मेरी किताब कहाँ है"),
        ("c++", "in C++, yes"),
        ("deploying libraries", "the library was deployed"),
        ("новая ошибка", "много новых ошибок, и новый лог с ошибками"),
        ("log “disk is full”", "the DISK is full, says the log"),
        ('"unclosed OR *', "unclosed or * what"),
        ("a\0b", "a\0b"),
        ('"node.js"', "Node.js 20"),
        ("max size", "set max_size"),
        ("🎉", "done🎉"),
        ("???", "what???"),
        ("(a+)+$", "try (a+)+$ there"),
    ],
)
async def test_words_are_found_in_any_order_case_and_script(query, text):
    page = await Insights.of(alone("nothing here", text)).search(query)
    assert [message.text for message in page.messages] == [text]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("cat", "category"),
        ("ploy", "deploy"),
        ("build12", "build123"),
        ("reset password", "reset"),
        ("c++", "c"),
        ('"disk full"', "full disk"),
        ('"deploy"', "deployed"),
        ("서버", "에서 버그"),
    ],
)
async def test_a_part_of_a_word_or_of_the_query_is_not_enough(query, text):
    assert (await Insights.of(alone(text)).search(query)).messages == []


async def test_pages_go_from_the_newest_to_the_oldest():
    insights = Insights.of(alone(*["a match", "other"] * 5))
    first = await insights.search("match", limit=3)
    rest = await insights.search("match", limit=2, after=first.next)
    assert (ids(first.messages), ids(rest.messages), rest.next) == (["9", "7", "5"], ["3", "1"], None)
    with pytest.raises(UnbraidError, match="cursor"):
        await insights.search("match", after="x")


async def test_a_bots_note_of_a_command_is_not_chat():
    insights = Insights.of(chat(("bot", "(answered: digest)", None, {"metadata": {"unbraid": "answer"}})))
    assert ((await insights.search("answered")).messages, (await insights.digest()).messages) == ([], 0)


async def test_an_author_and_a_period_narrow_it():
    lines = [("Ana", "log", None), ("bo", "log", None, {"author_id": "U2"}), ("Ana", "log", None)]
    insights = Insights.of(chat(*lines, ("Ana", "log joined", None, {"kind": "system"})))
    assert ids((await insights.search(author="ana")).messages) == ["3", "1"]
    assert ids((await insights.search("log", author="U2")).messages) == ["2"]
    assert ids((await insights.search("log", period=Period.parse(START + 60, START + 120))).messages) == ["2", "1"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"q": "from:ana"}, "321"),
        ({"q": 'log FROM:"ana silva"'}, "1"),
        ({"q": "from:@anas"}, "1"),
        ({"q": "from:@bo_b log"}, "4"),
        ({"q": "silva"}, "4"),
        ({"q": "silva", "or_author": True}, "41"),
        ({"author": "silva"}, "1"),
        ({"author": "ana"}, "3"),
    ],
)
async def test_a_writer_is_found_by_any_part_of_their_name(query, expected):
    lines = [("Ana Silva", "log", None, {"author_id": "@anas:example.org"}), ("Ana Costa", "log", None)]
    insights = Insights.of(chat(*lines, ("ana", "log", None), ("bo_b", "silva's log", None)))
    assert "".join(ids((await insights.search(**query)).messages)) == expected


async def test_the_hardest_texts_are_indexed_and_found():
    texts = ["a" + "\u0315\u0301\u0316" * 13_330, "\ufdfa" * 40_000, "库 " * 20_000, "库" + "." * 39_999, "x" * 40_000]
    insights = Insights.of(alone(*(f"needle? {text}" for text in texts)))
    assert len((await insights.search("needle")).messages) == len(texts)
    assert all([(await insights.search(text[:1000])).next is None for text in texts])

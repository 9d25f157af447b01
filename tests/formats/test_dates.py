from datetime import UTC, datetime

import pytest
from babel.dates import format_date, format_time

from tests.formats.samples import table
from unbraid.formats import FormatError

EVENING = datetime(2024, 3, 14, 21, 5, tzinfo=UTC)
LANGUAGES = "ar cs da de el es fi fr he hi hu it ja ko lt pl pt ru th tr uk vi zh zh_TW"


def times(reader, *stamps, **options):
    content = table(["time", "author", "text"], [[stamp, "ana", "hi"] for stamp in stamps])
    return [message.timestamp for message in reader.messages(content, **options)]


@pytest.mark.parametrize(
    "stamp",
    [
        *("2024-03-14T21:05:00Z", "2024-03-15T02:35:00+05:30", "2024-03-14 16:05:00 -0500", "2024-03-14 21:05 UTC"),
        *("2024-03-14T21:05:00.0000000+00:00", "20240314210500", "2024/03/14 21:05", "2024-3-14 9:05 pm"),
        *("14/03/2024 21:05", "3/14/24 9:05:00 PM", "14.03.2024, 21:05", "14-03-2024 21.05", "14-Mar-24 09:05 PM"),
        *("14 March 2024 21:05", "Thursday, March 14th, 2024 at 9:05 PM", "Thu Mar 14 21:05:00 2024"),
        *("Thu, 14 Mar 2024 22:05:00 +0100", "14. März 2024 21:05", "2024年3月14日 21:05"),
        *("Thu Mar 14 2024 22:05:00 GMT+0100 (Central European Time)", "Thu Mar 14 21:05:00 +0000 2024"),
        *("2024-03-14 15:05:00 -0600 CST", "2024-03-15 06:05 JST", "14-MAR-24 21:05"),
        *("1710450300", "1710450300.0", "1710450300000", "1710450300000000", "1.7104503E+09", "45365.8784722"),
    ],
)
def test_a_date_is_read_however_it_is_spelt(reader, stamp):
    assert times(reader, stamp) == [EVENING]


@pytest.mark.parametrize(
    "header",
    [
        *("3/14/24, 9:05\u202fPM - ", "14/3/2024, 9:05\xa0p.\xa0m. - ", "14.03.24, 21:05 - ", "14-03-2024 21:05 - "),
        *("14/03/2024 à 21:05 - ", "2024-03-14, 21 h 05 - ", "14.3.2024 klo 21.05 - ", "14/03/24 21.05 - "),
        *("2024/3/14 晚上9:05 - ", "2024. 3. 14. 오후 9:05 - ", "14.03.24, 9:05 abends - ", "14.03.2024 ÖS 9:05 - "),
        *("١٤\u200f/٣\u200f/٢٠٢٤، ٩:٠٥ م - ", "14/03/2024, 9:05 da noite - ", "14.03.24 г., 21:05 ч. - "),
        *("\u200e[14/03/2024, 21:05:00] ", "\ufeff\ufeff[\u200e3/14/24, 9:05:00 PM] ", "[2024/03/14 午後9:05:00] "),
        *("[14/3/2567 21:05:00] ", "[21:05, 14/03/2024] ", "14.03.24, 21:05:00: ", "[14. 3. 2024 21:05:00] "),
    ],
)
def test_whatsapp_is_read_in_any_locale(reader, header):
    assert reader.said(f"{header}Ana B: hi\nthere\n") == [(EVENING, "Ana B", "hi\nthere")]


def test_twelve_am_is_midnight_and_twelve_pm_is_noon(reader):
    assert [time.hour for time in times(reader, "3/14/24 12:05 AM", "3/14/24 12:05 PM")] == [0, 12]


@pytest.mark.parametrize(
    ("stamps", "month"),
    [
        (["01/02/2024", "13/02/2024"], 2),
        (["01/02/2024", "01/13/2024"], 1),
        (["01/02/2024", "05/02/2024", "02/03/2024"], 2),
        (["01.02.2024"], 2),
        (["05/05/2024"], 5),
        (["Thu, 01/02/2024"], 2),
        (["Tue, 01/02/2024"], 1),
    ],
)
def test_the_whole_file_settles_the_order_of_day_and_month(reader, stamps, month):
    assert times(reader, *stamps)[0].month == month


@pytest.mark.parametrize("content", ["date,author,text\n01/02/24 9:00,a,b\n", "01/02/24, 09:00 - a: b\n"])
def test_an_ambiguous_date_names_the_flag_that_settles_it(reader, content):
    with pytest.raises(FormatError, match=r"line \d: 01/02/24 .* --date-order dmy"):
        reader.records(content)
    days = [f"{reader.messages(content, date_order=order)[0].timestamp:%F}" for order in ("dmy", "mdy", "ymd")]
    assert days == ["2024-02-01", "2024-01-02", "2001-02-24"]


@pytest.mark.parametrize("language", LANGUAGES.split())
def test_a_long_date_is_read_in_any_language(reader, language):
    moments = [datetime(2024, month, 2 * month, 2 * month - 2, 5, 7, tzinfo=UTC) for month in range(1, 13)]
    stamps = [f"{format_date(m, 'full', language)} {format_time(m, 'long', locale=language)}" for m in moments]
    assert times(reader, *stamps) == moments


def test_a_date_that_cannot_be_read_is_reported_and_never_1970(reader):
    assert times(reader, "yesterday", "14/03/2024 21:05", "31/31/2024", "2024-02-30 10:00") == [EVENING] * 4
    assert [warning.split(" was")[0] for warning in reader.warnings] == [f"chat: line {n}" for n in (2, 4, 5)]


@pytest.mark.parametrize(
    "content",
    [
        "time,author,text\nyesterday,a,b\n",
        '{"messages": [{"creator": {"name": "a"}, "created_date": "14 Brumaire 2024", "text": "b"}]}',
        "[LINE] Chat history in Trip\n\nR6/03/14\n09:15\tAna\thi\n",
        "--- Log opened 14 Brumaire 2024\n09:15 <a> b\n",
    ],
)
def test_a_file_with_no_readable_date_is_refused(reader, content):
    with pytest.raises(FormatError) as refusal:
        reader.records(content)
    assert refusal.value.code == "unreadable_dates"


def test_an_ambiguous_zone_keeps_its_message_and_asks_for_the_flag(reader):
    assert [time.hour for time in times(reader, "2024-03-14 16:05 CST", "3/14/2024 4:05 PM IST")] == [16, 16]
    assert ["CST" in warning and "--timezone" in warning for warning in reader.warnings] == [True]
    assert (times(reader, "2024-03-15 05:05 CST", timezone="Asia/Shanghai"), reader.warnings) == ([EVENING], [])


@pytest.mark.parametrize("zone", ["America/Chicago", "Central Standard Time", "ChST", "cst"])
def test_a_zone_by_any_other_name_keeps_its_message_too(reader, zone):
    assert ([time.hour for time in times(reader, f"2024-03-14 09:05 {zone}")], len(reader.warnings)) == ([9], 1)


def test_the_date_and_the_time_may_have_a_column_each(reader):
    assert reader.said("Date,Time,Name,Message\n14/03/2024,9:05 PM,ana,hi\n") == [(EVENING, "ana", "hi")]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "+01:00", "UTC+1"])
@pytest.mark.parametrize(
    "content",
    [
        "time,author,text\n2024-03-14 22:05,a,b\n",
        "14.03.24, 22:05 - a: b\n",
        "--- Day changed Thu Mar 14 2024\n22:05 <a> b\n",
    ],
)
def test_a_time_without_a_zone_is_read_in_the_one_given(reader, content, zone):
    [bare], [placed] = reader.records(content), reader.records(content, timezone=zone)
    assert (bare.message.timestamp.hour, bare.zoned, bare.timed) == (22, False, True)
    assert (placed.message.timestamp, placed.zoned) == (EVENING, True)


def test_a_zone_moves_neither_a_time_that_has_one_nor_an_undated_log(reader):
    assert (
        times(reader, "2024-03-14T21:05Z", "1710450300", "14/03/2024 21:05 UTC", timezone="Asia/Tokyo") == [EVENING] * 3
    )
    [record] = reader.records("[00:05] <a> b\n", timezone="Asia/Tokyo")
    assert (f"{record.message.timestamp:%F %R}", record.timed) == ("1970-01-01 00:05", False)


def test_the_hour_that_comes_twice_keeps_its_order(reader):
    moments = times(reader, "2024-10-27 02:50", "2024-10-27 02:10", "2024-10-27 03:00", timezone="Europe/Berlin")
    assert [f"{moment:%R}" for moment in moments] == ["00:50", "01:10", "02:00"]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../zones", "Europe", "+99"])
def test_an_unknown_zone_is_an_error(reader, zone):
    with pytest.raises(FormatError, match="not a time zone"):
        times(reader, "2024-03-14", timezone=zone)


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("Wann,author,text\n14.03.2024 21:05,a,b\n14.03.2024 21:06,a,c\n", "Wann"),
        ('{"author": "a", "text": "b", "meta": {"at": 1710450300}}', "meta.at"),
    ],
)
def test_times_in_an_unusual_column_do_not_pass_in_silence(reader, content, column):
    reader.records(content)
    assert [f"--column timestamp={column}" in warning for warning in reader.warnings] == [True]
    assert reader.messages(content, columns={"timestamp": column})[0].timestamp == EVENING

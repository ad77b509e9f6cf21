from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.importing.lines import LineError
from knowledge_pipeline.importing.times import Times

TIMES = Times({"CET": timedelta(hours=1), "UTC": timedelta()})


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14 17:30:00",
        "2024-03-14T17:30:00Z",
        "2024-03-14 18:30:00.000 CET",
        "2024-03-14 10:30:00.000 -0700",
        "2024-03-14 20:30:00 +03",
        "2024-03-14 12:30:00.000 America/Chicago",
        "2024/03/14 17:30",
        "14.03.2024 17:30",
        "14/03/2024 17:30",
        "3/14/24 5:30 PM",
        "March 14, 2024 6:30 PM CET",
        "Thu Mar 14 18:30:00 CET 2024",
        "1710437400",
        "1710437400000",
        "1710437400000000",
        "45365.7291666667",
    ],
)
def test_every_usual_spelling_gives_the_same_moment(text):
    assert TIMES.read(text) == datetime(2024, 3, 14, 17, 30, tzinfo=UTC)


@pytest.mark.parametrize("text", ["yesterday", "17:30", "30:00.0", "2024-13-45", "2024-03-14 17:30 XYZ", "9" * 500])
def test_what_is_no_moment_is_reported(text):
    with pytest.raises(LineError, match="is not a time"):
        TIMES.read(text)


@pytest.mark.parametrize(("clue", "month"), [("25/02/2024", 2), ("02/25/2024", 1)])
def test_a_later_date_settles_whether_the_day_comes_first(clue, month):
    assert TIMES.settled_by([(2, "01/02/2024"), (3, clue)]).read("01/02/2024").month == month


def test_a_date_that_nothing_settles_stops_the_import_and_names_the_line_and_the_option():
    with pytest.raises(KnowledgeError, match=r"Line 3: `01/02/2024` .* --day-first or --month-first"):
        TIMES.settled_by([(2, "02/02/2024"), (3, "01/02/2024 09:00")])
    assert Times({}, day_first=True).settled_by([(3, "01/02/2024")]).read("01/02/2024").month == 2


@given(st.lists(st.sampled_from([*"-/.:+ TZ", "2024", "13", "02", "99999", "CET", "PM", "Europe/"]), max_size=12))
def test_any_text_gives_a_moment_or_a_report(parts):
    try:
        assert TIMES.read("".join(parts)).tzinfo is UTC
    except LineError as error:
        assert "`" in str(error)

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchsignals.errors import UserError
from searchsignals.window import EPOCH, HOUR, Window, intersect, merge, subtract

pairs = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=5)


def spans(ends):
    return [Window(EPOCH + start * HOUR, EPOCH + end * HOUR) for start, end in ends]


def hours(windows):
    return {hour for hour in range(21) for w in windows if w.start <= EPOCH + hour * HOUR < w.end}


@given(pairs, pairs)
def test_spans_combine_as_sets_of_hours_do(first, second):
    first, second = spans(first), spans(second)
    assert hours(merge(first)) == hours(first)
    assert hours(intersect(first, second)) == hours(first) & hours(second)
    assert hours(subtract(first, second)) == hours(first) - hours(second)


def test_times_are_utc_unless_they_carry_an_offset():
    window = Window.parse("2026-03-01", "2026-03-01T10:00+02:00")
    assert window == Window(datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 1, 8, tzinfo=UTC))


@pytest.mark.parametrize(
    ("start", "end"), [("2026-03-01", "2026-03-01"), ("01/03/2026", None), (None, "now")]
)
def test_an_empty_or_unreadable_window_is_refused(start, end):
    with pytest.raises(UserError, match=r"--(start|end)"):
        Window.parse(start, end)

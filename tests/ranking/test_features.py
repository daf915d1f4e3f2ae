from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchsignals.errors import UserError
from searchsignals.ranking.features import Features, epoch_seconds
from searchsignals.tables.logs import EVENTS
from searchsignals.warehouse import layout

FEATURES = Features(("a", "b"), ("account", "post"), ("video",))
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()
NAN = np.nan

candidates = st.lists(
    st.fixed_dictionaries(
        {},
        optional={
            "kind": st.sampled_from([None, "post", "account", "news"]),
            "media": st.sampled_from([None, "video", "image"]),
            "height": st.none() | st.floats(0, 9),
            "created_at": st.none() | st.datetimes(timezones=st.just(UTC)),
            "features": st.none() | st.dictionaries(st.sampled_from("abc"), st.none() | st.floats()),
        },
    ),
    max_size=5,
)


def test_each_column_holds_what_its_name_says():
    full = {"kind": "account", "media": "video", "height": 3, "created_at": "2026-03-01T11:30:00Z"}
    rows = [full | {"features": {"b": 0, "unknown": 7}}, {"created_at": NOON + 99, "features": {"a": np.inf}}]
    assert FEATURES.names[2:5] == ("result_age_minutes", "result_height", "result_kind_account")
    expected = [[NAN, 0, 30, 3, 1, 0, 1], [NAN, NAN, 0, 1, 0, 1, 0]]
    np.testing.assert_array_equal(FEATURES.of_candidates(rows, NOON), expected)


@given(candidates)
def test_training_and_scoring_see_the_same_matrix(rows):
    logged = pa.array([{}, *rows], layout.arrow_schema(EVENTS).field("results").type.value_type)[1:]
    from_logs = FEATURES.of_logged(logged, np.full(len(rows), NOON))
    np.testing.assert_allclose(from_logs, FEATURES.of_candidates(rows, NOON), rtol=1e-6)
    assert not np.isinf(from_logs).any()


def test_a_matrix_is_rearranged_for_another_model():
    source = Features(("b", "c"), ("account",))
    matrix = source.of_candidates([{"kind": "account", "height": 2, "features": {"b": 5, "c": 6}}], NOON)
    wanted = Features(("a", "b"), ("account", "news"))
    np.testing.assert_array_equal(wanted.of_matrix(matrix, source), [[NAN, 5, NAN, 2, 1, 0]])


@pytest.mark.parametrize("time", [NOON, int(NOON * 1000), str(int(NOON)), "2026-03-01T13:00:00+01:00"])
def test_every_spelling_of_a_time_is_the_same_moment(time):
    assert epoch_seconds(time, "Asia/Tokyo") == NOON


def test_a_time_without_an_offset_is_in_the_models_zone():
    assert epoch_seconds("2026-03-01T21:00:00", "Asia/Tokyo") == NOON


@pytest.mark.parametrize(
    "candidate",
    [
        {"created_at": "now"},
        {"created_at": True},
        {"created_at": 10**400},
        {"features": {"a": "many"}},
        {"features": {"a": [1]}},
        {"features": {"a": 10**400}},
        {"features": [1]},
        {"height": "tall"},
    ],
)
def test_a_bad_value_is_the_users_error(candidate):
    with pytest.raises(UserError):
        FEATURES.of_candidates([candidate], NOON)

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from searchsignals.trends.clock import DAY, minute_of
from searchsignals.trends.counts import Counts, Traffic
from searchsignals.trends.detector import contenders, score
from searchsignals.trends.training import Forecasters
from tests.trends.logs import RULES, at, burst, counts_of, lists, steady


def without(rows, start, end):
    return rows[~rows["minute"].between(start, end - 1)]


def daily(days, hour=8):
    return pd.concat(burst("morning traffic", at(day, hour), 15, 40) for day in days)


def test_baseline_is_the_log_ratio_to_the_larger_of_a_day_and_a_week_before():
    hours = {at(0, 11): 3, at(6, 11): 2, at(7, 11): 20}
    counts = counts_of(burst("rest", at(0), 8 * DAY, 100), *(burst("q", m, 60, n) for m, n in hours.items()))
    (row,) = lists(counts, at(7, 12), at(7, 12, 1)).itertuples()
    assert (row.query, row.predicted_count) == ("q", 1200)
    assert row.score == pytest.approx(np.log((1200 + 10) / (180 + 10)))


def test_a_burst_is_listed_in_the_minute_after_it_begins_and_not_before(scorer, forecasters):
    counts = counts_of(steady(at(2)), burst("quake", at(1, 12), 90, 12))
    found = lists(counts, at(1, 11), at(1, 13), scorer, forecasters)
    assert set(found["query"]) == {"quake"} and set(found["scorer"]) == {scorer}
    assert found["minute"].tolist() == list(range(at(1, 12, 1), at(1, 13)))


def test_boosted_shows_a_false_start_and_then_gives_its_place_away(forecasters):
    started = burst("false start", at(1, 12), 5, 3), burst("story", at(1, 12), 30, 6)
    found = lists(counts_of(steady(at(2)), *started), at(1, 11), at(1, 13), "boosted", forecasters)
    listed = found.groupby("query")["minute"].agg(["min", "max"])
    assert listed.loc["false start", "min"] == at(1, 12, 2)
    assert listed.loc["false start", "max"] < at(1, 12, 20) < at(1, 12, 30) < listed.loc["story", "max"]


def test_a_popular_query_trends_when_it_surges(scorer, forecasters):
    counts = counts_of(steady(at(2)), burst("everyday 0", at(1, 12), 60, 150))
    found = lists(counts, at(1, 11), at(1, 13), scorer, forecasters)
    assert set(found["query"]) == {"everyday 0"}
    assert at(1, 12) < found["minute"].min() <= at(1, 12, 6)


def test_an_hour_of_logs_lists_the_burst_and_not_the_popular_queries():
    found = lists(counts_of(steady(at(0, 1)), burst("quake", at(0, 0, 35), 25, 15)), at(0), at(0, 1, 1))
    assert set(found["query"]) == {"quake"} and set(found["scorer"]) == {"baseline"}
    assert found["minute"].min() <= at(0, 0, 38) and found["minute"].max() == at(0, 1)


@pytest.mark.parametrize("per_minute", [100, 10_000, 1_000_000])
def test_the_same_defaults_serve_any_traffic(per_minute, forecasters):
    everyday = steady(at(1, 14), per_minute, queries=100)
    counts = counts_of(everyday, burst("quake", at(1, 12), 60, per_minute // 30))
    found = lists(counts, at(1, 10), at(1, 14), "boosted", forecasters)
    assert set(found["query"]) == {"quake"} and found["minute"].min() <= at(1, 12, 3)


def test_counts_in_clumps_trend_as_their_sample_does(forecasters):
    sample = pd.concat([steady(at(1, 14), 130, queries=600), burst("quake", at(1, 12), 60, 3)])
    counts = counts_of(sample.assign(users=sample["users"] * 7000))
    assert counts.traffic.dispersion(at(1), at(1, 0, 1)) == pytest.approx([7000], rel=0.15)
    found = lists(counts, at(1, 8), at(1, 14), "boosted", forecasters)
    assert set(found["query"]) == {"quake"} and found["minute"].min() <= at(1, 12, 3)


def test_what_trends_on_a_small_site_is_noise_on_a_large_one():
    for per_minute, expected in ((100, {"small"}), (1_000_000, set())):
        counts = counts_of(steady(at(0, 4), per_minute), burst("small", at(0, 3), 30, 10))
        assert set(lists(counts, at(0, 3), at(0, 4))["query"]) == expected


def test_steady_traffic_with_a_long_tail_never_trends(scorer, forecasters):
    counts = counts_of(steady(at(1, 8), queries=600))
    assert lists(counts, at(0), at(1, 8), scorer, forecasters).empty


def test_a_daily_spike_trends_only_the_first_time(scorer, forecasters):
    counts = counts_of(steady(at(3), queries=5), daily([0, 1]), daily([2], hour=9))
    assert len(lists(counts, at(0, 8), at(0, 9), scorer, forecasters))
    assert lists(counts, at(1, 7), at(2, 11), scorer, forecasters).empty


def test_a_weekly_spike_trends_only_the_first_time(scorer, forecasters):
    counts = counts_of(steady(at(9), queries=5), daily([1, 8]))
    assert len(lists(counts, at(1, 8), at(1, 9), scorer, forecasters))
    assert lists(counts, at(8, 7), at(8, 11), scorer, forecasters).empty


@pytest.mark.parametrize(("zone", "month", "day"), [("America/New_York", 3, 8), ("Europe/Berlin", 10, 25)])
def test_habits_follow_the_local_clock_across_a_change(zone, month, day):
    eights = [minute_of(datetime(2026, month, each, 8, tzinfo=ZoneInfo(zone))) for each in (day - 1, day)]
    rest = burst("rest", eights[0] - DAY, 3 * DAY, 100)
    counts = counts_of(rest, *(burst("habit", eight, 15, 40) for eight in eights))
    span = (eights[1] + 15, eights[1] + 16)

    def habit_score(rules):
        rows = contenders(counts, *span, rules, always_full=True)
        return score(counts, rows, "baseline", Forecasters(), rules).query("query == 0")["score"].iloc[-1]

    local = replace(RULES, timezone=zone)
    assert habit_score(local) == pytest.approx(0) and habit_score(RULES) > 3
    assert lists(counts, eights[1] - 120, eights[1] + 180, rules=local).empty


@pytest.mark.parametrize("minutes", [25, 180, 30 * 60])
def test_traffic_returning_after_an_outage_does_not_trend_then_or_the_next_day(minutes, scorer, forecasters):
    back = at(3, 8, 20)
    counts = counts_of(without(pd.concat([steady(at(5), queries=10), daily(range(5))]), back - minutes, back))
    assert lists(counts, back - 30, back + 150, scorer, forecasters).empty
    assert lists(counts, at(4, 4), at(4, 11), scorer, forecasters).empty


def test_a_backlog_flushed_after_an_outage_does_not_trend(scorer, forecasters):
    rows = steady(at(2))
    rows["minute"] = rows["minute"].mask(rows["minute"].between(at(1, 9), at(1, 12)), at(1, 12))
    assert lists(counts_of(rows), at(1, 11), at(1, 14), scorer, forecasters).empty


def test_a_real_burst_just_after_an_outage_is_listed(scorer, forecasters):
    counts = counts_of(without(steady(at(2)), at(1, 6), at(1, 12)), burst("quake", at(1, 12, 5), 30, 20))
    assert set(lists(counts, at(1, 12), at(1, 12, 10), scorer, forecasters)["query"]) == {"quake"}


def test_counts_logged_every_five_minutes_are_not_outages():
    rows = pd.concat([steady(at(2), queries=3), burst("everyday 2", at(1, 12), 30, 200)])
    found = lists(counts_of(rows.assign(minute=rows["minute"] // 5 * 5 + 2)), at(0), at(2))
    assert set(found["query"]) == {"everyday 2"} and found["minute"].min() == at(1, 12, 3)


def test_a_list_never_reads_its_own_minute_or_later(crowded, scorer, forecasters):
    now, cells = at(2, 14, 7), crowded.series.tocoo()
    rows = pd.DataFrame({"query": crowded.queries[cells.row], "minute": cells.col, "users": cells.data})
    expected = lists(crowded, now - 20, now + 1, scorer, forecasters)
    assert len(expected) > 100
    assert_frame_equal(
        lists(counts_of(rows[rows["minute"] < now]), now - 20, now + 1, scorer, forecasters), expected
    )


def test_lists_are_the_same_however_the_minutes_are_cut(crowded, forecasters):
    pieces = [
        lists(crowded, start, start + 7, "boosted", forecasters)
        for start in range(at(2, 9), at(2, 10, 10), 7)
    ]
    whole = lists(crowded, at(2, 9), at(2, 10, 10), "boosted", forecasters)
    assert_frame_equal(pd.concat(pieces, ignore_index=True), whole, check_exact=True)
    assert whole["rank"].max() == 10 and whole["people"].min() >= 5


def test_the_best_scorer_with_a_model_serves_and_is_named(crowded, forecasters):
    for models, expected in (
        (Forecasters(), "baseline"),
        (Forecasters(forecasters.autoregression), "hourly_ar"),
    ):
        assert set(lists(crowded, at(2, 12), at(2, 12, 5), "boosted", models)["scorer"]) == {expected}


def test_no_counts_give_no_list(scorer, forecasters):
    nothing = Counts.of(
        pd.DataFrame(columns=["query", "minute", "users"]), Traffic.of(np.array([at(0)]), np.array([3]))
    )
    assert lists(nothing, at(0), at(0, 1), scorer, forecasters).empty

import shutil

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from pandas.testing import assert_frame_equal

from searchsignals.privacy import shareable
from searchsignals.settings.loading import load_settings
from searchsignals.simulate.traffic import Mix
from searchsignals.tables.trends import FORECASTERS, TREND_BACKTEST, TREND_EVENTS, TRENDS
from searchsignals.tracking.location import tracking_uri
from searchsignals.trends.clock import DAY, minutes_of, time_of
from searchsignals.trends.distributed import History
from searchsignals.trends.explorer import TrendExplorer
from searchsignals.trends.passes import gather
from searchsignals.trends.store import forecasters_by_day
from searchsignals.trends.training import fit, lesson
from searchsignals.warehouse import Warehouse
from tests.trends.logs import RULES, at, burst, counts_of, iso_at, lists, simulated, steady, store


def read(folder, table=TRENDS):
    rows = Warehouse(folder).read_arrow(table).to_pandas().sort_values(list(table.key), ignore_index=True)
    return rows.assign(minute=minutes_of(rows["minute"])) if table is TRENDS else rows


def by_users(query, start, minutes, users, times=1):
    return pd.concat(burst(query, start, minutes, 1).assign(user_id=user) for user in list(users) * times)


@pytest.fixture(scope="module")
def searches():
    """Three days with no user ids, so that counts in memory say all that the warehouse does."""
    return simulated(3, 25, seed=5, mix=Mix(vocabulary=200, bursts_per_day=16, burst_share=0.5))[0].drop(
        columns="user_id"
    )


@pytest.fixture(scope="module")
def backfilled(tmp_path_factory, run_job, searches):
    folder = tmp_path_factory.mktemp("backfilled")
    store(folder, searches)
    run_job("fit-forecast", folder)
    run_job("detect-trends", folder)
    return folder


def test_a_backfill_walks_forward_as_the_mathematics_does_without_spark(backfilled, searches):
    counts, found = counts_of(searches), read(backfilled)
    lessons = [lesson(counts, at(day), RULES) for day in (1, 2)]
    days = [lists(counts, at(day), at(day + 1), "boosted", fit(lessons[:day])) for day in range(3)]
    expected = pd.concat(days, ignore_index=True)[TRENDS.names]
    assert_frame_equal(found[found["minute"] < at(3)], expected, check_dtype=False, rtol=1e-9)
    assert [set(day["scorer"]) for day in days] == [{"baseline"}, {"boosted"}, {"boosted"}]


def test_scheduled_runs_on_growing_logs_give_the_backfills_lists(tmp_path, run_job, backfilled, searches):
    store(tmp_path, searches[searches["minute"] < at(2)])
    run_job("fit-forecast", tmp_path, iso_at(1), iso_at(2))
    assert Warehouse(tmp_path).fits(FORECASTERS) == [time_of(at(2))]
    for start, end in ((at(2), at(2, 14, 55)), (at(2, 14, 55), at(2, 15))):
        store(tmp_path, searches[searches["minute"].between(start, end - 1)])
        run_job("detect-trends", tmp_path, time_of(end - 5).isoformat(), time_of(end).isoformat())
    expected = read(backfilled).query(f"{at(2, 14, 50)} <= minute < {at(2, 15)}").reset_index(drop=True)
    assert len(expected) >= 10
    assert_frame_equal(read(tmp_path), expected, check_exact=True)


def test_nothing_new_is_skipped_and_another_scorer_stays_in_its_window(tmp_path, run_job, backfilled):
    folder = shutil.copytree(backfilled, tmp_path / "copy", ignore=shutil.ignore_patterns("mlflow.db*"))
    assert run_job("fit-forecast", folder).skipped and run_job("detect-trends", folder).skipped
    run_job("detect-trends", folder, iso_at(2, 14), iso_at(2, 15), **{"trends.scorer": "hourly_ar"})
    inside = f"{at(2, 14)} <= minute < {at(2, 15)}"
    assert set(read(folder).query(inside)["scorer"]) == {"hourly_ar"}
    outside = [read(each).query(f"not ({inside})").to_numpy().tolist() for each in (folder, backfilled)]
    assert outside[0] == outside[1]


def test_a_fit_that_lands_late_takes_over_the_lists_of_its_day(tmp_path, run_job, backfilled, searches):
    store(tmp_path, searches[searches["minute"] < at(1, 15)])
    run_job("detect-trends", tmp_path, iso_at(1, 14), iso_at(1, 14, 5))
    assert set(read(tmp_path)["scorer"]) == {"baseline"}
    run_job("fit-forecast", tmp_path)
    run_job("detect-trends", tmp_path, iso_at(1, 14, 5), iso_at(1, 14, 10))
    expected = read(backfilled).query(f"{at(1, 14)} <= minute < {at(1, 14, 10)}").reset_index(drop=True)
    assert_frame_equal(read(tmp_path), expected)


def test_the_backtest_stores_and_draws_its_comparison(run_job, backfilled):
    outcome = run_job("backtest-trends", backfilled, **{"trends.plotted_events": 2})
    results, events, published = (
        read(backfilled, TREND_BACKTEST),
        read(backfilled, TREND_EVENTS),
        read(backfilled),
    )
    assert results.groupby(["scorer", "always_full"])["k"].agg(list).tolist() == [list(range(1, 21))] * 10
    boosted = events[events["scorer"] == "boosted"]
    assert len(boosted) > 10 and f"{len(boosted)} events" in outcome.headlines[0]
    for query, onset, listed in zip(
        boosted["query"], minutes_of(boosted["onset"]), minutes_of(boosted["listed"]), strict=True
    ):
        assert (
            published[(published["query"] == query) & (published["minute"] >= onset)]["minute"].min()
            == listed
        )
    client = MlflowClient(tracking_uri(backfilled))
    figures = {"metrics_by_k.png", "forecast_by_window.png", "coefficients.png", "events_1.png"}
    assert figures <= {artifact.path for artifact in client.list_artifacts(outcome.mlflow_run_id)}
    assert client.get_run(outcome.mlflow_run_id).data.metrics["boosted.recall"] > 0.9


def test_the_explorer_shows_the_published_lists(spark, backfilled):
    explorer = TrendExplorer.load(load_settings(values={"warehouse": str(backfilled)}))
    published = read(backfilled).query(f"{at(2)} <= minute < {at(3)}").groupby("query")["minute"].min()
    first = explorer.first_listed["boosted"].dropna()
    assert dict(zip(first.index, minutes_of(first), strict=True)) == published.to_dict()
    assert explorer.plot(first.index[-1]).axes[0].get_title() == first.index[-1]


def test_people_in_the_trailing_hour_are_what_the_privacy_filter_counts(tmp_path, spark):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"query": rng.choice(["a", "b"], 300), "minute": at(0) + rng.integers(240, size=300)})
    rows = rows.assign(users=1, user_id=rng.choice([None, *"abcdefghijklmnopqrstuvwxyz"], 300))
    history = History(spark, store(tmp_path, rows, burst("a", at(0, 2), 2, 3)), RULES)
    counts = gather(history, (at(0, 3), at(0, 4)))
    each_minute = history.searches([(at(0), at(1))]).selectExpr(
        "*", "explode(sequence(minute + 1, minute + 60)) as t"
    )
    expected = (
        shareable(each_minute, 1, by=("t",)).toArrow().to_pandas().pivot(index="query", columns="t")["users"]
    )
    assert (counts.people(np.arange(2), at(0, 3), at(0, 4)) == expected.loc[:, at(0, 3) : at(0, 3, 59)]).all(
        axis=None
    )


def test_only_people_trend_and_rare_text_stays_out_of_mlflow(tmp_path, run_job):
    start, folder = at(0, 2), tmp_path / "warehouse"
    store(
        folder,
        steady(at(0, 4), queries=5),
        burst("quake", start, 60, 15),
        by_users("one whispers", start, 90, ["bot"], times=20),
        by_users("four whispers", start, 90, "abcd"),
        by_users("everyday 4", start, 90, ["bot"], times=50),
        by_users("pushed", start, 90, ["bot"], times=20),
        burst("pushed", at(0), 240, np.arange(240) % 8 == 0).query("users").astype({"users": int}),
        *(by_users(f"flood {n}", start, 60, ["bot"]) for n in range(70)),
    )
    assert "midnight" in run_job("fit-forecast", folder, end=iso_at(0, 4)).skipped
    run_job("detect-trends", folder)
    found = read(folder)
    assert set(found["query"]) == {"quake"} and found["minute"].min() == start + 1

    lines = [f"{query},{iso_at(0, 2)},{iso_at(0, 3)}" for query in ("Quake", "four whispers", "everyday 1")]
    (tmp_path / "known.csv").write_text("\n".join(["query,start,end", *lines]))
    run_job("backtest-trends", folder, **{"trends.known_events": tmp_path / "known.csv"})
    recall = read(folder, TREND_BACKTEST).query("k == 10 and not always_full").set_index("scorer")["recall"]
    assert recall.to_dict() == {"baseline": 0.5, "baseline_10": 0.5}
    sent = [
        file.read_bytes() for file in (*folder.glob("mlflow.db*"), *folder.glob("_mlartifacts/**/*.html"))
    ]
    assert any(b"quake" in each for each in sent) and not any(b" whispers" in each for each in sent)


def test_a_quiet_history_is_skipped_with_reasons_and_late_counts_rebuild_their_lists(tmp_path, run_job):
    assert "no query counts" in run_job("detect-trends", tmp_path).skipped
    warehouse = store(
        tmp_path, steady(at(1, 2), 20, queries=3, start=at(0, 22)), burst("stray", at(0) - 9000 * DAY, 1, 1)
    )
    assert "3 trends" in run_job("fit-forecast", tmp_path).skipped
    assert forecasters_by_day(warehouse, [at(1)])[at(1) // DAY].autoregression is None
    assert run_job("detect-trends", tmp_path).headlines == ["Nothing trended"]
    assert "no event" in run_job("backtest-trends", tmp_path).skipped
    store(tmp_path, burst("late news", at(0, 23, 50), 5, 30))
    run_job("detect-trends", tmp_path, iso_at(1, 1, 55), iso_at(1, 2))
    assert read(tmp_path)["minute"][:60].tolist() == list(range(at(0, 23, 51), at(1, 0, 51)))

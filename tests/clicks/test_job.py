from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from mlflow import MlflowClient

from searchsignals import clicks
from searchsignals.clicks import pilot
from searchsignals.clicks.distributed import FLOOR, cached_blocks
from searchsignals.settings.clicks import ClickSettings
from searchsignals.tables.clicks import CLICK_MODELS, JUDGMENTS
from searchsignals.tables.logs import CLICK_SESSIONS
from searchsignals.tracking.location import tracking_uri
from searchsignals.warehouse import Warehouse
from tests.clicks.planted import browsing_users, frame, plant

START = datetime(2026, 3, 1, tzinfo=UTC)
KEY = ["query", "result_id"]


def planted(*arguments, **options):
    pages = plant(*arguments, **options)[0]
    types = {"query": pa.string(), "result_ids": pa.list_(pa.string()), "clicked": pa.list_(pa.bool_())}
    return pages.cast(pa.schema(types)).to_pandas()


def store(folder, pages, seconds_apart=6):
    """Each page is by a user of its own unless it says otherwise."""
    defaults = {
        "search_id": [f"s{i}" for i in range(len(pages))],
        "timestamp": [START + timedelta(seconds=seconds_apart * i) for i in range(len(pages))],
        "is_bot": [False] * len(pages),
    }
    given = defaults | {name: list(values) for name, values in pages.items()}
    rows = pa.table({name: given.get(name, [None] * len(pages)) for name in CLICK_SESSIONS.names})
    warehouse = Warehouse(folder)
    with warehouse.commit() as commit:
        commit.replace(CLICK_SESSIONS, rows)
    return warehouse


def in_order(judgments):
    return judgments.sort_values(KEY, ignore_index=True)


def test_any_partitioning_gives_what_one_process_does(spark, tmp_path, monkeypatch):
    # Only some queries join the pilot, and the first has too many pages to join whole.
    monkeypatch.setattr(pilot, "IMPRESSIONS", 60_000)
    pages = pd.concat([planted(1, 9000, seed=1), planted(400, 6000)]).sample(frac=1, random_state=0)
    sessions = store(tmp_path, pages).read(spark, CLICK_SESSIONS)
    expected = clicks.fit(pages)
    for partitions in (1, 17):
        with cached_blocks(sessions, ClickSettings(), partitions) as blocks:
            fit = blocks.fit("cascade")
            found = blocks.judgments(fit).toArrow().to_pandas()
        assert fit.objective == pytest.approx(expected.objective, abs=1e-9)
        assert fit.parameters.behaviour == pytest.approx(expected.parameters.behaviour, abs=1e-9)
        pd.testing.assert_frame_equal(in_order(found), in_order(expected.judgments), atol=1e-9, rtol=0)


def test_ids_of_any_text_cross_the_shuffle_whole(spark, tmp_path):
    ids = ["", "\x00", "a,b", "\xff", "商品", "🙂"]
    lists = {"result_ids": [ids, [""], []], "clicked": [[True] * len(ids), [False], []]}
    sessions = store(tmp_path, pd.DataFrame({"query": "q", **lists})).read(spark, CLICK_SESSIONS)
    with cached_blocks(sessions, ClickSettings()) as blocks:
        found = blocks.judgments(blocks.fit("cascade")).collect()
    assert {row.result_id: row.impressions for row in found} == dict.fromkeys(ids, 1) | {"": 2}


def test_models_are_scored_on_the_latest_pages_having_seen_only_the_others(spark, tmp_path):
    pages = pd.concat([planted(30, 1600), planted(40, 400)], ignore_index=True)
    with cached_blocks(store(tmp_path, pages).read(spark, CLICK_SESSIONS), ClickSettings(), 2) as blocks:
        scores = blocks.compare().scores
    earlier, later = pages[:1600], pages[1600:]
    for model in clicks.MODELS:
        expected = clicks.fit(earlier, model).estimate(later).log_likelihood
        assert scores[model].log_likelihood == pytest.approx(expected, abs=1e-9)
    rate = np.stack(earlier.clicked).mean(axis=0)
    floor = np.log(np.where(np.stack(later.clicked), rate, 1 - rate)).mean(axis=0)
    assert scores[FLOOR].by_position()["log_likelihood"] == pytest.approx(floor, abs=1e-3)


def test_a_huge_query_is_sampled_the_same_way_in_any_order_and_the_rest_are_whole(spark, tmp_path):
    pages = frame(("huge", "ab", "10", 1500), ("huge", "ab", "00", 1500), ("small", "ab", "01", 200))
    sessions = store(tmp_path, pages).read(spark, CLICK_SESSIONS)
    found = []
    for rows in (sessions, sessions.repartition(5)):
        with cached_blocks(rows, ClickSettings(max_query_impressions=1000)) as blocks:
            found.append(in_order(blocks.judgments(blocks.fit("cascade")).toArrow().to_pandas()))
    pd.testing.assert_frame_equal(*found)
    huge, _, small, _ = found[0].itertuples()
    assert 430 < huge.impressions < 570 and huge.appeal == pytest.approx(0.5, abs=0.07)
    assert small.impressions == 200


def test_the_job_writes_its_tables_and_reports_to_mlflow(run_job, tmp_path):
    def snippets(query):
        """`p` is rarely clicked and ends the search; `m` is clicked at once and never does."""
        return frame((query, "mpz", "110", 30), (query, "mpz", "101", 150), (query, "mpz", "001", 10))

    pages = pd.concat(
        [
            planted(20, 4000, browsing_users),
            snippets("<b>shared</b>"),
            snippets("private").assign(user_id="one user"),
            frame(("robotic", "ab", "11", 50)).assign(is_bot=True),
        ]
    ).sample(frac=1, random_state=0)
    pages = pages.assign(is_bot=pages.is_bot.notna(), user_id=pages.user_id.replace({np.nan: None}))
    warehouse = store(tmp_path, pages)
    outcome = run_job("fit-clicks", tmp_path)

    people = pages[~pages.is_bot]
    judgments = warehouse.read_arrow(JUDGMENTS).to_pandas()
    pd.testing.assert_frame_equal(in_order(judgments), in_order(clicks.fit(people).judgments), atol=1e-9)
    models = warehouse.read_arrow(CLICK_MODELS).to_pandas().set_index("model")
    assert models.best.to_dict() == {"cascade": False, "pbm": False, "ubm": True}
    assert models.pages["ubm"] == len(people) and set(models.run_id) == {outcome.mlflow_run_id}
    best = clicks.Parameters.from_json(models.parameters["ubm"])
    assert clicks.propensities(best, [0, 3], [False, True, False]) == pytest.approx([1, 0.3, 0.8], abs=0.12)

    client = MlflowClient(tracking_uri(tmp_path))
    metrics = client.get_run(outcome.mlflow_run_id).data.metrics
    assert metrics["ubm.log_likelihood"] == models.log_likelihood["ubm"] > metrics[f"{FLOOR}.log_likelihood"]
    assert len(client.get_metric_history(outcome.mlflow_run_id, "ubm.objective")) == models.rounds["ubm"]
    folder = Path(client.download_artifacts(outcome.mlflow_run_id, ""))
    assert (folder / "click_models.png").exists()
    for kind, result in (("poor", "p"), ("misleading", "m")):
        listed = "".join((folder / f"{kind}_snippets.html").read_text().split())
        assert f"<td>&lt;b&gt;shared&lt;/b&gt;</td><td>{result}</td>" in listed and "private" not in listed


def test_a_log_of_one_minute_gets_judgments_under_the_settings_given(run_job, tmp_path):
    warehouse = store(tmp_path, frame(("q", "ab", "10", 4), ("q", "ab", "01", 1), ("q", "ab", "00", 5)), 1)
    run_job("fit-clicks", tmp_path, **{"clicks.continuation": [1, 0, 0], "clicks.prior": [1, 1]})
    assert warehouse.read_arrow(JUDGMENTS)["appeal"].to_pylist() == pytest.approx([5 / 12, 2 / 8], abs=1e-3)
    [row] = warehouse.read_arrow(CLICK_MODELS).to_pylist()
    assert (row["model"], row["best"], row["log_likelihood"]) == ("cascade", True, None)


def test_logs_without_sessions_or_clicks_are_skipped_with_the_reason(run_job, tmp_path):
    assert "no click sessions" in run_job("fit-clicks", tmp_path).skipped
    warehouse = store(tmp_path, frame(("q", "ab", "00", 30)))
    assert "has a click" in run_job("fit-clicks", tmp_path).skipped
    assert warehouse.fits(JUDGMENTS) == []


def test_rounds_leave_no_lineage_or_cache_behind_to_slow_later_ones(spark, tmp_path):
    def cached():
        return spark.sparkContext._jsc.getPersistentRDDs().size()

    sessions, before = store(tmp_path, planted(10, 300)).read(spark, CLICK_SESSIONS), cached()
    with cached_blocks(sessions, ClickSettings(tolerance=0, max_rounds=4)) as blocks:
        lineage = blocks.rdd.toDebugString()
        blocks.fit("pbm")
        assert blocks.rdd.toDebugString() == lineage and cached() == before + 1
    assert cached() == before

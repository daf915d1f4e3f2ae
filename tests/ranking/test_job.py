import json
import shutil
import subprocess
import sys
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from mlflow import MlflowClient

from searchsignals.cli import main
from searchsignals.errors import Skipped
from searchsignals.ranking import cluster
from searchsignals.ranking.model import MODEL_FOLDER, Ranker
from searchsignals.ranking.survey import survey
from searchsignals.settings.ranker import RankerSettings
from searchsignals.tables.logs import CLICK_SESSIONS, EVENTS
from searchsignals.tracking import registry
from searchsignals.tracking.champion import champion_files
from searchsignals.tracking.location import tracking_uri
from searchsignals.warehouse import Warehouse
from tests.ranking.planted import START, appeal_of, searches_of, shown_once, write_tables
from tests.ranking.test_export import plugin_score

PAGES = shown_once(6000)


def surveyed(spark, warehouse, **settings):
    tables = [warehouse.read(spark, table) for table in (CLICK_SESSIONS, EVENTS)]
    return *tables, survey(*tables, RankerSettings(**settings), "UTC"), RankerSettings(**settings)


@pytest.fixture(scope="module")
def history(tmp_path_factory, run_job):
    """Three runs: an unweighted ranker, a weighted one, and an unweighted one again."""
    folder = tmp_path_factory.mktemp("ranker")
    bots = [search | {"is_bot": True, "timestamp": START} for search in searches_of(shown_once(50))]
    write_tables(folder / "warehouse", searches_of(PAGES) + bots)
    rows = zip(
        PAGES.query[PAGES.page], PAGES.result, np.digitize(PAGES.matrix[:, 1], [0, 0.7, 1.4]), strict=True
    )
    judgments = folder / "judgments.csv"
    judgments.write_text(
        "query,docid,rating\n" + "".join(f"Query {q},r{r},{grade}\n" for q, r, grade in rows)
    )
    unweighted = {"ranker.weighting": "none", "ranker.model": "linear"}
    runs = [
        run_job("train-ranker", folder / "warehouse", **settings)
        for settings in (unweighted, {"ranker.judgments": judgments}, unweighted)
    ]
    uri = tracking_uri(folder / "warehouse")
    return SimpleNamespace(warehouse=folder / "warehouse", runs=runs, client=MlflowClient(uri, uri))


def test_the_alias_moves_to_a_better_model_and_stays_there(history):
    tags = [history.client.get_run(run.mlflow_run_id).data.tags for run in history.runs]
    assert [(each["model_version"], each["promoted"]) for each in tags] == [
        ("1", "True"),
        ("2", "True"),
        ("3", "False"),
    ]
    champion = registry.champion(history.client)
    assert champion.run_id == history.runs[1].mlflow_run_id
    assert (champion.tags["weighting"], champion.tags["label"], champion.tags["data.pages"]) == (
        "ips",
        "click",
        "6000",
    )
    assert champion.tags["click_model"] in ("pbm", "ubm")
    assert champion.tags["data.trained_until"] == (START + timedelta(seconds=5 * 5100)).isoformat()


def test_the_run_holds_the_evaluation_and_the_diagnostics(history):
    outcome = history.runs[1]
    metrics = history.client.get_run(outcome.mlflow_run_id).data.metrics
    assert metrics["engagement.all.pages"] == metrics["engagement.unseen_posts.pages"] == 900
    assert "engagement.unseen_queries.pages" not in metrics
    assert metrics["engagement.all.logged"] == pytest.approx(PAGES.clicked[5100 * 6 :].sum() / 900)
    assert (
        metrics["ndcg_at_10.weighted.low"]
        > metrics["ndcg_at_10.unweighted.high"]
        > metrics["ndcg_at_10.logged"]
    )
    assert metrics["propensity.clipped_share"] == 0
    weights = np.arange(1, 7)
    effective = weights.mean() ** 2 / (weights**2).mean()
    assert metrics["propensity.effective_sample_share"] == pytest.approx(effective, abs=0.05)
    files = {file.path for file in history.client.list_artifacts(outcome.mlflow_run_id)}
    assert {"propensity.png", "calibration.png", "feature_importance.png", "evaluation.html"} <= files
    assert any("against the unweighted one" in line for line in outcome.headlines)


def test_a_new_process_without_spark_gives_the_same_scores(history, tmp_path):
    candidates = [{"features": {"quality": value, "bait": 1}} for value in (-1, 0, 1)]
    with champion_files(history.warehouse) as directory:
        expected = Ranker.load(directory / MODEL_FOLDER).score(candidates, 0)
        shutil.copytree(directory / MODEL_FOLDER, tmp_path / "ranker")
    script = (
        "import sys; sys.modules['pyspark'] = None; from searchsignals.ranking.model import Ranker; "
        f"print(Ranker.load('ranker').score({candidates}, 0).tolist())"
    )
    output = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True
    ).stdout
    assert json.loads(output) == expected.tolist()
    np.testing.assert_allclose(expected, appeal_of(np.array([-1, 0, 1])), atol=0.05)


def test_export_writes_the_champion_of_a_warehouse_that_has_moved(history, tmp_path, capsys):
    moved = history.warehouse.rename(tmp_path / "new place")
    try:
        with pytest.raises(SystemExit, match="0"):
            main(
                [
                    "export",
                    "ranker",
                    "--to",
                    "opensearch",
                    "--warehouse",
                    str(moved),
                    "--out",
                    f"{tmp_path}/m.json",
                ]
            )
    finally:
        moved.rename(history.warehouse)
    score = plugin_score(json.loads((tmp_path / "m.json").read_text()), {"quality": 1, "bait": -1})
    assert score == pytest.approx(appeal_of(1), abs=0.08)
    assert [each["name"] for each in json.loads((tmp_path / "m.features.json").read_text())] == [
        "bait",
        "quality",
    ]
    assert "must supply these 2 features" in capsys.readouterr().out


def test_export_without_a_model_says_so_and_creates_nothing(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(
            [
                "export",
                "ranker",
                "--to",
                "xgboost",
                "--warehouse",
                str(tmp_path),
                "--out",
                f"{tmp_path}/m.ubj",
            ]
        )
    assert "run train-ranker" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_logs_too_large_for_the_driver_train_on_executors_alike_in_any_partitions(spark, history):
    arguments = surveyed(spark, Warehouse(history.warehouse), memory_mb=1)
    before, unseen, scores = (
        spark.conf.get("spark.sql.shuffle.partitions"),
        shown_once(200, seed=5).matrix,
        [],
    )
    try:
        spark.conf.set("spark.sql.adaptive.coalescePartitions.enabled", False)
        for partitions in (1, 17):
            spark.conf.set("spark.sql.shuffle.partitions", partitions)
            with cluster.load(*arguments) as logs:
                trained, (is_new_result, is_new_query) = logs.train(*arguments[2:]), logs.novelty()
            scores.append(trained.rankers["ips"].predict(unseen))
    finally:
        spark.conf.set("spark.sql.shuffle.partitions", before)
        spark.conf.unset("spark.sql.adaptive.coalescePartitions.enabled")
    assert len(logs.sample.result) < 0.6 * trained.examples
    assert is_new_result.all() and not is_new_query.any()
    np.testing.assert_array_equal(*scores)
    assert np.abs(scores[0] - appeal_of(unseen[:, 1])).mean() < 0.04


def test_pages_carry_their_own_features_and_labels_down_to_the_depth_limit(spark, tmp_path):
    def search(number):
        results = [
            {"id": f"r{at}", "features": {"code": 1000 * number + at, "rank": at, "Position": 1, "secret": 2}}
            for at in range(500 if number == 7 else 4)
        ]
        results[1] |= {"kind": "news", "media": "video", "created_at": START - timedelta(minutes=1)}
        likes = [{"position": at, "action": "like", "seconds": 9, "undone": at == 1} for at in (1, 3, 480)]
        return {"query": "q", "results": results, "engagements": likes[: 3 if number == 7 else 2]}

    searches = [search(number) for number in range(120)]
    searches[0]["result_ids"] = ["r3", "r1", "from an impression", "r0"]
    searches[-1] |= {"results": [], "result_ids": ["in no search event"], "clicked": [True]}
    arguments = surveyed(spark, write_tables(tmp_path, searches, page_size=3), ignore_features=["secret"])
    found = arguments[2]
    assert (found.features.logged, found.features.kinds, found.features.media) == (
        ("code",),
        ("news",),
        ("video",),
    )
    assert found.left_out.keys() == {"rank", "Position"}

    with cluster.load(*arguments) as logs:
        pages = logs.sample
    assert (len(pages), len(logs.holdout)) == (102, 18)
    np.testing.assert_array_equal(logs.holdout.matrix[-1], [np.nan, np.nan, 1, 0, 0])
    assert pages.timestamp.max() < logs.holdout.timestamp.min()
    assert np.diff(pages.offsets)[6:9].tolist() == [4, 50, 4]
    np.testing.assert_array_equal(pages.matrix[:4, 0], [3, 1, np.nan, 0])
    np.testing.assert_array_equal(pages.matrix[4:, 0], (1000 * pages.page + pages.position - 1)[4:])
    np.testing.assert_allclose(pages.matrix[pages.position == 2, 1], 1 + np.arange(102) / 12, rtol=1e-6)
    np.testing.assert_array_equal(pages.label, pages.position == 3)


@pytest.mark.parametrize(
    ("count", "change", "reason"),
    [
        (99, {}, "needs 100 pages"),
        (100, {"results": [{"id": "a"}], "clicked": [True]}, "no features"),
        (100, {"clicked": [False] * 6}, "needs 20 actions"),
        (100, {"timestamp": START}, "no later period"),
    ],
)
def test_logs_that_cannot_support_a_ranker_are_skipped_with_the_reason(
    spark, tmp_path, count, change, reason
):
    warehouse = write_tables(tmp_path, [search | change for search in searches_of(shown_once(count))])
    with pytest.raises(Skipped, match=reason):
        surveyed(spark, warehouse)


def test_an_empty_warehouse_is_skipped(run_job, tmp_path):
    assert "no pages" in run_job("train-ranker", tmp_path).skipped

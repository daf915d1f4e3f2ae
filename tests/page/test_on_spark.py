import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from mlflow import MlflowClient

from searchsignals.page.from_logs import infer_intents, sample_requests
from searchsignals.tables.logs import CLICK_SESSIONS, EVENTS
from searchsignals.tables.page import EXPERIMENTS
from searchsignals.tracking.location import tracking_uri
from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.layout import arrow_schema

START = datetime(2026, 3, 1, tzinfo=UTC)
KINDS = ["post", "account", "post", "o'dd/../kind"]


def frame(spark, table, rows):
    return spark.createDataFrame(pa.Table.from_pylist(rows, arrow_schema(table)))


def test_intents_allow_for_position_and_keep_rare_queries_out(spark):
    rng = np.random.default_rng(0)
    # The query, its users, where its account stands, and the account's appeal. Every post has 0.2.
    plan = [
        ("wanted", 50, 3, 0.6),
        ("unwanted", 50, 0, 0.1),
        ("low", 50, 3, 0.2),
        ("high", 50, 0, 0.2),
        ("private", 4, 1, 0.2),
    ]
    rows = [
        {
            "query": query,
            "user_id": f"u{search % users}",
            "kinds": ["account" if place == at else "post" for place in range(4)],
            "clicked": [rng.random() < (appeal if place == at else 0.2) / (place + 1) for place in range(4)],
        }
        for query, users, at, appeal in plan
        for search in range(3_000)
    ]
    sessions = frame(spark, CLICK_SESSIONS, rows)
    intents = infer_intents(sessions, min_users=5).by_query
    assert set(intents) == {"wanted", "unwanted", "low", "high"}
    assert intents["wanted"] / intents["low"] == pytest.approx(3, rel=0.2)
    assert intents["unwanted"] / intents["high"] == pytest.approx(0.5, rel=0.2)
    assert intents["low"] / intents["high"] == pytest.approx(1, rel=0.2)

    searches = [
        {
            "action": "search",
            "query": query,
            "timestamp": START + timedelta(minutes=minute),
            "results": [{"id": name}],
        }
        for minute, (query, name) in enumerate([("low", "a"), ("low", "b"), ("low", "a"), ("private", "c")])
    ]
    (request,) = sample_requests(frame(spark, EVENTS, searches), sessions, min_users=5)
    assert (request["query"], [each["id"] for each in request["candidates"]]) == ("low", ["a", "b"])


@pytest.fixture(scope="module")
def searches():
    """Users of one bucket, one of both, nameless ones and a bot. One search in ten finds nothing."""
    rng = np.random.default_rng(1)
    rows = []
    for number in range(4_000):
        user = int(600 * rng.random() ** 2)
        is_test = bool(number % 2 if user == 0 else user % 2)
        found = rng.random() > 0.1
        clicked = found & (rng.random(4) < ([0.5, 0.1, 0.3, 0.1] if is_test else [0.3, 0.3, 0.3, 0.1]))
        rows.append(
            {
                "number": number,
                "user": None if user > 580 else f"u{user}",
                "bucket": "<b>test" if is_test else "control",
                "found": found,
                "seconds": 40 * number,
                "clicked": clicked,
                "engaged": clicked & (rng.random(4) < 0.5),
            }
        )
    bot = {
        "user": "bot",
        "bucket": "control",
        "found": True,
        "clicked": np.ones(4, bool),
        "engaged": np.ones(4, bool),
    }
    return pd.DataFrame(
        rows + [bot | {"number": 4_000 + second, "seconds": second / 2} for second in range(600)]
    )


def log_lines(searches):
    for search in searches.itertuples():
        at, search_id = START.timestamp() + search.seconds, f"s{search.number}"
        results = [{"id": place, "kind": kind} for place, kind in enumerate(KINDS) if search.found]
        shared = {"search_id": search_id, "user_id": search.user, "bucket": search.bucket}
        yield {"action": "search", "timestamp": at, "query": "q", "results": results, **shared}
        for action, flags in (("click", search.clicked), ("like", search.engaged)):
            for place in np.flatnonzero(flags).tolist():
                yield {"action": action, "timestamp": at + 5, "search_id": search_id, "result_id": place}


def test_the_job_agrees_with_pandas_and_warns_of_the_cost_to_accounts(tmp_path, run_job, searches):
    (tmp_path / "log").write_text("".join(f"{json.dumps(event)}\n" for event in log_lines(searches)))
    warehouse = tmp_path / "warehouse"
    assert "no click sessions" in run_job("analyze-experiment", warehouse).skipped
    run_job("ingest", warehouse, logs=tmp_path / "log")
    run_job("build-sessions", warehouse)
    outcome = run_job("analyze-experiment", warehouse)
    rows = Warehouse(warehouse).read_arrow(EXPERIMENTS).to_pandas().fillna({"kind": ""})
    rows = rows[rows["bucket"] == "<b>test"].set_index(["metric", "kind"])

    people = searches[searches["user"] != "bot"].assign(
        unit=lambda rows: rows["user"].fillna(rows["number"].astype(str)),
        everything=lambda rows: rows["engaged"].map(sum),
        accounts=lambda rows: rows["engaged"].str[1].astype(int),
        odd=lambda rows: rows["clicked"].str[3].astype(int),
        abandoned=lambda rows: 1 - rows["clicked"].map(any),
    )
    is_test = people["bucket"] != "control"
    design = np.column_stack([np.ones(len(people)), is_test])
    for key, column in {
        ("engagements_per_search", ""): "everything",
        ("engagements_per_search", "account"): "accounts",
        ("clicks_per_search", KINDS[3]): "odd",
        ("abandonment", ""): "abandoned",
    }.items():
        # A regression on the bucket, with standard errors clustered by user, is the same estimate.
        weights = np.linalg.pinv(design)
        coefficients = weights @ people[column]
        influence = (weights[1] * (people[column] - design @ coefficients)).groupby(people["unit"]).sum()
        row = rows.loc[key]
        assert (row["value"], row["difference"]) == pytest.approx((coefficients.sum(), coefficients[1]))
        assert row["difference_high"] - row["difference"] == pytest.approx(
            1.96 * np.linalg.norm(influence), rel=0.01
        )
    assert rows.loc[("searches_per_user", ""), "value"] == pytest.approx(
        people[is_test].groupby("unit").size().mean()
    )

    assert any("gain for posts costs accounts" in line for line in outcome.headlines)
    assert any("1 in both" in line for line in outcome.headlines)
    client = MlflowClient(tracking_uri(warehouse))
    assert client.get_run(outcome.mlflow_run_id).data.metrics["rows_in.searches"] == len(people)
    assert {each.path for each in client.list_artifacts(outcome.mlflow_run_id)} == {
        "changes.png",
        "experiment.html",
    }

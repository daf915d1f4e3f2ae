import csv
import io
import json
import subprocess
import sys
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from devtools.processes import environment, free_port
from searchsignals.cli import main
from searchsignals.tables import TABLES
from searchsignals.warehouse import Warehouse

QUERIES = ["=1+1", "[bold]x\x1b[2J", 'say "hi", 東京']


def call(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code, *capsys.readouterr()


@pytest.fixture
def counts(tmp_path):
    minutes = [datetime(2026, 3, 1, hour, tzinfo=UTC) for hour in range(3)]
    with Warehouse(tmp_path).commit() as commit:
        rows = {"minute": minutes, "query": QUERIES, "searches": [1, 2, 3], "users": [1, 1, 1]}
        commit.replace(TABLES["query_counts"], pa.table(rows))
    return ["show", "query_counts", "--warehouse", tmp_path]


def test_jsonl_is_exact_and_keeps_to_the_window(capsys, counts):
    status, out, _ = call(
        capsys, *counts, "--jsonl", "--start", "2026-03-01T01:00", "--end", "2026-03-01T02:00"
    )
    assert status == 0
    assert json.loads(out) == {
        "minute": "2026-03-01T01:00:00Z",
        "query": QUERIES[1],
        "searches": 2,
        "users": 1,
    }


def test_a_query_stays_text_in_a_spreadsheet_and_on_a_terminal(capsys, counts):
    rows = csv.DictReader(io.StringIO(call(capsys, *counts, "--csv")[1]))
    assert [row["query"] for row in rows] == ["'=1+1", *QUERIES[1:]]
    assert "[bold]x\\x1b[2J" in call(capsys, *counts)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "--logs"),
        ("count-queries --warehouse absent", "absent"),
        ("count-queries --conf absent.toml", "absent.toml"),
        ("fit-clicks --start 2026-03-02 --end 2026-03-01", "is not before"),
        ("train-ranker --set ranker.weigting=none", "ranker.weighting"),
        ("show trend", "trends"),
        ("show trends --warehouse absent", "absent"),
        ("ui", "no runs"),
    ],
)
def test_a_users_slip_gets_one_line_and_status_2(capsys, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, out, err = call(capsys, *arguments.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


def test_missing_logs_get_one_line_and_status_2(spark, capsys, tmp_path):
    status, out, err = call(capsys, "run", "--logs", tmp_path / "absent", "--warehouse", tmp_path)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert "absent" in err


def test_a_missing_java_is_named(capsys, tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    status, _, err = call(capsys, "count-queries", "--warehouse", tmp_path)
    assert (status, len(err.splitlines())) == (2, 1)
    assert "install Java" in err


def test_the_command_line_loads_nothing_heavy():
    script = "import sys, searchsignals.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pyspark", "mlflow", "numpy", "pyarrow", "pydantic"} & set(loaded)


@pytest.mark.slow
def test_with_mlflow_down_a_job_fails_before_it_writes(tmp_path):
    (tmp_path / "log").write_text('{"timestamp": 1772359200, "action": "search", "query": "q"}\n')
    down = f"http://me:hunter2@127.0.0.1:{free_port()}"
    env = environment(MLFLOW_TRACKING_URI=down, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0")
    done = subprocess.run(
        ["searchsignals", "ingest", "--logs", "log"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "MLflow at http://127.0.0.1" in done.stderr
    assert "hunter2" not in done.stderr
    assert not list(tmp_path.rglob("*.parquet"))

import bz2
import gzip
import json
import shutil
from itertools import permutations

import duckdb
import pytest

from searchsignals.errors import Skipped, UserError
from searchsignals.window import Window
from tests.logs.helpers import DAY, HOUR, act, at, search, text


def test_a_scribe_folder_is_read_once_with_every_line_accounted_for(site):
    first, second = search("a", 0, event_id="e1"), json.dumps(search("b", 1))
    lines = ["search", first, "", f"\0\0\0{second}", first, act("hover", "a", 1, "r"), second[:30]]
    lines += [search("x", 0, offset="two"), "scribe_meta<new_logfile>: /logs/search/search-2026-03-01_00001"]
    log = site.write("search/host1/search-2026-03-01_00000", lines)
    (log.parent / "search_current").symlink_to(log)
    site.write("search/host2/search_current", [log.name])
    site.write("search/host1/scribe_stats", ["wrote <10> events"])
    site.write("search/2026/03/01/05/part.gz", gzip.compress(text([search("c", 5 * HOUR)]).encode()))
    site.write("search/2026/03/01/05/part.bz2", bz2.compress(text([search("d", 5 * HOUR)]).encode()))
    for name in ("_SUCCESS", ".part.crc", "part.tmp", "_temporary/part"):
        site.write(f"search/2026/03/01/05/{name}", [search("no", 0)])

    audit = site.ingest()
    assert site.rows("events", "search_id") == [("a",), ("b",), ("c",), ("d",)]
    assert (
        audit.sentences()[0] == "11 lines read from 3 files = 4 kept + 1 duplicates + 4 ignored + 2 rejected"
    )
    assert audit.gaps == [Window(at(HOUR), at(5 * HOUR))]
    assert site.rows("rejects", "file", "reason", "line") == [
        (str(log), "not a JSON object", second[:30]),
        (str(log), "wrong type for offset", json.dumps(lines[-2])),
    ]
    assert site.spark.read.parquet(str(site.path / "events")).count() == 4
    assert duckdb.sql(f"select max(hour::int) from '{site.path}/events/**/*.parquet'").fetchall() == [(5,)]


def test_a_half_written_line_waits_and_a_growing_file_makes_no_more_files(site):
    lines = [json.dumps(search(None, minute, f"q{minute}")).encode() for minute in range(3)]
    site.write("log", lines[0] + b"\n" + lines[1][:20])
    assert (site.ingest().waiting, site.rows("rejects")) == (1, [])
    with pytest.raises(Skipped, match="half-written"):
        site.ingest()
    site.write("log", lines[1][20:])
    assert site.ingest().lines == 1
    site.write("log", b"\n" + lines[2] + b"\n")
    assert site.ingest().lines == 1
    assert site.rows("events", "query") == [("q0",), ("q1",), ("q2",)]
    assert len(site.files()) == 1


def test_a_truncated_gzip_is_named_and_nothing_is_committed(site):
    packed = gzip.compress(text(search(f"s{n}", n) for n in range(500)).encode())
    site.write("good.gz", packed)
    site.write("cut.gz", packed[: len(packed) // 2])
    with pytest.raises(UserError, match=r"cut\.gz"):
        site.ingest()
    assert not [path for path in site.path.rglob("*.*") if path.is_file()]


def test_too_many_rejects_fail_the_run_but_a_stray_one_does_not(site):
    site.write("log", [{"hello": 1}])
    with pytest.raises(UserError, match="no action"):
        site.ingest()
    site.write(
        "log", [search(None, n, timestamp="x" if n % 4 == 0 else at(n).isoformat()) for n in range(120)]
    )
    with pytest.raises(UserError, match=r"31 of 121 .* \"timestamp is not a time\" \(30 lines"):
        site.ingest()
    assert site.files() == []
    site.values["ingest.max_reject_share"] = 0.5
    assert site.ingest().kept == 90
    site.write("log", ["stray"])
    assert site.ingest().rejected.total() == 1
    assert (len(site.rows("rejects")), len(site.files("rejects"))) == (32, 1)


def test_rotated_rewritten_and_copied_files_double_nothing_even_without_ids(site):
    twice, other, later = search(None, 0, "twice"), search(None, 1, "other"), search(None, 2, "later")
    log = site.write("app.log", [twice, twice, other])
    site.ingest()
    site.write("app.log", [later])
    log.rename(site.logs / "app.log.1")
    site.write("app.log", [search(None, 3, "new")])
    site.write("backup/app.log.1", [twice, twice, other, later])
    audit = site.ingest()
    assert (audit.kept, audit.duplicates) == (2, 7)
    (site.logs / "app.log.1").write_text(text([twice, twice, twice, later]))
    site.ingest()
    assert [query for (query,) in site.rows("events", "query")] == ["later", "new", "other", *["twice"] * 3]
    site.write("app.log.2.gz", gzip.compress(log.read_bytes()))
    log.unlink()
    assert site.ingest().sentences()[0].startswith("1 lines read from 1 file = 0 kept + 1 duplicates")
    (site.logs / "app.log.2.gz").rename(site.logs / "app.log.3.gz")
    with pytest.raises(Skipped):
        site.ingest()


def test_a_late_event_joins_its_own_day_and_nothing_else_is_rewritten(site):
    site.write("day1", [search("a", 10 * HOUR, results="xy"), search("b", 20 * HOUR, results="x")])
    site.run()
    untouched = [file for file in site.files() if "hour=20" in str(file)]
    site.write("day2", [search("c", DAY + HOUR, results="x"), act("click", "a", 10 * HOUR + 1, "y")])
    site.run()
    assert site.rows("click_sessions", "search_id", "clicked") == [
        *(("a", [False, True]), ("b", [False]), ("c", [False]))
    ]
    before = site.files()
    assert len(untouched) == 2
    assert set(untouched) < set(before)
    assert site.run() == [None, None, None]
    assert site.files() == before


def test_copies_of_a_search_make_one_page_in_any_order_and_leave_no_stale_hour(site):
    for run in range(3):
        events = []
        for number, order in enumerate(permutations([(0, ""), (HOUR, "ab"), (2 * HOUR, "")])):
            minutes, hits = order[run]
            events.append(search(f"s{number}", minutes, results=hits))
        site.write(f"run{run}", events)
        site.write("others", [search("s0", 3, "other text", results="abc"), act("click", f"s{run}", 1, "b")])
        site.run()
    assert site.rows("query_counts") == [{"minute": at(0), "query": "q", "searches": 6, "users": 6}]
    pages = site.rows("click_sessions", "timestamp", "result_ids", "clicked")
    assert pages == [(at(0), ["a", "b"], [False, False])] * 3 + [(at(0), ["a", "b"], [False, True])] * 3
    assert [len(list(site.path.glob(f"{table}/*/*"))) for table in ("events", "query_counts")] == [1, 1]


def test_a_second_name_for_a_growing_file_doubles_nothing_but_a_shared_header_is_no_copy(site):
    site.values["format"] = "querylog"
    header, row = "timestamp,query", f"{at(0).isoformat()},q"
    site.write("empty.csv", [header])
    (site.logs / "latest.csv").symlink_to(site.write("one.csv", [header, f"{row}1"]))
    assert site.ingest().kept == 1
    site.write("one.csv", [row, row])
    site.write("host1.csv", [header, f"{row}2"])
    site.write("host2.csv", [header, f"{row}2", f"{row}3"])
    assert site.ingest().kept == 5


def test_events_that_are_deleted_and_ingested_anew_leave_no_stale_rows(site):
    site.write("log", [search("a", 0, results="x"), search("b", 9 * DAY, results="x")])
    site.write("log", [search("c", 5 * DAY - minutes) for minutes in (1, 2)])
    site.run()
    shutil.rmtree(site.path / "events")
    (site.logs / "log").write_text(text([search("c", 5 * DAY, results="x")]))
    site.run()
    assert site.rows("query_counts", "minute") == site.rows("click_sessions", "timestamp") == [(at(5 * DAY),)]


def test_a_warehouse_and_logs_may_be_hadoop_uris(site):
    folder = site.path.parent
    site.spark._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.logs.link./data", folder.as_uri())
    site.write("log", [search("s", 0, results="ab"), act("click", "s", 1, "b")])
    site.values["logs"] = "viewfs://logs/data/logs"
    local, site.warehouse = site.warehouse, type(site.warehouse)("viewfs://logs/data/warehouse")
    site.run()
    site.warehouse = local
    assert site.rows("click_sessions", "clicked") == [([False, True],)]


def test_the_jobs_print_their_audits_and_log_them(site, run_job):
    from searchsignals.tracking.location import tracking_uri

    site.write("log", [search("s", 0, results="ab", user_id="u"), act("click", "s", 1, "b"), "junk"])
    folder = site.path.parent / "my [new] 100% {data}"
    outcomes = [run_job(job, folder, logs=site.logs) for job in ("ingest", "count-queries", "build-sessions")]
    from mlflow import MlflowClient

    client = MlflowClient(tracking_uri(folder), tracking_uri(folder))
    ingest, counts, sessions = (client.get_run(outcome.mlflow_run_id).data.metrics for outcome in outcomes)
    assert (ingest["lines.read"], ingest["rows_out.events"], ingest["rejected.not_a_JSON_object"]) == (
        3,
        2,
        1,
    )
    assert (counts["rows_in.events"], counts["rows_out.query_counts"]) == (2, 1)
    assert (sessions["interactions.joined_share"], sessions["users.busiest_share"]) == (1, 1)
    assert "click rate by position: 0.000 1.000" in "\n".join(outcomes[2].lines)

import json
from importlib.resources import files

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from searchsignals.errors import UserError
from tests.logs.helpers import Site, at


def pages(site):
    site.build()
    return site.rows("click_sessions", "search_id", "query", "result_ids", "clicked")


def test_ubi_trusts_ids_and_rebuilds_pages_from_impressions(site):
    def query(query_id, **more):
        return {
            "query_id": query_id,
            "user_query": "Toner",
            "client_id": "c",
            "timestamp": at(0).isoformat(),
            **more,
        }

    def event(action, query_id, object_id, ordinal):
        attributes = {"object": {"object_id": object_id}, "position": {"ordinal": ordinal}}
        return query(query_id, action_name=action, timestamp=1772323260000, event_attributes=attributes)

    documents = [query("hits", query_response_hit_ids=hits) for hits in ([], ["a", "b"], [])]
    documents += [event("click", "hits", "b", 7), event("impression", "hits", "a", 1)]
    documents += [
        query("old", query_response_object_ids=[1, 2**70]),
        event("purchase", "old", 2**70, {"index": 1}),
    ]
    documents += [
        query("keys", action_name="search"),
        event("click", None, "a", 0),
        query("none", user_query=""),
    ]
    for n in range(10):
        documents += [
            query(f"p{n}"),
            event("impression", f"p{n}", "b", 1),
            event("impression", f"p{n}", "a", 0),
        ]
        documents += [event("click", f"p{n}", "aaaab"[n], n // 4)] if n < 5 else []
    site.values["format"] = "ubi"
    site.write("export.ndjson", [line for one in documents for line in ({"index": {"_id": 1}}, one)])
    site.write("export.ndjson", [query("bad", query_response_hit_ids="a"), json.dumps(query("x")) + "x"])
    audit = site.ingest()
    assert (audit.duplicates, audit.ignored.total()) == (2, len(documents) + 2)
    assert audit.rejected == {"a field does not fit the format's columns": 1, "not a JSON object": 1}
    hits, old, *rebuilt = pages(site)
    assert hits == ("hits", "toner", ["a", "b"], [False, True])
    assert old == ("old", "toner", ["1", str(2**70)], [False, True])
    assert {tuple(row[2]) for row in rebuilt} == {("a", "b")}
    assert [sum(row[3][position] for row in rebuilt) / 10 for position in (0, 1)] == [0.4, 0.1]


def test_metarank_fields_become_the_query_and_features(site):
    fields = [
        {"name": "price", "value": 2.5},
        {"name": "new", "value": True},
        {"name": "tags", "value": ["x"]},
    ]
    ranking = {"event": "ranking", "timestamp": "1772323200000", "user": "u", "items": [{"id": "a"}]}
    click = {"event": "interaction", "timestamp": 1772323260000, "type": "click", "item": "b"}
    items = [{"id": "a", "relevancy": 3}, {"id": "b", "fields": fields}]
    site.values["format"] = "metarank"
    site.write("events.jsonl", [
        ranking | {"id": "r1", "fields": [*fields, {"name": "query", "value": "Cat"}], "items": items},
        ranking | {"id": "recommendations"},
        click | {"id": "i1", "ranking": "r1"},
        click | {"id": "i2"},
        {"event": "item", "id": "m", "item": "a", "timestamp": 1, "fields": fields},
    ])  # fmt: skip
    audit = site.ingest()
    assert (audit.kept, audit.ignored.total()) == (2, 3)
    assert pages(site) == [("r1", "cat", ["a", "b"], [False, True])]
    assert site.rows("click_sessions", "user_id") == [("u",)]
    (results,) = [row["results"] for row in site.rows("events") if row["results"]]
    assert [dict(result["features"]) for result in results] == [{"relevancy": 3}, {"price": 2.5, "new": 1}]


def test_the_worked_example_reads_client_events(spark, tmp_path):
    def event(action, items, page="search"):
        return {
            "event_namespace": {"client": "web", "page": page, "action": action},
            "log_base": {"timestamp": 1772360102120, "user_id": 12},
            "search_details": {"query": "Mr Robot", "search_id": "s1"},
            "event_details": {"items": [{"id": id, "position": position} for id, position in items]},
        }

    site = Site(spark, tmp_path, conf=files("searchsignals.conf") / "client_events.toml")
    site.write("log", [event("results", [(21, 1), (20, 0)]), event("results", [(2**63, 2)])])
    site.write("log", [event("favorite", [(2**63, 2)]), event("click", [(20, 0)], page="home")])
    site.ingest()
    assert pages(site) == [("s1", "mr robot", ["20", "21", str(2**63)], [False, False, True])]


def test_a_querylog_of_sums_in_local_time(site):
    site.values |= {"format": "querylog", "timezone": "Europe/Paris"}
    rows = [
        "Report",
        "Timestamp;Query;Count",
        "01.03.2026 01:00;A;1 200",
        "01.03.2026 01:00;a;3",
        "01.03.2026 01:01;b;0",
    ]
    site.write("sums.csv", rows)
    with pytest.raises(UserError, match=r"sums\.csv: .*ingest\.date_order"):
        site.ingest()
    site.values["ingest.date_order"] = "day-first"
    site.run()
    assert site.rows("query_counts", "minute", "query", "searches", "users") == [(at(0), "a", 1203, 1203)]
    assert site.rows("click_sessions") == []


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_a_mapping_over_parquet_gives_the_same_in_either_ansi_mode(site, ansi):
    fields = {"action": "'search'", "timestamp": "seen", "query": "q", "offset": "cast(page as int) * 10"}
    fields["results"] = "transform(docs, id -> named_struct('id', id, 'features', map('x', double('NaN'))))"
    columns = "seen timestamp, q string, page string, docs array<bigint>"
    site.values |= {
        "format": "mine",
        "formats": {"mine": {"source": "parquet", "columns": columns, "fields": fields}},
    }
    rows = {
        "seen": [at(1), at(2), None],
        "q": ["a", "b", "c"],
        "page": ["1", "x", "0"],
        "docs": [[2**60 + 1], [], []],
    }
    pq.write_table(pa.table(rows), site.logs / "part.parquet")
    before = site.spark.conf.get("spark.sql.ansi.enabled")
    site.spark.conf.set("spark.sql.ansi.enabled", ansi)
    try:
        assert site.ingest().rejected == {"no timestamp": 1}
    finally:
        site.spark.conf.set("spark.sql.ansi.enabled", before)
    first, second = site.rows("events", "query", "timestamp", "offset", "results")
    assert (first[:3], second) == (("a", at(1), 10), ("b", at(2), 0, []))
    assert [(result["id"], result["features"]) for result in first[3]] == [(str(2**60 + 1), [])]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"format": "ubl"}, "no format 'ubl'; use one of scribe, querylog, ubi"),
        ({"format": "querylog"}, "no header"),
        ({"logs": "/no/such/folder"}, "no logs at /no/such/folder"),
        (
            {"formats": {"scribe": {"columns": "t string", "fields": {"action": "act", "timestamp": "t"}}}},
            "`act`",
        ),
        (
            {"formats": {"scribe": {"columns": "t strin", "fields": {"action": "t", "timestamp": "t"}}}},
            "strin",
        ),
    ],
)
def test_a_fault_in_the_settings_is_one_line(site, values, said):
    site.write("log", ["a,b", "1,2"])
    site.values |= values
    with pytest.raises(UserError, match=said) as error:
        site.ingest()
    assert "\n" not in str(error.value)

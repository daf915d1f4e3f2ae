"""From bytes to events, with no Spark."""

import gzip
import json
import os
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow.fs import LocalFileSystem

from searchsignals.errors import UserError
from searchsignals.logs.decode import MAX_RESULTS, Rules, decode
from searchsignals.logs.files import cut, list_logs, unread_files
from searchsignals.logs.lines import MAX_LINE_BYTES, MAX_NESTING, Batch, Reader
from searchsignals.logs.reading import read_split
from searchsignals.logs.times import Clock, read_times, to_datetime
from tests.logs.helpers import act, at, search, text

FS = LocalFileSystem()
RULES = Rules(("search", "click"), Clock(), has_sums=True)
PEOPLE = Clock(any_spelling=True)


def batches(path, source="json", split_bytes=None, ledger=None, encoding="utf-8"):
    files = unread_files(FS, list_logs(FS, str(path), "/nowhere")[0], ledger or {}, encoding == "utf-8")
    reader = Reader(FS, source, ("timestamp", "query", "user_id", "count"), encoding)
    return [batch for split in cut(files, split_bytes) for batch in read_split(split, reader)]


def read(tmp_path, lines):
    (tmp_path / "log").write_bytes(lines if isinstance(lines, bytes) else text(lines).encode())
    found = batches(tmp_path / "log")
    events = pa.concat_tables(decode(batch, RULES) for batch in found).to_pylist()
    return events, [reason for batch in found for reason, _ in batch.rejected]


def delimited(tmp_path, content, **options):
    (tmp_path / "log.csv").write_bytes(content)
    found = batches(tmp_path / "log.csv", "delimited", **options)
    assert not [batch.fault for batch in found if batch.fault]
    records = [json.loads(record) for batch in found for record in batch.records]
    return records, [reason for batch in found for reason, _ in batch.rejected]


def test_a_full_search_keeps_every_field(tmp_path):
    result = {"id": 2**70, "kind": "news", "author": 7, "media": "video", "media_id": "m", "height": 3}
    result |= {
        "created_at": at(-60).isoformat(),
        "source": "recent",
        "features": {"a": 1, "b": 0.5, "c": True},
    }
    event = search(2**53 + 1, 0, "  Ｍｒ\u00a0 ROBOT ", event_id=1, user_id=0, bucket=2, offset=10)  # noqa: RUF001
    (row,), _ = read(tmp_path, [event | {"results": [result, {"id": "plain"}]}])
    assert [row[name] for name in ("search_id", "event_id", "user_id", "bucket", "query", "offset")] == [
        *("9007199254740993", "1", "0", "2", "mr robot", 10)
    ]
    assert row["results"][0] == result | {
        "id": str(2**70),
        "author": "7",
        "created_at": at(-60),
        "features": [("a", 1.0), ("b", 0.5), ("c", 1.0)],
    }
    assert (row["results"][1]["kind"], row["results"][1]["height"]) == ("post", 1)


def test_fields_that_the_scribe_format_does_not_define_change_nothing():
    lines = [json.dumps(search("s", 0, count=count, position="top")).encode() for count in (0, 120, {})]
    assert decode(Batch(None, lines, lines), Rules(("search",), Clock()))["count"].to_pylist() == [1, 1, 1]


def test_punctuation_tells_queries_apart(tmp_path):
    queries = ["c++", "c#", "#go", "go", ""]
    assert [row["query"] for row in read(tmp_path, [search("s", 0, q) for q in queries])[0]] == queries


@pytest.mark.parametrize("bad", ["NaN", "-Infinity", "null", '"NaN"', "1e999"])
def test_a_feature_that_is_no_finite_number_is_missing(tmp_path, bad):
    results = [{"id": "a", "features": {"x": "?", "y": 2}}, {"id": "b", "features": {"z": 3}}]
    (row,), _ = read(tmp_path, [json.dumps(search("s", 0) | {"results": results}).replace('"?"', bad)])
    assert [result["features"] for result in row["results"]] == [[("y", 2)], [("z", 3)]]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"timestamp": "x"}, "timestamp is not a time"),
        ({"timestamp": "now"}, "timestamp is not a time"),
        ({"timestamp": "2026-02-30T00:00:00Z"}, "timestamp is not a time"),
        ({"timestamp": 1772360102120000}, "timestamp is not a time"),
        ({"timestamp": 0}, "timestamp outside 1980 to 2099"),
        ({"timestamp": "9999-12-31T23:59:59-12:00"}, "timestamp outside 1980 to 2099"),
        ({"timestamp": None}, "no timestamp"),
        ({"timestamp": True}, "wrong type for timestamp"),
        ({"query": None, "Query": "q"}, "no query"),
        ({"query": ["q"]}, "wrong type for query"),
        ({"action": None}, "no action"),
        ({"action": "click"}, "no result_id"),
        ({"action": "click", "result_id": "a", "search_id": ""}, "no search_id"),
        ({"offset": -1}, "offset out of range"),
        ({"count": "1.000"}, "count ends in .000, which may be thousands or decimals"),
        ({"count": "1.5"}, "count is not a whole number"),
        ({"results": "a"}, "wrong type for results"),
        ({"results": [{}]}, "no results.id"),
        ({"results": [{"id": "a", "features": {"secret": "text"}}]}, "wrong type for results.features"),
        ({"results": [{"id": "a"}, {"id": "b", "created_at": "x"}]}, "results.created_at is not a time"),
        ({"results": [{"id": 1}] * (MAX_RESULTS + 1)}, "more than 10,000 results"),
        ({"query": "\ud83d"}, "not UTF-8 text (see ingest.encoding)"),
    ],
)
def test_a_bad_line_is_rejected_alone_and_with_its_reason(tmp_path, change, reason):
    events, reasons = read(tmp_path, [search("a", 0, results="x"), search("b", 1) | change, search("c", 2)])
    assert [(row["search_id"], row["timestamp"]) for row in events] == [("a", at(0)), ("c", at(2))]
    assert reasons == [reason]


def test_lines_at_the_limits_are_read_and_those_past_them_refused(tmp_path):
    def nested(depth):
        return json.dumps(search("n", 0, '[{\\"' * 300, note="]" * 300 + "\\", extra="?")).replace(
            '"?"', "[" * depth + "]" * depth
        )

    long = json.dumps(search("l", 0, extra=""))
    lines = [nested(MAX_NESTING - 1), nested(MAX_NESTING), nested(100_000)]
    lines += [long.replace('""', f'"{"x" * (MAX_LINE_BYTES - len(long) + more)}"') for more in (0, 1)]
    events, reasons = read(tmp_path, [*lines, search("r", 0, results=range(MAX_RESULTS))])
    assert [row["search_id"] for row in events] == ["n", "l", "r"]
    assert reasons == ["nested more than 200 deep"] * 2 + ["longer than 8 MiB"]


def test_text_after_an_object_and_bytes_that_are_no_text_are_not_dropped_silently(tmp_path):
    good = json.dumps(search("s", 0, "?")).encode()
    events, reasons = read(tmp_path, b"\n".join([good + good, good.replace(b"?", b"\xe9"), b"[1]", b""]))
    assert not events
    assert Counter(reasons) == {"not a JSON object": 2, "not UTF-8 text (see ingest.encoding)": 1}


@pytest.mark.parametrize("content", [b'[{"action": "search"}]', b'{"action": "search"}\r{"action": "click"}'])
def test_a_file_that_is_not_json_lines_is_rejected_instead_of_waited_for(tmp_path, content):
    assert read(tmp_path, content) == ([], ["not a JSON object"])


def test_a_sum_may_be_spelled_as_spreadsheets_do(tmp_path):
    counts = [1200, 1200.0, "1200", " 1,200", "1.200", "1\xa0200", "1200.00", "1200,0", "1.2E+03"]
    assert [row["count"] for row in read(tmp_path, [search("s", 0, count=n) for n in counts])[0]] == [
        1200
    ] * 9


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "features"]), inner),
    max_leaves=4,
)
FIELDS = st.sampled_from(
    ["timestamp", "action", "query", "user_id", "offset", "count", "position", "results"]
)


@given(st.lists(st.dictionaries(FIELDS, JSON, max_size=2), max_size=8))
def test_every_record_is_kept_ignored_or_rejected(changes):
    lines = [json.dumps(search("s", 0) | change).encode() for change in changes]
    batch = Batch(None, lines, lines)
    assert len(decode(batch, RULES)) + batch.ignored.total() + len(batch.rejected) == len(lines)


@pytest.mark.parametrize("split_bytes", [1, 7, 93, 94, 95, 1000])
def test_splits_of_any_size_read_each_line_once(tmp_path, split_bytes):
    lines = [json.dumps(act("click", "s", 0, "r" * n)).encode() for n in range(5)]
    (tmp_path / "log").write_bytes(b"\n".join(lines) + b'\n{"half')
    found = batches(tmp_path / "log", split_bytes=split_bytes)
    assert [line for batch in found for line in batch.lines] == lines
    assert max(batch.ended for batch in found) == sum(map(len, lines)) + 5
    assert sum(batch.waiting for batch in found) == 1


def test_a_compressed_file_is_complete_and_may_have_several_members(tmp_path):
    events, reasons = read(
        tmp_path, gzip.compress(text([search("a", 0)]).encode()) + gzip.compress(b'{"half')
    )
    assert (len(events), reasons) == (1, ["not a JSON object"])


MOMENT = datetime(2026, 3, 14, 10, 15, 2, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        *("2026-03-14T10:15:02Z", "2026-03-14T10:15:02.000+0000", "2026-03-14T12:15:02+02:00"),
        *("2026-03-14 10:15:02", "2026-03-14T10:15:02.000000000Z", "20260314T101502Z"),
        *(1773483302.0, 1773483302000.0, "1773483302", "1773483302000", " 1773483302.0"),
    ],
)
def test_a_time_reads_the_same_alone_and_among_other_spellings(value):
    for values in ([value], [value, "x", 1.0, None]):
        assert to_datetime(read_times(values, Clock())[0].as_py()) == MOMENT


@pytest.mark.parametrize(
    "value",
    [
        *("14/03/2026 10:15:02", "3/14/2026 10:15:02 AM", "14.03.2026 10:15:02", "2026/03/14 10:15:02"),
        *("Sat Mar 14 2026 11:15:02 GMT+0100", "46095.427106", "20260314101502"),
        *("14 Mar 2026 10:15:02", "March 14, 2026 10:15:02", "2026-03-14 10:15:02 UTC", "3/14/26 10:15:02"),
    ],
)
def test_delimited_text_may_spell_dates_as_people_do(value):
    assert to_datetime(read_times([value], PEOPLE)[0].as_py()) == MOMENT
    assert read_times([value], Clock()) != read_times([value], PEOPLE)


@pytest.mark.parametrize("value", ["10:15", "March 2026", "14 March", "today", "14/03/2026 10:15 XYZ", ""])
def test_a_part_of_a_date_is_no_time(value):
    assert read_times([value], PEOPLE).null_count == 1


def test_an_ambiguous_date_needs_the_setting_which_then_holds_for_all():
    with pytest.raises(UserError, match=r"ingest\.date_order"):
        read_times(["01/02/2026 10:00"], PEOPLE)
    values = ["01/02/2026", "13/02/2026", "2026/01/02"]
    for order, days in {
        "day-first": ["02-01", "02-13", "01-02"],
        "month-first": ["01-02", None, "01-02"],
    }.items():
        found = read_times(values, Clock("UTC", True, order)).to_pylist()
        assert [time and f"{to_datetime(time):%m-%d}" for time in found] == days


def test_the_zone_applies_only_to_times_without_one():
    values = ["2026-03-14 06:15:02", "2026-03-14T10:15:02Z", 1773483302.0]
    assert set(map(to_datetime, read_times(values, Clock("America/New_York")).to_pylist())) == {MOMENT}


ROWS = [
    {"timestamp": "T1", "query": "café, au lait", "user_id": "7"},
    {"timestamp": "T2", "query": "b", "user_id": ""},
]
PLAIN = 'timestamp,query,user_id\nT1,"café, au lait",7\nT2,b,\n'


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.rstrip(),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\n\n,,\n"),
        "Searches, by query\nExported today,,\n\n" + PLAIN,
        PLAIN.replace("\nT2", "\ntimestamp,query,user_id\nT2"),
        "sep=;\nTimestamp;QUERY;User ID\nT1;café, au lait;7\nT2;b;\n",
        "user_id\tnote\tquery\ttimestamp\n7\tx\tcafé, au lait\tT1\n\ty\tb\tT2\n",
        '"timestamp"|"query"|"user_id"\n"T1"|"café, au lait"|"7"\n"T2"|"b"|""\n',
        'timestamp,query,user_id,,\nT1,"café, au lait",7,,\nT2,b,,,\n',
    ],
)
def test_delimited_text_reads_the_same_however_it_was_saved(tmp_path, content):
    assert delimited(tmp_path, content.encode()) == (ROWS, [])


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_needs_only_its_name(tmp_path, encoding):
    assert delimited(tmp_path, PLAIN.encode(encoding), encoding=encoding) == (ROWS, [])


def test_a_lone_quote_swallows_no_rows_and_a_quoted_line_end_is_text(tmp_path):
    queries = ['"mr robot', '27" screen', "plain", '"open', 'shut"', '"two\nlines"', "last"]
    content = "timestamp\tquery\n" + "".join(f"T\t{query}\n" for query in queries) + "T\ttoo\tmany\nT\n"
    records, reasons = delimited(tmp_path, content.encode())
    assert [record["query"] for record in records] == [*queries[:5], "two\nlines", "last"]
    assert reasons == ["not as many columns as the header"] * 2


def test_a_growing_delimited_file_resumes_at_its_half_written_row(tmp_path):
    path, ledger, seen = tmp_path / "log.csv", {}, []
    for more in (b"timestamp,query\nT1,a\n", b"T2,ha", b"lf\nT3,la", b""):
        with path.open("ab") as file:
            file.write(more)
        if not more:
            os.utime(path, (0, 0))
        found = batches(path, "delimited", ledger=ledger)
        ledger[str(path)] = found[-1].split.file.mark._replace(offset=found[-1].ended)
        seen.append([json.loads(record)["query"] for batch in found for record in batch.records])
    assert seen == [["a"], [], ["half"], ["la"]]

import csv
import json
from datetime import UTC, datetime
from urllib.parse import unquote

import pyarrow as pa
import pytest

from searchsignals.cli import main
from searchsignals.tables.clicks import JUDGMENTS
from searchsignals.warehouse import Warehouse

# query, result, clicks, examinations, appeal, relevance
ROWS = [
    ('a, "b"', "id 1", 30, 100.0, 0.5, 0.8),
    ('a, "b"', "id%201", 12, 100.0, 0.2, 0.6),
    ("東京", "-7", 2, 10.0, 0.1, 0.6),
    ("=1+1", "x\ny", 0, 50.0, 0.02, 0.5),
    ("thin", "x", 1, 9.9, 0.9, 0.9),
]
GRADES = {('a, "b"', "id 1"): 3, ('a, "b"', "id%201"): 2, ("東京", "-7"): 1, ("=1+1", "x\ny"): 0}


@pytest.fixture
def export(tmp_path):
    names = ["query", "result_id", "clicks", "examinations", "appeal", "relevance"]
    rest = {"impressions": 200, "appeal_sd": 0.1, "relevance_sd": 0.1}
    rows = pa.Table.from_pylist([dict(zip(names, row, strict=True)) | rest for row in ROWS])
    with Warehouse(tmp_path / "warehouse").commit() as commit:
        commit.replace_fit(JUDGMENTS, rows[:1], datetime(2026, 3, 1, tzinfo=UTC))
        commit.replace_fit(JUDGMENTS, rows, datetime(2026, 3, 2, tzinfo=UTC))

    def run(to, *options):
        out = tmp_path / "new folder" / "labels"
        try:
            main(
                [
                    "export",
                    "judgments",
                    "--warehouse",
                    f"{tmp_path}/warehouse",
                    "--to",
                    to,
                    "--out",
                    str(out),
                    *options,
                ]
            )
        except SystemExit as stop:
            if stop.code:
                raise
        return out

    return run


def quepid(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_qrels_have_four_words_a_line_and_a_topics_file(export):
    out = export("qrels")
    topics = dict(line.split("\t") for line in out.with_name("labels.topics.tsv").read_text().splitlines())
    lines = [line.split() for line in out.read_text().splitlines()]
    assert {(topics[qid], unquote(docno)): int(grade) for qid, _, docno, grade in lines} == GRADES


def test_quepid_reads_back_after_trimming_and_no_cell_is_a_formula(export):
    header, *rows = quepid(export("quepid"))
    assert header == ["query", "docid", "rating"]
    assert {(query.strip(), docid.strip()): int(rating) for query, docid, rating in rows} == GRADES
    assert not any(cell.startswith(("=", "-")) for row in rows for cell in row)


def test_opensearch_ratings_are_strings(export):
    body = json.loads(export("opensearch").read_text())
    assert body["type"] == "IMPORT_JUDGMENT" and body["name"]
    found = {
        (one["query"], r["docId"]): r["rating"] for one in body["judgmentRatings"] for r in one["ratings"]
    }
    assert found == {key: f"{grade}.000" for key, grade in GRADES.items()}


def test_relevance_is_graded_only_where_there_are_clicks(export):
    rows = quepid(export("quepid", "--by", "relevance", "--thresholds", "0.7"))[1:]
    assert [row[1:] for row in rows] == [["id 1", "1"], ["id%201", "0"]]


def test_the_window_chooses_the_fit(export):
    assert len(quepid(export("quepid", "--end", "2026-03-01"))) == 2


def test_too_little_evidence_leaves_an_earlier_export_alone(export, capsys):
    before = export("quepid").read_bytes()
    assert export("quepid", "--min-evidence", "1000").read_bytes() == before
    assert "--min-evidence" in capsys.readouterr().out


@pytest.mark.parametrize(
    "options",
    [("--thresholds", "0.3,0.1"), ("--thresholds", "x"), ("--thresholds", "nan"), ("--end", "2020-01-01")],
)
def test_bad_options_end_with_status_2(export, options):
    with pytest.raises(SystemExit, match="2"):
        export("qrels", *options)

"""Judgments as graded labels, in the formats of relevance tools."""

import csv
import hashlib
import json
import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import TextIO
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.text import spreadsheet_safe

# The least value that earns grades 1, 2 and 3.
THRESHOLDS = {"satisfaction": (0.05, 0.1, 0.2), "relevance": (0.25, 0.5, 0.75), "appeal": (0.1, 0.2, 0.4)}


def grade(judgments: pa.Table, by: str, thresholds: tuple[float, ...], min_evidence: float) -> pa.Table:
    """`query`, `result_id` and `grade` for the pairs with enough evidence, each query's best first.

    Satisfaction is appeal times relevance: the chance that a user who examines the result is satisfied by
    it. Only clicks bear on relevance, so they are its evidence; examinations are that of the other two.
    """
    rows = judgments.filter(pc.field("clicks" if by == "relevance" else "examinations") >= min_evidence)
    value = pc.multiply(rows["appeal"], rows["relevance"]) if by == "satisfaction" else rows[by]
    grades = np.searchsorted(thresholds, value.to_numpy(), side="right")
    graded = rows.select(["query", "result_id"]).append_column("grade", pa.array(grades))
    return graded.sort_by([("query", "ascending"), ("grade", "descending"), ("result_id", "ascending")])


def write_qrels(graded: pa.Table, qrels: TextIO, topics: TextIO) -> None:
    """TREC's `qid 0 docno grade`, and `qid<TAB>query`. A query has the same qid in every export."""
    for query, rows in groupby(_rows(graded), itemgetter(0)):
        qid = hashlib.sha256(query.encode()).hexdigest()[:16]
        topics.write(f"{qid}\t{' '.join(query.split())}\n")
        qrels.writelines(f"{qid} 0 {_one_word(result)} {value}\n" for _, result, value in rows)


def write_quepid(graded: pa.Table, out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(["query", "docid", "rating"])
    writer.writerows((_inert(query), _inert(result), value) for query, result, value in _rows(graded))


def write_opensearch(graded: pa.Table, out: TextIO, name: str) -> None:
    """The body of a request that imports a judgment list, written a query at a time."""
    out.write(f'{{"name": {json.dumps(name)}, "type": "IMPORT_JUDGMENT", "judgmentRatings": [')
    for index, (query, rows) in enumerate(groupby(_rows(graded), itemgetter(0))):
        ratings = [{"docId": result, "rating": f"{value:.3f}"} for _, result, value in rows]
        out.write(",\n" if index else "\n")
        out.write(json.dumps({"query": query, "ratings": ratings}, ensure_ascii=False))
    out.write("\n]}\n")


def _rows(graded: pa.Table) -> Iterator[tuple[str, str, int]]:
    for batch in graded.to_batches(max_chunksize=50_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _one_word(result: str) -> str:
    """Percent-encode only what would split the line, and `%` itself, so that no two ids collide."""
    return re.sub(r"[\s%\x00-\x1f]", lambda found: quote(found[0]), result)


def _inert(text: str) -> str:
    """Quepid would import an apostrophe, but it trims a space, which also keeps a formula from running."""
    return text if spreadsheet_safe(text) == text else f" {text}"

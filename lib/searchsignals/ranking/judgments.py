"""The user's own relevance ratings, for an evaluation that does not rest on clicks."""

import csv
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from searchsignals.errors import UserError
from searchsignals.ranking.logged import text_ids
from searchsignals.ranking.pages import Pages, mix
from searchsignals.text import normalise_query

_HEADER = ("query", "docid", "rating")


@dataclass(frozen=True)
class Judgments:
    """`ratings` is indexed by a hash of query and result."""

    ratings: pd.Series

    def of(self, pages: Pages) -> np.ndarray:
        """Each impression's rating, or NaN."""
        return self.ratings.reindex(mix(pages.query[pages.page], pages.result)).to_numpy()


def read_judgments(path: str) -> Judgments:
    """Several ratings of a query and result are averaged, and a blank one is no rating."""
    queries, results, ratings = [], [], []
    try:
        with open(path, newline="", encoding="utf-8-sig") as file:
            first = file.readline()
            delimiter = max(",;\t", key=first.count)
            header = [name.strip().lower() for name in next(csv.reader([first], delimiter=delimiter), [])]
            if missing := [name for name in _HEADER if name not in header]:
                raise ValueError(f"its first line names no column {missing[0]}")
            rows = csv.DictReader(
                file, header, restval="", delimiter=delimiter, skipinitialspace=True, strict=True
            )
            for row in (row for row in rows if row["rating"].strip()):
                query, result = normalise_query(row["query"]), row["docid"].strip()
                rating = pd.to_numeric(row["rating"], errors="coerce")
                if None in row or not (query and result and 0 <= rating <= 10):
                    raise ValueError(f"line {rows.line_num + 1} is not a query, an id and a rating")
                queries.append(query)
                results.append(result)
                ratings.append(rating)
    except (OSError, ValueError, csv.Error) as error:
        raise UserError(
            f"ranker.judgments: {path} cannot be read ({error}); "
            f"give a UTF-8 CSV file with the header {','.join(_HEADER)} and ratings from 0 to 10"
        ) from None
    keys = mix(*(text_ids(pa.array(texts, pa.string())) for texts in (queries, results)))
    return Judgments(pd.Series(ratings, keys, float).groupby(level=0).mean())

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
            rows = csv.DictReader(file, restval="", strict=True)
            if not set(_HEADER) <= set(rows.fieldnames or ()):
                raise ValueError("its header lacks a column")
            for row in (row for row in rows if row["rating"].strip()):
                if None in row or not row["rating"].replace(".", "", 1).strip().isdecimal():
                    raise ValueError(f"line {rows.line_num} is not a query, an id and a rating")
                if float(row["rating"]) > 10:
                    raise ValueError(f"the rating on line {rows.line_num} is above 10")
                queries.append(normalise_query(row["query"]))
                results.append(row["docid"].strip())
                ratings.append(float(row["rating"]))
    except (OSError, ValueError, csv.Error) as error:
        raise UserError(
            f"ranker.judgments: {path} cannot be read ({error}); "
            f"give a UTF-8 CSV file with the header {','.join(_HEADER)} and ratings from 0 to 10"
        ) from None
    keys = mix(*(text_ids(pa.array(texts, pa.string())) for texts in (queries, results)))
    return Judgments(pd.Series(ratings, keys, float).groupby(level=0).mean())

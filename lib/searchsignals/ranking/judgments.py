"""The user's own relevance ratings, for an evaluation that does not rest on clicks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from searchsignals.ranking.logged import text_ids
from searchsignals.ranking.pages import Pages, mix
from searchsignals.sheets import read_sheet
from searchsignals.text import normalise_query


@dataclass(frozen=True)
class Judgments:
    """`ratings` is indexed by a hash of query and result."""

    ratings: pd.Series

    def of(self, pages: Pages) -> np.ndarray:
        """Each impression's rating, or NaN."""
        return self.ratings.reindex(mix(pages.query[pages.page], pages.result)).to_numpy()


def read_judgments(path: str) -> Judgments:
    """Several ratings of a query and result are averaged, and a blank one is no rating."""
    rows = read_sheet("ranker.judgments", path, ("query", "docid", "rating"), _judgment, "mr robot,t1,3")
    rated = pd.DataFrame(list(filter(None, rows)), columns=["query", "result", "rating"])
    keys = mix(*(text_ids(pa.array(rated[name], pa.string())) for name in ("query", "result")))
    return Judgments(pd.Series(rated["rating"].to_numpy(float), keys).groupby(level=0).mean())


def _judgment(query: str, result: str, rating: str) -> tuple[str, str, float] | None:
    if rating and not (query and result and 0 <= pd.to_numeric(rating, errors="coerce") <= 10):
        raise ValueError("this is not a query, an id and a rating from 0 to 10")
    return (normalise_query(query), result, float(rating)) if rating else None

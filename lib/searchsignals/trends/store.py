"""Forecasters as rows of the `forecasters` table, and which of them serve a day."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from searchsignals.tables.trends import FORECASTERS, TRENDS
from searchsignals.trends.autoregression import Autoregression
from searchsignals.trends.boosted import FEATURES, Trees
from searchsignals.trends.clock import DAY, minute_of, time_of
from searchsignals.trends.training import Forecasters
from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.layout import arrow_schema
from searchsignals.window import Window


def to_rows(forecasters: Forecasters) -> pa.Table:
    rows: list[dict[str, Any]] = []
    if regression := forecasters.autoregression:
        rows.append({"scorer": "ar", "part": 0, "weights": regression.single})
        rows += [
            {"scorer": "hourly_ar", "part": h, "weights": each} for h, each in enumerate(regression.hourly)
        ]
    if trees := forecasters.trees:
        for part, leaves in enumerate(trees.value):
            splits = {
                "features": [FEATURES[i] for i in trees.feature[part]],
                "thresholds": trees.threshold[part],
            }
            rows.append({"scorer": "boosted", "part": part, "weights": leaves, **splits})
    return pa.Table.from_pylist(rows, arrow_schema(FORECASTERS))


def from_rows(table: pa.Table) -> Forecasters:
    rows = table.sort_by("part").to_pylist()

    def column(scorer: str, name: str = "weights") -> np.ndarray:
        return np.array([row[name] for row in rows if row["scorer"] == scorer])

    regression = trees = None
    if len(single := column("ar")):
        regression = Autoregression(single[0], column("hourly_ar"))
    if len(leaves := column("boosted")):
        feature = np.array(
            [[FEATURES.index(name) for name in tree] for tree in column("boosted", "features")]
        )
        trees = Trees(feature, column("boosted", "thresholds"), leaves)
    return Forecasters(regression, trees)


def forecasters_by_day(warehouse: Warehouse, minutes: Iterable[int]) -> dict[int, Forecasters]:
    """For the day of each minute, numbered from the epoch, the latest model of each kind fitted before it."""
    fits = [minute_of(fit) for fit in reversed(warehouse.fits(FORECASTERS))]
    stored = cache(lambda fit: from_rows(warehouse.read_arrow(FORECASTERS, fit=time_of(fit))))

    def serving(midnight: int) -> Forecasters:
        earlier = [fit for fit in fits if fit <= midnight]
        return Forecasters(
            next(filter(None, (stored(fit).autoregression for fit in earlier)), None),
            next(filter(None, (stored(fit).trees for fit in earlier)), None),
        )

    return {day: serving(day * DAY) for day in {minute // DAY for minute in minutes}}


def listed_queries(warehouse: Warehouse, spans: Iterable[Window]) -> list[str]:
    """The queries that the lists of some spans hold, by the most people that they had in an hour."""
    people: Counter[str] = Counter()
    for day in warehouse.scan(TRENDS, spans):
        most = day.group_by("query").aggregate([("people", "max")]).to_pydict()
        people |= Counter(dict(zip(most["query"], most["people_max"], strict=True)))
    return sorted(people, key=lambda query: (-people[query], query))

"""Small logs with a planted truth, as arrays and as a warehouse's tables."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from searchsignals import simulate
from searchsignals.ranking.features import Features
from searchsignals.ranking.pages import Pages, groups
from searchsignals.tables.logs import CLICK_SESSIONS, EVENTS
from searchsignals.warehouse import Warehouse, layout

START = datetime(2026, 3, 1, tzinfo=UTC)
FEATURES = Features(("bait", "quality"))


def pages_of(result, clicked, *columns, query=None):
    """Pages from arrays shaped (pages, depth), with clicks as the label and no derived feature given."""
    count, depth = result.shape
    each = np.arange(count)
    query = np.zeros(count, int) if query is None else query
    derived = [np.full(result.shape, np.nan), np.ones(result.shape)]
    matrix = np.dstack([*columns, *derived]).reshape(count * depth, -1).astype(np.float32)
    flat = clicked.ravel()
    offsets = np.arange(count + 1) * depth
    return Pages(
        offsets, query, groups(query), each, each * 60.0, result.ravel(), flat, flat.astype("f4"), matrix
    )


def appeal_of(quality):
    return 1 / (1 + np.exp(1 - quality))


def shown_once(count=4000, cascade=False, seed=0, depth=6):
    """Every result is new. The logged order follows `bait`, which is worthless, and partly `quality`."""
    rng = np.random.default_rng(seed)
    bait, quality, noise = rng.standard_normal((3, count, depth))
    order = np.argsort(-(bait + 0.7 * quality + 0.5 * noise), axis=1)
    bait, quality = (np.take_along_axis(values, order, axis=1) for values in (bait, quality))
    behaviour = simulate.browse(rng, appeal_of(quality), np.full(bait.shape, 0.5), np.full(count, cascade))
    result = np.arange(count * depth).reshape(count, depth)
    return pages_of(result, behaviour.clicked, bait, quality, query=rng.integers(200, size=count))


def searches_of(pages, names=FEATURES.logged):
    """The pages as the dictionaries that `write_tables` takes."""
    rows = [dict(zip(names, row, strict=False)) for row in pages.matrix.tolist()]
    return [
        {
            "query": f"query {pages.query[page]}",
            "results": [{"id": f"r{pages.result[at]}", "features": rows[at]} for at in range(start, end)],
            "clicked": pages.clicked[start:end].tolist(),
        }
        for page, (start, end) in enumerate(zip(pages.offsets, pages.offsets[1:], strict=False))
    ]


def write_tables(folder, searches, page_size=100):
    """Write `events` and `click_sessions`, a search every five seconds. Long lists go in as further pages."""
    events, sessions = [], []
    for number, search in enumerate(searches):
        results, time = search["results"], search.get("timestamp", START + timedelta(seconds=5 * number))
        common = {"search_id": f"s{number}", "query": search["query"], "timestamp": time}
        events += [
            common | {"action": "search", "offset": offset, "results": results[offset : offset + page_size]}
            for offset in range(0, len(results), page_size)
        ]
        nothing = [False] * len(results)
        defaults = {"clicked": nothing, "engaged": nothing, "engagements": [], "is_bot": False}
        ids = {"result_ids": [each["id"] for each in results], "kinds": ["post"] * len(results)}
        sessions.append(defaults | ids | search | common)
    warehouse = Warehouse(folder)
    with warehouse.commit() as commit:
        for table, rows in ((EVENTS, events), (CLICK_SESSIONS, sessions)):
            commit.replace(table, pa.Table.from_pylist(rows, layout.arrow_schema(table)))
    return warehouse

"""Searches and interactions as JSON lines, built a column at a time."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.simulate.world import ACCOUNT, FEATURES, KINDS, MEDIA, Results

ACTIONS = ("click", "like", "retweet", "reply", "unlike")
CLICK, LIKE, RETWEET, REPLY, UNLIKE = range(5)


def quoted(texts: Iterable[str | None]) -> pa.Array:
    """Each text as a JSON string."""
    return pa.array(
        [None if text is None else json.dumps(text, ensure_ascii=False) for text in texts], pa.string()
    )


def search_lines(
    search: np.ndarray, time_ms: np.ndarray, user: np.ndarray, query: pa.Array, extra: pa.Array | str = ""
) -> pa.Array:
    """`query` holds JSON strings, and `extra` any further members, each led by a comma."""
    return _join(
        ('{"event_id":"e', search, '","timestamp":"', _iso(time_ms), '","action":"search","search_id":"s'),
        (search, '","user_id":"u', user, '","query":', query, extra, "}\n"),
    )


def page_members(bucket: pa.Array, results: Results) -> pa.Array:
    """The `bucket` and `results` members of each search."""
    searches, depth = results.id.shape
    flat = results.map(lambda values: values.reshape(-1, *values.shape[2:]))
    # A null piece makes its whole member null, and the outer join then leaves that member out.
    features = [
        _join((f'"{name}":', pa.array(values, from_pandas=True)))
        for name, values in zip(FEATURES, np.ascontiguousarray(flat.features.T), strict=True)
    ]
    members = [
        _join(
            (
                '{"id":"r',
                flat.id,
                '","kind":',
                quoted(KINDS).take(flat.kind),
                ',"author":"a',
                flat.author,
                '"',
            )
        ),
        _join(('"media":', quoted(MEDIA).take(flat.media), ',"media_id":"m', flat.media_id, '"')),
        _join(('"height":', flat.height)),
        _join(('"created_at":"', _iso(flat.created_at_ms // 1000, "s", flat.kind == ACCOUNT), '"')),
        _join(('"features":{', pc.binary_join_element_wise(*features, ",", null_handling="skip"), "}}")),
    ]
    each = pc.binary_join_element_wise(*members, ",", null_handling="skip")
    pages = pa.ListArray.from_arrays(np.arange(searches + 1, dtype=np.int32) * depth, each)
    return _join((',"bucket":', bucket, ',"results":[', pc.binary_join(pages, ","), "]"))


def interactions(
    rng: np.random.Generator, clicked: np.ndarray, engaged: np.ndarray, accident: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The row, column, action and delay in milliseconds of every interaction with some pages.

    Half of the accidental likes come within a second of the search, and half, independently, are undone.
    A quarter therefore look like any other like.
    """
    reached_ms = 1500 + np.cumsum(rng.gamma(2, 1200, clicked.shape), axis=1)

    clicks = np.nonzero(clicked)
    engagements = np.nonzero(engaged)
    chosen = rng.choice([LIKE, RETWEET, REPLY], size=len(engagements[0]), p=[0.7, 0.2, 0.1])
    slips = np.nonzero(accident)
    is_quick, is_undone = rng.random((2, len(slips[0]))) < 0.5
    slip_ms = np.where(is_quick, rng.uniform(100, 900, len(is_quick)), reached_ms[slips])
    undone = tuple(axis[is_undone] for axis in slips)

    parts: list[tuple[Any, ...]] = [
        (*clicks, CLICK, reached_ms[clicks]),
        (*engagements, chosen, reached_ms[engagements] + rng.gamma(2, 4000, len(chosen))),
        (*slips, LIKE, slip_ms),
        (*undone, UNLIKE, slip_ms[is_undone] + rng.uniform(500, 4000, is_undone.sum())),
    ]
    row, column, action, delay_ms = np.hstack([np.broadcast_arrays(*part) for part in parts]).astype(np.int64)
    return row, column, action, delay_ms


def interaction_lines(
    search: np.ndarray, time_ms: np.ndarray, action: np.ndarray, result: np.ndarray
) -> pa.Array:
    name = pa.array(ACTIONS).take(action)
    return _join(
        (
            '{"event_id":"',
            name,
            "-",
            search,
            "-",
            result,
            '","timestamp":"',
            _iso(time_ms),
            '","action":"',
            name,
        ),
        ('","search_id":"s', search, '","result_id":"r', result, '"}\n'),
    )


def _join(*groups: tuple[str | np.ndarray | pa.Array, ...]) -> pa.Array:
    pieces = [
        piece if isinstance(piece, str) else pc.cast(piece, pa.string())
        for group in groups
        for piece in group
    ]
    return pc.binary_join_element_wise(*pieces, "")


def _iso(times: np.ndarray, unit: str = "ms", absent: np.ndarray | None = None) -> pa.Array:
    # Several times faster than strftime.
    spaced = pa.array(times, pa.timestamp(unit), mask=absent).cast(pa.string())
    return _join((pc.binary_replace_slice(spaced, 10, 11, "T"), "Z"))

"""Result pages as flat arrays, checked on the way in."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.errors import UserError
from searchsignals.ragged import offsets_of

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pd.DataFrame | pa.Table"
COLUMNS = ("query", "result_ids", "clicked")


class BadPages(UserError):
    """Pages or options that no click model can take."""


@dataclass(frozen=True)
class Pages:
    """Page `i` shows the results from `offsets[i]` to `offsets[i + 1]`. One shown result is an impression."""

    queries: pa.Array
    offsets: np.ndarray
    result_ids: pa.Array
    clicked: np.ndarray
    held_out: np.ndarray  # for each page
    prior_appeal: np.ndarray | None = None

    @classmethod
    def of(cls, frame: Frame, prior_appeal: np.ndarray | None = None) -> Self:
        """Read the columns `query`, `result_ids` and `clicked` of a pandas or Arrow table."""
        queries, results, clicks = (_column(frame, name) for name in COLUMNS)
        lengths, result_ids = _flatten(results, "result_ids")
        click_lengths, clicked = _flatten(clicks, "clicked")
        if len(uneven := np.flatnonzero(lengths != click_lengths)):
            row = uneven[0]
            raise BadPages(
                f"row {row} has {lengths[row]} result_ids and {click_lengths[row]} values in clicked; "
                "give one value for each result"
            )
        flags = clicked.to_numpy(zero_copy_only=False)
        if flags.dtype != bool and not np.isin(flags, (0, 1)).all():
            raise BadPages("clicked holds something other than true and false, or 1 and 0")
        if prior_appeal is not None:
            prior_appeal = np.asarray(prior_appeal, dtype=float)
            if prior_appeal.shape != flags.shape or not ((prior_appeal >= 0) & (prior_appeal <= 1)).all():
                raise BadPages("prior_appeal must hold one probability for each result shown, in page order")
        return cls(
            _ids(queries, "query"),
            offsets_of(lengths),
            _ids(result_ids, "result_ids"),
            flags.astype(bool),
            np.zeros(len(lengths), bool),
            prior_appeal,
        )

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        priors = [part.prior_appeal for part in parts if part.prior_appeal is not None]
        return cls(
            pa.concat_arrays([part.queries for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            pa.concat_arrays([part.result_ids for part in parts]),
            np.concatenate([part.clicked for part in parts]),
            np.concatenate([part.held_out for part in parts]),
            np.concatenate(priors) if priors else None,
        )


def _column(frame: Frame, name: str) -> pa.Array:
    if name not in (frame.column_names if isinstance(frame, pa.Table) else frame.columns):
        raise BadPages(f"the pages have no column {name}; they need {', '.join(COLUMNS)}")
    try:
        column = frame[name] if isinstance(frame, pa.Table) else pa.array(frame[name])
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError) as error:
        raise BadPages(f"cannot read {name}: {error}; give values of one type, and ids as strings") from error
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _flatten(column: pa.Array, name: str) -> tuple[np.ndarray, pa.Array]:
    if len(column) == 0:
        return np.zeros(0, np.int64), pa.array([], pa.null())
    if not isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        raise BadPages(f"{name} must hold a list for each page, not {column.type}")
    values = column.flatten()
    if column.null_count or values.null_count:
        raise BadPages(f"{name} has missing values; drop those pages")
    return pc.list_value_length(column).to_numpy(), values


def _ids(values: pa.Array, name: str) -> pa.Array:
    """Integers as they are, and every kind of string as the kind that has no limit on its total size."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.null_count:
        raise BadPages(f"{name} has missing values; drop those pages")
    if pa.types.is_integer(values.type):
        return values
    if len(values) and values.type not in (pa.string(), pa.large_string(), pa.string_view()):
        raise BadPages(f"{name} must hold strings or integers, not {values.type}")
    return values.cast(pa.large_string()) if len(values) else pa.array([], pa.large_string())

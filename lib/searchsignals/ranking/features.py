"""The one path from results to a feature matrix, for training and for scoring.

Logged pages (Arrow) and candidates (dictionaries) are each read into `_Columns`, and `Features._matrix` does
the rest. It never sees a position.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import numpy as np

from searchsignals.errors import UserError
from searchsignals.window import FIRST_EPOCH_MILLISECONDS

if TYPE_CHECKING:
    import pyarrow as pa

AGE = "result_age_minutes"
HEIGHT = "result_height"
# Trees split in float32, and the midpoint of two values must be finite too.
_LARGEST = 1e37


def epoch_seconds(value: object, timezone: str = "UTC") -> float:
    """A time given in ISO 8601, as epoch seconds or milliseconds, or as a datetime.

    >>> epoch_seconds("1970-01-01T00:01:00Z"), epoch_seconds("60"), epoch_seconds(1772360102120)
    (60.0, 60.0, 1772360102.12)
    """
    try:
        if isinstance(value, str):
            value = float(value) if value.replace(".", "", 1).isdigit() else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return (value if value.tzinfo else value.replace(tzinfo=ZoneInfo(timezone))).timestamp()
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            return value / 1000 if value >= FIRST_EPOCH_MILLISECONDS else float(value)
    except (ValueError, OverflowError):
        pass
    raise UserError(f"{value!r:.60} is not a time; use ISO 8601, or epoch seconds or milliseconds")


@dataclass(frozen=True)
class _Columns:
    """Results as columns. NaN and None stand for what was not given."""

    logged: np.ndarray
    age_seconds: np.ndarray
    height: np.ndarray
    kind: np.ndarray
    media: np.ndarray


@dataclass(frozen=True)
class Features:
    """A model's columns: the user's own numbers, then age, height, and a flag for each kind and medium."""

    logged: tuple[str, ...]
    kinds: tuple[str, ...] = ()
    media: tuple[str, ...] = ()
    timezone: str = "UTC"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.logged, *self.derived)

    @cached_property
    def derived(self) -> dict[str, str]:
        """Each feature that the product derives, and how."""
        return {
            AGE: "Minutes from `created_at` to the search, at least 0; missing without `created_at`",
            HEIGHT: "`height`, or 1",
            **{f"result_kind_{kind}": f"1 if `kind` is {kind!r}, else 0" for kind in self.kinds},
            **{f"result_media_{media}": f"1 if `media` is {media!r}, else 0" for media in self.media},
        }

    def of_candidates(self, candidates: Sequence[Mapping[str, Any]], timestamp: float) -> np.ndarray:
        """The matrix for a request's candidates at `timestamp`, in epoch seconds."""
        created = [candidate.get("created_at") for candidate in candidates]
        created = [math.nan if time is None else epoch_seconds(time, self.timezone) for time in created]
        try:
            values = chain.from_iterable(
                map((candidate.get("features") or {}).get, self.logged, repeat(math.nan))
                for candidate in candidates
            )
            logged = np.fromiter(values, np.float64, len(candidates) * len(self.logged))
            height = np.fromiter((candidate.get("height") for candidate in candidates), np.float64)
        except (AttributeError, TypeError, ValueError, OverflowError) as error:
            raise UserError(
                f"a candidate's features or height cannot be read ({error}); give them as numbers"
            ) from None
        return self._matrix(
            _Columns(
                logged=logged.reshape(len(candidates), len(self.logged)),
                age_seconds=timestamp - np.array(created, np.float64),
                height=height,
                kind=np.fromiter((candidate.get("kind") for candidate in candidates), object),
                media=np.fromiter((candidate.get("media") for candidate in candidates), object),
            )
        )

    def of_logged(self, results: "pa.StructArray", timestamp: np.ndarray) -> np.ndarray:
        """The matrix for results as `events` holds them, each with its search's time in epoch seconds."""
        import pyarrow as pa
        import pyarrow.compute as pc

        entry = pa.struct([pa.field("key", pa.string(), nullable=False), ("value", pa.float64())])
        entries = pc.struct_field(results, "features").cast(pa.list_(entry))
        names, values = entries.flatten().flatten()
        column = pc.index_in(names, value_set=pa.array(self.logged, pa.string())).fill_null(-1).to_numpy()
        # Names that the model does not know land in a spare last column.
        logged = np.full((len(results), len(self.logged) + 1), np.nan)
        row = np.repeat(np.arange(len(results)), entries.value_lengths().fill_null(0).to_numpy())
        logged[row, column] = values.to_numpy(zero_copy_only=False)

        created, height, kind, media = (
            pc.struct_field(results, name) for name in ("created_at", "height", "kind", "media")
        )
        created = created.cast(pa.timestamp("us", "UTC")).cast(pa.int64())
        return self._matrix(
            _Columns(
                logged[:, :-1],
                timestamp - created.to_numpy(zero_copy_only=False) / 1e6,
                *(values.to_numpy(zero_copy_only=False) for values in (height, kind, media)),
            )
        )

    def of_matrix(self, matrix: np.ndarray, source: "Features") -> np.ndarray:
        """The matrix for results that were read with other features. What those lack counts as not given."""
        result = np.repeat(self.of_candidates([{}], 0), len(matrix), axis=0)
        for column, name in enumerate(self.names):
            if name in source.names:
                result[:, column] = matrix[:, source.names.index(name)]
        return result

    def _matrix(self, columns: _Columns) -> np.ndarray:
        kind = np.where(columns.kind.astype(bool), columns.kind, "post")
        matrix = np.column_stack(
            [
                columns.logged,
                np.maximum(columns.age_seconds, 0) / 60,
                np.nan_to_num(columns.height, nan=1),
                *(kind == name for name in self.kinds),
                *(columns.media == name for name in self.media),
            ]
        )
        matrix[np.isinf(matrix)] = np.nan
        return matrix.clip(-_LARGEST, _LARGEST, out=matrix).astype(np.float32)

"""From the warehouse's rows, as Arrow, to `Pages`. These functions run on executors."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.ragged import offsets_of
from searchsignals.ranking.features import Features
from searchsignals.ranking.labels import Engagements, Label
from searchsignals.ranking.pages import Pages, group_of, mix

PACKED = "search_id string, shown_at double, ids array<string>, matrix binary"


def text_ids(texts: pa.Array) -> np.ndarray:
    """A stable integer for each string."""
    encoded = texts.fill_null("").dictionary_encode()
    hashes = pd.util.hash_array(encoded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
    return hashes.view(np.int64)[encoded.indices.to_numpy()]


def pack(searches: Iterable[pa.RecordBatch], features: Features) -> Iterator[pa.RecordBatch]:
    """Search events with their results' features as float32 rows, far smaller to shuffle than the maps."""
    for batch in searches:
        lengths = batch["results"].value_lengths().to_numpy()
        offsets = offsets_of(lengths).astype(np.int32)
        results = batch["results"].flatten()
        matrix = features.of_logged(results, np.repeat(batch["shown_at"].to_numpy(), lengths))
        buffers = [None, pa.py_buffer(offsets * np.int32(4 * matrix.shape[1])), pa.py_buffer(matrix.ravel())]
        yield pa.record_batch(
            {
                "search_id": batch["search_id"],
                "shown_at": batch["shown_at"],
                "ids": pa.ListArray.from_arrays(offsets, pc.struct_field(results, "id")),
                "matrix": pa.Array.from_buffers(pa.binary(), len(batch), buffers),
            }
        )


def to_pages(joined: pa.Table, features: Features, label: Label, max_depth: int) -> Pages:
    """Pages in time order, from sessions that each carry their packed search events as `pieces`."""
    joined = joined.sort_by([("time", "ascending"), ("search_id", "ascending")])
    column = {name: joined[name].combine_chunks() for name in joined.column_names}
    result_ids, clicked = (pc.list_slice(column[name], 0, max_depth) for name in ("result_ids", "clicked"))
    lengths = result_ids.value_lengths().to_numpy()
    offsets = offsets_of(lengths)
    result, time = text_ids(result_ids.flatten()), column["time"].to_numpy()
    query = text_ids(column["query"])
    is_clicked = clicked.flatten().to_numpy(zero_copy_only=False)
    return Pages(
        offsets=offsets,
        query=query,
        group=group_of(query, column["part"].to_numpy()),
        user=text_ids(pc.coalesce(column["user_id"], column["search_id"])),
        timestamp=time,
        result=result,
        clicked=is_clicked,
        label=label.of(is_clicked, _engagements(column["engagements"], offsets)),
        matrix=_matrix(column["pieces"], time, np.repeat(np.arange(len(time)), lengths), result, features),
    )


def _engagements(lists: pa.ListArray, offsets: np.ndarray) -> Engagements:
    page = lists.value_parent_indices().to_numpy()
    position, *rest = (
        pc.struct_field(lists.flatten(), name).to_numpy(zero_copy_only=False)
        for name in ("position", "action", "seconds", "undone")
    )
    impression = offsets[page] + position - 1
    is_within_depth = impression < offsets[page + 1]
    return Engagements(*(values[is_within_depth] for values in (impression, *rest)))


def _matrix(
    pieces: pa.ListArray, time: np.ndarray, page: np.ndarray, result: np.ndarray, features: Features
) -> np.ndarray:
    """Each impression's features, from the event nearest in time that lists its result."""
    piece_page = pieces.value_parent_indices().to_numpy()
    shown_at, ids, packed = (
        pc.struct_field(pieces.flatten(), name) for name in ("shown_at", "ids", "matrix")
    )
    size = pc.sum(pc.binary_length(packed), min_count=0).as_py()
    rows = np.frombuffer(packed.buffers()[2] or b"", np.float32, size // 4).reshape(-1, len(features.names))

    piece = ids.value_parent_indices().to_numpy()
    nearest = np.argsort(np.abs(shown_at.to_numpy() - time[piece_page])[piece], kind="stable")
    keys = pd.Index(mix(piece_page[piece], text_ids(ids.flatten()))[nearest])
    is_first = ~keys.duplicated()
    found = keys[is_first].get_indexer(mix(page, result))
    # A result that only an impression event named has no features.
    matrix = np.repeat(features.of_candidates([{}], 0), len(result), axis=0)
    matrix[found >= 0] = rows[nearest[is_first][found[found >= 0]]]
    return matrix

"""Searches joined to their further pages, impressions and interactions, on flat arrays."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.logs.arrays import codes, flags, micros, run_starts
from searchsignals.logs.audit import JOINED, NO_SEARCH, NOT_SHOWN, OUT_OF_TIME, POSITIONS, SessionAudit
from searchsignals.logs.times import MINUTE, SECOND
from searchsignals.ragged import offsets_of

BEFORE, AFTER = 5 * MINUTE, 60 * MINUTE
# An interaction of one day may belong to a search of another, whose page is made of yet other events.
MARGIN = BEFORE + AFTER
COLUMNS = (
    *("timestamp", "action", "search_id", "user_id", "query", "offset", "bucket"),
    *("results.list.element.id", "results.list.element.kind", "result_id", "position", "checksum"),
)


@dataclass(frozen=True)
class Actions:
    clicks: tuple[str, ...]
    engagements: tuple[str, ...]
    undo: dict[str, str]


def build_pages(events: pa.Table, actions: Actions, audited: np.ndarray) -> tuple[pa.Table, SessionAudit]:
    """A row for each `audited` search with results, and what became of the `audited` interactions.

    `events` holds the COLUMNS of all the events of some search ids, over less than two days.
    """
    events = events.combine_chunks()
    time, action = micros(events["timestamp"]), events["action"]
    is_search = flags(pc.equal(action, "search"))
    is_first = is_search & (events["offset"].to_numpy() == 0)
    search, known = _find_searches(codes(events["search_id"]), time, is_first)
    owner, ids, kinds = _shown_results(events, search, is_search, time)

    used = [*actions.clicks, *actions.engagements, *actions.undo]
    acts = np.flatnonzero(flags(pc.is_in(action, pa.array(used, pa.string()))))
    place = _find_results(owner, ids, search[acts], events["result_id"].take(acts))
    outcome = np.select([place >= 0, search[acts] >= 0, known[acts]], [0, 1, 2], 3)[audited[acts]]
    audit = SessionAudit()
    tally = np.bincount(outcome, minlength=4).tolist()
    audit.interactions += dict(zip((JOINED, NOT_SHOWN, OUT_OF_TIME, NO_SEARCH), tally, strict=True))
    audit.counts["lone_pages"] = int((is_search & audited & (search < 0)).sum())
    acts, place = acts[place >= 0], place[place >= 0]

    sizes = np.bincount(owner, minlength=len(events))
    starts = offsets_of(sizes)
    at, name, began, undone = _engagements(place, action.take(acts), time[acts], actions)
    engaged = np.zeros(len(owner), bool)
    engaged[at[~undone]] = True
    clicked = engaged.copy()
    clicked[place[flags(pc.is_in(action.take(acts), pa.array(actions.clicks, pa.string())))]] = True
    engagements = pa.StructArray.from_arrays(
        [pa.array(at - starts[owner[at]] + 1, pa.int32()), name, (began - time[owner[at]]) / SECOND, undone],
        ["position", "action", "seconds", "undone"],
    )

    pages = events.select(["search_id", "user_id", "timestamp", "query", "bucket", "checksum"])
    for column, values in {"result_ids": ids, "kinds": kinds, "clicked": clicked, "engaged": engaged}.items():
        pages = pages.append_column(column, pa.ListArray.from_arrays(starts, values))
    per_page = offsets_of(np.bincount(owner[at], minlength=len(events)))
    pages = pages.append_column("engagements", pa.ListArray.from_arrays(per_page, engagements))

    rows = np.flatnonzero(audited & (sizes > 0))
    hits = np.flatnonzero(clicked & audited[owner])
    audit.shown += len(rows) - np.cumsum(np.bincount(sizes[rows], minlength=POSITIONS)[:POSITIONS])
    audit.clicks += np.bincount(hits - starts[owner[hits]], minlength=POSITIONS)[:POSITIONS]
    audit.counts.update(pages=len(rows), clicks=len(hits), engagements=int(engaged[hits].sum()))
    return pages.take(rows[np.lexsort((events["checksum"].to_numpy()[rows], time[rows]))]), audit


def _find_searches(
    search_id: np.ndarray, time: np.ndarray, is_first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each event, the row of its search or -1; and whether its id has a search at any time."""
    # One sortable number for (id, time). An id can have two searches if they are a day apart.
    stamp = search_id * (time.max() - time.min() + MARGIN + 1) + (time - time.min())
    firsts = np.flatnonzero(is_first & (search_id >= 0))
    firsts = firsts[np.argsort(stamp[firsts])]
    latest = np.append(firsts, 0)[np.searchsorted(stamp[firsts], stamp + BEFORE, "right") - 1]
    delay = time - time[latest]
    fits = is_first[latest] & (search_id[latest] == search_id) & (delay >= -BEFORE) & (delay <= AFTER)
    search = np.where(is_first, np.arange(len(time)), np.where(fits & (search_id >= 0), latest, -1))
    return search, np.isin(search_id, search_id[firsts])


def _shown_results(
    events: pa.Table, search: np.ndarray, is_search: np.ndarray, time: np.ndarray
) -> tuple[np.ndarray, pa.Array, pa.Array]:
    """The search's row, the id and the kind of every result shown, by search and then in page order."""
    parts = np.flatnonzero(is_search & (search >= 0))
    parts = parts[np.lexsort((events["offset"].to_numpy()[parts], search[parts]))]
    lists = events["results"].chunk(0).take(parts)
    owner = np.repeat(search[parts], pc.list_value_length(lists).fill_null(0).to_numpy())
    ids, kinds = lists.flatten().flatten()

    # Impressions make the page only where no list was logged.
    seen = np.flatnonzero(flags(pc.equal(events["action"], "impression")) & (search >= 0))
    seen = seen[np.bincount(owner, minlength=len(events))[search[seen]] == 0]
    if not len(seen):
        return owner, ids, kinds
    position = events["position"].take(seen).cast(pa.int64()).fill_null(2**31).to_numpy()
    seen = seen[np.lexsort((events["checksum"].to_numpy()[seen], time[seen], position, search[seen]))]
    result = codes(events["result_id"].take(seen))
    seen = seen[np.sort(np.unique(search[seen] * len(seen) + result, return_index=True)[1])]
    owner = np.concatenate([owner, search[seen]])
    order = np.argsort(owner, kind="stable")
    ids = pa.concat_arrays([ids, events["result_id"].chunk(0).take(seen)])
    kinds = pa.concat_arrays([kinds, pa.repeat("post", len(seen))])
    return owner[order], ids.take(order), kinds.take(order)


def _find_results(
    owner: np.ndarray, ids: pa.Array, search: np.ndarray, result_id: pa.ChunkedArray
) -> np.ndarray:
    """For each interaction, where its result first is among the shown ones of its search, or -1."""
    wanted = pc.unique(result_id)
    code = pc.index_in(ids, wanted).fill_null(-1).to_numpy()
    candidates = np.flatnonzero(code >= 0)
    pairs, first = np.unique(owner[candidates] * len(wanted) + code[candidates], return_index=True)
    asked = search * len(wanted) + pc.index_in(result_id, wanted).to_numpy()
    at = np.searchsorted(pairs, asked)
    found = (search >= 0) & (np.append(pairs, -1)[at] == asked)
    return np.where(found, np.append(candidates[first], -1)[at], -1)


def _engagements(
    place: np.ndarray, action: pa.ChunkedArray, time: np.ndarray, actions: Actions
) -> tuple[np.ndarray, pa.Array, np.ndarray, np.ndarray]:
    """Each engagement once: its place, its name, when it was first made, and whether it ended undone."""
    names = list(actions.engagements)
    undoes = {undo: names.index(done) for undo, done in actions.undo.items() if done in names}
    index = pc.index_in(action, pa.array([*names, *undoes], pa.string())).fill_null(-1).to_numpy()
    kind = np.array([*range(len(names)), *undoes.values(), -1])[index]
    is_undo = index >= len(names)
    order = np.lexsort((is_undo, time, kind, place))
    order = order[kind[order] >= 0]
    place, kind, time, is_undo = place[order], kind[order], time[order], is_undo[order]
    starts = run_starts(place, kind)
    undone = is_undo[np.roll(starts, -1)]
    run, made = np.cumsum(starts) - 1, np.flatnonzero(~is_undo)
    made = made[run_starts(run[made])]
    return place[made], pa.array(names, pa.string()).take(kind[made]), time[made], undone[run[made]]

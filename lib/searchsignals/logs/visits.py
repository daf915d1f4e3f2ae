"""Users' sessions and volume, worked out on half-hour slots.

No pause within a slot is long enough to end a session, so a slot's first and last times say all that matters,
and the busiest user is only 48 rows a day.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.logs.arrays import codes, micros, run_heads, run_starts
from searchsignals.logs.audit import BUSIEST_USERS, SessionAudit
from searchsignals.logs.times import DAY, MINUTE

IDLE = 30 * MINUTE
# A session is followed back through the day before and no further, so that a day's cost is bounded.
LOOK_BACK = DAY + IDLE


@dataclass(frozen=True)
class HumanLimits:
    searches_per_half_hour: int
    searches_per_day: int


def slots_of(searches: pa.Table, keys: np.ndarray) -> pa.Table:
    """Each user's searches by slot and by `key`: the slice that builds them, or -1 for look-back."""
    time = micros(searches["timestamp"])
    rows = pa.table(
        {
            "user_id": searches["user_id"],
            "slot": time // IDLE,
            "key": keys,
            "time": time,
            "count": searches["count"],
        }
    )
    slots = rows.group_by(["user_id", "slot", "key"], use_threads=False)
    return slots.aggregate([("time", "min"), ("time", "max"), ("count", "sum")])


def follow_users(slots: pa.Table, limits: HumanLimits) -> tuple[pa.Table, SessionAudit]:
    """`user_id`, `slot`, `key`, `session_start` and `is_bot`, from all the slots of some users."""
    user = codes(slots["user_id"])
    order = np.lexsort((slots["slot"].to_numpy(), user))
    slots, user = slots.take(order), user[order]
    slot, count = slots["slot"].to_numpy(), slots["count_sum"].to_numpy()
    midnight = slot * IDLE // DAY * DAY

    def over(reduce: np.ufunc, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """For each row, the reduction over its run."""
        return reduce.reduceat(values, np.flatnonzero(starts))[np.cumsum(starts) - 1]

    new_user, new_slot, new_day = run_starts(user), run_starts(user, slot), run_starts(user, midnight)
    first = over(np.minimum, slots["time_min"].to_numpy(), new_slot)
    last = over(np.maximum, slots["time_max"].to_numpy(), new_slot)
    start = first[run_heads(new_user | (first - np.roll(last, 1) > IDLE))]
    start = np.where(start < midnight - DAY, midnight, start)
    is_bot = (over(np.add, count, new_day) > limits.searches_per_day) | (
        over(np.maximum, over(np.add, count, new_slot), new_day) > limits.searches_per_half_hour
    )

    built = slots["key"].to_numpy() >= 0
    volume = np.bincount(user[built], count[built]).astype(np.int64)
    volume = volume[volume > 0]
    audit = SessionAudit(busiest=np.sort(volume)[::-1][:BUSIEST_USERS].tolist())
    audit.counts.update(
        users=len(volume), user_searches=int(volume.sum()), bots=len(np.unique(user[built & is_bot]))
    )
    found = slots.select(["user_id", "slot", "key"]).append_column("session_start", pa.array(start))
    return found.append_column("is_bot", pa.array(is_bot)), audit


def with_sessions(pages: pa.Table, visits: pa.Table | None) -> pa.Table:
    """Adds `session_id` and `is_bot`. A search with no user is a session of its own."""
    time, user = micros(pages["timestamp"]), pages["user_id"]
    start, is_bot = pa.array(time), pa.array(np.zeros(len(pages), bool))
    if visits is not None:
        at = pc.index_in(_label(user, time // IDLE), _label(visits["user_id"], visits["slot"].to_numpy()))
        start, is_bot = visits["session_start"].take(at), visits["is_bot"].take(at).fill_null(False)
    alone = pc.coalesce(pages["search_id"], pages["checksum"].cast(pa.string()))
    session = pc.coalesce(_label(user, start, "user:"), _label(alone, time, "search:"))
    return pages.append_column("session_id", session).append_column("is_bot", is_bot)


def _label(names: pa.ChunkedArray, numbers: np.ndarray | pa.Array, prefix: str = "") -> pa.ChunkedArray:
    return pc.binary_join_element_wise(prefix, names, "@", pc.cast(numbers, pa.string()), "")

"""`click_sessions`: a shuffle by search id builds the pages, and a narrow one by user names the sessions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.logs import pages, times, visits
from searchsignals.logs.arrays import flags, groups, micros, stable_hash
from searchsignals.logs.audit import SessionAudit, find_gaps
from searchsignals.logs.blocks import Disk, Slices, pack, shuffle, spread_files, unpack
from searchsignals.logs.counts import IS_SEARCH, nothing_to_build
from searchsignals.tables.logs import CLICK_SESSIONS, EVENTS
from searchsignals.warehouse import Warehouse
from searchsignals.warehouse.commit import StagedFile
from searchsignals.warehouse.layout import span_of
from searchsignals.warehouse.reading import partition_of
from searchsignals.warehouse.stores import Entry
from searchsignals.window import DAY, Window, intersect, merge

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from searchsignals.settings import Settings

_MARGIN = timedelta(microseconds=pages.MARGIN)
_LOOK_BACK = timedelta(microseconds=visits.LOOK_BACK)
_ROW_BYTES, _RESULT_BYTES = 100, 24
_ACTIVITY = ("timestamp", "action", "search_id", "user_id", "offset", "count", "checksum")

Parcel = tuple[int, tuple[str, Any]]


def build_sessions(
    spark: SparkSession, warehouse: Warehouse, window: Window, settings: Settings
) -> SessionAudit:
    """Builds the days that are new or that late events touched."""
    actions = pages.Actions(settings.ingest.clicks, settings.ingest.engagements, settings.ingest.undo)
    limits = visits.HumanLimits(
        settings.sessions.max_searches_per_half_hour, settings.sessions.max_searches_per_day
    )
    # An event bears on its whole day through is_bot, and on later days through the sessions that it prolongs.
    backlog = warehouse.backlog(
        CLICK_SESSIONS, EVENTS, window, _MARGIN, _LOOK_BACK, recipe=repr((actions, limits)), unit=DAY
    )
    if not backlog:
        raise nothing_to_build(warehouse, window)
    days = merge(span.align(DAY) for span in backlog.spans)
    covered, context = intersect(backlog.covered, days), spark.sparkContext
    edges = np.array([times.to_micros(edge) for span in covered for edge in (span.low, span.high)])
    audit, written = SessionAudit(), []

    def near(before: timedelta, after: timedelta, result_bytes: int) -> dict[Entry, int]:
        spans = [span.widen(before, after) for span in days]
        return {
            file: shape.rows * _ROW_BYTES + shape.results * result_bytes
            for file, shape in shapes.items()
            if any(map(span_of(partition_of(file)).overlaps, spans))
        }

    with warehouse.commit() as commit:
        disk = Disk.open(warehouse.store, commit)
        shapes = disk.shapes(warehouse.files(EVENTS, [span.widen(_LOOK_BACK, _MARGIN) for span in days]))
        if own := near(timedelta(), timedelta(), _RESULT_BYTES):
            slices = Slices.plan(context, CLICK_SESSIONS, times.DAY, own)
            build = _Build(disk, slices, edges, actions, limits)
            activity = spread_files(context, near(_LOOK_BACK, timedelta(), 0)).flatMap(build.send_slots)
            users = shuffle(activity, slices.tasks).flatMap(build.send_visits)
            events = spread_files(context, near(_MARGIN, _MARGIN, _RESULT_BYTES)).flatMap(build.send_events)
            for some, part in shuffle(events.union(users), slices.tasks).map(build.write).collect():
                written += some
                audit.add(part)
        audit.counts["events"] = sum(shapes[file].rows for file in own)
        stale = [file.path for file in warehouse.files(CLICK_SESSIONS, days)]
        commit.adopt(CLICK_SESSIONS, written, stale, backlog)
    audit.gaps = find_gaps(warehouse, days)
    return audit


@dataclass(frozen=True)
class _Build:
    """The tasks' steps. `edges` are the starts and ends, in turn, of the times that the table covers."""

    disk: Disk
    slices: Slices
    edges: np.ndarray
    actions: pages.Actions
    limits: visits.HumanLimits

    def send_slots(self, paths: list[str]) -> Iterator[tuple[int, bytes]]:
        for block in self.disk.blocks(paths, _ACTIVITY):
            searches = block.filter(IS_SEARCH & pc.field("user_id").is_valid())
            keys = self.slices.keys(micros(searches["timestamp"]), self._hashes(searches))
            slots = visits.slots_of(searches, keys)
            for task, some in groups(slots, stable_hash(slots["user_id"]) % self.slices.tasks):
                yield task, pack(some)

    def send_visits(self, parcel: tuple[int, Iterable[bytes]]) -> Iterator[Parcel]:
        found, audit = visits.follow_users(unpack(parcel[1]), self.limits)
        yield 0, ("audit", audit)
        for key, some in groups(found, found["key"].to_numpy()):
            yield key, ("visits", pack(some))

    def send_events(self, paths: list[str]) -> Iterator[Parcel]:
        for block in self.disk.blocks(paths, pages.COLUMNS):
            useful = flags(block["search_id"].is_valid()) | flags(block["results"].is_valid())
            block = block if useful.all() else block.filter(useful)
            time, hashes = micros(block["timestamp"]), self._hashes(block)
            own = self.slices.keys(time, hashes)
            # Near midnight an event also goes to the neighbouring day.
            is_late = time % times.DAY >= times.DAY // 2
            near = self.slices.keys(time + np.where(is_late, pages.MARGIN, -pages.MARGIN), hashes)
            for keys in (own, np.where(near == own, -1, near)):
                yield from ((key, ("events", pack(some))) for key, some in groups(block, keys))

    def write(self, parcel: tuple[int, Iterable[tuple[str, Any]]]) -> tuple[list[StagedFile], SessionAudit]:
        key, held, audit = parcel[0], defaultdict(list), SessionAudit()
        for kind, content in parcel[1]:
            held[kind].append(content)
        for part in held["audit"]:
            audit.add(part)
        if not held["events"]:
            return [], audit
        events = unpack(held["events"])
        time = micros(events["timestamp"])
        in_day = time // times.DAY * times.DAY == self.slices.start(key)
        is_covered = np.searchsorted(self.edges, time, "right") % 2 == 1
        rows, part = pages.build_pages(events, self.actions, in_day & is_covered)
        rows = visits.with_sessions(rows, unpack(held["visits"]) if held["visits"] else None)
        audit.add(part)
        audit.counts["bot_pages"] += int(flags(rows["is_bot"]).sum())
        return self.disk.write(CLICK_SESSIONS, self.slices.partition(key), [rows]), audit

    def _hashes(self, events: pa.Table) -> np.ndarray:
        """Searches with no id have nothing to meet, and must not all crowd into one slice."""
        has_id = flags(events["search_id"].is_valid())
        return np.where(has_id, self.slices.hashes(events["search_id"]), events["checksum"].to_numpy())

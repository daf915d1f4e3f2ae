"""Lines written in order of arrival, as Scribe's file store lays them out."""

from pathlib import Path

import numpy as np
import pyarrow as pa

CATEGORY = "search"
_DAY_MS = 86_400_000
_ROTATION_MS = 75 * 60_000
_FILE_BYTES = 64 * 2**20


class FileStore:
    """Opens a new file at 01:15 each day, and when the last has grown past 64 MB."""

    def __init__(self, root: Path) -> None:
        self._folder = root / CATEGORY
        self._folder.mkdir(parents=True)
        self._file: Path | None = None
        self._rotate_at_ms = 0
        self._waiting = pa.table({"arrival_ms": pa.array([], pa.int64()), "line": pa.array([], pa.string())})

    def deliver(self, arrival_ms: np.ndarray, lines: pa.Array, until_ms: float) -> None:
        """Write all that has arrived before `until_ms`, and hold the rest for a later call."""
        queue = pa.concat_tables([self._waiting, pa.table({"arrival_ms": arrival_ms, "line": lines})])
        queue = queue.sort_by("arrival_ms")
        times = queue["arrival_ms"].to_numpy()
        first, due = 0, int(np.searchsorted(times, until_ms))
        while first < due:
            file = self._file_for(int(times[first]))
            last = min(due, int(np.searchsorted(times, self._rotate_at_ms)))
            with file.open("ab") as stream:
                for chunk in queue["line"][first:last].chunks:
                    offsets = np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset :]
                    stream.write(chunk.buffers()[2][offsets[0] : offsets[len(chunk)]])
            first = last
        self._waiting = queue[due:]

    def _file_for(self, now_ms: int) -> Path:
        if self._file and now_ms < self._rotate_at_ms and self._file.stat().st_size < _FILE_BYTES:
            return self._file
        stem = f"{CATEGORY}-{np.datetime64(now_ms // _DAY_MS, 'D')}"
        file = self._folder / f"{stem}_{len(list(self._folder.glob(f'{stem}_*'))):05d}"
        if self._file:
            with self._file.open("a") as stream:
                stream.write(f"scribe_meta<new_logfile>: {CATEGORY}/{file.name}\n")
            with (self._folder / "scribe_stats").open("a") as stream:
                stream.write(f"wrote <{self._file.stat().st_size}> bytes to file <{self._file.name}>\n")
        current = self._folder / f"{CATEGORY}_current"
        current.unlink(missing_ok=True)
        current.symlink_to(file.name)
        self._file = file
        self._rotate_at_ms = ((now_ms - _ROTATION_MS) // _DAY_MS + 1) * _DAY_MS + _ROTATION_MS
        return file

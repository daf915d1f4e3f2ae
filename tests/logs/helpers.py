import json
from datetime import UTC, datetime, timedelta

from searchsignals.errors import Skipped
from searchsignals.logs.counts import count_queries
from searchsignals.logs.ingest import ingest
from searchsignals.logs.sessions import build_sessions
from searchsignals.settings.loading import load_settings
from searchsignals.tables import TABLES
from searchsignals.warehouse import Warehouse
from searchsignals.window import ALL

START = datetime(2026, 3, 1, tzinfo=UTC)
HOUR = 60
DAY = 24 * HOUR


def at(minutes):
    return START + timedelta(minutes=minutes)


def search(search_id, minutes, query="q", results=None, **more):
    event = {"action": "search", "search_id": search_id, "timestamp": at(minutes).isoformat(), "query": query}
    return event | ({} if results is None else {"results": [{"id": id} for id in results]}) | more


def act(action, search_id, minutes, result_id, **more):
    when = at(minutes).isoformat()
    return {"action": action, "search_id": search_id, "timestamp": when, "result_id": result_id, **more}


def text(events):
    return "".join(f"{event if isinstance(event, str) else json.dumps(event)}\n" for event in events)


class Site:
    """A folder of logs and the warehouse that they go to."""

    def __init__(self, spark, folder, conf=None, **values):
        self.spark, self.logs, self.path = spark, folder / "logs", folder / "warehouse"
        self.logs.mkdir(parents=True)
        self.warehouse, self.conf, self.values = Warehouse(self.path), conf, values

    @property
    def settings(self):
        return load_settings(self.conf, values={"logs": str(self.logs), **self.values})

    def write(self, name, content):
        path = self.logs / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(content if isinstance(content, bytes) else text(content).encode())
        return path

    def ingest(self):
        return ingest(self.spark, self.warehouse, self.settings)

    def count(self, window=ALL):
        return count_queries(self.spark, self.warehouse, window)

    def build(self, window=ALL):
        return build_sessions(self.spark, self.warehouse, window, self.settings)

    def run(self):
        """What each of the three jobs returned, or None where it skipped."""
        results = []
        for job in (self.ingest, self.count, self.build):
            try:
                results.append(job())
            except Skipped:
                results.append(None)
        return results

    def rows(self, table, *columns):
        found = self.warehouse.read_arrow(TABLES[table], columns=columns or None).to_pylist()
        return sorted((tuple(row.values()) if columns else row for row in found), key=repr)

    def files(self, table="*"):
        return sorted(self.path.glob(f"{table}/date=*/**/*.parquet"))

"""The embedded database, used directly where MLflow has no call or takes too long to import.

MLflow records absolute paths, but a warehouse's artifacts go wherever the warehouse is moved or copied.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

from searchsignals.errors import UserError
from searchsignals.tracking.location import CHAMPION, EXPERIMENT, MODEL_NAME

ARTIFACTS = "_mlartifacts"
_PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def experiment_id(folder: Path) -> str:
    with closing(sqlite3.connect(folder / "mlflow.db", timeout=30)) as database:
        found = database.execute("select experiment_id from experiments where name = ?", [EXPERIMENT])
        return str((found.fetchone() or [0])[0])


def follow_move(folder: Path) -> None:
    """Point the database at the artifacts beside it, so that a copy never writes into its original."""
    here = (folder / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(folder / "mlflow.db", timeout=30)) as database, database:
        found = database.execute("select artifact_location from experiments where name = ?", [EXPERIMENT])
        for (before,) in found.fetchall():
            if before != here and before.endswith(ARTIFACTS):
                for table, columns in _PATH_COLUMNS.items():
                    changes = ", ".join(f"{name} = replace({name}, :before, :here)" for name in columns)
                    database.execute(f"update {table} set {changes}", {"before": before, "here": here})


def champion_folder(folder: Path) -> Path | None:
    """The files of the version that has the alias. Nothing is written, so a read-only copy will do."""
    path = folder / "mlflow.db"
    if not path.exists():
        return None
    query = """
        select coalesce(storage_location, source) from model_versions
        join registered_model_aliases using (name, version) where name = ? and alias = ?
    """
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as database:
            found = database.execute(query, (MODEL_NAME, CHAMPION)).fetchone()
    except sqlite3.Error as error:
        raise UserError(f"cannot read {path} ({error}); restore it, or check --warehouse") from None
    if not found:
        return None
    recorded = unquote(found[0].removeprefix("file://"))
    beside = folder / ARTIFACTS / recorded.rpartition(f"/{ARTIFACTS}/")[2]
    return beside if beside.exists() else Path(recorded)

"""Building what spark-submit needs."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option


def command(out: Annotated[Path, Option(metavar="DIR", help="Where the files go.")] = Path("dist")) -> None:
    """Write the zip, job scripts and settings files that spark-submit needs."""
    from searchsignals.bundle import ZIP_NAME, write_bundle

    write_bundle(out)
    submit = ["spark-submit", "--master", "MASTER", "--properties-file", f"{out}/conf/cluster.conf"]
    job = ["--py-files", f"{out}/{ZIP_NAME}", f"{out}/jobs/ingest.py", "--logs", "LOGS", "--warehouse", "DIR"]
    print(f"Wrote {out}. Submit a job like this:\n  {shlex.join(submit + job)}")

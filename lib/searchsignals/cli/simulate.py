"""Writing logs with known truth."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from searchsignals.cli.options import ConfOption, SetOption, WarehouseOption, settings_from


def command(
    out: Annotated[Path, Option(metavar="DIR", help="Logs go to DIR/logs, and their truth to DIR/truth.")],
    warehouse: WarehouseOption = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
) -> None:
    """Write simulated logs with known truth. The simulate.* settings shape them."""
    settings = settings_from(conf, assignments, warehouse=warehouse)
    from searchsignals.progress import progress
    from searchsignals.simulate import write_logs

    with progress("[simulate] writing logs"):
        written = write_logs(out, settings.simulate)
    print(
        "{searches:,} searches, {pages:,} of them with results; {clicks:,} clicks and {engagements:,} "
        "engagements.".format_map(written.counts)
    )
    print(f"Logs are in {written.logs}, and their truth in {written.truth}.")
    following = [
        "searchsignals",
        "run",
        "--logs",
        written.logs,
        "--warehouse",
        warehouse or out / "warehouse",
    ]
    print(f"Next: {shlex.join(map(str, following))}")

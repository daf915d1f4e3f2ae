"""The whole product on simulated logs."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from searchsignals.cli.jobs import running
from searchsignals.cli.options import ConfOption, SetOption, settings_from
from searchsignals.text import printable


def command(
    out: Annotated[Path, Option(metavar="DIR", help="Where the logs and their truth go.")] = Path("demo"),
    warehouse: Annotated[str | None, Option(metavar="DIR", help="[default: warehouse, inside --out]")] = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
) -> None:
    """Simulate logs, run the pipeline on them, and sum up."""
    from searchsignals.progress import progress
    from searchsignals.simulate import write_logs

    # The settings file's own warehouse holds real data, so it never receives the simulated kind.
    warehouse = warehouse or str(out / "warehouse")
    settings = settings_from(conf, assignments, logs=str(out / "logs"), format="scribe", warehouse=warehouse)
    with running(settings) as runner:
        with progress("[simulate] writing logs"):
            write_logs(out, settings.simulate)
        outcomes = runner.run_pipeline()

    print("\nSummary")
    for outcome in outcomes:
        for line in outcome.headlines or ([f"skipped: {outcome.skipped}"] if outcome.skipped else []):
            print(f"  {outcome.job:16} {printable(line)}")
    where = f"--warehouse {shlex.quote(warehouse)}"
    print(f"\nNext\n  searchsignals show trends {where}\n  searchsignals show judgments {where}")
    print(f"  searchsignals ui {where}    # starts MLflow, and prints its address")

"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import sys

from typer import Typer

from searchsignals.cli import (
    bundle,
    demo,
    export_judgments,
    export_ranker,
    jobs,
    rank,
    show,
    simulate,
    ui,
    watch,
)
from searchsignals.errors import Skipped, Unavailable, UserError
from searchsignals.graph import JOBS
from searchsignals.text import printable


def _group(summary: str) -> Typer:
    return Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = _group("Trends, relevance judgments and a ranked result page from search logs.")
export = _group("Write files for other systems.")

app.command("demo")(demo.command)
app.command("run")(jobs.run)
for job in JOBS.values():
    app.command(job.name, help=job.summary)(jobs.job_command(job))
for module in (watch, show, rank, ui, simulate, bundle):
    app.command(module.__name__.rpartition(".")[2])(module.command)
export.command("judgments")(export_judgments.command)
export.command("ranker")(export_ranker.command)
app.add_typer(export, name="export")


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done or skipped, 2 when the input or settings are at fault, and 1 otherwise."""
    try:
        app(arguments, prog_name="searchsignals")
    except Skipped as reason:
        print(f"skipped: {reason}")
    except (UserError, Unavailable, PermissionError, NotADirectoryError, IsADirectoryError) as error:
        print(f"error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        sys.exit(1 if isinstance(error, Unavailable) else 2)


def submit(job: str) -> None:
    """The entry of a script in jobs/, which takes the same options as the job's command."""
    main([job, *sys.argv[1:]])

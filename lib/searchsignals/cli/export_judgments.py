"""The `export judgments` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TextIO

from typer import Option

from searchsignals.cli.options import (
    ConfOption,
    EndOption,
    SetOption,
    StartOption,
    WarehouseOption,
    existing_warehouse,
    settings_from,
)
from searchsignals.errors import Skipped, UserError
from searchsignals.tables.clicks import JUDGMENTS
from searchsignals.window import Window


class Target(StrEnum):
    qrels = "qrels"
    quepid = "quepid"
    opensearch = "opensearch"


class Measure(StrEnum):
    satisfaction = "satisfaction"
    relevance = "relevance"
    appeal = "appeal"


def command(
    to: Annotated[Target, Option("--to", help="The format.")],
    out: Annotated[
        Path, Option("--out", metavar="PATH", help="The file to write. qrels also writes PATH.topics.tsv.")
    ],
    by: Annotated[
        Measure, Option("--by", help="What to grade; satisfaction is appeal times relevance.")
    ] = Measure.satisfaction,
    thresholds: Annotated[
        str | None, Option("--thresholds", metavar="A,B,C", help="The least value of each grade above 0.")
    ] = None,
    min_evidence: Annotated[
        int,
        Option("--min-evidence", min=0, metavar="N", help="The fewest examinations; for relevance, clicks."),
    ] = 10,
    warehouse: WarehouseOption = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
    start: StartOption = None,
    end: EndOption = None,
) -> None:
    """Write the judgments of the latest fit as graded labels."""
    settings, window = settings_from(conf, assignments, warehouse=warehouse), Window.parse(start, end)
    levels = None if thresholds is None else _thresholds(thresholds)
    if out.is_dir():
        raise UserError(f"{out} is a folder; give --out the name of a file")

    from searchsignals.clicks import export

    tables = existing_warehouse(settings)
    fits = [fit for fit in tables.fits(JUDGMENTS) if window.low < fit <= window.high]
    if not fits:
        raise UserError("there are no judgments to export; run fit-clicks first, or widen the window")
    judgments = tables.read_arrow(JUDGMENTS, fit=fits[-1])
    levels = levels or export.THRESHOLDS[by]
    graded = export.grade(judgments, by, levels, min_evidence)
    if not len(graded):
        raise Skipped(f"none of the {len(judgments):,} judgments has enough evidence; lower --min-evidence")

    topics = out.with_name(f"{out.name}.topics.tsv")
    with _replacing(out) as file:
        if to is Target.qrels:
            with _replacing(topics) as topics_file:
                export.write_qrels(graded, file, topics_file)
        elif to is Target.quepid:
            export.write_quepid(graded, file)
        else:
            export.write_opensearch(graded, file, f"searchsignals {fits[-1]:%Y-%m-%d %H:%M}")

    counts = dict(zip(*(c.to_pylist() for c in graded["grade"].value_counts().flatten()), strict=True))
    files = f"{out} and {topics}" if to is Target.qrels else out
    left_out = len(judgments) - len(graded)
    print(f"Wrote {len(graded):,} judgments to {files}; {left_out:,} had too little evidence.")
    print(", ".join(f"grade {grade}: {counts.get(grade, 0):,}" for grade in range(len(levels) + 1)))


def _thresholds(text: str) -> tuple[float, ...]:
    try:
        levels = tuple(map(float, text.split(",")))
    except ValueError:
        levels = ()
    if not levels or list(levels) != sorted(set(levels)) or not all(0 < level < 1 for level in levels):
        raise UserError(f"--thresholds {text!r} is not rising numbers between 0 and 1; write it like 0.1,0.3")
    return levels


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    """An earlier export stays whole until the new one is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

"""An experiment's rows as text, metrics and a plot."""

import re

from matplotlib.figure import Figure

from searchsignals.page.experiment import Row
from searchsignals.plots import figure


def label(row: Row) -> str:
    return row["metric"].replace("_", " ") + (f", {row['kind']}" if row["kind"] else "")


def summary(rows: list[Row], confidence: float) -> list[str]:
    """A paragraph for each bucket but the control."""
    controls = {label(row): row for row in rows if row["bucket"] == row["control"]}
    width = max(map(len, controls))
    paragraphs: dict[str, list[str]] = {}
    for row in rows:
        if row["bucket"] == row["control"]:
            continue
        base = controls[label(row)]
        heading = (
            f"{row['bucket']} ({row['users']:,} users, {row['searches']:,} searches) against "
            f"{base['bucket']} ({base['users']:,} users, {base['searches']:,} searches)"
        )
        line = f"  {label(row):{width}}  {row['value']:8.4f} against {base['value']:8.4f}  {change(row)}"
        paragraphs.setdefault(row["bucket"], [heading]).append(
            line + ("  significant" if row["significant"] else "")
        )
    return [
        *("\n".join(lines) for lines in paragraphs.values()),
        f"Intervals are {confidence * 100:g}%, with the user as the unit. "
        f"Sample ratio check: p = {rows[0]['sample_ratio_p_value']:.2g}.",
    ]


def change(row: Row) -> str:
    if row.get("change") is None:
        return "no relative interval"
    return "{change:+7.1%} ({change_low:+.1%} to {change_high:+.1%})".format_map(row)


def tracked_metrics(rows: list[Row]) -> dict[str, float]:
    """Named BUCKET/METRIC/COLUMN."""

    def slug(text: str) -> str:
        # MLflow reads the dots and slashes of a name as a path.
        return re.sub(r"[^\w-]+", "_", text)[:80] or "_"

    return {"sample_ratio_p_value": rows[0]["sample_ratio_p_value"]} | {
        f"{slug(row['bucket'])}/{slug(label(row))}/{column}": row[column]
        for row in rows
        for column in ("value", "change", "p_value")
        if row.get(column) is not None
    }


def plot(rows: list[Row]) -> Figure:
    """Each bucket's relative changes, with their intervals."""
    compared = [row for row in rows if row.get("change") is not None]
    labels = list(dict.fromkeys(map(label, compared)))
    buckets = list(dict.fromkeys(row["bucket"] for row in compared))
    drawn, axes = figure(size=(8, min(1.4 + len(labels) * (0.2 + 0.1 * len(buckets)), 30)))
    marks = []
    for place, bucket in enumerate(buckets):
        own = [row for row in compared if row["bucket"] == bucket]
        offset = 0.8 * ((place + 0.5) / len(buckets) - 0.5)
        heights = [labels.index(label(row)) + offset for row in own]
        margins = [row["change_high"] - row["change"] for row in own]
        marks.append(
            axes.errorbar([row["change"] for row in own], heights, xerr=margins, fmt="o", markersize=4)
        )
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(lambda share, _: f"{share * 100:+.3g}%" if abs(share) > 1e-9 else "0")
    axes.set_xlabel(f"Change from {rows[0]['control']}")
    drawn.legend(marks, buckets, loc="outside right upper")
    return drawn

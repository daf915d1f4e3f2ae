"""Figures in one style, drawn without pyplot or a screen."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

_STYLE: Any = {
    # Users' text stays text: a query with two dollar signs is no formula.
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "font.size": 9,
}


def figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **subplots: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as `pyplot.subplots` returns them. The size is in inches."""
    matplotlib.rcParams.update(_STYLE)
    drawn = Figure(figsize=size or (2.4 + 4 * columns, 0.8 + 3 * rows), layout="constrained")
    return drawn, drawn.subplots(rows, columns, **subplots)

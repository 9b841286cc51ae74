"""Rows of estimates with their intervals, in a style that shows whether they can be trusted."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arviz_evidence.errors import EvidenceError, name_list
from arviz_evidence.montecarlo import Z_95
from arviz_evidence.plots.canvas import Panel

INTERVAL_VISUALS = ("point", "interval", "value", "ref_line")
REFERENCE_LINE: dict[str, Any] = {"color": "B3", "linestyle": "C1", "width": 1}


class Look(NamedTuple):
    """Marker and line style differ along with the colour, for print in grey."""

    color: str
    marker: str
    linestyle: str


TRUSTED = Look("C0", "C0", "C0")
UNTRUSTED = Look("#c0392b", "C3", "C1")
DISSENTING = Look("#d68910", "C2", "C0")


class Row(NamedTuple):
    """An estimate, its error, the text beside it and its entry in the legend."""

    name: object
    value: float
    error: float
    text: str | None
    look: Look
    legend: str | None = None


def require_columns(table: Any, columns: Iterable[str], maker: str) -> None:
    """Refuse anything but rows of the table that a function of this package made."""
    columns = list(columns)
    if not isinstance(table, pd.DataFrame) or table.empty or not set(columns) <= set(table):
        raise EvidenceError(
            f"This plot takes the table that {maker}() returns, with at least one row and the "
            f"columns {name_list(columns, len(columns))}."
        )


def height_for(n_rows: int) -> float:
    """Return the height of a panel in inches."""
    return 1.9 + 0.3 * n_rows


def draw_rows(
    panel: Panel,
    rows: Sequence[Row],
    within: tuple[float, float] | None = None,
    named: bool = True,
) -> None:
    """Draw the rows from the top down, with 95% intervals that stay ``within`` a range."""
    # Bokeh's own markers are too small to tell apart, and its text too large for the column.
    is_bokeh = panel.canvas.collection.backend == "bokeh"
    dot: dict[str, Any] = {"size": 9, "width": 2} if is_bokeh else {}
    font: dict[str, Any] = {"size": 12} if is_bokeh else {}
    heights = np.arange(len(rows), dtype=float)[::-1]
    reached = [0.0, *(within or ())]
    for height, row in zip(heights, rows, strict=True):
        if not np.isfinite(row.value):
            continue
        reach = Z_95 * row.error if np.isfinite(row.error) else 0.0
        ends = np.clip([row.value - reach, row.value + reach], *(within or (-np.inf, np.inf)))
        reached.extend(ends)
        color, marker, linestyle = row.look
        line: dict[str, Any] = {"color": color, "linestyle": linestyle, "width": 2}
        panel.draw("interval", "line", ends, np.full(2, height), legend=row.legend, **line)
        point = np.array([row.value]), np.array([height])
        panel.draw("point", "scatter", *point, color=color, marker=marker, **dot)
    low, high = min(reached), max(reached)
    span = high - low or 1
    # The figures stand in a column on the right, as most intervals are too short to see.
    for height, row in zip(heights, rows, strict=True):
        if row.text:
            at = high + 0.07 * span
            panel.text("value", at, height, row.text, color="B1", horizontal_align="left", **font)
    longest = max(len(row.text or "") for row in rows)
    panel.limits("x", low - 0.06 * span, high + (0.08 + 0.036 * longest) * span)
    panel.limits("y", -0.6, len(rows) - 0.4)
    panel.few_ticks("x", low, low + span)
    panel.ticks("y", heights, [row.name if named else "" for row in rows])

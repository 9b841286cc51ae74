"""The Bayes factor or the evidence across priors."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arviz_evidence.errors import EvidenceError, name_list
from arviz_evidence.montecarlo import Z_95
from arviz_evidence.plots.canvas import Canvas, Panel, Visuals

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

_VISUALS = ("curve", "interval", "marked", "fitted", "ref_line")
# For each column, that of its error and its axis label.
_COLUMNS = {
    "log_bf": ("log_bf_mcse", "log Bayes factor"),
    "log_z": ("mcse", "log evidence"),
    "log_ratio": ("log_ratio_mcse", "change in log evidence"),
}


def plot_sensitivity(
    table: pd.DataFrame,
    *,
    column: str | None = None,
    backend: str | None = None,
    plot_collection: "PlotCollection | None" = None,
    visuals: Visuals | None = None,
    **pc_kwargs: Any,
) -> "PlotCollection":
    """Plot the Bayes factor or the evidence against the prior, with 95% Monte Carlo intervals.

    Rows that failed a check are drawn apart, with no line and no interval.

    Parameters
    ----------
    table : DataFrame
        The result of `prior_sensitivity`.
    column : {"log_bf", "log_z", "log_ratio"}, optional
        By default, the first of these that the table holds.
    backend : {"matplotlib", "plotly", "bokeh"}, optional
        By default, that of ArviZ's ``rcParams``.
    plot_collection : PlotCollection, optional
        An existing collection of one panel.
    visuals : mapping, optional
        Keywords for, or False to leave out, ``curve``, ``interval``, ``marked``, ``fitted``,
        ``ref_line``, ``title``, ``xlabel``, ``ylabel`` and ``legend``.
    **pc_kwargs
        Passed to ``PlotCollection.wrap``.

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> from scipy import stats
    >>> slope = np.random.default_rng(0).normal(0.1, 0.1, size=(4, 1000))
    >>> posterior = xr.Dataset({"slope": (("chain", "draw"), slope)})
    >>> table = aze.prior_sensitivity(posterior, "slope", 0, prior=stats.norm())
    >>> figure = aze.plot_sensitivity(table, backend="none")
    """
    if not isinstance(table, pd.DataFrame) or table.index.name not in ("scale", "prior"):
        raise EvidenceError("plot_sensitivity takes the table that prior_sensitivity gave.")
    held = [name for name in _COLUMNS if name in table]
    column = column or next(iter(held), None)
    if column is None or column not in held:
        raise EvidenceError(f"The table has no column '{column}'; choose from {name_list(held)}.")
    canvas = Canvas(
        ["sensitivity"],
        _VISUALS,
        backend=backend,
        plot_collection=plot_collection,
        visuals=visuals,
        legend=True,
        **pc_kwargs,
    )
    (panel,) = canvas.panels
    errors, label = _COLUMNS[column]
    draw = _draw_scales if table.index.name == "scale" else _draw_priors
    places = draw(panel, table, table[column].to_numpy(), Z_95 * table[errors].to_numpy())
    marked = ~table["reliable"].to_numpy() & np.isfinite(table[column].to_numpy())
    is_bound = column == "log_bf" and table.attrs.get("bound")
    if marked.any():
        values, legend = (
            table[column].to_numpy()[marked],
            "lower bound" if is_bound else "unreliable",
        )
        panel.draw("marked", "scatter", places[marked], values, color="C1", legend=legend)
    title = "Sensitivity to the prior"
    if column == "log_bf":
        panel.draw("ref_line", "hline", 0, color="B2", width=1, legend="equal evidence")
        if names := table.attrs.get("hypotheses"):
            title = "Bayes factor of " + " over ".join(names)
    of = ", ".join(table.attrs.get("var_names", ["the variables"]))
    x_label = f"scale of the prior of {of}, relative to the fitted one"
    panel.label(
        title=title, x=x_label if table.index.name == "scale" else f"prior of {of}", y=label
    )
    return canvas.finish()


def _draw_scales(panel: Panel, table: pd.DataFrame, values: Any, reach: Any) -> Any:
    places, good = np.log10(table.index.to_numpy(dtype=float)), table["reliable"].to_numpy()
    for run in np.split(np.arange(len(good)), np.flatnonzero(np.diff(good)) + 1):
        if good[run[0]]:
            low, high = (values - reach)[run], (values + reach)[run]
            style: dict[str, Any] = {"color": "C0", "alpha": 0.25, "legend": "95% interval"}
            panel.draw("interval", "fill_between_y", places[run], low, high, **style)
            panel.draw("curve", "line", places[run], values[run], color="C0", legend="estimate")
            panel.draw("curve", "scatter", places[run], values[run], color="C0")
    if places.min() <= 0 <= places.max():
        panel.draw("fitted", "vline", 0, color="B2", linestyle="C2", width=1, legend="fitted prior")
    panel.log_ticks("x", table.index.min(), table.index.max())
    return places


def _draw_priors(panel: Panel, table: pd.DataFrame, values: Any, reach: Any) -> Any:
    places, good = np.arange(len(table), dtype=float), table["reliable"].to_numpy()
    for at in np.flatnonzero(good):
        ends = np.array([values[at] - reach[at], values[at] + reach[at]])
        panel.draw("interval", "line", places[[at, at]], ends, color="C0", legend="95% interval")
    panel.draw("curve", "scatter", places[good], values[good], color="C0")
    panel.ticks("x", places, table.index)
    panel.limits("x", -0.5, len(table) - 0.5)
    return places

"""Why an estimate can or cannot be trusted: overlap, running estimate and each chain."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from arviz_evidence.comparison.inputs import as_evidence
from arviz_evidence.display import with_error
from arviz_evidence.errors import EvidenceError
from arviz_evidence.montecarlo import Z_95
from arviz_evidence.plots.canvas import Canvas, Panel, Visuals
from arviz_evidence.plots.intervals import (
    REFERENCE_LINE,
    TRUSTED,
    UNTRUSTED,
    Look,
    Row,
    draw_rows,
)

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

_BINS = 30
# The share of each sample that the axis may leave out on its far side.
_TAIL = 0.02


def plot_evidence(
    result: Any,
    *,
    backend: str | None = None,
    plot_collection: "PlotCollection | None" = None,
    visuals: Visuals | None = None,
    **pc_kwargs: Any,
) -> "PlotCollection":
    """Show why a bridge estimate can or cannot be trusted.

    - ``overlap``: the log ratio of posterior to proposal, at the draws and at the proposal's
      points. The two histograms should share much of their area.
    - ``running``: the estimate from a growing share of the draws and points. It should settle
      within the narrowing band.
    - ``chains``: the estimate from each chain alone. Nearly every interval should cover zero.

    An unreliable result is drawn in red, and the legend names its problems.

    Parameters
    ----------
    result : Evidence or fit
        A result of ``method="bridge"``, ``"logistic"`` or ``"nce"``, or a fit that holds one.
    backend, plot_collection, **pc_kwargs
        As in arviz-plots.
    visuals : mapping, optional
        Keywords, or False, for ``draws``, ``proposal``, ``curve``, ``band``, ``point``,
        ``interval``, ``ref_line``, ``title``, ``xlabel``, ``ylabel`` and ``legend``.

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> normal = np.random.default_rng(0).normal(size=(4, 500, 2))
    >>> draws = xr.DataArray(normal, dims=("chain", "draw", "x"))
    >>> result = aze.evidence(draws, lambda x: -0.5 * x @ x, random_seed=0)
    >>> len(aze.plot_evidence(result, backend="none").get_viz("point", "artists", panel="chains"))
    4
    """
    result = as_evidence(result)
    figures = result.diagnostics
    if "log_ratio_at_draws" not in figures:
        raise EvidenceError(
            f"A result of method '{result.method}' holds no overlap or running estimate to plot; "
            "those of 'bridge', 'logistic' and 'nce' do. Print the result for its verdict, or "
            "set it beside other methods with plot_cross_check(cross_check(...))."
        )
    canvas = Canvas(
        ["overlap", "running", "chains"],
        ("draws", "proposal", "curve", "band", "point", "interval", "ref_line"),
        backend=backend,
        plot_collection=plot_collection,
        visuals=visuals,
        panel_size=(3.9, 3.4),
        legend=True,
        **pc_kwargs,
    )
    overlap, running, chains = canvas.panels
    look = TRUSTED if result.reliable else UNTRUSTED
    _draw_overlap(overlap, figures, look)
    _draw_running(running, figures, look)
    running.label(title=f"log Z = {with_error(result.log_z, result.mcse)}")
    _draw_chains(chains, figures, look)
    codes = dict.fromkeys(problem.code for problem in result.problems)
    line_break = "<br>" if canvas.collection.backend == "plotly" else "\n"
    verdict = line_break.join(["Unreliable:", *map(canvas.literal, codes)])
    return canvas.finish("All checks passed" if result.reliable else verdict)


def _draw_overlap(panel: Panel, figures: Mapping[str, Any], look: Look) -> None:
    at_draws, at_points = figures["log_ratio_at_draws"], figures["log_ratio_at_points"]
    samples = [values[np.isfinite(values)] for values in (at_draws, at_points)]
    ends = [np.quantile(values, [_TAIL, 1 - _TAIL]) for values in samples if values.size]
    low, high = np.min(ends), np.max(ends)
    margin = max(0.1 * (high - low), 1e-9)
    edges = np.linspace(low - margin, high + margin, _BINS + 1)
    for visual, legend, values, color in (
        ("proposal", "proposal points", at_points, "B2"),
        ("draws", "posterior draws", at_draws, look.color),
    ):
        # The end bins take what lies beyond, such as points of zero density.
        counts, _ = np.histogram(np.clip(values, edges[0], edges[-1]), edges)
        steps = np.repeat(edges, 2)[1:-1], np.zeros(2 * _BINS), np.repeat(counts / len(values), 2)
        panel.draw(visual, "fill_between_y", *steps, color=color, alpha=0.5, legend=legend)
    panel.few_ticks("x", edges[0], edges[-1])
    panel.label(
        title=f"Overlap {figures['overlap']:#.3g} (1 is best)",
        x="log (posterior / proposal)",
        y="Share of sample",
    )


def _draw_running(panel: Panel, figures: Mapping[str, Any], look: Look) -> None:
    shares, shifts = figures["running_share"], figures["running_shift"]
    # The error of Sobol points falls about as their number, and that of draws as its root.
    errors = figures["mcse_from_draws"] / shares**0.5, figures["mcse_from_points"] / shares
    reach = Z_95 * np.hypot(*errors)
    band: dict[str, Any] = {"color": "B3", "alpha": 0.25, "legend": "95% by chance"}
    panel.draw("band", "fill_between_y", shares, -reach, reach, **band)
    panel.draw("ref_line", "hline", 0, **REFERENCE_LINE)
    panel.draw("curve", "line", shares, shifts, color=look.color, linestyle=look.linestyle)
    widest = max(reach[0], np.abs(shifts).max(), 1e-12)
    panel.limits("y", -1.1 * widest, 1.1 * widest)
    panel.few_ticks("y", -widest, widest)
    panel.label(x="Share of draws and points used", y="Change in log Z")


def _draw_chains(panel: Panel, figures: Mapping[str, Any], look: Look) -> None:
    shifts = figures["chain_shift"]
    error = figures["mcse_from_draws"] * np.sqrt(len(shifts))
    groups = np.array_split(np.arange(figures["n_chains"]), len(shifts))
    names = [f"{group[0]}–{group[-1]}" if len(group) > 1 else str(group[0]) for group in groups]
    panel.draw("ref_line", "vline", 0, **REFERENCE_LINE)
    draw_rows(panel, [Row(*pair, error, None, look) for pair in zip(names, shifts, strict=True)])
    title = f"Each chain (R-hat {figures['max_rhat']:.2f})"
    panel.label(title=title, x="Change in log Z, with 95% interval", y="Chain")

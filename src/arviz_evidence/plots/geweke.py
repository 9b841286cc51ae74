"""Geweke's z against the starting point."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.containers import is_ensemble
from arviz_evidence.convergence.blocks import compute, whole_series
from arviz_evidence.convergence.selection import Coords, Filter, Names, select_draws
from arviz_evidence.convergence.within_chains import GewekeScores, Windows
from arviz_evidence.montecarlo import Z_95
from arviz_evidence.plots.canvas import Canvas, Panel, Visuals
from arviz_evidence.plots.elements import PANEL_SIZE, element_titles, mark_undefined

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

# Colours repeat after this many chains, and a legend would mislead.
_MOST_IN_LEGEND = 10


def plot_geweke(
    data: Any,
    *,
    starts: int | Sequence[int] = 20,
    first: float = 0.1,
    last: float = 0.5,
    ensemble: bool | None = None,
    var_names: Names = None,
    filter_vars: Filter = None,
    coords: Coords = None,
    group: str = "posterior",
    sample_dims: Names = None,
    backend: str | None = None,
    plot_collection: "PlotCollection | None" = None,
    labeller: Any = None,
    visuals: Visuals | None = None,
    **pc_kwargs: Any,
) -> "PlotCollection":
    """Plot Geweke's z against the number of draws discarded, with a line for each chain.

    One point in twenty lies outside the band by chance. Lines that begin outside it and then
    enter it show a burn-in.

    Parameters
    ----------
    data : DataArray, Dataset, InferenceData or DataTree
        The draws. Each element gets a panel.
    starts, first, last
        As in `geweke_scan`.
    ensemble : bool, optional
        Whether the chains are the walkers of one ensemble, so that their mean gets the only
        line. By default, whether the fit says that emcee made it.
    var_names, filter_vars, coords, group, sample_dims
        Select draws as in `geweke`.
    backend, plot_collection, labeller, **pc_kwargs
        As in arviz-plots. Colour is mapped to ``chain``.
    visuals : mapping, optional
        Keywords, or False, for ``curve``, ``points``, ``band``, ``note``, ``title``, ``xlabel``,
        ``ylabel`` and ``legend``.

    Returns
    -------
    PlotCollection

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> values = np.random.default_rng(0).normal(size=(4, 500))
    >>> draws = xr.DataArray(values, dims=("chain", "draw"), name="mu")
    >>> len(aze.plot_geweke(draws, backend="none").get_viz("curve", "artists"))
    4
    """
    windows = Windows(first, last)
    draws = select_draws(data, var_names, filter_vars, coords, group, sample_dims)
    statistic = GewekeScores(windows, draws.n_draws, windows.starts(starts, draws))
    titles = element_titles(draws, labeller)
    blocks = whole_series(draws)
    chains = draws.source[draws.chain_dim].values.tolist() if draws.chain_dim else [0]
    names = [f"chain {chain}" for chain in chains]
    if is_ensemble(data, ensemble):
        blocks = (block.mean(axis=1, keepdims=True, dtype=np.float64) for block in blocks)
        chains, names = [0], ["walkers' mean"]
    scores = np.concatenate([compute(statistic, block) for block in blocks])
    canvas = Canvas(
        titles,
        ("curve", "points", "band", "note"),
        backend=backend,
        plot_collection=plot_collection,
        visuals=visuals,
        panel_size=PANEL_SIZE,
        legend=True,
        color_by=("chain", chains),
        **pc_kwargs,
    )
    styles = {name: canvas.aesthetics(chain=at) for name, at in zip(names, chains, strict=True)}
    for panel, z in zip(canvas.panels, scores, strict=True):
        if np.isfinite(z).any():
            _draw(panel, np.array(statistic.starts), np.where(np.isfinite(z), z, np.nan), styles)
        else:
            mark_undefined(panel)
        panel.label(title=panel.name, x="Draws discarded", y="Geweke's z")
    return canvas.finish()


def _draw(panel: Panel, starts: Array, scores: Array, styles: dict[str, dict[str, Any]]) -> None:
    edge = np.full(2, Z_95)
    band: dict[str, Any] = {"color": "B3", "alpha": 0.25, "legend": "95% if stationary"}
    panel.draw("band", "fill_between_y", starts[[0, -1]], -edge, edge, **band)
    reach = 1.1 * np.nanmax(np.abs(scores), initial=3)
    panel.limits("y", -reach, reach)
    for index, ((name, mapped), z) in enumerate(zip(styles.items(), scores, strict=True)):
        style = {"color": f"C{index}", **mapped}
        legend = name if len(styles) <= _MOST_IN_LEGEND else None
        panel.draw("curve", "line", starts, z, legend=legend, **style)
        outside = np.abs(z) > Z_95
        panel.draw("points", "scatter", starts[outside], z[outside], color=style["color"])

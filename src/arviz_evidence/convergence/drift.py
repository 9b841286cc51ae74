"""A form of Geweke's test that can be trusted far into its tails, and the burn-in it implies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from arviz_evidence.arrays import Array
from arviz_evidence.containers import is_ensemble
from arviz_evidence.convergence.blocks import degenerate, warn_undefined, whole_series
from arviz_evidence.convergence.moments import highest_order, lagged_products, pooled_time
from arviz_evidence.convergence.ranks import normal_scores
from arviz_evidence.convergence.selection import (
    Coords,
    Filter,
    Names,
    check_probability,
    select_draws,
)
from arviz_evidence.convergence.within_chains import Windows
from arviz_evidence.errors import EvidenceError, name_list

# A chain starts far out if this many draws lie this many ranges beyond the later draws.
_FAR_DRAWS, _FAR_RANGES = 3, 3
# Once drift is shown, barely passing a strict test would leave much of it in the draws.
_SETTLED = 0.2


def p_stationary(block: Array, scores: Array, windows: Windows, ensemble: bool) -> Array:
    """Return, for each element, the chance that stationary chains start so unlike their ends.

    Geweke's own z cannot serve at a level of one in a million. A transient inflates the first
    window's variance and so hides itself, while that window's few draws give z heavy tails.
    Here the draws are rank-normalised, the spectral density comes from the last windows of all
    chains, and z is referred to Student's t. Each chain is tested, and so is their mean.
    """
    early, late = (scores[..., part] for part in windows.slices(0, scores.shape[-1]))
    n_early, n_late = early.shape[-1], late.shape[-1]
    # A rare value that happens to fall in the first window must not look like drift.
    spread = np.maximum(early.var(axis=-1) / late.var(axis=-1).mean(axis=-1, keepdims=True), 1)
    gaps = early.mean(axis=-1) - late.mean(axis=-1)
    z = gaps.mean(axis=-1, keepdims=True) / np.sqrt(spread.mean(axis=-1, keepdims=True))
    if ensemble:
        late = late.mean(axis=-2, keepdims=True)
    elif (count := late.shape[-2]) > 1:
        z = np.concatenate([z * np.sqrt(count), gaps / np.sqrt(spread)], axis=-1)

    covariances = lagged_products(_detrended(late), highest_order(n_late)).mean(axis=-2) / n_late
    time, freedom = pooled_time(covariances, n_late, late.shape[-2], fitted=2)
    density = time * covariances[..., 0]
    largest = np.abs(z).max(axis=-1) / np.sqrt(density * (1 / n_early + 1 / n_late))
    chance = 2 * special.stdtr(freedom, -largest)
    p = np.fmin(np.fmin(*chance) * 2 * z.shape[-1], 1)
    return np.where(_starts_far_out(block), 0, p)


def _detrended(series: Array) -> Array:
    """Remove each series' line, or a drift would pass for autocorrelation and excuse itself."""
    time = np.linspace(-1, 1, series.shape[-1])
    basis = np.stack([np.ones_like(time), time])
    return series - (series @ basis.T / np.vecdot(basis, basis)) @ basis


def _starts_far_out(block: Array) -> Array:
    """Find the few wild first draws that ranks tame, though they spoil a mean."""
    later = block[..., block.shape[-1] // 2 :]
    low, high = (edge(later, axis=(1, 2), keepdims=True).astype(float) for edge in (np.min, np.max))
    beyond = np.abs(block[..., :_FAR_DRAWS] - (low + high) / 2) > (_FAR_RANGES + 0.5) * (high - low)
    return (beyond & (high > low)).all(axis=-1).any(axis=-1)


def suggest_burn_in(
    data: Any,
    *,
    alpha: float = 0.01,
    starts: int | Sequence[int] = 20,
    first: float = 0.1,
    last: float = 0.5,
    ensemble: bool | None = None,
    var_names: Names = None,
    filter_vars: Filter = None,
    coords: Coords = None,
    group: str = "posterior",
    sample_dims: Names = None,
) -> int:
    """Find how many draws to discard before the start of every chain looks like its end.

    Each element is tested at the starting points of `geweke_scan` in turn, until it passes. The
    test is a rank-based form of Geweke's, for location and for spread, with a Bonferroni
    correction for the number of chains and elements. Testing in a fixed order needs none for
    the number of starting points. An element that fails at first must later pass clearly, with
    p of 0.2 or more, if it ever does. The answer is the latest start that any element needs.

    Parameters
    ----------
    data : DataArray, Dataset, InferenceData or DataTree
        Draws of floats, integers or booleans. Dask-backed draws are read a part at a time.
    alpha : float
        The chance of suggesting any burn-in for chains that need none.
    starts, first, last
        As in `geweke_scan`.
    ensemble : bool, optional
        Whether the chains are the walkers of one ensemble, so that only their mean is tested.
        By default, whether the fit says that emcee made it.
    var_names, filter_vars, coords, group, sample_dims
        Select draws as in `geweke`.

    Returns
    -------
    int
        Draws to discard from each chain, as for ``burn_in`` in `gelman_rubin`.

    Raises
    ------
    EvidenceError
        If some element drifts from every starting point.

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> draws = xr.DataArray(np.random.default_rng(0).normal(size=(4, 950)), dims=("chain", "draw"))
    >>> aze.suggest_burn_in(draws)
    0
    >>> aze.suggest_burn_in(draws + 5 * (draws.draw < 100))
    100
    """
    check_probability("alpha", alpha)
    windows = Windows(first, last)
    draws = select_draws(data, var_names, filter_vars, coords, group, sample_dims)
    points = windows.starts(starts, draws)
    level, walkers = alpha / draws.n_elements, is_ensemble(data, ensemble)
    needs = np.concatenate(
        [_earliest_start(block, points, windows, level, walkers) for block in whole_series(draws)]
    )
    if np.isinf(needs).any():
        raise EvidenceError(
            f"No burn-in is enough: {name_list(np.array(draws.labels())[np.isinf(needs)])} still "
            f"drift(s) after the first {points[-1]:,} of {draws.n_draws:,} draws are discarded. "
            "Sample for longer, or reparameterise the model."
        )
    if np.isnan(needs).all():
        raise EvidenceError("Every variable is constant or not finite. Check the sampler.")
    if np.isnan(needs).any():
        warn_undefined(np.array(draws.labels())[np.isnan(needs)])
    return int(np.nanmax(needs))


def _earliest_start(
    block: Array, starts: Sequence[int], windows: Windows, level: float, ensemble: bool
) -> Array:
    """Return where each element has settled: infinity for nowhere, NaN if it has no test."""
    pending = ~np.logical_or(*degenerate(block))
    needs = np.where(pending, np.inf, np.nan)
    for start in starts:
        if not (rows := np.flatnonzero(pending)).size:
            break
        kept = block[rows, :, start:]
        with np.errstate(all="ignore"):
            p = p_stationary(kept, normal_scores(kept), windows, ensemble)
        settled = p >= (level if start == starts[0] else max(level, _SETTLED))
        needs[rows[settled | ((p >= level) & np.isinf(needs[rows]))]] = start
        pending[rows[settled]] = False
    return needs

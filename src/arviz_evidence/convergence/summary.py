"""One table of convergence diagnostics for a fit, with a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from arviz_evidence.arrays import Array
from arviz_evidence.containers import find_sample_stat, is_ensemble
from arviz_evidence.convergence.blocks import compute, degenerate, whole_series
from arviz_evidence.convergence.drift import p_stationary
from arviz_evidence.convergence.forms import ScaleReduction
from arviz_evidence.convergence.ranks import ensemble_size, normal_scores, rank_mixing
from arviz_evidence.convergence.selection import (
    Coords,
    Draws,
    Filter,
    Names,
    check_probability,
    select_draws,
)
from arviz_evidence.convergence.verdict import chance_note, check_divergences, judge
from arviz_evidence.convergence.within_chains import GewekeScores, Windows
from arviz_evidence.display import Report, Reported
from arviz_evidence.errors import Problem, name_list

_DECIMALS = {
    "r_ratio": 3,
    "r_psrf": 3,
    "r_stable": 4,
    "r_hat": 3,
    "ess_bulk": 0,
    "ess_tail": 0,
    "ess_ensemble": 0,
    "geweke_z": 2,
}
_ROWS_SHOWN = 15
_WINDOWS = Windows()


@dataclass(frozen=True, repr=False, eq=False)
class ConvergenceSummary(Reported):
    """Convergence diagnostics for each parameter, and what they amount to.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each parameter: the three forms of `gelman_rubin` (``r_ratio``, ``r_psrf``,
        ``r_stable``), ArviZ's ``r_hat``, ``ess_bulk`` and ``ess_tail``, the ``geweke_z`` of
        the chain where it is largest in size, and a ``verdict``. An ensemble also has
        ``ess_ensemble``, and its ``geweke_z`` is that of the walkers' mean. One chain has no
        ``r_ratio`` or ``r_psrf``.
    problems : tuple of Problem
        Each sign that the chains have not converged, with its remedy.
    caveats : tuple of str
        What a reader should know besides.
    n_chains, n_draws : int
        The size of the sample, after any burn-in.
    ensemble : bool
        Whether the chains were taken as the walkers of one ensemble.
    """

    table: pd.DataFrame
    problems: tuple[Problem, ...]
    caveats: tuple[str, ...]
    n_chains: int
    n_draws: int
    ensemble: bool

    @property
    def reliable(self) -> bool:
        """Whether every check passed, which is no proof of convergence."""
        return not self.problems

    @property
    def verdict(self) -> str:
        """The outcome in plain words."""
        return self._report().verdict

    def _report(self) -> Report:
        title = (
            f"Convergence of {len(self.table):,} parameter(s), from {self.n_chains} "
            f"{'walker(s)' if self.ensemble else 'chain(s)'} of {self.n_draws:,} draws"
        )
        shown = self.table
        if len(shown) > _ROWS_SHOWN:
            title += f" (the worst {_ROWS_SHOWN}; .table has all)"
            passed = shown["verdict"].isin(["ok", "constant"])
            shown = shown.iloc[np.lexsort([-shown["r_hat"], passed])[:_ROWS_SHOWN]]
        written = {
            name: shown[name].map(f"{{:.{decimals}f}}".format)
            for name, decimals in _DECIMALS.items()
            if name in shown
        }
        return _TableReport(title, (), self.problems, self.caveats, shown.assign(**written))


@dataclass(frozen=True)
class _TableReport(Report):
    table: Any = None

    @property
    def verdict(self) -> str:
        if self.problems:
            return "Do not rely on these draws yet."
        return (
            "All checks passed. That is no proof of convergence: a region that every chain "
            "missed leaves no trace."
        )

    def text(self) -> str:
        return super().text().replace("\n", f"\n{self.table.to_string()}\n", 1)

    def html(self) -> str:
        heading = f"<strong>{escape(self.title)}</strong>"
        return super().html().replace(heading, heading + self.table.to_html(border=0), 1)


def convergence_summary(
    data: Any,
    *,
    burn_in: float = 0,
    alpha: float = 0.01,
    ensemble: bool | None = None,
    var_names: Names = None,
    filter_vars: Filter = None,
    coords: Coords = None,
    group: str = "posterior",
    sample_dims: Names = None,
) -> ConvergenceSummary:
    """Tabulate Gelman-Rubin, Geweke, rank R-hat and ESS, and say what they amount to.

    Among thousands of healthy parameters some cross any fixed limit by chance. The verdict
    therefore asks whether a figure is worse than the autocorrelation and the number of
    parameters explain.

    Parameters
    ----------
    data : DataArray, Dataset, InferenceData or DataTree
        Draws of floats, integers or booleans. Dask-backed draws are read a part at a time.
    burn_in : int or float
        Draws to discard from the start of each chain, or a fraction of them.
    alpha : float
        The chance that stationary chains are said to drift or to disagree, over the whole fit.
    ensemble : bool, optional
        Whether the chains are the walkers of one ensemble, and so not independent. By default,
        whether the fit says that emcee made it.
    var_names, filter_vars, coords, group, sample_dims
        Select draws as in `gelman_rubin`.

    Returns
    -------
    ConvergenceSummary
        It prints the table and the verdict, and holds them as ``table`` and ``problems``.

    References
    ----------
    Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, folding, and
    localization: an improved R-hat for assessing convergence of MCMC. *Bayesian Analysis* 16(2).

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> values = np.random.default_rng(0).normal(size=(4, 1000, 2))
    >>> values[0, :, 1] += 2
    >>> draws = xr.DataArray(values, dims=("chain", "draw", "k"), name="beta")
    >>> aze.convergence_summary(draws).table["verdict"].to_dict()
    {'beta[0]': 'ok', 'beta[1]': 'chains disagree'}
    """
    check_probability("alpha", alpha)
    draws = select_draws(data, var_names, filter_vars, coords, group, sample_dims, burn_in)
    draws.require(_WINDOWS.least_draws, "The summary")
    walkers = is_ensemble(data, ensemble)
    with np.errstate(all="ignore"):
        parts = [_figures(block, walkers) for block in whole_series(draws)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    figures = pd.DataFrame(columns, index=draws.labels())
    verdicts, problems = judge(figures, alpha, walkers)
    if group == "posterior" and (diverging := find_sample_stat(data, "diverging")) is not None:
        after_burn_in = diverging[:, -draws.n_draws :] if burn_in else diverging
        problems += check_divergences(int(np.nansum(after_burn_in)), after_burn_in.size)
    caveats = [*_caveats(draws, figures), *chance_note(figures, verdicts, walkers)]
    table = figures[[name for name in _DECIMALS if name in figures]].assign(verdict=verdicts)
    return ConvergenceSummary(
        table, tuple(problems), tuple(caveats), draws.n_chains, draws.n_draws, walkers
    )


def _figures(block: Array, ensemble: bool) -> dict[str, Array]:
    """Compute every figure of a block shaped (element, chain, draw)."""
    n_draws = block.shape[-1]
    scores = normal_scores(block)
    figures = rank_mixing(block, scores)._asdict()
    figures["p_stationary"] = p_stationary(block, scores, _WINDOWS, ensemble)
    for method in ("ratio", "psrf", "stable") if block.shape[1] > 1 else ("stable",):
        figures[f"r_{method}"] = compute(ScaleReduction(method, n_draws), block)[:, 0]
    series = block
    if ensemble:
        figures["ess_ensemble"] = np.fmin(ensemble_size(scores[0]), figures["ess_bulk"])
        series = block.mean(axis=1, keepdims=True, dtype=np.float64)
    z = compute(GewekeScores(_WINDOWS, n_draws), series)[..., 0]
    figures["geweke_z"] = z[np.arange(len(z)), np.fmax(np.abs(z), -1).argmax(axis=1)]
    constant, not_finite = degenerate(block)
    defined = {name: np.where(constant | not_finite, np.nan, got) for name, got in figures.items()}
    return {**defined, "constant": constant, "not_finite": not_finite}


def _caveats(draws: Draws, figures: pd.DataFrame) -> Iterator[str]:
    if "ess_ensemble" in figures:
        yield (
            "Walkers are not independent chains, so every R and ArviZ's ESS are only a guide. The "
            "verdict rests on the ensemble's mean, on ess_ensemble and on wider limits for R-hat. "
            "Only a second ensemble, started elsewhere, is an independent check."
        )
    elif draws.n_chains == 1:
        yield "One chain cannot show other modes; r_hat compares its two halves. Run several."
    if figures["constant"].any():
        yield f"Constant, and so not checked: {name_list(figures.index[figures['constant']])}."

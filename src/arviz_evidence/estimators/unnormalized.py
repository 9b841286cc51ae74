"""Noise-contrastive estimation of a model's parameters and constant (Gutmann and Hyvärinen)."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arviz_evidence.arrays import Array
from arviz_evidence.checks import columns
from arviz_evidence.containers import element_labels
from arviz_evidence.display import Report, Reported, with_error
from arviz_evidence.errors import EvidenceError, Problem
from arviz_evidence.estimators.budget import N_FOLDS
from arviz_evidence.estimators.classification import Classification
from arviz_evidence.estimators.sample import Draws, fit_fold
from arviz_evidence.montecarlo import stream
from arviz_evidence.proposals.base import Training
from arviz_evidence.proposals.normal import Normal, match_moments
from arviz_evidence.proposals.sobol import SobolSets
from arviz_evidence.transforms import Box

#: The most entries of the matrix of slopes, which has a row per point and a column per parameter.
MAX_SLOPES = 100_000_000
_LEAST_SETS = 32
# The model's arithmetic on this many values stays in the processor's cache.
_VALUES_PER_BATCH = 2**15


@dataclass(frozen=True, repr=False, eq=False)
class UnnormalizedFit(Reported):
    """The parameters and the normalising constant of a model, with their standard errors.

    Attributes
    ----------
    params, params_se : pandas.Series
        The estimates and their standard errors, which count the data and the noise.
    log_z, log_z_se : float
        The log of the integral of the unnormalised model, and its standard error.
    covariance : pandas.DataFrame
        The covariance of the parameters and, last, ``log_z``.
    problems : tuple of Problem
        Each reason why the numbers may be off by more than their errors.
    random_seed : int
        The seed that repeats this result.
    """

    params: pd.Series
    params_se: pd.Series
    log_z: float
    log_z_se: float
    covariance: pd.DataFrame
    problems: tuple[Problem, ...]
    random_seed: int

    @property
    def reliable(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    def _report(self) -> Report:
        rows = [(str(name), with_error(v, self.params_se[name])) for name, v in self.params.items()]
        rows.append(("log Z", with_error(self.log_z, self.log_z_se)))
        return Report("Noise-contrastive fit", rows, self.problems)


def contrast_with_noise(
    data: xr.DataArray,
    box: Box,
    log_model: Callable[[Array, Any], Any],
    initial: Any,
    noise_ratio: float,
    seed: int,
    problems: tuple[Problem, ...] = (),
) -> UnnormalizedFit:
    """Fit a model of points within ``box`` to their unconstrained (chain, draw, column) form."""
    names, start, as_theta = _flatten(initial)
    observed = data.values.reshape(-1, data.shape[-1])
    columns.require_enough_draws(data.values)
    columns.require_independent_columns(observed, list(data["parameter"].values))
    wanted, most = noise_ratio * len(observed), MAX_SLOPES // (len(start) + 1)
    if not 4 * _LEAST_SETS <= wanted <= most:
        raise EvidenceError(
            f"noise_ratio={noise_ratio} gives {wanted:,.0f} noise points, but there must be "
            f"between {4 * _LEAST_SETS} and {most:,} for {len(start)} parameter(s)."
        )
    set_size = 2 ** int(np.log2(wanted / _LEAST_SETS))
    sobol = SobolSets(observed.shape[1], set_size, stream(seed, "noise"))
    free, log_noise = _add_noise(data.values, sobol, round(wanted / set_size / N_FOLDS))
    log_noise -= box.log_jacobian(free)
    batches = np.array_split(box.constrain(free), 1 + free.size // _VALUES_PER_BATCH)

    def at_batch(points: Array, theta: Array) -> Array:
        values = np.asarray(log_model(points.copy(), as_theta(theta.copy())), dtype=float)
        if values.size != len(points):
            raise EvidenceError(
                f"log_model gave shape {values.shape} for {len(points)} observations, but must "
                "give one number for each along the first axis."
            )
        return values.ravel()

    def log_ratio(theta: Array) -> Array:
        with np.errstate(all="ignore"):
            values = np.concatenate([at_batch(points, theta) for points in batches])
        # Noise may fall outside the model's support, where NaN is zero density.
        return np.where(np.isfinite(values), values - log_noise, -np.inf)

    task = Classification(log_ratio, data.shape[:2], set_size, [*names, "log_z"])
    theta, covariance, found = task.fit(start)
    errors = np.sqrt(np.diag(covariance))
    return UnnormalizedFit(
        params=pd.Series(theta[:-1], index=names),
        params_se=pd.Series(errors[:-1], index=names),
        log_z=float(theta[-1]),
        log_z_se=float(errors[-1]),
        covariance=pd.DataFrame(covariance, index=task.names, columns=task.names),
        problems=(*problems, *found),
        random_seed=seed,
    )


def _add_noise(data: Array, sobol: SobolSets, sets_per_fold: int) -> tuple[Array, Array]:
    """Return the data as rows and then sets of noise, with the log density of the noise at each.

    Noise that was fitted to an observation would be too high there, and bias log Z. So each fold
    of the data meets noise that is fitted to the others.
    """
    size, draws = data.shape[-1], Draws(data, np.zeros(data.shape[:2]))

    def fit(training: Training) -> Normal:
        moments = match_moments(training.points)
        # Noise that is a little wider than the data also covers their tails.
        return replace(moments, factor=moments.factor * (1 + 0.5 / math.sqrt(size)))

    folds = [fit_fold(draws, index, fit) for index in range(N_FOLDS)]
    rows = [data.reshape(-1, size)]
    log_noise = [np.hstack([draws.log_density_of(noise, block) for block, noise in folds]).ravel()]
    for _, noise in folds * sets_per_fold:
        rows.append(noise.draw(sobol.draw(1)))
        log_noise.append(noise.log_density(rows[-1]))
    return np.concatenate(rows), np.concatenate(log_noise)


def _flatten(initial: Any) -> tuple[list[str], Array, Callable[[Array], Any]]:
    """Return the labels and values of the parameters, and the map back to the user's form."""
    by_name = initial if isinstance(initial, Mapping) else {"theta": initial}
    parts = {name: np.asarray(value, dtype=float) for name, value in by_name.items()}
    names = [
        label
        for name, part in parts.items()
        for label in element_labels(name, xr.DataArray(part[None, None]))
    ]
    edges = np.cumsum([part.size for part in parts.values()])[:-1]

    def as_theta(vector: Array) -> Any:
        pieces = zip(parts.items(), np.split(vector, edges), strict=False)
        theta = {name: piece.reshape(part.shape)[()] for (name, part), piece in pieces}
        return theta if isinstance(initial, Mapping) else theta["theta"]

    return (
        names,
        np.concatenate([np.empty(0), *(part.ravel() for part in parts.values())]),
        as_theta,
    )

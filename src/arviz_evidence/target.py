"""What every adapter makes and every estimator takes."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from arviz_evidence.arrays import Array, BatchFunction
from arviz_evidence.errors import EvidenceError, Problem, name_list
from arviz_evidence.results import Correction

MAX_PARAMETERS = 2500


@dataclass(frozen=True)
class Space:
    """The map between unconstrained rows and the model's own variables.

    Attributes
    ----------
    variables
        Draws of each free variable on its own scale, with chain and draw first.
    columns
        The unconstrained columns that belong to each variable.
    constrain, unconstrain
        From rows to a mapping of arrays shaped (row, ...), and back.
    log_jacobian
        The part of the log density that is due to ``constrain``, where known.
    """

    variables: Mapping[str, xr.DataArray]
    columns: Mapping[str, slice]
    constrain: Callable[[Array], dict[str, Array]]
    unconstrain: Callable[[Mapping[str, Array]], Array]
    log_jacobian: BatchFunction | None = None


@dataclass(frozen=True)
class OwnPrior:
    """The prior of some elements given the other variables, as functions of unconstrained rows.

    Attributes
    ----------
    log_density
        Normalised, and with the elements' Jacobian.
    parents
        The other variables that it depends on.
    location
        For a location-scale family, the location of each element, as (row, element).
    """

    log_density: BatchFunction
    parents: tuple[str, ...] = ()
    location: BatchFunction | None = None


class StatedPrior(Protocol):
    """What a model says about the prior of each variable. Elements count in C order."""

    def own(self, name: str, indices: Array) -> OwnPrior | None:
        """Return the prior of some elements, or None if it is no normalised factor by itself."""

    def draw(
        self, names: Iterable[str], count: int, rng: np.random.Generator
    ) -> dict[str, Array] | None:
        """Draw free or derived variables from the prior, or return None if there is no way to."""

    def children(self, name: str) -> Mapping[str, Callable[[Array], list[Array]]]:
        """Return the location and scale, by column, of each variable whose scale ``name`` sets."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Target:
    """Posterior draws and the density that they come from, on an unconstrained scale.

    Make one with a ``from_*`` function. It can be used any number of times.

    Attributes
    ----------
    draws : xarray.DataArray
        Unconstrained float64 draws with dims (chain, draw, parameter), labelled by parameter.
    log_density : callable or None
        Log prior, log likelihood and log Jacobian at each row, with every constant.
    vectorized : bool
        Whether the functions cost little more for many rows than for one.
    gradient : callable or None
        The gradient of ``log_density`` at each row.
    values : ndarray or None
        ``log_density`` at the draws, (chain, draw), where it is known and can be trusted.
    recorded_values : ndarray or None
        The sampler's own record of the same, up to a constant. It serves only as a check.
    log_likelihood_values : ndarray or None
        The log likelihood at the draws, for a target with no function to call.
    log_prior : callable or None
        The part of ``log_density`` that is not likelihood, the Jacobian included.
    measure_prior : bool
        Whether the mass of ``log_prior`` is unknown, and has to be measured and divided out.
    prior_transform : callable or None
        Maps rows of the unit cube to unconstrained draws from the normalised prior.
    stated_prior : StatedPrior or None
        Each variable's own prior, for tests of hypotheses.
    space : Space or None
        The map to the model's own variables.
    corrections : tuple of Correction
        Terms to add to the log of the integral of the density to get the log evidence.
    problems : tuple of Problem
        Reasons why no estimate from this target can be trusted.
    caveats : tuple of str
        What a reader of any result should know, though the number is right.
    improper : tuple of str
        The variables whose improper priors the user has admitted.
    data_fingerprint : str or None
        Identifies the observed data.
    divergences : int
        The sampler's count of divergent transitions.
    ensemble : bool
        Whether the chains are the walkers of one ensemble, and so not independent.
    setup_evals : int
        Evaluations of the density that the adapter made; they count toward ``max_evals``.
    """

    draws: xr.DataArray
    log_density: BatchFunction | None
    vectorized: bool = False
    gradient: BatchFunction | None = None
    values: Array | None = None
    recorded_values: Array | None = None
    log_likelihood_values: Array | None = None
    log_prior: BatchFunction | None = None
    measure_prior: bool = False
    prior_transform: BatchFunction | None = None
    stated_prior: StatedPrior | None = None
    space: Space | None = None
    corrections: tuple[Correction, ...] = ()
    problems: tuple[Problem, ...] = ()
    caveats: tuple[str, ...] = ()
    improper: tuple[str, ...] = ()
    data_fingerprint: str | None = None
    divergences: int = 0
    ensemble: bool = False
    setup_evals: int = 0

    def __post_init__(self) -> None:
        require_supported_size(self.draws.sizes["parameter"])
        require_finite(self.draws.values, self.names)

    @property
    def names(self) -> list[str]:
        """The label of each unconstrained parameter."""
        return [str(name) for name in self.draws["parameter"].values]

    def __repr__(self) -> str:
        chains, draws, size = self.draws.shape
        return f"Target({chains} × {draws} draws of {size} parameters: {name_list(self.names)})"


def label_draws(values: ArrayLike, names: Iterable[str]) -> xr.DataArray:
    """Wrap unconstrained draws, shaped (chain, draw, parameter), as `Target` holds them."""
    return xr.DataArray(
        np.ascontiguousarray(values, dtype=float),
        dims=("chain", "draw", "parameter"),
        coords={"parameter": list(names)},
    )


def require_supported_size(n_parameters: int) -> None:
    """Refuse a model that is too large; adapters call this before any costly work."""
    if n_parameters == 0:
        raise EvidenceError(
            "There are no free parameters, so the evidence is the likelihood itself. "
            "Wrap its log as Evidence(log_z=..., mcse=0, method='exact')."
        )
    if n_parameters > MAX_PARAMETERS:
        raise EvidenceError(
            f"The model has {n_parameters:,} parameters and at most {MAX_PARAMETERS:,} are "
            "supported. Integrate out latent variables, or compare by az.loo instead."
        )


def require_finite(draws: Array, names: list[str]) -> None:
    """Name the columns of (chain, draw, parameter) draws that hold NaN or an infinity."""
    finite = np.isfinite(draws).all(axis=(0, 1))
    if not finite.all():
        raise EvidenceError(
            f"The draws of {name_list(np.asarray(names)[~finite])} are not all finite. "
            "Drop the chains or draws that hold NaN or infinite values, or fit again."
        )


def fingerprint(observations: Iterable[ArrayLike]) -> str | None:
    """Identify observed values whatever their names, order and dtype; missing ones are skipped."""
    flat = [np.ma.filled(np.ma.asarray(part, dtype=float), np.nan).ravel() for part in observations]
    values = np.concatenate([np.empty(0), *flat])
    # Single precision makes float32 copies agree, and adding zero turns -0.0 into 0.0.
    values = np.sort(values[~np.isnan(values)]).astype("<f4") + np.float32(0)
    if not values.size:
        return None
    return f"{values.size} values, {hashlib.sha256(values.tobytes()).hexdigest()[:12]}"

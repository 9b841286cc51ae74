"""The weights that turn draws under the fitted prior into draws under another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.optimize import brentq

from arviz_evidence.arrays import Array
from arviz_evidence.checks import hypotheses as checks
from arviz_evidence.comparison.nested import given
from arviz_evidence.comparison.nested.block import Block
from arviz_evidence.comparison.nested.by_model import log_density_of_values
from arviz_evidence.comparison.nested.fitted import Fitted
from arviz_evidence.comparison.nested.own import Own, Tied, quantiles
from arviz_evidence.comparison.nested.quantities import Formula
from arviz_evidence.errors import EvidenceError, name_list
from arviz_evidence.estimators.prior_mass.prior import Prior
from arviz_evidence.estimators.prior_mass.quadrature import integrate_lines
from arviz_evidence.target import OwnPrior, Target, label_draws

#: Takes values as (draw, element), and the draws whose other parameters go with them.
LogDensity = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class FittedPrior:
    """The prior of one variable's elements, with their posterior draws as (draw, element).

    ``weighted`` picks the draws that get weights.
    """

    quantities: Sequence[Formula]
    values: Array
    log_density: LogDensity
    find_centre: Callable[[], Array]
    dimension: int
    weighted: Array

    @cached_property
    def _centre(self) -> Array:
        return np.broadcast_to(self.find_centre(), self.values.shape)

    @cached_property
    def _at_draws(self) -> Array:
        return self.log_density(self.values[self.weighted], self.weighted)

    def scaled(self, scale: float) -> LogDensity:
        """Return this prior, stretched about its centre."""

        def log_density(values: Array, draws: Array) -> Array:
            shrunk = self._centre[draws] + (values - self._centre[draws]) / scale
            return self.log_density(shrunk, draws) - self.dimension * np.log(scale)

        return log_density

    def log_weights(self, new: LogDensity) -> Array:
        """Return the log of the new prior over this one, at each weighted draw."""
        with np.errstate(invalid="ignore"):
            ratios = new(self.values[self.weighted], self.weighted) - self._at_draws
        # A draw that was rounded onto an edge has no density under either.
        return np.where(np.isfinite(ratios), ratios, -np.inf)

    def hides_mass_of(self, new: LogDensity) -> bool:
        """Whether the new prior goes on where this one stops, close to the outermost draws."""
        values, draws = self._past_the_edges
        return len(draws) > 0 and bool(np.isfinite(new(values, draws)).any())

    @cached_property
    def _past_the_edges(self) -> tuple[Array, Array]:
        size = self.values.shape[1]
        draws = np.concatenate([self.values.argmin(axis=0), self.values.argmax(axis=0)])
        outward = np.vstack([-np.eye(size), np.eye(size)]) * self.values.std(axis=0)
        values = np.vstack([self.values[draws] + step * outward for step in (0.01, 0.1, 0.5)])
        draws = np.tile(draws, 3)
        outside = self.log_density(values, draws) == -np.inf
        return values[outside], draws[outside]


def independent(marginals: Sequence[given.Marginal]) -> LogDensity:
    """Return the joint log density of independent elements."""
    return lambda values, _: np.sum(
        [m.log_density(x) for m, x in zip(marginals, values.T, strict=True)], axis=0
    )


def fitted_prior(
    fit: Fitted,
    quantities: Sequence[Formula],
    marginals: Sequence[given.Marginal] | None,
    scaling: bool,
    weighted: Array,
) -> FittedPrior:
    """Take the prior of one variable's elements from the model, or else from the user."""
    draws, labels = fit.draws(quantities), [quantity.label for quantity in quantities]
    values = draws.reshape(-1, len(quantities))
    made = partial(FittedPrior, quantities, values, weighted=weighted)
    block = fit.block(quantities)
    own = None if block is None else fit.own(block)
    if block is not None and isinstance(own, Own):
        return made(*_from_model(fit.integrals.target, block, own.prior, values))
    if block is not None and isinstance(own, Tied):
        target = fit.integrals.target
        if scaling and own.is_in_likelihood and target.log_prior is not None:
            # Stretching a child changes only its own term of the joint log prior.
            return made(*_from_model(target, block, OwnPrior(target.log_prior), values))
        raise EvidenceError(
            f"The log prior ties {name_list(labels)} to other parameters, so its own part cannot "
            "be replaced. Pass the fit with its PyMC model, or without a model and with prior=."
        )
    if marginals is None:
        raise EvidenceError(
            f"Reweighting needs the density of the fitted prior of {name_list(labels)}; prior "
            "draws do not give it. Pass prior= as a SciPy distribution, or a model that has it "
            "as a free variable."
        )
    checks.require_inside_support(draws, labels, [part.support for part in marginals])
    centre = np.array([part.centre for part in marginals])
    return made(independent(marginals), lambda: centre, len(labels))


def _from_model(
    target: Target, block: Block, own: OwnPrior, values: Array
) -> tuple[LogDensity, Callable[[], Array], int]:
    """Return the prior's log density, the search for its centre, and its dimension."""

    def log_density(new: Array, draws: Array) -> Array:
        return log_density_of_values(block, own, block.place(block.draws[draws], new))

    def find_centre() -> Array:
        if own.location is not None:
            return own.location(block.draws)
        low, high = block.support(block.draws)
        if block.is_elementwise and (np.isfinite(low) != np.isfinite(high)).all():
            return np.where(np.isfinite(low), low, high)
        halves = np.array_split(block.draws, 2)
        first, second = (_middle(target, block, own, rows) for rows in halves)
        if not block.is_elementwise or not np.allclose(
            first, second, atol=0.02 * values.std(axis=0)
        ):
            raise EvidenceError(
                f"The prior of {name_list(block.labels)} has no fixed centre to be scaled about. "
                "Pass the other priors as priors=."
            )
        return first

    return log_density, find_centre, len(block.columns)


def _middle(target: Target, block: Block, own: OwnPrior, rows: Array) -> Array:
    """Return each element's median given one of the rows, exactly so if the prior is symmetric."""
    some = Target(draws=label_draws(rows[None], target.names), log_density=None, space=target.space)
    prior = Prior.of(some, own.log_density)
    levels = np.array([0.25, 0.5, 0.75])
    free = np.column_stack([quantiles(x, levels) for x in integrate_lines(prior, block.columns)])
    base = np.tile(prior.base, (3, 1))
    low, middle, high = np.sort(block.values(block.with_columns(base, free)), axis=0)

    def tilt(centre: float, index: int) -> float:
        ends = np.tile(middle, (2, 1))
        ends[:, index] = centre + np.array([-0.5, 0.5]) * (high - low)[index]
        return float(np.diff(log_density_of_values(block, own, block.place(base[:2], ends)))[0])

    centres = middle.copy()
    for index, slack in enumerate(0.01 * (high - low)):
        left, right = middle[index] - slack, middle[index] + slack
        if tilt(left, index) * tilt(right, index) < -1e-14:
            centres[index] = brentq(tilt, left, right, args=(index,), xtol=1e-9 * slack)
    return centres

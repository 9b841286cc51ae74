"""The probability of a range of one free variable, by integrating the model's density over it."""

from functools import cached_property

import numpy as np

from arviz_evidence.arrays import Array, BatchFunction
from arviz_evidence.comparison.nested.block import Block
from arviz_evidence.comparison.nested.mirrors import Remainder
from arviz_evidence.comparison.nested.own import Own
from arviz_evidence.comparison.nested.reduced import Integrals, Reduced, guess_rows
from arviz_evidence.comparison.nested.relative import Relative
from arviz_evidence.estimators.prior_mass.prior import Prior
from arviz_evidence.estimators.prior_mass.quadrature import integrate_lines
from arviz_evidence.target import Target, label_draws
from arviz_evidence.transforms import Box


class Range:
    """A block's one column, mapped so that the whole line covers the values from low to high."""

    def __init__(self, block: Block, low: float, high: float) -> None:
        self.block, self.label = block, f"{low:g} < {block.labels[0]} < {high:g}"
        first, (column,) = block.draws[:1], block.columns
        least, most = block.support(first).ravel()
        self.is_empty = max(low, least) >= min(high, most)
        inner = block.values(block.with_columns(np.tile(first, (2, 1)), np.array([[0.0], [1.0]])))
        rising = np.sign(inner[1, 0] - inner[0, 0])
        ends = [
            block.place(first, np.array([value]))[0, column] if least < value < most else end
            for value, end in ((low, -rising * np.inf), (high, rising * np.inf))
        ]
        limits = np.tile([[-np.inf], [np.inf]], first.shape[1])
        limits[:, column] = np.sort(ends)
        self._box = Box(*limits)

    def posterior(self, integrals: Integrals) -> Relative:
        """Return the log of the range's posterior probability."""
        target, block, box = integrals.target, self.block, self._box
        whole = target.gradient
        reduced = Reduced(
            self.label,
            Remainder(block.space, block.draws[0], np.arange(len(target.names)), block.by_variable),
            self._inside(target.log_density),
            None if whole is None else lambda free: box.pull_back(free, whole(box.constrain(free))),
            self._guesses,
        )
        return integrals.of(reduced)[0] - integrals.whole

    def prior(self, target: Target, own: Own) -> Relative:
        """Return the log of the range's prior probability, by quadrature."""
        draws = label_draws(self._guesses[-1][None], target.names)
        function = self._inside(own.prior.log_density)
        moved = Target(draws=draws, log_density=function)
        prior = Prior.of(moved, function)
        (line,) = integrate_lines(prior, self.block.columns)
        found = Relative(prior.level + line.log_mass, {f"prior of {self.label}": line.error})
        return found + own.constant

    def has_prior_mass(self, target: Target) -> bool:
        """Whether the range is more than a part of the line that a prior with edges leaves out."""
        if self.is_empty:
            return False
        function = self._inside(target.log_prior or target.log_density)
        with np.errstate(all="ignore"):
            return bool(np.isfinite(function(self._guesses[-1][:128])).any())

    def _inside(self, function: BatchFunction | None) -> BatchFunction:
        assert function is not None
        return lambda free: function(self._box.constrain(free)) + self._box.log_jacobian(free)

    @cached_property
    def _guesses(self) -> list[Array]:
        """Move each draw to its quantile in a normal approximation that is cut to the range."""
        from scipy.stats import truncnorm

        (column,) = self.block.columns
        own = self.block.draws[:, column]
        ends = (np.array([self._box.low[column], self._box.high[column]]) - own.mean()) / own.std()
        levels = (own.argsort().argsort() + 0.5) / len(own)
        moved = truncnorm.ppf(levels, *ends, loc=own.mean(), scale=own.std())
        return [self._box.unconstrain(rows) for rows in guess_rows(self.block, moved[:, None])]

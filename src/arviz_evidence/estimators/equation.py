"""The bridge equation, which Geyer's regression and noise-contrastive estimation also solve.

With w = p / (Z q) and any ``odds`` > 0, the mean of w / (1 + odds w) over proposal points equals
the mean of 1 / (1 + odds w) over posterior draws. The error is least when ``odds`` is the ratio of
the effective numbers of draws and points (Meng and Wong 1996).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit

from arviz_evidence.arrays import Array
from arviz_evidence.montecarlo import (
    effective_size,
    variance_of_mean,
    variance_of_sobol_mean,
    weighted_size,
)

# Sobol points can be worth far more than random ones, but only draws can see a far tail.
_MOST_SOBOL_GAIN = 20


@dataclass(frozen=True)
class LogRatios:
    """log p − log q at held-out draws (chain, draw) and at proposal points (set, point).

    Set ``i`` comes from the proposal of fold ``i % n_folds``. ``fold_inflation`` multiplies the
    draws' variance, for the dependence between folds that are fitted to each other.
    ``effective_draws`` counts all draws, not just those held out, where they mix most slowly.
    ``scouting_share`` of every set lies far out on purpose, mostly where there is little mass.
    """

    at_draws: Array
    at_points: Array
    n_folds: int = 1
    fold_inflation: float = 1.0
    ensemble: bool = False
    effective_draws: float | None = None
    scouting_share: float = 0.0


@dataclass(frozen=True)
class Solution:
    """A root of the equation, with its terms and its error."""

    ratios: LogRatios
    log_odds: float
    log_z: float

    @cached_property
    def draw_terms(self) -> Array:
        return expit(self.log_z - self.log_odds - self.ratios.at_draws)

    @cached_property
    def point_terms(self) -> Array:
        logit = self.ratios.at_points + self.log_odds - self.log_z
        return np.exp(log_expit(logit) - self.log_odds)

    @cached_property
    def typical_terms(self) -> Array:
        """The points' terms over their mean, without the dip that scouting points make."""
        terms = _relative(self.point_terms)
        return np.maximum(terms, np.quantile(terms, 1.5 * self.ratios.scouting_share))

    def variance_over_sets(self, set_means: Array) -> Array:
        """Bound the variance of the mean of (set, ...) values by their spread within folds."""
        by_fold = set_means.reshape(-1, self.ratios.n_folds, *set_means.shape[1:])
        return by_fold.var(axis=0, ddof=1).mean(axis=0) / len(set_means)

    @cached_property
    def draw_variance(self) -> float:
        """The posterior draws' part of the variance of ``log_z``."""
        variance = variance_of_mean(_relative(self.draw_terms), self.ratios.ensemble)
        return float(variance * self.ratios.fold_inflation)

    @cached_property
    def point_variance(self) -> float:
        """The proposal points' part of the variance of ``log_z``."""
        terms, n_folds = _relative(self.point_terms), self.ratios.n_folds
        by_fold = [
            variance_of_sobol_mean(*(x[fold::n_folds].ravel() for x in (terms, self.typical_terms)))
            for fold in range(n_folds)
        ]
        return sum(by_fold) / n_folds**2

    @property
    def missed_share(self) -> float:
        """The share of the density that the proposal misses at its worst draw or point."""
        highest = max(self.ratios.at_draws.max(), self.ratios.at_points.max(), self.log_z)
        return float(-np.expm1(self.log_z - highest))

    @cached_property
    def tail_variance(self) -> float:
        """Allow for mass beyond the farthest draw, which no spread among the samples shows.

        The proposal is taken to miss as large a share there as at its worst point so far. The
        region holds one sample's mass if the fit extends well, and one effective draw's if it does
        not. The power that passes between the two was set by simulation.
        """
        ratios = self.ratios
        missed, count = self.missed_share, ratios.at_draws.size + ratios.at_points.size
        return float((missed / count + missed**4 / (ratios.effective_draws or count)) ** 2)

    @property
    def mcse(self) -> float:
        rounding = 8 * np.spacing(abs(self.log_z) + 1)
        variance = self.draw_variance + self.point_variance + self.tail_variance
        return float(np.sqrt(variance + rounding**2))

    @property
    def overlap(self) -> float:
        """2 ∫ p q / (p + q) for the normalised p: one if the two agree, zero if they never meet."""
        return float(min(1, 2 * expit(self.ratios.at_points - self.log_z).mean()))

    @property
    def shared_points(self) -> float:
        """How many draws or points carry the estimate, on the side that has fewer."""
        carried = min(weighted_size(self.draw_terms), weighted_size(self.point_terms))
        return min(carried, self.overlap * (self.draw_terms.size + self.point_terms.size))


def _relative(terms: Array) -> Array:
    return terms / max(terms.mean(), np.finfo(float).tiny)


def find_root(at_draws: Array, at_points: Array, log_odds: float) -> float:
    """Solve for log Z. The balance falls steadily in log Z, so a bracket always holds a root."""
    # Centring keeps the solver's precision when the density is shifted far from one.
    centre = float(np.median(at_draws))
    draws = np.clip(at_draws.ravel() - centre, -1e12, 1e12) + log_odds
    points = np.clip(at_points.ravel() - centre, -1e12, 1e12) + log_odds

    def balance(offset: float) -> float:
        return _log_mean_expit(points - offset) - log_odds - _log_mean_expit(offset - draws)

    low, high = -1.0, 1.0
    while balance(low) < 0:
        low *= 8
    while balance(high) > 0:
        high *= 8
    return centre + brentq(balance, low, high, xtol=1e-13, maxiter=500)


def _log_mean_expit(logits: Array) -> float:
    shift = min(logits.max(), 0.0)
    # Factoring out the largest term avoids underflow when every logit is far below zero.
    return shift + np.log(np.mean(1 / (np.exp(np.minimum(shift - logits, 700)) + np.exp(shift))))


def solve(ratios: LogRatios) -> Solution:
    """Solve the equation with the odds that suit the measured worth of draws and points."""

    def solve_at(log_odds: float) -> Solution:
        return Solution(ratios, log_odds, find_root(ratios.at_draws, ratios.at_points, log_odds))

    n_points = ratios.at_points.size
    first = solve_at(np.log(ratios.at_draws.size / n_points))
    draw_worth = (
        effective_size(_relative(first.draw_terms), ratios.ensemble) / ratios.fold_inflation
    )
    random_variance = first.typical_terms.var() / n_points
    gain = np.clip(random_variance / (first.point_variance + 1e-300), 1, _MOST_SOBOL_GAIN)
    return solve_at(float(np.log(draw_worth / (gain * n_points))))

"""Posterior draws cut into folds, and the proposal points that they are compared with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from arviz_evidence.arrays import Array, BatchFunction
from arviz_evidence.checks.features import Features
from arviz_evidence.estimators.budget import N_FOLDS
from arviz_evidence.estimators.equation import LogRatios
from arviz_evidence.proposals.base import Proposal, Training
from arviz_evidence.proposals.sobol import SobolSets
from arviz_evidence.proposals.triangular.tails import scouting_share

_VALUES_PER_ROUND = 2_000_000


@dataclass(frozen=True)
class Draws:
    """The posterior draws in use, (chain, draw, parameter), with the log density at each."""

    points: Array
    values: Array
    gradients: Array | None = None

    def select(self, which: Array | slice) -> Training:
        """Return some of each chain's draws as rows."""
        size = self.points.shape[-1]
        gradients = None if self.gradients is None else self.gradients[:, which].reshape(-1, size)
        return Training(
            self.points[:, which].reshape(-1, size), self.values[:, which].ravel(), gradients
        )

    def log_density_of(self, proposal: Proposal, block: slice = slice(None)) -> Array:
        """Return log q over a block of every chain, as (chain, draw)."""
        points = self.points[:, block]
        return proposal.log_density(points.reshape(-1, points.shape[-1])).reshape(points.shape[:2])

    def log_ratio(self, proposal: Proposal, block: slice) -> Array:
        """Return log p − log q in the same way."""
        return self.values[:, block] - self.log_density_of(proposal, block)


class Fold(NamedTuple):
    """A block of time, and a proposal that was fitted to the draws outside it."""

    held_out: slice
    proposal: Proposal


def fit_fold(draws: Draws, index: int, fit: Callable[[Training], Proposal]) -> Fold:
    """Fit a proposal without the ``index``-th of `N_FOLDS` contiguous blocks of each chain."""
    length = draws.values.shape[1]
    start, stop = index * length // N_FOLDS, (index + 1) * length // N_FOLDS
    return Fold(slice(start, stop), fit(draws.select(np.r_[:start, stop:length])))


class BridgeSample:
    """Log ratios at held-out draws, and at a number of proposal points that can grow."""

    def __init__(
        self,
        draws: Draws,
        folds: Sequence[Fold],
        log_density: BatchFunction,
        sobols: Sequence[SobolSets],
        features: Features,
        ensemble: bool,
        effective_draws: float,
    ) -> None:
        self.folds = folds
        self.held_out = slice(folds[0].held_out.start, folds[-1].held_out.stop)
        #: The features of the first sets of points, (point, feature) for each set.
        self.point_features: list[Array] = []
        self._draws, self._log_density, self._sobols = draws, log_density, sobols
        self._set_size = sobols[0].set_size
        self._features, self._ensemble = features, ensemble
        self._at_draws = np.hstack([draws.log_ratio(f.proposal, f.held_out) for f in folds])
        self._effective_draws = effective_draws
        self._at_points: list[Array] = []

    @property
    def ratios(self) -> LogRatios:
        at_points = np.concatenate(self._at_points)
        return LogRatios(
            self._at_draws,
            at_points,
            len(self.folds),
            self._fold_inflation,
            self._ensemble,
            self._effective_draws,
            scouting_share(self.folds[-1].proposal),
        )

    def extend(self, n_sets: int) -> None:
        """Evaluate more sets of points, the same number for each fold."""
        per_fold = n_sets // len(self.folds)
        is_first = not self._at_points
        values_per_set = self._set_size * self._draws.points.shape[-1] * len(self.folds)
        step = max(1, _VALUES_PER_ROUND // values_per_set)
        for done in range(0, per_fold, step):
            self._add_sets(min(step, per_fold - done), keep_features=is_first)

    def _add_sets(self, per_fold: int, keep_features: bool) -> None:
        shape = (per_fold, self._set_size)
        drawn, log_q = [], []
        with np.errstate(all="ignore"):
            for fold, sobol in zip(self.folds, self._sobols, strict=True):
                rows = fold.proposal.draw(sobol.draw(per_fold))
                drawn.append(rows.reshape(*shape, -1))
                log_q.append(fold.proposal.log_density(rows).reshape(shape))
            points = np.stack(drawn, axis=1).reshape(-1, drawn[0].shape[-1])
            values = self._log_density(points)
            ratios = (values - np.stack(log_q, axis=1).ravel()).reshape(-1, shape[1])
            self._at_points.append(np.where(np.isfinite(ratios), ratios, -np.inf))
            if keep_features:
                self.point_features.extend(
                    self._features(points, values).reshape(*ratios.shape, -1)
                )

    @cached_property
    def _fold_inflation(self) -> float:
        """Folds fitted to each other count the variance due to their fitting noise twice."""
        if len(self.folds) == 1:
            return 1.0
        first, second = self.folds[:2]
        rest = slice(second.held_out.stop, None)
        change = self._draws.log_ratio(first.proposal, rest)
        change -= self._draws.log_ratio(second.proposal, rest)
        # Two fits differ by one fold each, which is 2 / (folds − 1) of one fit's noise.
        noise = change.var() * (len(self.folds) - 1) / 2
        return 1 + float(min(1, noise / (self._at_draws.var() + 1e-300)))

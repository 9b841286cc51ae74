"""Adding to a conditional the terms that its fit most needs, by score tests."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.triangular.atoms import PER_LEADER, Atoms
from arviz_evidence.proposals.triangular.conditional import Conditional, Term, regressors
from arviz_evidence.proposals.triangular.noise import (
    GAIN,
    LOG_SCALE,
    MEAN,
    N_ROLES,
    SKEW,
    TAIL,
    Noise,
)

# The χ² that a term needs: much if it is the best of hundreds, little if it was expected.
THRESHOLD, THRESHOLD_IF_EXPECTED = 10.0, 2.5
SHORTLIST, MOST_STEMS = 12, 16
_RIDGE = 1 + 1e-4 * np.eye(N_ROLES)


class Pull(NamedTuple):
    """A fit's derivative by each role at each point, and its curvature in the roles per point."""

    slope: Array
    curvature: Array


class Quadratic(NamedTuple):
    """A conditional, its regressors, and the fit's gradient and curvature in its coefficients."""

    conditional: Conditional
    regressors: Array
    gradient: Array
    curvature: Array

    def restricted(self, conditional: Conditional, kept: Array) -> "Quadratic":
        """Keep only the terms of ``conditional``, which lie at ``kept``."""
        curvature = self.curvature[kept][:, kept]
        return Quadratic(conditional, self.regressors[kept], self.gradient[kept], curvature)


def information(sensitivities: Array) -> Array:
    """Return the mean outer product of (role, point) derivatives."""
    # With so few rows, a matrix product takes four times as long.
    return np.vecdot(sensitivities[:, None], sensitivities).astype(float) / sensitivities.shape[1]


def whitener(matrix: Array) -> Array:
    """Return the inverse of a small matrix's Cholesky factor, without NumPy's overhead."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return lapack.dtrtri(factor, lower=True)[0]


def expand(conditional: Conditional, table: Array, noise: Noise, pull: Pull) -> Quadratic:
    """Expand the fit to second order, taking the noise as independent of the regressors."""
    effects = conditional.effects
    rows = regressors(conditional.indices, table, noise)
    gradient = np.vecdot(rows, pull.slope[effects])
    gradient = gradient - conditional.prior_precision * conditional.coefficients
    curvature = (rows @ rows.T) * pull.curvature[effects][:, effects]
    diagonal = np.einsum("ii->i", curvature)
    # Single precision cannot resolve directions that are flatter than this share.
    diagonal += 2e-5 * diagonal + conditional.prior_precision
    return Quadratic(conditional, rows, gradient, curvature)


class Grower:
    """Chooses terms. One that many coordinates have taken is expected of the others too."""

    def __init__(self, atoms: Atoms, table: Array, correlation_time: float = 1) -> None:
        self._atoms, self._table, self._time = atoms, table, correlation_time
        self._taken: Counter[Term] = Counter()
        self._common: Counter[Term] = Counter()

    def grow(self, conditional: Conditional, noise: Noise, pull: Pull) -> Quadratic:
        """Return the expansion of the fit, after adding each term that passes its test."""
        present = set(conditional.terms)
        expected = [term for term in self._expected(conditional) if term not in present]
        present.update(expected)
        promising = [
            term for term in self._promising(conditional, noise, pull) if term not in present
        ]
        candidates = expected + promising[:SHORTLIST]
        if not candidates:
            return expand(conditional, self._table, noise, pull)
        full = expand(conditional.with_terms(candidates), self._table, noise, pull)

        thresholds = np.full(len(candidates), THRESHOLD)
        thresholds[: len(expected)] = THRESHOLD_IF_EXPECTED
        count = len(conditional)
        # A gradient that a few far points make is no evidence of a term.
        pointwise = full.regressors[count:] * pull.slope[full.conditional.effects[count:]]
        unevenness = np.vecdot(pointwise, pointwise) / full.curvature.diagonal()[count:]
        thresholds *= np.maximum(1, unevenness) ** 0.8
        chosen = _select_forward(full, count, self._time * thresholds, self._table.shape[1])
        added = [candidates[index] for index in chosen]
        self._note(added)
        kept = np.array([*range(count), *(count + index for index in chosen)])
        return full.restricted(conditional.with_terms(added), kept)

    def _note(self, added: list[Term]) -> None:
        self._taken.update(added)
        for term in added:
            if self._taken[term] >= max(4, self._atoms.size // 12):
                self._common[term] = self._taken[term]

    def _expected(self, conditional: Conditional) -> list[Term]:
        ranked = self._common.most_common()[: 2 * SHORTLIST]
        common = [term for term, _ in ranked if term[1] < conditional.own_atom]
        return list(dict.fromkeys([*((role, 0, 0) for role in range(2, N_ROLES)), *common]))

    def _promising(self, conditional: Conditional, noise: Noise, pull: Pull) -> list[Term]:
        """Rank, roughly, each *stem* (a role and at most one atom) times each leader's atom."""
        table, end = self._table, conditional.own_atom
        leaders_end = min(end, self._atoms.first(self._atoms.n_leaders))
        whiten = whitener(pull.curvature * _RIDGE)
        slope = whiten[[*range(N_ROLES), MEAN]].astype(table.dtype) @ pull.slope
        for moves_mean in (MEAN, GAIN):
            unit = noise.unit(moves_mean)
            slope[moves_mean] *= unit * (unit @ unit / len(unit) + 1e-3) ** -0.5

        by_size = (-np.abs(conditional.coefficients)).argsort()[:MOST_STEMS].tolist()
        stems = [
            *((role, 0) for role in (MEAN, LOG_SCALE, SKEW, TAIL, GAIN)),
            *(
                (role, first)
                for role, first, second in (conditional.terms[index] for index in by_size)
                if role <= LOG_SCALE and first and not second
            ),
            *(
                (MEAN, atom)
                for atom in range(1, min(leaders_end, MOST_STEMS * PER_LEADER), PER_LEADER)
            ),
        ]
        stems = list(dict.fromkeys(stems))
        role, atom = np.array(stems).T
        products = (slope[role] * table[atom]) @ table[1:leaders_end].T
        scores = np.abs(np.concatenate([products.ravel(), table[leaders_end:end] @ slope[MEAN]]))

        terms = []
        for index in (-scores).argsort()[: 2 * SHORTLIST].tolist():
            if index >= products.size:
                terms.append((MEAN, leaders_end + index - products.size, 0))
            else:
                stem, other = divmod(index, leaders_end - 1)
                pair = stems[stem][1], other + 1
                terms.append((stems[stem][0], max(pair), min(pair)))
        return list(dict.fromkeys(terms))


def _select_forward(full: Quadratic, count: int, thresholds: Array, n_points: int) -> list[int]:
    """Take candidates one at a time, each judged after the terms that are already in."""
    cross = full.curvature[:count, count:]
    projection = np.linalg.solve(full.curvature[:count, :count], cross)
    gradient = full.gradient[count:] - full.gradient[:count] @ projection
    curvature = full.curvature[count:, count:] - cross.T @ projection
    floor = 1e-3 * full.curvature.diagonal()[count:]

    gains = gradient**2 / np.maximum(curvature.diagonal(), floor)
    if (largest := gains.max()) > 0.1 * n_points:
        # A large unfitted effect makes many others look real: a misplaced mean looks like a
        # scale or a shape, and a wrong scale like a shape.
        effects = full.conditional.effects[count:]
        if (earliest := effects[gains > largest / 5].min()) <= LOG_SCALE:
            thresholds = np.where(effects > earliest, np.inf, thresholds)
    thresholds = np.maximum(thresholds, largest / 10 - 20)

    chosen: list[int] = []
    while (passing := np.where(gains > thresholds, gains, 0)).any():
        chosen.append(best := int(passing.argmax()))
        thresholds[best] = np.inf
        share = curvature[best] / max(curvature[best, best], floor[best])
        gradient = gradient - share * gradient[best]
        curvature = curvature - share[:, None] * curvature[best]
        gains = gradient**2 / np.maximum(curvature.diagonal(), floor)
    return chosen

"""Linear maps from which the fit of a triangular map sets out."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.base import Training, standardise
from arviz_evidence.proposals.normal import fit_normal, match_moments
from arviz_evidence.proposals.triangular.atoms import Atoms
from arviz_evidence.proposals.triangular.conditional import Conditional
from arviz_evidence.proposals.triangular.density import Axes, TriangularMap, noise_log_density
from arviz_evidence.proposals.triangular.ordering import ALL_LEAD_UP_TO, choose_order, count_leaders

# Single precision cannot fit a coordinate that its parents fix more tightly than this.
_LEAST_RESIDUAL = 0.02
# Whitening hides which slopes a hub changes, but makes many slopes cheaper to fit.
_MOST_DENSE_UNWHITENED = 50
# Terms times draws, which sets the memory of a refit.
_MOST_DENSE_ENTRIES = 60_000_000
# A narrow direction has less than this share of the variance that chance would leave it.
_NARROW = 0.12


class Arranged(NamedTuple):
    """Standardised draws times ``matrix.T``, which puts the hubs first, and what they are worth."""

    standard: Array
    centre: Array
    scale: Array
    matrix: Array
    n_hubs: int
    effective: float

    def with_hubs(self, hubs: list[int]) -> "Arranged":
        """Move some coordinates, counted from the first that is no hub, to the front."""
        moved = self.n_hubs + np.array(hubs)
        order = np.r_[moved, np.delete(np.arange(len(self.matrix)), moved)]
        return self._replace(
            standard=self.standard[:, order],
            matrix=self.matrix[order],
            n_hubs=self.n_hubs + len(hubs),
        )


def arrange(points: Array, effective: float, turn: Array | None = None) -> Arranged:
    """Put the coordinates in a good order, along the axes or the rows of ``turn``."""
    standard, centre, scale = standardise(points)
    if turn is not None:
        standard = standard @ turn.T
    order, n_hubs = choose_order(standard, effective)
    matrix = (np.eye(len(order)) if turn is None else turn)[order]
    return Arranged(standard[:, order], centre, scale, matrix, n_hubs, effective)


def linear_start(training: Training, arranged: Arranged) -> TriangularMap:
    """Return a normal density as a map."""
    standard, centre, scale, matrix, n_hubs, effective = arranged
    points, n_leaders = training.points, count_leaders(len(matrix), n_hubs)
    factor = match_moments(standard).factor
    parents, dense = _linear_parents(factor, effective, len(points))
    if dense and len(matrix) > _MOST_DENSE_UNWHITENED:
        gradients = training.gradients
        if gradients is not None:
            gradients = (gradients * scale) @ np.linalg.inv(matrix)
        factor = fit_normal(Training(standard, training.values, gradients)).factor
        return _whitened(Axes.of(centre, scale, np.linalg.solve(factor, matrix)), points, n_leaders)

    covariance, rows = factor @ factor.T, np.eye(len(matrix))
    for index, chosen in enumerate(parents):
        slopes, sd = _regress(covariance, index, chosen)
        if sd < _LEAST_RESIDUAL:
            rows[index, chosen] = -slopes
            rows[index] /= sd
    return _regressed(Axes.of(centre, scale, rows @ matrix), points, n_leaders, parents)


def principal_start(training: Training, arranged: Arranged) -> TriangularMap | None:
    """Return a map along the hubs and then the principal axes of what they leave unexplained.

    In a non-centred model, a hub squeezes the few directions that the data inform. Returns None
    if there is no hub, or no direction is much narrower than the others.
    """
    standard, centre, scale, matrix, n_hubs, effective = arranged
    count, size = standard.shape
    if not 0 < n_hubs < size - 1:
        return None
    narrowest_by_chance = max(0, 1 - np.sqrt(size / effective)) ** 2
    if np.linalg.eigvalsh(standard.T @ standard / count)[0] > _NARROW * narrowest_by_chance:
        return None
    hubs, rest = standard[:, :n_hubs].T, standard[:, n_hubs:]
    curves = Atoms.fit(hubs, n_hubs).table(hubs).T
    unexplained = standardise(rest - curves @ np.linalg.lstsq(curves, rest)[0])
    turn = np.linalg.eigh(unexplained[0].T @ unexplained[0])[1].T / unexplained[2]
    matrix = matrix.copy()
    matrix[n_hubs:] = turn @ matrix[n_hubs:] / (rest @ turn.T).std(axis=0)[:, None]
    parents = [np.arange(min(index, n_hubs)) for index in range(size)]
    axes = Axes.of(centre, scale, matrix)
    return _regressed(axes, training.points, count_leaders(size, n_hubs), parents)


def _regressed(axes: Axes, points: Array, n_leaders: int, parents: list[Array]) -> TriangularMap:
    """Return the map in which each coordinate is normal, and linear in its parents."""
    coordinates = axes.coordinates(points)
    atoms, covariance = Atoms.fit(coordinates, n_leaders), coordinates @ coordinates.T / len(points)
    conditionals = []
    for index, chosen in enumerate(parents):
        slopes, sd = _regress(covariance, index, chosen)
        parent_atoms = [atoms.first(parent) for parent in chosen.tolist()]
        conditionals.append(
            Conditional.linear(atoms.first(index), parent_atoms, slopes, np.log(sd))
        )
    return TriangularMap(axes, atoms, conditionals)


def _linear_parents(factor: Array, effective: float, count: int) -> tuple[list[Array], bool]:
    """Return the earlier coordinates that each depends on, and whether that is all of them."""
    size = len(factor)
    squares = np.linalg.inv(factor) ** 2
    below = np.tri(size, k=-1, dtype=bool)
    variance = np.where(below, np.cumsum(squares, axis=0) - squares, np.inf)
    freedom = effective * np.maximum(1 - np.arange(size) / count, 0.01)
    chi_square = squares / variance * freedom[:, None]
    # Many small slopes, each too weak to find, show as a mean χ² well above one.
    dense = size > ALL_LEAD_UP_TO and np.minimum(chi_square[below], 9).mean() > 1.5
    return [
        np.flatnonzero(row) for row in (below if dense else chi_square > 2 * np.log(size) + 8)
    ], dense


def _regress(covariance: Array, index: int, parents: Array) -> tuple[Array, float]:
    gram = covariance[np.ix_(parents, parents)] + 1e-14 * np.eye(len(parents))
    slopes = np.linalg.solve(gram, covariance[parents, index])
    return slopes, np.sqrt(
        max(covariance[index, index] - slopes @ covariance[parents, index], 1e-14)
    )


def _whitened(axes: Axes, points: Array, n_leaders: int, freedom: float = np.inf) -> TriangularMap:
    """Return standard noise on these axes, with every linear term if the draws can fix them."""
    atoms = Atoms.fit(axes.coordinates(points), n_leaders)
    affordable = atoms.size**2 / 2 < min(3 * len(points), _MOST_DENSE_ENTRIES / len(points))
    conditionals = []
    for index in range(atoms.size):
        parents = [atoms.first(parent) for parent in range(index * affordable)]
        conditionals.append(
            Conditional.linear(atoms.first(index), parents, np.zeros(len(parents)), 0)
        )
    return TriangularMap(axes, atoms, conditionals, freedom)


def student_start(training: Training) -> TriangularMap | None:
    """Return a multivariate t as a map, or None if the draws' radii vary as a normal's do."""
    points = training.points
    count, size = points.shape
    if count < 10 * size:
        return None
    normal = match_moments(points)
    radius = np.square(normal.whiten(points)).sum(axis=1)
    if radius.var() < 1.5 * 2 * size:
        return None
    for _ in range(6):
        freedom = _likeliest_freedom(radius, size)
        normal = match_moments(points, weights=(freedom + size) / (freedom + radius))
        radius = np.square(normal.whiten(points)).sum(axis=1)
    scale = np.linalg.norm(normal.factor, axis=1)
    axes = Axes.of(normal.mean, scale, np.linalg.inv(normal.factor / scale[:, None]))
    return _whitened(axes, points, min(size, ALL_LEAD_UP_TO), _likeliest_freedom(radius, size))


def _likeliest_freedom(squared_radius: Array, size: int) -> float:
    def loss(log_freedom: float) -> float:
        return -noise_log_density(squared_radius, size, np.exp(log_freedom)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-1, 6), options={"xatol": 0.03}).x))

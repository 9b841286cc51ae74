"""The triangular map as a proposal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, gammaln, ndtri

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.triangular.atoms import Atoms
from arviz_evidence.proposals.triangular.conditional import Conditional

# Enough to keep NumPy's overhead low, and few enough for the table of atoms to stay small.
_POINTS_PER_BLOCK = 4096


@dataclass(frozen=True)
class Axes:
    """Linear coordinates: ``forward @ (point − centre)``, which ``backward`` undoes."""

    centre: Array
    forward: Array
    backward: Array
    log_volume: float

    @classmethod
    def of(cls, centre: Array, scale: Array, matrix: Array) -> "Axes":
        """Standardise, then apply ``matrix``."""
        log_volume = np.log(scale).sum() - np.linalg.slogdet(matrix)[1]
        return cls(centre, matrix / scale, np.linalg.inv(matrix) * scale[:, None], log_volume)

    def coordinates(self, points: Array) -> Array:
        """Map rows to (coordinate, point)."""
        return self.forward @ (points - self.centre).T


def noise_log_density(squared_radius: Array, size: int, freedom: float) -> Array:
    """Return the log density of a standard multivariate t, which is normal at infinite freedom."""
    if np.isinf(freedom):
        return -0.5 * (squared_radius + size * np.log(2 * np.pi))
    constant = gammaln((freedom + size) / 2) - gammaln(freedom / 2)
    constant -= size / 2 * np.log(freedom * np.pi)
    return constant - (freedom + size) / 2 * np.log1p(squared_radius / freedom)


@dataclass(frozen=True)
class TriangularMap:
    """The density of points whose conditionals map them to normal or multivariate t noise."""

    axes: Axes
    atoms: Atoms
    conditionals: list[Conditional]
    freedom: float = np.inf

    def log_density(self, points: Array) -> Array:
        blocks = np.array_split(points, 1 + len(points) // (_POINTS_PER_BLOCK + 1))
        tables = (self.atoms.table(self.axes.coordinates(block)) for block in blocks)
        with np.errstate(all="ignore"):
            values = np.concatenate([self.log_density_of_table(table) for table in tables])
        # The noise overflows only where the density is zero to rounding.
        return np.where(np.isnan(values), -np.inf, values)

    def log_density_of_table(self, table: Array) -> Array:
        squared_radius, log_slope = np.zeros((2, table.shape[1]))
        for conditional in self.conditionals:
            noise = conditional.to_noise(table)
            squared_radius += noise.value**2
            log_slope += noise.log_slope
        base = noise_log_density(squared_radius, self.atoms.size, self.freedom)
        return base + log_slope - self.axes.log_volume

    def draw(self, uniforms: Array) -> Array:
        size = self.atoms.size
        noise = ndtri(uniforms[:, :size].T, order="C")
        if np.isfinite(self.freedom):
            half = self.freedom / 2
            noise *= np.sqrt(half / gammaincinv(half, uniforms[:, size]))
        return self.from_noise(noise)

    def from_noise(self, coordinates: Array) -> Array:
        """Map (coordinate, point) noise to rows, overwriting it on the way."""
        table = np.ones((self.atoms.first(len(coordinates)), coordinates.shape[1]))
        for index, conditional in enumerate(self.conditionals):
            coordinates[index] = conditional.from_noise(coordinates[index], table)
            rows = self.atoms.of(index, coordinates[index])
            table[conditional.own_atom : conditional.own_atom + len(rows)] = rows
        return self.axes.centre + coordinates.T @ self.axes.backward.T

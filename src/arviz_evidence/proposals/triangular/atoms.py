"""The functions of single coordinates from which every regression in the map is built.

Atom 0 is the constant. Each of the first coordinates, the *leaders*, then has its value and
several smooth curves of it; each other coordinate has its value alone. So the atoms that a
coordinate may depend on are always the first rows of the table.
"""

from dataclasses import dataclass
from itertools import accumulate
from operator import mul

import numpy as np

from arviz_evidence.arrays import Array

# Curves are powers of a squashed value, so that they level off beyond the draws.
_SQUASH = 2.5
_CURVES = 4
PER_LEADER = 1 + _CURVES


def _raw(values: Array) -> Array:
    squashed = values / np.sqrt(_SQUASH**2 + values * values)
    return np.array(list(accumulate([squashed] * _CURVES, mul, initial=np.ones_like(values))))


@dataclass(frozen=True)
class Atoms:
    """``mixers[k]`` makes leader k's curves uncorrelated over the draws, with unit variance."""

    size: int
    mixers: list[Array]

    @classmethod
    def fit(cls, coordinates: Array, n_leaders: int) -> "Atoms":
        mixers = []
        for values in coordinates[:n_leaders]:
            raw = _raw(values.astype(float))
            gram = raw @ raw.T / len(values) + 1e-9 * np.eye(len(raw))
            mixers.append(np.linalg.inv(np.linalg.cholesky(gram))[1:])
        return cls(len(coordinates), mixers)

    @property
    def n_leaders(self) -> int:
        return len(self.mixers)

    def first(self, coordinate: int) -> int:
        """Return the row of a coordinate's own value, which is the count of the atoms before it."""
        return 1 + coordinate + _CURVES * min(coordinate, self.n_leaders)

    def owner(self, atom: int) -> int:
        """Return the coordinate that an atom other than the constant is a function of."""
        return max((atom - 1) // PER_LEADER, atom - 1 - _CURVES * self.n_leaders)

    def of(self, coordinate: int, values: Array) -> Array:
        """Return one coordinate's rows of the table."""
        if coordinate >= self.n_leaders:
            return values[None]
        return np.vstack([values, self.mixers[coordinate] @ _raw(values)], dtype=values.dtype)

    def table(self, coordinates: Array) -> Array:
        """Return every atom at (coordinate, point) values."""
        leaders = [self.of(index, coordinates[index]) for index in range(self.n_leaders)]
        return np.vstack([np.ones_like(coordinates[0]), *leaders, coordinates[self.n_leaders :]])

    def slopes(self, coordinates: Array) -> Array:
        """Return the derivative of each of the leaders' atoms by its own coordinate."""
        leaders, step = coordinates[: self.n_leaders].astype(float), 1e-4
        return (self.table(leaders + step) - self.table(leaders - step)) / (2 * step)

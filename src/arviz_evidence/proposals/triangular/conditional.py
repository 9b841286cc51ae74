"""The density of one coordinate given the earlier ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.triangular.noise import GAIN, LOG_SCALE, MEAN, SKEW, Noise, from_noise

#: A role and two atoms, the later first. The product of the atoms is one regressor of the role.
Term = tuple[int, int, int]

# By role: mean, log scale, skew, tail, three finer shapes, and gain.
_PRIOR_PRECISION = np.array([10, 3, 1, 0.3, 0.1, 0.1, 0.1, 0.5]) ** -2.0
_EFFECTS = np.array([*range(GAIN), MEAN])


@dataclass(frozen=True)
class Conditional:
    """Each role of the noise map is a sum of coefficients times terms.

    ``indices`` holds the terms' roles, first atoms and second atoms, as three rows.
    """

    own_atom: int
    indices: Array
    coefficients: Array
    heavy: bool = False

    @classmethod
    def linear(
        cls, own_atom: int, parents: list[int], slopes: Array, log_scale: float
    ) -> "Conditional":
        """Return a normal density whose mean is linear in the ``parents`` atoms."""
        terms = [(MEAN, 0, 0), (LOG_SCALE, 0, 0), *((MEAN, atom, 0) for atom in parents)]
        return cls(own_atom, np.array(terms).T, np.concatenate([[0, log_scale], slopes]))

    def __len__(self) -> int:
        return len(self.coefficients)

    def with_terms(self, terms: list[Term]) -> "Conditional":
        """Return the same density with more terms, whose coefficients are zero."""
        if not terms:
            return self
        coefficients = np.concatenate([self.coefficients, np.zeros(len(terms))])
        indices = np.concatenate([self.indices, np.array(terms).T], axis=1)
        return Conditional(self.own_atom, indices, coefficients, self.heavy)

    def moved(self, step: Array) -> "Conditional":
        return Conditional(self.own_atom, self.indices, self.coefficients + step, self.heavy)

    @cached_property
    def terms(self) -> list[Term]:
        return list(zip(*self.indices.tolist(), strict=True))

    @cached_property
    def effects(self) -> Array:
        """The row of the noise's sensitivities through which each term acts."""
        return _EFFECTS[self.indices[0]]

    @property
    def prior_precision(self) -> Array:
        """A weak pull of each coefficient toward zero, which keeps the shape tame."""
        return _PRIOR_PRECISION[self.indices[0]]

    def roles(self, table: Array) -> tuple[Array, Array | None]:
        """Return the mean and log scale at each point, and the shape roles if any is in use."""
        role, first, _ = self.indices
        weights = np.zeros((GAIN + 1, len(role)), table.dtype)
        weights[role, np.arange(len(role))] = self.coefficients
        rows, shaping = regressors(self.indices, table), self.effects >= SKEW
        placement = np.array([weights[which] @ rows for which in (MEAN, LOG_SCALE, GAIN)])
        if not shaping.any():
            return placement, None
        # A shape that is the same at every point needs computing at only one.
        return placement, weights[SKEW:GAIN] @ (rows if first[shaping].any() else rows[:, :1])

    def to_noise(self, table: Array, shift: Array | float = 0.0) -> Noise:
        return Noise(table[self.own_atom] + shift, *self.roles(table), self.heavy)

    def from_noise(self, noise: Array, table: Array) -> Array:
        return from_noise(noise, *self.roles(table), self.heavy)


def regressors(indices: Array, table: Array, noise: Noise | None = None) -> Array:
    """Return the terms at each point; given the noise, the mean's are in units of the scale."""
    role, first, second = indices
    rows = table[first]
    if (paired := second > 0).any():
        rows[paired] *= table[second[paired]]
    if noise is not None:
        rows[role == MEAN] *= noise.unit(MEAN)
        if (gains := role == GAIN).any():
            rows[gains] *= noise.unit(GAIN)
    return rows

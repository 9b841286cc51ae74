"""The variables of the parameters block."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from arviz_evidence.adapters.stan.tracing.symbols import Element, Value, container
from arviz_evidence.arrays import Array

ORDERED = ("Ordered", "PositiveOrdered")
SIMPLEXES = ("Simplex", "StochasticRow", "StochasticColumn")
SQUARE = ("CholeskyCorr", "Correlation", "Covariance", "CholeskyCov")
ELEMENTWISE = (
    *("Identity", "Lower", "Upper", "LowerUpper"),
    *("Offset", "Multiplier", "OffsetMultiplier"),
)

_RANGES = {
    **dict.fromkeys([*SIMPLEXES], (0.0, 1.0)),
    **dict.fromkeys(["UnitVector", "CholeskyCorr", "Correlation"], (-1.0, 1.0)),
    "PositiveOrdered": (0.0, math.inf),
}


def implied_range(constraint: str) -> tuple[float, float]:
    """Return the bounds that a constraint puts on each element."""
    return _RANGES.get(constraint, (-math.inf, math.inf))


@dataclass(frozen=True)
class Parameter:
    """A declared parameter.

    Attributes
    ----------
    constraint
        The name that stanc gives to its constraint.
    elements
        Its scalars, as an object array of its shape.
    inner_shape
        The shape of the vector or matrix of which it is an array.
    """

    name: str
    constraint: str
    elements: Array
    inner_shape: tuple[int, ...]

    @classmethod
    def declare(
        cls, name: str, constraint: str, inner: Any, shape: tuple[int, ...], *bounds: Value
    ) -> Self:
        """Make the elements of a parameter, given its bounds and the sized type of its items."""
        n_inner = 0 if inner == "SReal" else len(inner) - 2
        low, high = (np.broadcast_to(np.asarray(x, dtype=object), shape).copy() for x in bounds)
        if constraint in SQUARE:
            low[..., np.eye(shape[-2], shape[-1], dtype=bool)] = 0.0
        elements = [Element(name, *pair) for pair in zip(low.flat, high.flat, strict=True)]
        array = np.asarray(container(elements, shape), dtype=object)
        return cls(name, constraint, array, shape[len(shape) - n_inner :])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.elements.shape

    @property
    def blocks(self) -> list[tuple[Element, ...]]:
        """The groups of elements that the constraint ties together."""
        elements = self.elements
        if not elements.size or self.constraint in ELEMENTWISE:
            return [(element,) for element in elements.flat]
        if self.constraint == "StochasticColumn":
            elements = elements.swapaxes(-1, -2)
        size = elements.shape[-1] if self.constraint in SIMPLEXES else math.prod(self.inner_shape)
        return [tuple(block) for block in elements.reshape(-1, size)]

    @property
    def n_free(self) -> int:
        """The number of its unconstrained columns."""
        size = self.elements.size
        if not size:
            return 0
        if self.constraint in SIMPLEXES:
            return size - len(self.blocks)
        if self.constraint == "SumToZero":
            return len(self.blocks) * math.prod(n - 1 for n in self.inner_shape)
        if self.constraint in SQUARE:
            rows, columns = self.inner_shape
            n_fixed = columns if self.constraint in ("CholeskyCorr", "Correlation") else 0
            return len(self.blocks) * (rows * columns - math.comb(columns, 2) - n_fixed)
        return size

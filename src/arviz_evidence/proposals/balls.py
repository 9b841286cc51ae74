"""An equal mixture of uniform balls; a single one is an ellipsoid on the draws' scale."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, ndtri

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.normal import Normal

# A block of this many distances stays in the processor's cache.
_DISTANCES_PER_BLOCK = 100_000


def squared_distances(points: Array, centres: Array) -> Iterator[Array]:
    """Yield (point, centre) blocks. A matrix product beats a k-d tree but for a few dimensions."""
    left = np.column_stack([points, np.vecdot(points, points), np.ones(len(points))])
    right = np.vstack([-2 * centres.T, np.ones(len(centres)), np.vecdot(centres, centres)])
    for block in np.array_split(left, 1 + len(points) * len(centres) // _DISTANCES_PER_BLOCK):
        yield block @ right


@dataclass(frozen=True)
class Balls:
    """Balls of one radius about ``centres``, on the scale on which ``frame`` is standard."""

    frame: Normal
    centres: Array
    radius: float

    def log_density(self, points: Array) -> Array:
        count, size = self.centres.shape
        # A point in several balls has the density of them all.
        blocks = squared_distances(self.frame.whiten(points), self.centres)
        covering = np.concatenate([(x <= self.radius**2).sum(1, dtype=np.int32) for x in blocks])
        log_volume = size * np.log(np.sqrt(np.pi) * self.radius) - gammaln(size / 2 + 1)
        with np.errstate(divide="ignore"):
            return np.log(covering / count) - log_volume - self.frame.log_volume

    def draw(self, uniforms: Array) -> Array:
        count, size = self.centres.shape
        directions = ndtri(uniforms[:, :size])
        lengths = self.radius * uniforms[:, size] ** (1 / size) / np.linalg.norm(directions, axis=1)
        centres = self.centres[(uniforms[:, size + 1] * count).astype(int)]
        return self.frame.colour(centres + lengths[:, None] * directions)

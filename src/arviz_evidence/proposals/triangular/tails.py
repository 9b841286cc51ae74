"""Sending a few points beyond the farthest draw, where a leading coordinate's tail is long.

The log of a scale that may be zero has an exponential tail, which chains enter rarely. Half a
percent of the mass can lie past the last draw, where the map's normal tail would never look.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.base import Proposal
from arviz_evidence.proposals.triangular.density import TriangularMap
from arviz_evidence.proposals.triangular.noise import Noise

# A power of two, so that every set of Sobol points gives each tail the same number.
_SHARE = 1 / 128
# The mean distance of these points from the farthest draw, on the scale of the noise.
_REACH = 1.2
# A tail is long if the draws go this many times as far from their median as on the other side.
_LEAST_STRETCH = 1.8
# A normal tail ends about two interquartile ranges from the median.
_LIGHT_TAIL = 2.5
_MOST_TAILS = 2


@dataclass(frozen=True)
class LongTailed:
    """A map in which some coordinates' noise is exponential beyond a signed edge."""

    fitted: TriangularMap
    edges: Mapping[int, float]

    def log_density(self, points: Array) -> Array:
        values, noises = self.fitted.log_density(points), _leading_noise(self.fitted, points)
        for index, edge in self.edges.items():
            noise = noises[index].value
            beyond = np.sign(edge) * (noise - edge) / _REACH
            in_tail = 0.5 * (noise**2 + np.log(2 * np.pi)) - beyond + np.log(_SHARE / _REACH)
            values += np.where(beyond > 0, in_tail, np.log((1 - _SHARE) / ndtr(abs(edge))))
        return values

    def draw(self, uniforms: Array) -> Array:
        noise = ndtri(uniforms[:, : self.fitted.atoms.size].T, order="C")
        for index, edge in self.edges.items():
            level = uniforms[:, index]
            far = level < _SHARE
            outward = np.empty(len(level))
            outward[far] = abs(edge) - _REACH * np.log(level[far] / _SHARE)
            outward[~far] = ndtri(ndtr(abs(edge)) * (1 - level[~far]) / (1 - _SHARE))
            noise[index] = np.sign(edge) * outward
        return self.fitted.from_noise(noise)


def lengthen_tails(proposal: Proposal, draws: Array) -> Proposal:
    """Return the proposal, with more reach wherever the draws show a long tail."""
    if not isinstance(proposal, TriangularMap) or np.isfinite(proposal.freedom):
        return proposal
    edges = {}
    for index, noise in enumerate(_leading_noise(proposal, draws)):
        ends = np.quantile(noise.residual, [0.003, 0.25, 0.5, 0.75, 0.997])
        below, above = np.diff(ends[::2])
        # Power laws on both sides differ by chance, and reach far enough as they are.
        has_light_side = min(below, above) < _LIGHT_TAIL * (ends[3] - ends[1])
        if has_light_side and max(below, above) > _LEAST_STRETCH * min(below, above):
            edges[index] = float(noise.value.min() if below > above else noise.value.max())
    return LongTailed(proposal, dict(list(edges.items())[:_MOST_TAILS])) if edges else proposal


def scouting_share(proposal: Proposal) -> float:
    """Return the share of a proposal's points that are sent beyond the draws."""
    return _SHARE * len(proposal.edges) if isinstance(proposal, LongTailed) else 0.0


def _leading_noise(fitted: TriangularMap, points: Array) -> list[Noise]:
    count = fitted.atoms.n_leaders
    table = fitted.atoms.table(fitted.axes.forward[:count] @ (points - fitted.axes.centre).T)
    return [conditional.to_noise(table) for conditional in fitted.conditionals[:count]]

"""One coordinate's map to standard normal noise: a shift, a scale and a smooth bend.

Each *role* is one parameter of the map, and may take another value at every point. The bend's
slope passes smoothly from level to level at fixed knots. It is nearly linear in its roles, so
Newton steps work, and straight beyond the knots, so no draw lands absurdly far out.
"""

import numpy as np
from scipy.special import eval_legendre

from arviz_evidence.arrays import Array

MEAN, LOG_SCALE, SKEW, TAIL = range(4)
N_ROLES = 7
#: Multiplies the mean, so it has no sensitivity of its own. One term of it lets a hub shrink all
#: of a coordinate's dependence on the others.
GAIN = N_ROLES

_KNOTS = np.array([-5, -2.6, -0.85, 0.85, 2.6, 5])[:, None]
_WIDTH = 0.75
_KNOT_FACTORS = np.exp(-_KNOTS / _WIDTH)
_HEAVY_BEYOND = 1.2
_STRAIGHT_BEYOND, _LARGEST_LOG_SCALE = 25, 25


def _ramps(value: Array) -> tuple[Array, Array]:
    """Return a smooth ramp from each knot and its slope, each as (knot, point)."""
    near = value.clip(-_STRAIGHT_BEYOND, _STRAIGHT_BEYOND)
    growth = np.exp(near / _WIDTH) * _KNOT_FACTORS.astype(value.dtype)
    total = 1 + growth
    ramps = np.log(total)
    ramps *= _WIDTH
    ramps += np.maximum(value - near, 0)
    growth /= total
    return ramps, growth


def _standardise() -> tuple[Array, Array]:
    """Return the ramps' means, and patterns of levels that leave normal noise's scale alone."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)
    ramp_means, step_means = (part @ weights / weights.sum() for part in _ramps(nodes))
    share = -np.diff([1, *step_means, 0])
    patterns = eval_legendre(np.arange(1, N_ROLES - 1), np.linspace(-1, 1, len(share))[:, None])
    return ramp_means[:, None], 2 * (patterns - share @ patterns)


_RAMP_MEANS, _PATTERNS = _standardise()


class _Bend:
    """The increasing map that the shape roles, as (role, point) or (role, 1), describe."""

    def __init__(self, shape: Array) -> None:
        self._patterns = _PATTERNS.astype(shape.dtype)
        linear = self._patterns @ shape
        self._root = np.sqrt(1 + linear * linear)
        self._levels = np.exp(np.arcsinh(linear))
        self._jumps = self._levels[1:] - self._levels[:-1]

    def _sum(self, by_knot: Array) -> Array:
        if self._jumps.shape[1] == 1:
            return self._jumps[:, 0] @ by_knot
        return np.einsum("kp,kp->p", self._jumps, by_knot)

    def __call__(self, value: Array) -> tuple[Array, Array]:
        """Return the output and its slope, and keep what `backward` needs."""
        self._input = value
        self._ramps, self._steps = _ramps(value)
        self._ramps -= _RAMP_MEANS.astype(value.dtype)
        self._slope = self._levels[0] + self._sum(self._steps)
        return self._levels[0] * value + self._sum(self._ramps), self._slope

    def backward(self, pull: Array) -> tuple[Array, Array]:
        """From the log density's derivative by the output, get those by the input and the roles."""
        flatness = 1 / self._slope
        by_jump = self._ramps * pull + self._steps * flatness
        by_level = np.empty((len(self._levels), len(pull)), pull.dtype)
        by_level[0] = self._input * pull + flatness
        by_level[1:] = by_jump
        by_level[:-1] -= by_jump
        by_level *= self._levels / self._root
        curving = self._sum(self._steps * (1 - self._steps)) / _WIDTH
        return pull * self._slope + curving * flatness, self._patterns.T @ by_level


def _mean(placement: Array) -> Array:
    return placement[MEAN] * (1 + placement[-1])


def _scale_role(roles: Array) -> Array:
    return roles[LOG_SCALE].clip(-_LARGEST_LOG_SCALE, _LARGEST_LOG_SCALE)


class Noise:
    """A coordinate's values mapped to noise, given (mean, log scale, gain) rows and any shape.

    If ``heavy``, an arcsinh draws in the power-law tails before the bend.
    """

    def __init__(
        self, values: Array, placement: Array, shape: Array | None, heavy: bool = False
    ) -> None:
        self.log_slope = -_scale_role(placement)
        self.inverse_scale = np.exp(self.log_slope)
        self.value = self.residual = (values - _mean(placement)) * self.inverse_scale
        self._placement = placement
        self._stretch = self._bend = None
        if heavy:
            self._stretch = np.hypot(1, self.residual / _HEAVY_BEYOND)
            self.value = _HEAVY_BEYOND * np.arcsinh(self.residual / _HEAVY_BEYOND)
            self.log_slope -= np.log(self._stretch)
        if shape is not None:
            self._bend = _Bend(shape)
            self.value, slope = self._bend(self.value)
            self.log_slope += np.log(slope)

    def unit(self, role: int) -> Array:
        """Return how many scales the mean moves for a unit change in `MEAN` or in `GAIN`."""
        return self.inverse_scale * (
            self._placement[MEAN] if role == GAIN else 1 + self._placement[-1]
        )

    def sensitivities(self, stiffness: Array | float = 1.0) -> Array:
        """Return the log density's derivative by each role, the mean's per unit of scale.

        ``stiffness`` is minus the noise density's log slope over the noise: one for a normal.
        """
        result = np.empty((N_ROLES, len(self.value)), self.value.dtype)
        bend = self._bend
        if bend is None:
            bend = _Bend(np.zeros_like(result[SKEW:, :1]))
            bend(self.value)
        pull, result[SKEW:] = bend.backward(-stiffness * self.value)
        if self._stretch is not None:
            pull = (pull - self.residual / _HEAVY_BEYOND**2 / self._stretch) / self._stretch
        result[MEAN] = -pull
        result[LOG_SCALE] = -pull * self.residual - 1
        return result


def from_noise(noise: Array, placement: Array, shape: Array | None, heavy: bool = False) -> Array:
    """Return the values that `Noise` maps to ``noise``."""
    residual = noise if shape is None else _unbend(noise, shape)
    if heavy:
        residual = _HEAVY_BEYOND * np.sinh(residual / _HEAVY_BEYOND)
    return _mean(placement) + np.exp(_scale_role(placement)) * residual


def _unbend(noise: Array, shape: Array) -> Array:
    """Invert the bend by Newton's method, bisecting whenever a step leaves the known bracket."""
    grid = np.sinh(np.linspace(-5, 5, 1001))
    result = np.interp(noise, _Bend(np.median(shape, axis=1, keepdims=True))(grid)[0], grid)
    open_rows, guess = np.arange(len(noise)), result.copy()
    low, high = np.full((2, len(noise)), [[-np.inf], [np.inf]])
    for _ in range(100):
        output, slope = _Bend(shape if shape.shape[1] == 1 else shape[:, open_rows])(guess)
        step = (noise[open_rows] - output) / slope
        low, high = np.where(step > 0, guess, low), np.where(step < 0, guess, high)
        guess = guess + step
        # The error after a Newton step is about the square of the step.
        unsettled = np.abs(step) > 1e-4 * (1 + np.abs(guess))
        outside = unsettled & ((guess <= low) | (guess >= high))
        guess[outside] = (low[outside] + high[outside]) / 2
        result[open_rows] = guess
        if not unsettled.any():
            break
        open_rows, guess, low, high = (part[unsettled] for part in (open_rows, guess, low, high))
    return result

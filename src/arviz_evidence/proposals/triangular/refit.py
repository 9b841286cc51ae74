"""Refitting the whole map so that log p − log q is as nearly constant as it can be.

The log density's values are exact, so they say far more than the positions of the draws do.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.base import GOOD_ENOUGH, Training, misfit, robust_weights
from arviz_evidence.proposals.triangular.density import TriangularMap, noise_log_density
from arviz_evidence.proposals.triangular.growth import Grower, Pull, expand, information, whitener

MOST_STEPS = 10
WORTHWHILE_GAIN, MOST_SLOW_STEPS = 0.9, 2
MOST_TERMS_PER_DRAW = 0.95
_DIRECT_SOLVE_UP_TO = 400


class Refit:
    """Damped Gauss-Newton steps that add terms. ``best`` has the least validation ``loss``."""

    def __init__(self, start: TriangularMap, training: Training, validation: Training) -> None:
        self._table, self._validation_table = (
            start.atoms.table(start.axes.coordinates(part.points).astype(np.float32))
            for part in (training, validation)
        )
        self._values, self._validation_values = training.values, validation.values
        self._grower = Grower(start.atoms, self._table)
        self._current = _Residuals(start, self._table, self._values)
        self._damping, self._steps, self._slow_steps = 1e-3, 0, 0
        self.best, self.loss = start, self._validate(start)

    @property
    def is_done(self) -> bool:
        """Whether the fit is close enough, has stopped gaining, or has had all of its steps."""
        is_close = self.loss < GOOD_ENOUGH * self.best.atoms.size
        return is_close or self._slow_steps >= MOST_SLOW_STEPS or self._steps >= MOST_STEPS

    def unexplained(self, first: int) -> tuple[Array, Array]:
        """Return the noise from coordinate ``first`` on, and log p − log q, at each draw."""
        values = self._current.values
        noises = [noise.value for noise in self._current.noises[first:]]
        return np.reshape(noises, (-1, len(values))), values

    def run(self, most_steps: int = MOST_STEPS) -> "Refit":
        """Go on for as long as the validation draws gain."""
        for _ in range(most_steps):
            if self.is_done:
                break
            self._steps += 1
            if not self._step():
                self._slow_steps = MOST_SLOW_STEPS
                break
            loss = self._validate(self._current.map)
            self._slow_steps += loss > WORTHWHILE_GAIN * self.loss
            if loss < self.loss:
                self.best, self.loss = self._current.map, loss
        return self

    def _validate(self, fitted: TriangularMap) -> float:
        return misfit(self._validation_values - fitted.log_density_of_table(self._validation_table))

    def _step(self) -> bool:
        linearised = _Linearised(self._current, self._table, self._grower)
        for _ in range(4):
            trial = _Residuals(linearised.step(self._damping), self._table, self._values)
            if trial.loss < self._current.loss:
                self._current, self._damping = trial, self._damping / 3
                return True
            del trial
            self._damping = max(10 * self._damping, 0.003)
        return False


class _Residuals:
    """A map, with its noise and its misfit at the training draws."""

    def __init__(self, fitted: TriangularMap, table: Array, values: Array) -> None:
        self.map = fitted
        self.noises = [conditional.to_noise(table) for conditional in fitted.conditionals]
        self.radius = sum((noise.value**2 for noise in self.noises), np.zeros(len(values)))
        self.base = noise_log_density(self.radius, fitted.atoms.size, fitted.freedom)
        self.values = values - sum((noise.log_slope for noise in self.noises), self.base)
        self.loss = misfit(self.values)


class _Linearised:
    """log q as a linear function of the coefficients and, last, the log degrees of freedom.

    Each conditional's coefficients are whitened by their Fisher information. Scores of different
    conditionals are uncorrelated, so the whole system is then close to the identity.
    """

    def __init__(self, at: _Residuals, table: Array, grower: Grower) -> None:
        current, radius = at.map, at.radius
        size, count, freedom = current.atoms.size, len(radius), current.freedom
        residual = at.values - np.median(at.values)
        self._variance = variance = at.loss + GOOD_ENOUGH
        weight = robust_weights(residual, variance)
        residual -= np.average(residual, weights=weight)

        stiffness = (1 - (radius - size) / (freedom + radius)).astype(np.float32)
        drive = (weight * residual / variance).astype(np.float32)
        has_room = sum(map(len, current.conditionals)) < MOST_TERMS_PER_DRAW * count
        conditionals, whiteners, blocks, curvatures = [], [], [], []
        for conditional in current.conditionals:
            # The noises are large, and are let go as they are used.
            noise = at.noises.pop(0)
            sensitivities = noise.sensitivities(stiffness)
            pull = Pull(sensitivities * drive, information(sensitivities) / variance)
            fit = (
                grower.grow(conditional, noise, pull)
                if has_room
                else expand(conditional, table, noise, pull)
            )
            conditionals.append(fit.conditional)
            curvatures.append(fit.curvature.diagonal() * variance)
            whiteners.append(whitener(fit.curvature * variance))
            scores = fit.regressors * sensitivities[fit.conditional.effects]
            blocks.append(whiteners[-1].astype(np.float32) @ scores)
        by_freedom = (noise_log_density(radius, size, freedom * 1.001) - at.base) / 0.001
        whiteners.append(np.array([[(count * (by_freedom.var() + 1e-4)) ** -0.5]]))
        blocks.append(whiteners[-1] * by_freedom)

        self._current = replace(current, conditionals=conditionals)
        self._whiteners, self._ends = whiteners, np.cumsum([len(w) for w in whiteners])
        self._whiten = _block_diagonal(whiteners)
        self._jacobian = np.concatenate(blocks, dtype=np.float32)
        # The unknown log Z is an intercept, so only variation between draws counts.
        self._jacobian -= (self._jacobian @ (weight / weight.sum()).astype(np.float32))[:, None]
        self._jacobian *= np.sqrt(weight, dtype=np.float32)
        self._curvature = np.concatenate([*curvatures, [0]])
        self._prior = variance * np.concatenate([*(c.prior_precision for c in conditionals), [0]])
        coefficients = np.concatenate([*(c.coefficients for c in conditionals), [0]])
        self._gradient = self._jacobian @ (np.sqrt(weight) * residual).astype(np.float32)
        self._gradient = self._gradient - self._whiten @ (self._prior * coefficients)

    def step(self, damping: float) -> TriangularMap:
        """Return the map after one step.

        ``damping`` holds back changes that nearly cancel, as those of a scale and a bend can.
        """
        jacobian, size = self._jacobian, len(self._gradient)
        stiffnesses = np.split(self._prior + damping * self._curvature, self._ends[:-1])
        # Beside the values, the draws' positions have this weight, and they favour no change.
        ridge = self._variance + 1e-3
        penalty = _block_diagonal(
            [w * s @ w.T for w, s in zip(self._whiteners, stiffnesses, strict=True)]
        )

        def apply(vector: Array) -> Array:
            return (
                jacobian @ (vector.astype(np.float32) @ jacobian)
                + penalty @ vector
                + ridge * vector
            )

        if size <= _DIRECT_SOLVE_UP_TO:
            matrix = jacobian @ jacobian.T + penalty.toarray() + ridge * np.eye(size)
            white = np.linalg.solve(matrix, self._gradient)
        else:
            white = _solve_roughly(apply, self._gradient, 1 + ridge + penalty.diagonal())
        conditionals = self._current.conditionals
        *steps, last = np.split(white @ self._whiten, self._ends[:-1])
        return replace(
            self._current,
            conditionals=[c.moved(step) for c, step in zip(conditionals, steps, strict=True)],
            freedom=float(self._current.freedom * np.exp(np.clip(last[0], -1, 1))),
        )


def _solve_roughly(apply: Callable[[Array], Array], right: Array, diagonal: Array) -> Array:
    """Conjugate gradients, to 1%. SciPy's imports JAX if it is there, which costs a whole fit."""
    solution, direction, residual = np.zeros(len(right)), np.zeros(len(right)), right
    previous = 1.0
    for _ in range(25):
        if residual @ residual <= 1e-4 * (right @ right):
            break
        current = float(residual @ (residual / diagonal))
        direction = residual / diagonal + current / previous * direction
        image = apply(direction)
        length = current / (direction @ image)
        solution, residual = solution + length * direction, residual - length * image
        previous = current
    return solution


def _block_diagonal(blocks: list[Array]) -> csr_array:
    """Join square blocks; SciPy's own function converts each, which costs more than the solve."""
    sizes = np.array([len(block) for block in blocks])
    widths, first_columns = sizes.repeat(sizes), (sizes.cumsum() - sizes).repeat(sizes)
    starts = np.append(0, widths.cumsum())
    columns = np.arange(starts[-1]) + (first_columns - starts[:-1]).repeat(widths)
    return csr_array((np.concatenate(blocks, axis=None), columns, starts), (len(widths),) * 2)

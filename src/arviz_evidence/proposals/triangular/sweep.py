"""Fitting each conditional to the draws' positions and, where known, their gradients.

The last coordinate's gradient is its conditional's score. Taking away what each fitted
conditional adds to the gradient of the earlier coordinates makes that true of the next one.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.base import Training
from arviz_evidence.proposals.triangular.atoms import Atoms
from arviz_evidence.proposals.triangular.conditional import Conditional
from arviz_evidence.proposals.triangular.density import TriangularMap
from arviz_evidence.proposals.triangular.growth import Grower, Pull, information
from arviz_evidence.proposals.triangular.noise import GAIN, MEAN, N_ROLES, Noise

MOST_STEPS = 10
# A step that gains less than this, as a χ², is within the noise of the fit.
CONVERGED = 8.0
# Scores are exact, so their misfit needs a floor, below which more terms are not worth their time.
SCORE_FLOOR = 3e-3
_HEAVY_KURTOSIS = 5.5
# Heavy tails that the bend must undo are hard to refit, so they must gain this log likelihood.
_HEAVY_MARGIN = 12


def fit_conditionals(
    start: TriangularMap, training: Training, correlation_time: float
) -> TriangularMap:
    """Choose and fit every conditional's terms, from the last coordinate to the first."""
    coordinates = start.axes.coordinates(training.points).astype(np.float32)
    table = start.atoms.table(coordinates)
    grower = Grower(start.atoms, table, correlation_time)
    scores = slopes = None
    if training.gradients is not None:
        scores = (start.axes.backward.T @ training.gradients.T).astype(np.float32)
        slopes = start.atoms.slopes(coordinates).astype(np.float32)
    fitted = list(start.conditionals)
    for index in reversed(range(len(fitted))):
        score = None if scores is None else scores[index]
        fit = partial(
            _fit_one, table=table, score=score, grower=grower, correlation_time=correlation_time
        )
        fitted[index] = _with_fitting_tails(fitted[index], table, fit)
        if scores is not None and slopes is not None:
            _remove_from_parents(fitted[index], start.atoms, table, slopes, scores)
    return replace(start, conditionals=fitted)


def _with_fitting_tails(
    start: Conditional, table: Array, fit: Callable[[Conditional], Conditional]
) -> Conditional:
    """Fit with light tails, and if far residuals remain, see whether heavy tails are likelier."""
    light = fit(start)
    squares = light.to_noise(table).residual.astype(float) ** 2
    if np.mean(squares**2) < _HEAVY_KURTOSIS * np.mean(squares) ** 2:
        return light
    # Far draws have inflated the start's scale, and moved its mean.
    noise = start.to_noise(table)
    low, middle, high = np.quantile(noise.residual, [0.2, 0.5, 0.8])
    step = np.zeros(len(start))
    step[:2] = middle / noise.inverse_scale[0], np.log(max(high - low, 1e-4) / 2)
    heavy = fit(replace(start.moved(step), heavy=True))
    gain = (_surprise(light.to_noise(table)) - _surprise(heavy.to_noise(table))).sum(dtype=float)
    return heavy if gain > _HEAVY_MARGIN else light


def _surprise(noise: Noise) -> Array:
    return 0.5 * noise.value**2 - noise.log_slope


def _fit_one(
    conditional: Conditional,
    table: Array,
    score: Array | None,
    grower: Grower,
    correlation_time: float,
) -> Conditional:
    noise = conditional.to_noise(table)
    for _ in range(MOST_STEPS):
        fit = _Objective(conditional, table, noise, score)
        grown, _, gradient, curvature = grower.grow(
            conditional, noise, Pull(fit.slope, fit.curvature)
        )
        step = np.linalg.solve(curvature, gradient)
        gain, current = gradient @ step, fit.loss(conditional, noise)
        for size in (1, 0.4, 0.15, 0.03):
            trial = grown.moved(size * step)
            trial_noise = trial.to_noise(table)
            if fit.loss(trial, trial_noise) < current:
                conditional, noise = trial, trial_noise
                break
        else:
            break
        if gain / correlation_time < CONVERGED + 2 * len(step):
            break
    return conditional


class _Objective:
    """Minus the log likelihood, plus the score's misfit in units of its current variance."""

    def __init__(
        self, conditional: Conditional, table: Array, noise: Noise, score: Array | None
    ) -> None:
        self._score, self._scale = score, 1 / noise.inverse_scale
        self.slope = noise.sensitivities()
        # Noise that is too narrow would understate the curvature, and the step would overshoot.
        self.curvature = information(self.slope) * max(
            1, len(noise.value) / (noise.value @ noise.value)
        )
        if score is None:
            return
        misfit = self._misfit(noise, self.slope)
        self._variance = float(np.mean(misfit**2)) + SCORE_FLOOR
        nudge = 0.01
        nudged = conditional.to_noise(table, nudge * self._scale)
        change = (nudged.sensitivities() - self.slope) / nudge
        weight = 1 / (self._variance * self._softening(misfit))
        self.slope = self.slope + change * (misfit * weight)
        self.curvature = self.curvature + information(change * np.sqrt(weight))

    def _misfit(self, noise: Noise, sensitivities: Array) -> Array:
        return (self._score + sensitivities[MEAN] * noise.inverse_scale) * self._scale

    def _softening(self, misfit: Array) -> Array:
        """Huber's loss, smoothed: a far tail that no term can fit must not rule the rest."""
        return np.sqrt(1 + misfit**2 / (9 * self._variance))

    def loss(self, conditional: Conditional, noise: Noise) -> float:
        total = _surprise(noise)
        if self._score is not None:
            total += 9 * self._softening(self._misfit(noise, noise.sensitivities()))
        return float(
            total.sum(dtype=float) + conditional.prior_precision @ conditional.coefficients**2 / 2
        )


def _remove_from_parents(
    conditional: Conditional, atoms: Atoms, table: Array, slopes: Array, scores: Array
) -> None:
    noise = conditional.to_noise(table)
    sensitivities = noise.sensitivities()[[*range(N_ROLES), MEAN]]
    for moves_mean in (MEAN, GAIN):
        sensitivities[moves_mean] *= noise.unit(moves_mean)
    terms = zip(conditional.terms, conditional.coefficients.tolist(), strict=True)
    for (role, first, second), coefficient in terms:
        for atom, other in ((first, second), (second, first)):
            if atom:
                change = coefficient * sensitivities[role] * table[other]
                scores[atoms.owner(atom)] -= change * slopes[atom] if atom < len(slopes) else change

"""The regression that tells data from noise, nonlinear in a model's parameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from arviz_evidence.arrays import Array
from arviz_evidence.checks import contrast
from arviz_evidence.errors import EvidenceError, Problem
from arviz_evidence.estimators.covariance import covariance_of_means
from arviz_evidence.estimators.equation import LogRatios, Solution, find_root

_MOST_STEPS, _MOST_RETRIES = 200, 40
# In standard errors: where the search stops, and where it counts as having arrived.
_FINAL_STEP, _HARMLESS_STEP = 1e-4, 0.05


@dataclass(frozen=True)
class Classification:
    """The regression of data against noise; ``log_ratio`` covers the data and then the noise."""

    log_ratio: Callable[[Array], Array]
    data_shape: tuple[int, ...]
    set_size: int
    names: list[str]

    @property
    def n_data(self) -> int:
        return math.prod(self.data_shape)

    def _profile(self, theta: Array) -> tuple[Solution, Array, float] | None:
        """Solve for the constant; return it with the logits and the log likelihood, if finite."""
        values = self.log_ratio(theta)
        at_data, at_noise = values[: self.n_data], values[self.n_data :]
        if not np.isfinite(at_data).all():
            return None
        ratios = LogRatios(at_data.reshape(self.data_shape), at_noise.reshape(-1, self.set_size))
        log_odds = math.log(at_data.size / at_noise.size)
        solution = Solution(ratios, log_odds, find_root(at_data, at_noise, log_odds))
        logits = values - solution.log_z + log_odds
        fit = log_expit(logits[: self.n_data]).sum() + log_expit(-logits[self.n_data :]).sum()
        return solution, logits, float(fit)

    def _slopes(self, theta: Array, steps: Array) -> Array:
        """Return the derivatives of the logits in the parameters and then in log Z."""
        centre = self.log_ratio(theta)
        slopes = np.full((len(centre), len(theta) + 1), -1.0)
        for index, move in enumerate(np.diag(steps)):
            with np.errstate(invalid="ignore"):
                sides = np.array([s * (self.log_ratio(theta + s * move) - centre) for s in (1, -1)])
            # Next to values that the model rules out, one side has to do.
            usable = np.isfinite(sides)
            change = sides.sum(axis=0, where=usable) / np.maximum(usable.sum(axis=0), 1)
            slopes[:, index] = change / steps[index]
        return slopes

    def fit(self, theta: Array) -> tuple[Array, Array, list[Problem]]:
        """Climb by damped Fisher scoring; return θ and log Z, their covariance, and checks."""
        if (current := self._profile(theta)) is None:
            raise EvidenceError(
                "log_model is not finite at every observation for the initial values. Start from "
                "values at which the model can produce the data."
            )
        steps = 1e-5 * np.where(theta == 0, 1, np.abs(theta))
        damping, stiffness = 1.0, np.zeros(len(theta) + 1)
        for n_steps in range(1, _MOST_STEPS + 1):
            solution, logits, fit = current
            slopes = self._slopes(theta, steps)
            residuals = (np.arange(len(logits)) < self.n_data) - expit(logits)
            weights = expit(logits) * expit(-logits)
            information = slopes.T * (weights + 1e-12) @ slopes
            inverse = _invert(information)
            score = slopes.T @ residuals
            distance = math.sqrt(abs(score @ inverse @ score))
            # Steps that change the log model by a set amount suit parameters of any scale.
            spread = slopes[: self.n_data, :-1].std(axis=0)
            steps = np.minimum(1e-4 / (spread + 1e-300), 1e3 * steps)
            if n_steps == _MOST_STEPS or (distance < _FINAL_STEP and n_steps > 1):
                break
            # Damping by the greatest effect so far keeps a parameter from running off to where
            # it has none (Levenberg and Marquardt).
            stiffness[:-1] = np.maximum(stiffness[:-1], self.n_data * spread**2)
            for _ in range(_MOST_RETRIES):
                trial = theta + (_invert(information + damping * np.diag(stiffness)) @ score)[:-1]
                if (better := self._profile(trial)) and better[2] >= fit:
                    theta, current, damping = trial, better, damping / 10
                    break
                damping *= 4
            else:
                break

        contrast.require_identified(slopes[: self.n_data], self.names)
        influence = (slopes * residuals[:, None]) @ inverse
        of_data = influence[: self.n_data].reshape(*self.data_shape, -1)
        of_sets = influence[self.n_data :].reshape(-1, self.set_size, len(score)).sum(axis=1)
        covariance = self.n_data**2 * covariance_of_means(of_data)
        covariance += len(of_sets) * np.atleast_2d(np.cov(of_sets, rowvar=False))
        problems = (
            contrast.check_optimum(distance, _HARMLESS_STEP, n_steps)
            or contrast.check_shared_points(float(weights.sum()), len(theta))
            or _check_mass(solution)
        )
        return np.append(theta, solution.log_z), covariance, problems


def _invert(information: Array) -> Array:
    """Invert on a common scale, ignoring directions in which the model does not change."""
    scale = np.sqrt(np.diag(information)) + 1e-150
    outer = np.outer(scale, scale)
    return np.linalg.pinv(information / outer, rcond=1e-13, hermitian=True) / outer


def _check_mass(solution: Solution) -> list[Problem]:
    """Integrate the fitted model over the noise alone, which gives one only if it is right."""
    set_means = np.exp(np.minimum(solution.ratios.at_points - solution.log_z, 300)).mean(axis=1)
    mass = max(float(set_means.mean()), 1e-100)
    relative_error = math.sqrt(solution.variance_over_sets(set_means)) / mass
    return contrast.check_normalised(
        math.log(mass), math.hypot(solution.mcse, min(relative_error, 0.5))
    )

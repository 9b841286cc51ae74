"""The harmonic mean over balls around the highest draws (Robert and Wraith 2009)."""

from dataclasses import replace
from functools import partial

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.errors import EvidenceError
from arviz_evidence.estimators.budget import N_FOLDS
from arviz_evidence.estimators.reciprocal import reciprocal_mean
from arviz_evidence.estimators.sample import fit_fold
from arviz_evidence.estimators.workspace import Estimate, Workspace
from arviz_evidence.montecarlo import weighted_size
from arviz_evidence.proposals.balls import Balls, squared_distances
from arviz_evidence.proposals.base import Training
from arviz_evidence.proposals.normal import Normal, match_moments

# More balls than this make their mixture no smoother, only slower.
_MOST_CENTRES, _MOST_TRIAL_DRAWS = 1000, 1500
_N_TRIAL_RADII = 16
# Larger balls are the likelier to leak, so they must carry this much more to be chosen.
_WORTHWHILE_GAIN = 1.25


def hpd_harmonic(work: Workspace, *, beta: float = 0.2, radius: float | None = None) -> Estimate:
    """Average α / p, α being an equal mixture of balls around the highest draws.

    ``beta`` is the share of the draws that serve as centres, and ``radius`` is in posterior
    standard deviations. By default it is the smallest that gives nearly the least variance.
    """
    if not 0 < beta <= 1:
        raise EvidenceError(f"beta is a share of the draws, above 0 and at most 1, not {beta}.")
    if radius is not None and not 0 < radius < np.inf:
        raise EvidenceError(f"radius must be positive and finite, not {radius}.")
    fit = partial(_fit_balls, beta=beta, radius=radius)
    folds = [fit_fold(work.draws, index, fit) for index in range(N_FOLDS)]
    estimate = reciprocal_mean(work, folds.__getitem__)
    radii = [balls.radius for _, balls in folds if isinstance(balls, Balls)]
    diagnostics = {"beta": beta, "radius": float(np.mean(radii)), **estimate.diagnostics}
    return replace(estimate, diagnostics=diagnostics)


def _fit_balls(training: Training, beta: float, radius: float | None) -> Balls:
    frame = match_moments(training.points)
    centres = frame.whiten(_highest(training, beta))
    return Balls(frame, centres, radius or _choose_radius(training, frame, beta))


def _highest(training: Training, beta: float) -> Array:
    chosen = training.points[training.values >= np.quantile(training.values, 1 - beta)]
    return chosen[:: 1 + (len(chosen) - 1) // _MOST_CENTRES]


def _choose_radius(training: Training, frame: Normal, beta: float) -> float:
    """Try balls around one half's highest draws on the other half, growing while it pays."""
    half = len(training) // 2
    trial = training[half :: 1 + half // _MOST_TRIAL_DRAWS]
    centres = frame.whiten(_highest(training[:half], beta))
    squares = np.concatenate(list(squared_distances(frame.whiten(trial.points), centres)))
    # The smallest trial reaches a fifth of the high draws, and the largest is the posterior's size.
    largest = np.sqrt(centres.shape[1] + 1)
    reaching = np.sqrt(np.quantile(np.abs(squares.min(axis=1)), beta / 5))
    smallest = np.clip(reaching, 1e-3 * largest, largest / 2)
    radii = np.geomspace(smallest, largest, _N_TRIAL_RADII)
    carrying = []
    for radius in radii:
        covering = (squares <= radius**2).sum(axis=1, dtype=np.int32)
        lowest = trial.values.min(where=covering > 0, initial=trial.values.max())
        carrying.append(weighted_size(covering * np.exp(np.minimum(lowest - trial.values, 0))))
        if carrying[-1] < max(carrying) / 2 and max(carrying) > 20:
            break
    return float(radii[np.argmax(_WORTHWHILE_GAIN * np.array(carrying) >= max(carrying))])

"""The default proposal: the best, on draws set aside, of a few kinds of map."""

import contextlib
from dataclasses import replace
from operator import itemgetter

import numpy as np
from scipy.special import log_softmax

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.base import GOOD_ENOUGH, Proposal, Training, misfit
from arviz_evidence.proposals.blend import fit_blend
from arviz_evidence.proposals.mixture import Mixture, find_modes
from arviz_evidence.proposals.normal import fit_normal
from arviz_evidence.proposals.triangular.search import fit_map

LEAST_DRAWS_FOR_A_MAP = 80
# A blend is worth its time if the variance of log p − log q is still above this.
_WORTH_A_BLEND = 0.003
# These bound the time and memory of a fit; more draws than this improve it little.
_MOST_ROWS, _MOST_VALUES = 12_000, 6_000_000


def fit_automatic(training: Training) -> Proposal:
    """Fit a proposal to draws and their log density, with nothing to tune."""
    most = min(_MOST_ROWS, max(4000, _MOST_VALUES // training.points.shape[1]))
    if len(training) > most:
        training = training[np.arange(most) * len(training) // most]
    training = replace(training, values=training.values - np.median(training.values))
    modes = find_modes(training.points)
    with np.errstate(all="ignore"):
        if len(modes) == 1:
            return _fit_one_mode(training)
        mixture = _fit_mixture(training, modes)
        if _loss(mixture, training) < 0.05:
            return mixture
        return min(
            [mixture, _fit_one_mode(training)], key=lambda fit: _loss(fit, _set_aside(training)[1])
        )


def _loss(proposal: Proposal, draws: Training) -> float:
    return misfit(draws.values - proposal.log_density(draws.points))


def _set_aside(draws: Training) -> tuple[Training, Training]:
    """Split off a twelfth in four stretches, as neighbouring draws are alike."""
    aside = np.arange(len(draws)) * 48 // len(draws) % 12 == 5
    return draws[~aside], draws[aside]


def _fit_one_mode(draws: Training) -> Proposal:
    if len(draws) < LEAST_DRAWS_FOR_A_MAP:
        return fit_normal(draws)
    training, validation = _set_aside(draws)
    normal = fit_normal(training)
    normal_loss = _loss(normal, validation)
    if normal_loss < GOOD_ENOUGH:
        return normal
    fits: list[tuple[float, Proposal]] = [(normal_loss, normal)]
    # Draws too degenerate for a map are left to the checks, which need some proposal.
    with contextlib.suppress(np.linalg.LinAlgError):
        refit = fit_map(training, validation)
        fits.append((refit.loss, refit.best))
        if refit.loss > _WORTH_A_BLEND and (blend := fit_blend(training)):
            fits.append((_loss(blend, validation), blend))
    return min(fits, key=itemgetter(0))[1]


def _fit_mixture(draws: Training, modes: list[Array]) -> Mixture:
    """Fit each component to its share of the density, and weigh it by the values too."""
    shares = np.array([len(rows) for rows in modes]) / len(draws)
    mixture = Mixture(
        [fit_normal(replace(draws[rows], gradients=None)) for rows in modes], np.log(shares)
    )
    for _ in range(3):
        log_share = log_softmax(mixture.log_terms(draws.points), axis=0)
        parts = [
            replace(draws[rows], values=draws.values[rows] + log_share[index, rows])
            for index, rows in enumerate(modes)
        ]
        apart = np.mean(log_share.max(axis=0) < -0.01) < 0.002
        components = [
            _fit_one_mode(part if apart else replace(part, gradients=None)) for part in parts
        ]
        masses = [
            np.median(part.values - fit.log_density(part.points))
            for part, fit in zip(parts, components, strict=True)
        ]
        mixture = Mixture(components, log_softmax(masses))
        if apart:
            break
    return mixture

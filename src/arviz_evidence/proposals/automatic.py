"""The default proposal: the best, on draws set aside, of a few kinds of map."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter, itemgetter

import numpy as np
from scipy.special import log_softmax

from arviz_evidence.arrays import Array
from arviz_evidence.montecarlo import effective_size
from arviz_evidence.proposals.base import GOOD_ENOUGH, Proposal, Training, misfit
from arviz_evidence.proposals.blend import fit_blend
from arviz_evidence.proposals.mixture import Mixture, find_modes
from arviz_evidence.proposals.normal import fit_normal
from arviz_evidence.proposals.triangular.density import TriangularMap
from arviz_evidence.proposals.triangular.refit import Refit
from arviz_evidence.proposals.triangular.starts import (
    arrange,
    linear_start,
    principal_start,
    student_start,
)
from arviz_evidence.proposals.triangular.sweep import fit_conditionals
from arviz_evidence.proposals.triangular.turning import skewed_directions

LEAST_DRAWS_FOR_A_MAP = 80
MOST_TURNED = 64
# Another kind of fit is worth its time if the variance of log p − log q is still above this.
_WORTH_A_BLEND, _WORTH_PRINCIPAL_AXES = 0.003, 0.1
_CLOSE_RIVAL = 1.35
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
        refit = _fit_map(training, validation)
        fits.append((refit.loss, refit.best))
        if refit.loss > _WORTH_A_BLEND and (blend := fit_blend(training)):
            fits.append((_loss(blend, validation), blend))
    return min(fits, key=itemgetter(0))[1]


def _fit_map(training: Training, validation: Training) -> Refit:
    """Refit the best start. Between close rivals, the first steps decide."""
    refits = list(_starts(training, validation))
    least = min(refit.loss for refit in refits)
    rivals = [refit for refit in refits if not refit.loss > _CLOSE_RIVAL * least]
    if len(rivals) > 1:
        rivals = [rival.run(most_steps=2) for rival in rivals]
    return min(rivals, key=attrgetter("loss")).run()


def _starts(training: Training, validation: Training) -> Iterator[Refit]:
    """Yield maps along the axes, along other directions, and with joint heavy tails."""
    correlation_time = _correlation_time(training.points)
    effective = len(training) / correlation_time

    def fit(start: TriangularMap) -> Refit:
        return Refit(fit_conditionals(start, training, correlation_time), training, validation)

    arranged = arrange(training.points, effective)
    yield (along_axes := fit(linear_start(training, arranged)))
    if 1 < training.points.shape[1] <= MOST_TURNED:
        turn = skewed_directions(training.points)
        if turn is not None:
            yield fit(linear_start(training, arrange(training.points, effective, turn)))
    is_poor = along_axes.loss > _WORTH_PRINCIPAL_AXES
    if is_poor and (principal := principal_start(training, arranged)):
        yield fit(principal)
    if student := student_start(training):
        yield Refit(student, training, validation)


def _correlation_time(points: Array) -> float:
    """Return a typical one, for the draws or their sizes, whichever mix more slowly."""
    some = points[None, :, :: 1 + points.shape[1] // 16]
    sizes = [
        np.median(effective_size(series)) for series in (some, np.abs(some - some.mean(axis=1)))
    ]
    return max(1.0, len(points) / float(min(sizes)))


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

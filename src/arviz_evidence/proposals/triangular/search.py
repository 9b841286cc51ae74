"""Choosing among the starts of a triangular map, and starting again if a hub was missed."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.montecarlo import effective_size
from arviz_evidence.proposals.base import Training
from arviz_evidence.proposals.triangular.density import TriangularMap
from arviz_evidence.proposals.triangular.ordering import find_weak_hubs
from arviz_evidence.proposals.triangular.refit import Refit
from arviz_evidence.proposals.triangular.starts import (
    arrange,
    linear_start,
    principal_start,
    student_start,
)
from arviz_evidence.proposals.triangular.sweep import fit_conditionals
from arviz_evidence.proposals.triangular.turning import skewed_directions

MOST_TURNED = 64
# They are worth their time if the variance of log p − log q is still above this.
_WORTH_PRINCIPAL_AXES = 0.1
_CLOSE_RIVAL, _TRIAL_STEPS = 1.35, 2


def fit_map(training: Training, validation: Training) -> Refit:
    """Refit the best start. Between close rivals, the first steps decide."""
    search, by_loss = _Search(training, validation), attrgetter("loss")
    along_axes = search.along_axes()
    # Weak hubs show only in a close fit, which gradients give at once and values after some steps.
    if training.gradients is not None and search.add_weak_hubs(along_axes):
        along_axes = search.along_axes()
    starts = [along_axes, *search.others(along_axes.loss)]
    least = min(map(by_loss, starts))
    rivals = [x.run(_TRIAL_STEPS) for x in starts if not x.loss > _CLOSE_RIVAL * least]
    if along_axes in rivals and search.add_weak_hubs(along_axes):
        rivals.append(search.along_axes().run(_TRIAL_STEPS))
    return min(rivals, key=by_loss).run()


class _Search:
    """Makes the starts, each fitted to the draws' positions and ready to be refitted."""

    def __init__(self, training: Training, validation: Training) -> None:
        self._training, self._validation = training, validation
        self._time = _correlation_time(training.points)
        self._arranged = arrange(training.points, len(training) / self._time)

    def _fit(self, start: TriangularMap) -> Refit:
        fitted = fit_conditionals(start, self._training, self._time)
        return Refit(fitted, self._training, self._validation)

    def along_axes(self) -> Refit:
        return self._fit(linear_start(self._training, self._arranged))

    def others(self, loss_so_far: float) -> Iterator[Refit]:
        """Yield maps along other directions, and with joint heavy tails."""
        training, points, arranged = self._training, self._training.points, self._arranged
        if 1 < points.shape[1] <= MOST_TURNED and (turn := skewed_directions(points)) is not None:
            yield self._fit(linear_start(training, arrange(points, arranged.effective, turn)))
        is_poor = loss_so_far > _WORTH_PRINCIPAL_AXES
        if is_poor and (principal := principal_start(training, arranged)):
            yield self._fit(principal)
        if student := student_start(training):
            yield Refit(student, training, self._validation)

    def add_weak_hubs(self, along_axes: Refit) -> bool:
        """Put first any hubs that the misfit shows, and tell whether there are any."""
        if along_axes.is_done:
            return False
        arranged = self._arranged
        hubs = find_weak_hubs(*along_axes.unexplained(arranged.n_hubs), arranged.effective)
        self._arranged = arranged.with_hubs(hubs) if hubs else arranged
        return bool(hubs)


def _correlation_time(points: Array) -> float:
    """Return a typical one, for the draws or their sizes, whichever mix more slowly."""
    some = points[None, :, :: 1 + points.shape[1] // 16]
    sizes = [
        np.median(effective_size(series)) for series in (some, np.abs(some - some.mean(axis=1)))
    ]
    return max(1.0, len(points) / float(min(sizes)))

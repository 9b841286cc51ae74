"""What the truncated harmonic means share: 1 / Z is the posterior mean of α / p.

The density α is fitted to the other folds. It is fenced in by their draws and by a contour of the
fitted proposal, so that it stays off the flanks of a curved ridge. Sobol points, which cost no
evaluation of p, measure the mass that is left and show whether any of it is out of reach.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.checks.agreement import FeatureGap, check_draws_match_density
from arviz_evidence.checks.averages import check_terms, tail_shape
from arviz_evidence.checks.leakage import check_leakage, describe_edges
from arviz_evidence.errors import EvidenceError
from arviz_evidence.estimators.budget import N_FOLDS
from arviz_evidence.estimators.fence import fit_fence
from arviz_evidence.estimators.sample import Fold
from arviz_evidence.estimators.workspace import Estimate, Workspace
from arviz_evidence.montecarlo import average, effective_size, weighted_size
from arviz_evidence.proposals.balls import squared_distances
from arviz_evidence.proposals.normal import Normal, match_moments
from arviz_evidence.proposals.sobol import SobolSets

_N_SETS, _LEAST_SET, _MOST_SET = 16, 256, 4096
_N_PROBES = 2048
_MOST_LANDMARKS = 1500
_TRIMMED_SHARES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7)
_REMEDY = "Sample for longer, or use bridge sampling, which needs the density as a function."


class _FoldTerms(NamedTuple):
    """One fold's terms, and what the checks need to know of its α."""

    log_terms: Array
    mass: float
    mass_variance: float
    set_features: Array
    draws_due_beyond: Array
    remoteness_of_draws: Array
    remoteness_of_points: Array


def reciprocal_mean(work: Workspace, fold: Callable[[int], Fold]) -> Estimate:
    """Estimate the evidence from each fold's α."""
    draws, ensemble = work.draws, work.target.ensemble
    size = draws.points.shape[-1]
    # Four points for each draw keep the error of the mass well below that of the average.
    set_size = int(
        np.clip(2 ** np.ceil(np.log2(draws.values.size / _N_SETS)), _LEAST_SET, _MOST_SET)
    )
    sobol = SobolSets(size, set_size, work.rng("harmonic mass"))
    with np.errstate(all="ignore"):
        parts = [_fold_terms(work, index, fold(index), sobol) for index in range(N_FOLDS)]
    log_terms = np.hstack([part.log_terms for part in parts])
    if not np.isfinite(log_terms).any():
        raise EvidenceError(
            "No draw lies where the density that was fitted to the other draws is positive: the "
            f"chains drift, or are too short for {size} parameter(s). {_REMEDY}"
        )
    mean = average(log_terms, ensemble)
    # Folds fitted to each other count the variance due to their fitting noise twice.
    worth = np.median(work.feature_size)
    fitting = size * (size + 3) / 2 / (worth * (N_FOLDS - 1) / N_FOLDS) / worth
    from_mass = sum(part.mass_variance for part in parts) / N_FOLDS**2
    mcse = float(np.sqrt(mean.variance + min(mean.variance, fitting) + from_mass))

    shape = tail_shape(mean.terms)
    at_draws = np.hstack([part.remoteness_of_draws for part in parts])
    at_points = np.hstack([part.remoteness_of_points for part in parts])
    # Each check presumes that the one before it has passed.
    problems = (
        check_terms(mean.terms, shape, mcse, "The harmonic mean", _REMEDY)
        or check_leakage(at_draws, mean.terms, at_points, ensemble)
        or check_draws_match_density(
            _feature_gap(work, mean.terms, np.array([part.set_features for part in parts])),
            work.features,
        )
    )
    diagnostics = {
        "pareto_k": shape,
        "carrying_draws": weighted_size(mean.terms),
        "mass_kept": float(np.mean([part.mass for part in parts])),
    }
    edges = describe_edges(
        np.min([part.draws_due_beyond for part in parts], axis=0), work.target.names
    )
    return Estimate(-mean.log_mean, mcse, tuple(problems), diagnostics, edges)


def _fold_terms(work: Workspace, index: int, fold: Fold, sobol: SobolSets) -> _FoldTerms:
    draws, (block, density), proposal = work.draws, fold, work.fold(index).proposal
    chains, length = draws.values.shape
    others = np.r_[: block.start, block.stop : length]
    log_q = work.proposal_at_draws(index)
    log_alpha = log_q if density is proposal else draws.log_density_of(density)
    log_terms = log_alpha - draws.values

    training, training_q = draws.select(others), log_q[:, others].ravel()
    frame = match_moments(training.points)
    sets_at_once = max(1, _N_PROBES // sobol.set_size)
    probes = density.draw(uniforms := sobol.draw(sets_at_once))
    # Balls overshoot any skewed posterior, so only the proposal's points are a sign of a bound.
    overshooting = probes if density is proposal else proposal.draw(uniforms)
    fence = fit_fence(training.points[_well_fitted(training_q - training.values)], probes, frame)
    fenced = fence.contains(training.points)
    level = _best_level(training_q[fenced], log_terms[:, others].ravel()[fenced])

    masses: list[float] = []
    features: list[Array] = []
    kept = []
    for _ in range(_N_SETS // sets_at_once):
        points = density.draw(sobol.draw(sets_at_once))
        if (inside := fence.contains(points)).any():
            inside[inside] = proposal.log_density(points[inside]) >= level
        by_set = (sets_at_once, sobol.set_size, -1)
        masses.extend(inside.reshape(by_set).mean(axis=(1, 2)))
        # The log density is unknown at these points; its columns are left out of the comparison.
        described = work.features(points, np.zeros(len(points))) * inside[:, None]
        features.extend(described.reshape(by_set).mean(axis=1, dtype=float))
        kept.append(points[inside][: 2 * _N_PROBES * sets_at_once // _N_SETS])
    mass = max(np.mean(masses), 1 / (_N_SETS * sobol.set_size))

    held_out = draws.select(block)
    inside = fence.contains(held_out.points).reshape(chains, -1) & (log_q[:, block] >= level)
    return _FoldTerms(
        np.where(inside, log_terms[:, block] - np.log(mass), -np.inf),
        mass,
        np.var(masses, ddof=1) / _N_SETS / mass**2,
        np.array(features) / mass,
        fence.outside_box(overshooting).mean(axis=0) * work.feature_size[1 : 1 + len(fence.low)],
        _remoteness(held_out.points, training.points, frame).reshape(chains, -1),
        _remoteness(np.concatenate(kept), training.points, frame),
    )


def _well_fitted(log_excess: Array) -> Array:
    """Leave out draws where q far exceeds p, so that the fence cuts off too heavy a tail."""
    low, high = np.quantile(log_excess, [0.25, 0.75])
    return log_excess <= high + max(3 * (high - low), np.log(2))


def _best_level(log_q: Array, log_terms: Array) -> float:
    """Find the proposal's contour within which the terms vary least."""
    log_terms = np.maximum(log_terms, -1e300)
    levels = np.quantile(log_q, _TRIMMED_SHARES, method="lower")
    carrying = [
        weighted_size(np.exp(log_terms[kept] - log_terms[kept].max()))
        for kept in log_q >= levels[:, None]
    ]
    return float(levels[np.argmax(carrying)])


def _remoteness(points: Array, draws: Array, frame: Normal) -> Array:
    """Return the distance to the nearest draw, over the spacing that a normal fit implies there."""
    landmarks = frame.whiten(draws[:: 1 + len(draws) // _MOST_LANDMARKS])
    white = frame.whiten(points)
    nearest = np.concatenate([block.min(axis=1) for block in squared_distances(white, landmarks)])
    return np.maximum(nearest, 0) / (1 + np.vecdot(white, white) / white.shape[1])


def _feature_gap(work: Workspace, terms: Array, set_features: Array) -> FeatureGap:
    """Compare α's own means, (fold, set, feature), with those of draws weighted to follow it."""
    implied = set_features.mean(axis=(0, 1))
    deviations = terms[..., None] * (work.draw_features - implied)
    worth = effective_size(deviations, work.target.ensemble)
    from_points = set_features.var(axis=1, ddof=1).mean(axis=0) / (N_FOLDS * _N_SETS)
    difference = deviations.mean(axis=(0, 1))
    difference[:: len(work.features.names)] = 0
    freedom = 4 + np.minimum(worth, weighted_size(terms**2)) / 10
    return FeatureGap(difference, deviations.var(axis=(0, 1)) / worth + from_points, freedom)

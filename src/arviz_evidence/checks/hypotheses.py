"""Can a hypothesis be weighed from this fit, and can the result be trusted?"""

from collections.abc import Sequence

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.checks import chains, columns
from arviz_evidence.convergence.verdict import check_divergences
from arviz_evidence.errors import EvidenceError, Problem, name_list
from arviz_evidence.target import require_finite

#: Beyond this error of a log density or a log probability, only a bound is given.
MAX_ORDINATE_ERROR = 0.4
MIN_DRAWS_IN_REGION = 5
MAX_SHARE_AT_NULL = 0.02
MIN_WEIGHTED_DRAWS, MAX_WEIGHT_ERROR = 100, 0.15
# Above a Pareto k of 0.5 the weights have no variance, and its estimate is off by about 0.1.
MAX_WEIGHT_SHAPE = 0.4
# Among weights this even, the shape of the tail is of no consequence.
EVEN_WEIGHTS = 0.75
# Draws stored in single precision may cross an edge by this share of its size.
_ROUNDING = 1e-6


def check_draws(
    draws: Array, labels: Sequence[str], divergences: int, ensemble: bool
) -> tuple[Problem, ...]:
    """Mark (chain, draw, quantity) draws that have not converged, are few, or often diverged."""
    return (
        *chains.check_columns(draws, labels, ensemble),
        *check_divergences(divergences, draws[..., 0].size),
    )


def require_usable(draws: Array, labels: Sequence[str]) -> None:
    """Refuse (chain, draw, quantity) draws that are too few or not finite."""
    require_finite(draws, list(labels))
    columns.require_enough_draws(draws)


def require_continuous(draws: Array, labels: Sequence[str], values: Array, group: str) -> None:
    """Refuse quantities that have no density at the null."""
    for column, label, value in zip(np.moveaxis(draws, -1, 0), labels, values, strict=True):
        if np.ptp(column) == 0:
            raise EvidenceError(
                f"The {group} draws of '{label}' are constant, so it has no density. Test a free "
                "variable; if this is one, the sampler is stuck and must be run again."
            )
        is_whole = (column == np.round(column)).all() and len(np.unique(column)) < column.size / 4
        if is_whole or (column == value).mean() > MAX_SHARE_AT_NULL:
            raise EvidenceError(
                f"'{label}' is discrete in the {group}, wholly or at {value:g}, so it has no "
                "density there. Compare probabilities instead, as in "
                f"hypothesis(fit, 'abs({label} - {value:g}) > 1e-9')."
            )


def require_independent(draws: Array, labels: Sequence[str]) -> None:
    """Refuse a joint null in which some quantities determine another."""
    columns.require_independent_columns(draws.reshape(-1, len(labels)), list(labels))


def require_inside_support(
    draws: Array, labels: Sequence[str], supports: Sequence[tuple[float, float]]
) -> None:
    """Refuse a prior that gives no mass to some posterior draws."""
    for column, label, (low, high) in zip(np.moveaxis(draws, -1, 0), labels, supports, strict=True):
        if column.min() < low - _ROUNDING * abs(low) or column.max() > high + _ROUNDING * abs(high):
            raise EvidenceError(
                f"The posterior of '{label}' runs from {column.min():.4g} to {column.max():.4g}, "
                f"beyond the prior's support ({low:g}, {high:g}). Pass the prior that was fitted."
            )


def outside_support(null: str, support: tuple[float, float] | None = None) -> EvidenceError:
    """Refuse a null that the prior rules out."""
    known = "" if support is None else f" ({support[0]:.4g}, {support[1]:.4g})"
    return EvidenceError(
        f"The null {null} lies outside the prior's support{known}, so it is no special case of "
        "this model. Test a value inside the support or on its edge, or fit the null as a model "
        "of its own and use bayes_factor."
    )


def missing_prior(labels: Sequence[str]) -> EvidenceError:
    """Say how to supply the prior."""
    return EvidenceError(
        f"The prior of {name_list(labels)} is needed. Pass prior= (a SciPy distribution or prior "
        "draws), add a prior group to the fit (pm.sample_prior_predictive), or pass a PyMC or "
        "Bambi model that has it as a free variable."
    )


def improper_under_test(labels: Sequence[str]) -> EvidenceError:
    """Refuse to test a variable whose prior has no scale."""
    return EvidenceError(
        f"The prior of {name_list(labels)} is improper, so a Bayes factor about it would be an "
        "arbitrary number. Give it a proper prior and fit again."
    )


def no_prior_draws_near(null: str, count: int) -> EvidenceError:
    """Refuse a null that the prior draws do not reach."""
    return EvidenceError(
        f"Too few of the {count:,} prior draws lie near {null}: it is outside the prior's "
        "support or far in its tail. Check the value, or pass the model, the prior as a SciPy "
        "distribution, or more prior draws."
    )


def no_prior_mass(label: str) -> EvidenceError:
    """Refuse a region that the prior rules out."""
    return EvidenceError(
        f"The prior gives no mass to {label}, or too little for its draws to show. Check the "
        "hypothesis against the prior's support, or pass more prior draws."
    )


def singular_null(null: str) -> EvidenceError:
    """Refuse a null at which the density has no finite limit."""
    return EvidenceError(
        f"The density has no finite limit at {null}: the data are impossible there, or the prior "
        "of other variables shrinks to a point. For the latter, write those non-centred "
        "(mean + scale * z) and fit again, or fit the null as a model and use bayes_factor."
    )


def null_in_tail(null: str) -> Problem:
    """Mark a result that is only a bound."""
    message = (
        f"Too few posterior draws lie near {null} to estimate the density there (the limit on "
        f"its log's error is {MAX_ORDINATE_ERROR}), so this is only a bound. For a free variable, "
        "pass model= to get the value at any distance; otherwise draw more."
    )
    return Problem("null_in_tail", message)


def few_draws_in_region(label: str, count: int, total: int, source: str) -> Problem:
    """Mark a probability that is only a bound."""
    message = (
        f"Only {count} of {total:,} {source} have {label}, too few to estimate its probability, "
        "so this is only a bound. For a range of one free variable, pass model= to get the "
        "value; otherwise draw more."
    )
    return Problem("few_in_region", message)


def rough_density(null: str, source: str) -> Problem:
    """Mark a density that no window is narrow enough for."""
    message = (
        f"The {source} follow no smooth density near {null}: it has a spike or a step there, or "
        "the draws are rounded. Pass the model, or the prior as a SciPy distribution."
    )
    return Problem("rough_density", message)


def check_joint_edge(labels: Sequence[str], on_edge: Sequence[bool]) -> list[Problem]:
    """Mark a joint null on an edge, where draws do not show how the quantities go together."""
    if not any(on_edge):
        return []
    message = (
        f"The joint null lies on the edge of {name_list(np.asarray(labels)[list(on_edge)])}, "
        "where the dependence between the quantities is extrapolated. Pass model=."
    )
    return [Problem("joint_edge", message)]


def check_settled(settled: bool, rounds: int) -> list[Problem]:
    """Mark a run under the hypothesis that was still drifting."""
    if settled:
        return []
    message = (
        f"The other parameters were still moving after {rounds} rounds of sampling. Fit the "
        "restricted model by itself, and compare the two by evidence and bayes_factor."
    )
    return [Problem("not_settled", message)]


def arbitrary_labels(labels: Sequence[str]) -> Problem:
    """Mark a hypothesis that means something else in each of a model's mirror modes."""
    message = (
        f"The model is unchanged by swapping labels or flipping signs that involve "
        f"{name_list(labels)}, so the answer depends on which mode the chains found. Identify "
        "them in the model, by an ordering or a positive prior, and fit again."
    )
    return Problem("arbitrary_labels", message)


def check_weights(carrying: float, total: int, shape: float, mcse: float) -> list[Problem]:
    """Mark a new prior whose posterior the draws do not cover."""
    is_heavy = shape > MAX_WEIGHT_SHAPE and carrying < EVEN_WEIGHTS * total
    if carrying >= MIN_WEIGHTED_DRAWS and mcse <= MAX_WEIGHT_ERROR and not is_heavy:
        return []
    message = (
        f"The new prior moves the posterior away from the draws: fewer than {MIN_WEIGHTED_DRAWS} "
        f"carry the weights, their Pareto k is above {MAX_WEIGHT_SHAPE}, or the error is above "
        f"{MAX_WEIGHT_ERROR}. Fit again with a prior near this one, or with the widest of interest."
    )
    return [Problem("reweighting", message)]


def wider_support(labels: Sequence[str]) -> Problem:
    """Mark a new prior with mass where the fitted one let no draw go."""
    message = (
        f"The new prior of {name_list(labels)} reaches beyond an edge of the fitted one that the "
        "posterior comes near, and no draw can lie there. Fit again with the widest prior."
    )
    return Problem("wider_support", message)


def hard_to_sample(problem: Problem) -> Problem:
    """Reword a check that failed on our own draws, where its usual remedy does not apply."""
    message = (
        f"The other parameters are hard to integrate over (the check '{problem.code}' failed). "
        "Fit the restricted model by itself, and compare the two by evidence and bayes_factor."
    )
    return Problem("hard_to_sample", message)

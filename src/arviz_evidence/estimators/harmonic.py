"""The harmonic mean of the likelihood (Newton and Raftery 1994)."""

import math

from arviz_evidence.checks.averages import condemn_harmonic_mean, tail_shape
from arviz_evidence.checks.columns import require_finite_density
from arviz_evidence.errors import EvidenceError
from arviz_evidence.estimators.standalone import Standalone
from arviz_evidence.estimators.workspace import Workspace
from arviz_evidence.montecarlo import average
from arviz_evidence.target import Target


def harmonic(work: Workspace, given: Target) -> Standalone:
    """Give the harmonic mean of the likelihood over the draws, always marked unreliable."""
    if given.log_likelihood_values is not None:
        log_likelihood = given.log_likelihood_values[:, work.kept]
    elif given.log_prior is not None:
        log_prior = work.evaluator.apply(
            given.log_prior, work.draws.select(slice(None)).points, "Evaluating the prior"
        )
        log_likelihood = work.draws.values - log_prior.reshape(work.draws.values.shape)
    else:
        raise EvidenceError(
            "method='harmonic' needs the likelihood apart from the prior. Pass log_prior to "
            "from_function or log_likelihood to from_draws, or use method='learned_harmonic', "
            "which needs neither and can be trusted."
        )
    require_finite_density(log_likelihood, work.draws.points, given.names)
    mean = average(-log_likelihood, given.ensemble)
    shape = tail_shape(mean.terms)
    return Standalone(
        -mean.log_mean,
        math.sqrt(mean.variance),
        (condemn_harmonic_mean(shape),),
        {"pareto_k": shape},
    )

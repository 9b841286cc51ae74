"""Nested sampling (Skilling 2006), run by dynesty."""

import math
from dataclasses import dataclass

import numpy as np

from arviz_evidence.arrays import Array, BatchFunction
from arviz_evidence.checks import nesting
from arviz_evidence.errors import EvidenceError, import_extra
from arviz_evidence.estimators.budget import N_FOLDS
from arviz_evidence.estimators.cube import CubeMap, FromPrior, FromProposal
from arviz_evidence.estimators.evaluation import Evaluator
from arviz_evidence.estimators.standalone import Standalone
from arviz_evidence.estimators.workspace import Estimate, Workspace
from arviz_evidence.montecarlo import weighted_size
from arviz_evidence.proposals.base import SPARE_UNIFORMS
from arviz_evidence.target import Target

MAX_PARAMETERS = 100
USUAL_LIVE, LEAST_LIVE = 500, 20
_MOST_STARTING_ROUNDS = 1000


def nested(
    work: Workspace, given: Target, *, n_live: int | None = None, start: str = "auto"
) -> Estimate:
    """Integrate afresh, from the prior if it can be drawn from and else from a wide proposal.

    ``start`` is "auto", "prior" or "proposal". The error falls as the root of ``n_live``.
    """
    import_extra("dynesty", "nested")
    from arviz_evidence.estimators.live_points import TOLERANCE, run_nested

    size = len(given.names)
    if n_live is None:
        n_live = max(USUAL_LIVE, nesting.MIN_LIVE_PER_PARAMETER * size)
    _require_sensible(size, n_live, start)
    prior = None if start == "proposal" else _find_prior(given, required=start == "prior")
    # The draws come first, as the run may use up every evaluation that is left.
    at_draws, rng = work.draws.values, work.rng("nested")
    if prior is None:
        proposal = FromProposal(work.fold(N_FOLDS - 1).proposal, size)
        integrand = _Integrand(proposal, work.target.log_density, work.evaluator)
    else:
        integrand = _Integrand(prior, given.log_density, work.evaluator)
    width = size + SPARE_UNIFORMS * (prior is None)
    live, values, support = _first_live_points(integrand, n_live, width, rng)
    # dynesty's sums lose precision far from zero.
    integrand.shift = float(np.max(values))
    with work.evaluator.bar("Nested sampling") as bar:

        def counted(uniforms: Array) -> Array:
            bar.update(len(uniforms))
            return integrand(uniforms)

        run = run_nested(
            counted, live, values - integrand.shift, size, lambda: work.evaluator.remaining, rng
        )

    log_z = run.log_z + integrand.shift + math.log(support)
    mcse = math.sqrt(run.error**2 + (1 - support) / n_live)
    problems = tuple(
        nesting.check_finished(run.log_z_left, TOLERANCE, work.evaluator.count)
        or nesting.check_resolution(n_live, size, weighted_size(run.weights))
        or nesting.check_peak_reached(integrand.highest, at_draws)
    )
    diagnostics = {
        "start": "proposal" if prior is None else "prior",
        "n_live": n_live,
        "information": run.information,
    }
    caveats = _explain_shortfall(work.settings.target_mcse, mcse, n_live)
    if prior is None:
        return Estimate(log_z, mcse, problems, diagnostics, caveats)
    # With no log_prior the run integrates the density, and with one it averages the likelihood.
    corrections = given.corrections if prior.log_prior is None else ()
    return Standalone(log_z, mcse, problems, diagnostics, caveats, corrections, uses_draws=False)


def _find_prior(target: Target, required: bool) -> FromPrior | None:
    """Return the map from the cube to the target's prior, if it has one."""
    size = len(target.names)
    try:
        if target.prior_transform is None:
            raise EvidenceError(
                "start='prior' needs a map from the unit cube to the prior. Pass prior_transform "
                "to from_function, or use start='proposal'."
            )
        # An adapter may learn only on the first call that its model has no such map.
        target.prior_transform(np.full((1, size), 0.5))
    except EvidenceError:
        if required:
            raise
        return None
    prior = FromPrior(target.prior_transform, target.log_prior)
    prior.require_one_to_one(size)
    return prior


def _require_sensible(size: int, n_live: int, start: str) -> None:
    if start not in ("auto", "prior", "proposal"):
        raise EvidenceError(f"start must be 'auto', 'prior' or 'proposal', not {start!r}.")
    if size > MAX_PARAMETERS:
        raise EvidenceError(
            f"Nested sampling is limited to {MAX_PARAMETERS} parameters, and the model has "
            f"{size}. Use bridge sampling."
        )
    least = max(LEAST_LIVE, 2 * (size + SPARE_UNIFORMS) + 1)
    if not isinstance(n_live, int | np.integer) or n_live < least:
        raise EvidenceError(f"n_live must be a whole number of at least {least}, not {n_live}.")


@dataclass
class _Integrand:
    """The log of p / g at rows of the cube, g being the density that the cube is mapped to."""

    to_points: CubeMap
    log_density: BatchFunction | None
    evaluator: Evaluator
    shift: float = 0.0
    highest: float = -np.inf

    def __call__(self, uniforms: Array) -> Array:
        with np.errstate(all="ignore"):
            points, log_g = self.to_points(uniforms)
            values = self.evaluator.values_at_new_points(self.log_density, points)
            ratios = values - log_g - self.shift
        self.highest = max(self.highest, values.max())
        return np.where(np.isfinite(ratios), ratios, -np.inf)


def _first_live_points(
    integrand: _Integrand, n_live: int, width: int, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Draw live points where the density is positive, and measure that share of the cube."""
    rows, values = np.empty((0, width)), np.empty(0)
    for rounds in range(1, _MOST_STARTING_ROUNDS + 1):
        uniforms = rng.uniform(size=(n_live, width))
        at_uniforms = integrand(uniforms)
        positive = at_uniforms > -np.inf
        rows, values = (
            np.vstack([rows, uniforms[positive]]),
            np.append(values, at_uniforms[positive]),
        )
        if len(rows) >= n_live:
            return rows[:n_live], values[:n_live], len(rows) / (rounds * n_live)
        if rounds >= 20 and not len(rows):
            break
    raise EvidenceError(
        f"The density is zero at all but {len(rows)} of {rounds * n_live:,} starting points of "
        "nested sampling. Check prior_transform and the bounds, or use start='proposal'."
    )


def _explain_shortfall(wanted: float | None, mcse: float, n_live: int) -> tuple[str, ...]:
    if wanted is None or mcse <= wanted:
        return ()
    needed = math.ceil(n_live * (mcse / wanted) ** 2)
    return (f"target_mcse={wanted:g} was not reached. About n_live={needed:_} would reach it.",)

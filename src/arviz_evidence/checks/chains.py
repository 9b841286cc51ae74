"""Did the sampler work? Convergence, effective draws, and its own record."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from arviz_evidence.arrays import Array
from arviz_evidence.checks.features import Features
from arviz_evidence.errors import Problem
from arviz_evidence.montecarlo import Mixing, effective_size, mixing

# Slow but stationary chains pass 1.01 by chance, so between these limits a test decides.
RHAT_HARMLESS, RHAT_FATAL = 1.02, 1.25
FALSE_ALARM_RATE = 1e-3
MIN_EFFECTIVE_DRAWS = 50
MIN_DRAWS = 200
# Draws rounded to six digits move the log density by less than this share of its spread.
RECORD_TOLERANCE = 0.02


def check_convergence(mixed: Mixing, features: Features, chains: int) -> list[Problem]:
    """Mark half chains that differ by more than their autocorrelation explains."""
    halves = 2 * chains
    expected = halves / mixed.size_within
    # The correlation time is itself estimated, from about a tenth as many stretches.
    chance = fdtrc(
        halves - 1, 4 + mixed.size_within / 10, np.maximum(mixed.rhat**2 - 1, 0) / expected
    )
    failed = (mixed.rhat > RHAT_HARMLESS) & (chance < FALSE_ALARM_RATE / chance.size)
    failed |= mixed.rhat > RHAT_FATAL
    if not failed.any():
        return []
    worst = int(np.argmax(np.where(failed, mixed.rhat, 0)))
    message = (
        f"The chains have not converged: split R-hat is {mixed.rhat[worst]:.3g} for "
        f"{features.label(worst)} (limit {RHAT_HARMLESS}). Discard more warm-up, sample for "
        "longer, or reparameterise the model."
    )
    return [Problem("not_converged", message)]


def check_draw_count(size: Array, features: Features, n_draws: int) -> list[Problem]:
    """Mark draws too few for their error and the other checks to be trusted."""
    # The least of many estimates is low by chance; a low quantile is not.
    worst = int(np.argsort(size)[size.size // 10])
    if size[worst] >= MIN_EFFECTIVE_DRAWS and n_draws >= MIN_DRAWS:
        return []
    needed = max(4 * n_draws * MIN_EFFECTIVE_DRAWS / size[worst], 2 * MIN_DRAWS)
    message = (
        f"Too few draws: {n_draws:,} are in use (limit {MIN_DRAWS}), worth {size[worst]:.0f} "
        f"independent ones for {features.label(worst)} (limit {MIN_EFFECTIVE_DRAWS}). "
        f"About {needed:,.0f} draws are needed, and max_evals must leave room for them."
    )
    return [Problem("few_draws", message)]


def check_columns(draws: Array, labels: Sequence[str], ensemble: bool = False) -> list[Problem]:
    """Make both checks on (chain, draw, column) draws that come with no log density."""
    # The first column takes the place of the log density.
    first, rest = draws[..., 0], draws[..., 1:]
    features = replace(Features.fit(rest, first, []), names=[f"'{label}'" for label in labels])
    mixed = mixing(series := features(rest, first))
    size = effective_size(series, ensemble) if ensemble else mixed.size
    return [
        *check_convergence(mixed, features, len(draws)),
        *check_draw_count(size, features, first.size),
    ]


def check_record(values: Array, recorded: Array | None) -> list[Problem]:
    """Mark a density that differs from the sampler's record of it by more than a constant."""
    if recorded is None or not (known := np.isfinite(recorded)).any():
        return []
    gap = values[known] - recorded[known]
    # The median forgives the odd draw that was rounded onto a bound.
    spread = float(np.median(np.abs(gap - np.median(gap))))
    limit = RECORD_TOLERANCE * values.std() + 1e-5 * np.abs(np.median(recorded[known]))
    if spread <= limit:
        return []
    message = (
        "The draws do not come from this density: it differs from the log density that the "
        f"sampler stored by {spread:.3g} from draw to draw (limit {limit:.2g}). The model or its "
        "data changed after the fit; pass them as they were, or fit again."
    )
    return [Problem("record_mismatch", message)]

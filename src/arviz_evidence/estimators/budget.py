"""Sharing the evaluations between posterior draws and proposal points."""

from typing import NamedTuple

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.checks.columns import MIN_DRAWS_PER_CHAIN, least_draws
from arviz_evidence.errors import EvidenceError
from arviz_evidence.montecarlo import effective_size
from arviz_evidence.target import Target

N_FOLDS = 4
# The spread between sets of points gives their error.
MIN_SETS = 16
USUAL_DRAWS, MOST_DRAWS = 4096, 40_000


class Plan(NamedTuple):
    """How many draws of each chain to use, and how many sets of how many proposal points."""

    draws_per_chain: int
    n_sets: int
    set_size: int


def plan_evaluations(target: Target, budget: float, spend_all: bool) -> Plan:
    """Give about half of the budget to each side; without ``spend_all`` it is only a ceiling."""
    chains, length, size = target.draws.shape
    draws_are_free = target.values is not None
    fewest = chains * max(MIN_DRAWS_PER_CHAIN, -(-least_draws(size) // chains))
    wanted = max(useful_draws(target.draws.values), fewest)
    if target.log_density is None:
        return Plan(min(length, max(MOST_DRAWS, fewest) * 10 // chains), 0, 0)

    draw_cost, least_cost = (0, 0) if draws_are_free else (wanted, fewest)
    if budget < least_cost + 4 * MIN_SETS:
        raise EvidenceError(
            f"max_evals is too low: it leaves {budget:.0f} evaluations, and any estimate needs "
            f"{least_cost + 4 * MIN_SETS}. About 8,000 give a good one."
        )
    if not spend_all:
        budget = min(budget, draw_cost + max(wanted, USUAL_DRAWS))
    points = min(max(budget - draw_cost, budget / 2), budget - least_cost)
    # Sobol sets come in powers of two; a few draws make way to complete the last of them.
    ceiling = budget if draws_are_free else min(1.06 * points, budget - least_cost)
    set_size = 2 ** int(np.log2(ceiling / MIN_SETS))
    while set_size > 4 and ceiling % (N_FOLDS * set_size) > 0.1 * ceiling:
        set_size //= 2
    n_sets = N_FOLDS * int(ceiling // (N_FOLDS * set_size))
    affordable = wanted if draws_are_free else min(wanted, budget - n_sets * set_size)
    return Plan(min(length, int(affordable) // chains), n_sets, set_size)


def useful_draws(draws: Array) -> int:
    """Thin long runs to about twice their effective size, past which draws only repeat."""
    count, size = draws.shape[0] * draws.shape[1], draws.shape[2]
    if count <= USUAL_DRAWS:
        return count
    effective = np.median(effective_size(draws[..., :: 1 + size // 8]))
    return int(min(count, np.clip(2 * effective, max(USUAL_DRAWS, 8 * size), MOST_DRAWS)))

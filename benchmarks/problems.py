"""The benchmark's posteriors by name. The number in a name is the count of parameters."""

from collections.abc import Callable
from functools import cache, partial

from benchmarks import unseen
from benchmarks.exact import Posterior
from benchmarks.models import crossed_effects, glm, hierarchy, poisson_glmm, regression, time_series
from benchmarks.shapes import (
    bananas,
    log_gammas,
    log_odds,
    modes,
    product_ridge,
    student,
    student_margins,
)

_RECIPES: dict[str, Callable[[], Posterior]] = {
    "regression 3": partial(regression, 3, 20),
    "regression 61": partial(regression, 61, 200),
    "logistic 8": partial(glm, 8, 200, "logistic"),
    "Poisson GLMM 32": partial(poisson_glmm, 30),
    "non-centred 12": partial(hierarchy, 10, centred=False),
    "centred 72": partial(hierarchy, 70, centred=True),
    "non-centred 72": partial(hierarchy, 70, centred=False),
    "crossed effects 37": partial(crossed_effects, 12, 20, 150, centred=True),
    "time series 52": partial(time_series, 50),
    "skewed counts 80": partial(log_gammas, 80, rotated=False),
    "rotated skew 10": partial(log_gammas, 10, rotated=True),
    "banana 12": partial(bananas, 12, 3, rotated=False),
    "rotated banana 5": partial(bananas, 5, 1, rotated=True),
    "Student 15": partial(student, 15, 4),
    "heavy margins 10": partial(student_margins, 10, 3),
    "two modes 8": partial(modes, 8, (0.35, 0.65), 12),
    "Poisson regression 20": partial(glm, 20, 120, "poisson"),
    "weak hierarchy 22": partial(hierarchy, 20, centred=False, spread=0.3),
    "non-centred crossed 29": partial(crossed_effects, 6, 18, 80, centred=False),
    "non-centred series 27": partial(time_series, 25, centred=False),
    "log odds 16": partial(log_odds, 16),
    "product ridge 2": product_ridge,
    "three modes 4": partial(modes, 4, (0.2, 0.5, 0.3), 4),
}
# The first seven served only to set the limit for weak hubs, and the others for no tuning at all.
_UNSEEN_RECIPES: dict[str, Callable[[], Posterior]] = {
    "decay curve 3": unseen.decay_curve,
    "funnel 10": partial(unseen.funnel, 10),
    "logistic 14": partial(glm, 14, 250, "logistic"),
    "precision matrix 21": partial(unseen.precision_matrix, 6, 25),
    "ridge regression 28": partial(unseen.ridge_regression, 25, 70),
    "varying slopes 35": partial(unseen.varying_slopes, 15, 6),
    "pooled rates 41": partial(unseen.pooled_rates, 40),
    "long regression 25": partial(regression, 25, 1000),
    "long crossed effects 33": partial(crossed_effects, 10, 18, 900, centred=True),
    "long varying slopes 25": partial(unseen.varying_slopes, 10, 50),
    "dense regression 120": partial(regression, 120, 300),
}
PROBLEMS = {name: cache(recipe) for name, recipe in _RECIPES.items()}
UNSEEN = {name: cache(recipe) for name, recipe in _UNSEEN_RECIPES.items()}

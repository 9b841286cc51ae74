import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from small_targets import assert_right, estimate

from arviz_evidence.proposals.automatic import fit_automatic
from arviz_evidence.proposals.base import SPARE_UNIFORMS, Training, misfit
from arviz_evidence.proposals.mixture import find_modes
from arviz_evidence.proposals.sobol import SobolSets
from arviz_evidence.proposals.triangular.noise import N_ROLES, Noise, from_noise
from arviz_evidence.proposals.triangular.ordering import choose_order, find_weak_hubs
from arviz_evidence.proposals.triangular.starts import arrange, linear_start, principal_start
from arviz_evidence.proposals.triangular.sweep import fit_conditionals
from benchmarks import models, shapes
from benchmarks.problems import PROBLEMS

QUICK = ["regression 3", "non-centred 12", "rotated skew 10", "banana 12", "rotated banana 5"]
QUICK += ["Student 15", "heavy margins 10", "two modes 8"]


@pytest.mark.parametrize(
    "name",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in PROBLEMS],
)
def test_the_default_is_right_and_beats_a_normal(name):
    problem = PROBLEMS[name]()
    draws = problem.draws(seed=0)
    normal = estimate(draws, problem.log_density, proposal="normal", max_evals=8000)
    assert_right(normal, problem.log_z, mcse_below=0.06)
    automatic = estimate(draws, problem.log_density, max_evals=8000)
    assert_right(automatic, problem.log_z, mcse_below=normal.mcse / 1.5)


def test_gradients_fit_a_dense_regression_that_values_cannot():
    problem = models.regression(40, 100)
    draws = problem.draws(seed=0, length=200)
    plain = estimate(draws, problem.log_density)
    helped = estimate(draws, problem.log_density, gradient=problem.gradient)
    assert_right(helped, problem.log_z, mcse_below=plain.mcse / 3)


@pytest.mark.parametrize("has_gradient", [False, True])
def test_a_noise_scale_that_many_observations_fix_is_still_found(has_gradient):
    problem = models.regression(16, 800)
    gradient = problem.gradient if has_gradient else None
    result = estimate(problem.draws(seed=0), problem.log_density, gradient=gradient)
    assert_right(result, problem.log_z, mcse_below=3e-4)


@given(st.integers(0, 2**32), st.integers(0, 11))
def test_a_weak_hub_is_found_in_the_misfit_and_chance_makes_none(seed, hub):
    rng = np.random.default_rng(seed)
    noise, chance = rng.normal(size=(12, 2000)), rng.normal(size=2000)
    scaling = noise[hub] * (np.delete(noise, hub, axis=0) ** 2 - 1).sum(axis=0)
    assert find_weak_hubs(noise, 0.01 * scaling + 0.04 * chance, 2000) == [hub]
    assert find_weak_hubs(noise, 0.04 * chance, 2000) == []
    assert find_weak_hubs(noise, scaling, effective=12) == []


def test_lumps_that_no_valley_parts_are_fitted():
    problem = shapes.modes(4, (0.2, 0.5, 0.3), 4)
    draws = problem.draws(seed=0)
    assert len(find_modes(draws.values.reshape(-1, 4))) == 1
    assert_right(estimate(draws, problem.log_density), problem.log_z, mcse_below=2e-4)


def test_principal_axes_are_tried_only_where_a_hub_squeezes_a_few_directions():
    def start(problem):
        rows = problem.draws(seed=0).values.reshape(-1, problem.size)
        training = Training(rows, problem.log_density(rows))
        return principal_start(training, arrange(rows, effective=2000)), training

    assert start(models.hierarchy(20, centred=True))[0] is None
    principal, training = start(models.time_series(25, centred=False))
    losses = []
    for each in (principal, linear_start(training, arrange(training.points, effective=2000))):
        fitted = fit_conditionals(each, training, correlation_time=2)
        losses.append(misfit(training.values - fitted.log_density(training.points)))
    assert losses[0] < 0.85 * losses[1]


def test_a_sparse_posterior_needs_memory_in_proportion_to_its_draws():
    problem = models.hierarchy(150, centred=True)
    draws = problem.draws(seed=0, length=250)
    tracemalloc.start()
    estimate(draws, problem.log_density, max_evals=2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * draws.nbytes


@pytest.mark.slow
def test_a_hierarchy_of_a_thousand_groups():
    problem = models.hierarchy(1000, centred=True)
    result = estimate(problem.draws(seed=0), problem.log_density, max_evals=8000)
    assert_right(result, problem.log_z, mcse_below=0.05)


@pytest.mark.parametrize(
    "problem",
    [
        shapes.bananas(2, 1, True),
        shapes.student(2, 5),
        shapes.modes(2, (0.3, 0.7), 6),
        shapes.modes(2, (0.2, 0.5, 0.3), 2),
    ],
    ids=["ridge", "heavy tails", "modes", "lumps"],
)
def test_a_fitted_proposal_is_normalised_and_draws_from_itself(problem):
    rows = problem.draws(seed=0, length=500).values.reshape(-1, 2)
    proposal = fit_automatic(Training(rows, problem.log_density(rows)))
    # Wide enough for a proposal with power-law tails.
    axis = np.sinh(np.linspace(-11, 11, 1501))
    grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    density = np.exp(proposal.log_density(grid.reshape(-1, 2))).reshape(grid.shape[:2])

    def integral(values):
        return integrate.simpson(integrate.simpson(values * density, x=axis), x=axis)

    assert integral(1) == pytest.approx(1, abs=1e-3)
    points = proposal.draw(SobolSets(2, 4096, np.random.default_rng(0)).draw(4))
    assert np.cos(points.sum(axis=1)).mean() == pytest.approx(
        integral(np.cos(grid.sum(axis=2))), abs=5e-3
    )


bends = st.lists(st.floats(-3, 3), min_size=N_ROLES - 2, max_size=N_ROLES - 2)


@given(shape=bends, varying=st.booleans(), heavy=st.booleans())
def test_any_bend_inverts(shape, varying, heavy):
    noise = np.linspace(-7, 7, 57)
    placement = np.array([noise, np.cos(noise), 0.1 * noise])
    shape = np.array(shape)[:, None] * (np.sin(3 * noise) if varying else 1)
    shape = shape / (10 if heavy else 1)
    values = from_noise(noise, placement, shape, heavy)
    np.testing.assert_allclose(Noise(values, placement, shape, heavy).value, noise, atol=1e-5)


@given(shape=bends, heavy=st.booleans())
def test_sensitivities_are_the_log_densitys_derivatives(shape, heavy):
    values, roles = np.linspace(-4, 4, 9), np.array([0.2, 0.0, *shape]) / 3

    def noise_at(roles):
        return Noise(values, np.outer([*roles[:2], 0], np.ones(9)), roles[2:, None], heavy)

    def log_density(roles):
        return noise_at(roles).log_slope - noise_at(roles).value ** 2 / 2

    slopes = [
        (log_density(roles + h) - log_density(roles - h)) / 2e-6 for h in 1e-6 * np.eye(N_ROLES)
    ]
    np.testing.assert_allclose(noise_at(roles).sensitivities(), slopes, atol=1e-5, rtol=1e-6)


def test_a_funnels_scale_comes_first_wherever_it_stands():
    rows = np.random.default_rng(0).normal(size=(2000, 30))
    rows[:, np.arange(30) != 17] *= np.exp(0.3 * rows[:, [17]])
    order, n_hubs = choose_order(stats.zscore(rows), 2000)
    assert order[0] == 17
    assert n_hubs < 5


def test_modes_are_found_only_where_there_is_a_valley():
    rng = np.random.default_rng(0)
    assert len(find_modes(rng.standard_t(2, size=(3000, 4)))) == 1
    assert len(find_modes(np.repeat(rng.gamma(1, size=(300, 4)), 10, axis=0))) == 1
    which = rng.choice(3, size=3000, p=[0.6, 0.3, 0.1])
    modes = find_modes(rng.normal(size=(3000, 4)) + 5 * which[:, None])
    assert sorted(np.round(which[rows].mean(), 1) for rows in modes) == [0, 1, 2]


def test_sobol_sets_are_even_alone_and_together():
    sobol = SobolSets(3, 64, np.random.default_rng(0))
    sets = sobol.draw(2).reshape(2, 64, 3 + SPARE_UNIFORMS)
    assert (np.sort((64 * sets).astype(int), axis=1) == np.arange(64)[:, None]).all()
    together = np.vstack([*sets, sobol.draw(2)])
    assert (np.sort((256 * together).astype(int), axis=0) == np.arange(256)[:, None]).all()

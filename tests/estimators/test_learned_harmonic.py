"""The learned harmonic mean, and the guards that all truncated harmonic means share."""

import numpy as np
import pytest
from estimators.method_helpers import (
    assert_covers,
    codes,
    cut_normal,
    log_kernel,
    saved,
    unreliable,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import arviz_evidence as aze
from arviz_evidence.checks.averages import check_terms, tail_shape
from arviz_evidence.estimators.fence import fit_fence
from arviz_evidence.proposals.normal import match_moments
from benchmarks.problems import PROBLEMS

LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)
TRUNCATED = ["learned_harmonic", "thames", "hpd_harmonic"]


def test_it_is_the_default_with_no_function_and_follows_a_banana():
    problem = PROBLEMS["rotated banana 5"]()
    rows = problem.draws(0).values.reshape(-1, 5)
    result = aze.evidence(saved(rows, problem.log_density(rows)), random_seed=0)
    assert (result.method, result.n_evals, result.caveats) == ("learned_harmonic", 0, ())
    assert_covers(result, problem.log_z, within=0.005)


@pytest.mark.parametrize("method", TRUNCATED)
def test_an_undeclared_bound_is_named_and_leaks_nothing(method):
    target = saved(*cut_normal(2, lambda x: x[:, 1] > 0))
    result = aze.evidence(target, method=method, random_seed=0)
    assert_covers(result, 2 * LOG_ROOT_2PI - np.log(2), within=0.02)
    assert "'x[1]' stop more abruptly" in result.caveats[0]


@pytest.mark.parametrize("method", TRUNCATED)
def test_skew_is_not_taken_for_a_bound(method):
    rows = np.log(np.random.default_rng(0).gamma(0.5, size=(20_000, 3)))
    target = saved(rows, (0.5 * rows - np.exp(rows)).sum(axis=1))
    result = aze.evidence(target, method=method, random_seed=0)
    assert_covers(result, 1.5 * np.log(np.pi))
    assert result.caveats == ()


def test_a_declared_bound_needs_no_note():
    target = saved(*cut_normal(1, lambda x: x[:, 0] > 0), bounds=(0, None))
    result = aze.evidence(target, random_seed=0)
    assert_covers(result, LOG_ROOT_2PI - np.log(2), within=0.005)
    assert not result.caveats


@pytest.mark.parametrize(
    ("keep", "mass"),
    [
        (lambda x: (np.diff(x) > 0).all(axis=1), 1 / 6),
        (lambda x: np.square(x).sum(axis=1) < 3, stats.chi2.cdf(3, 3)),
    ],
    ids=["ordered", "ball"],
)
def test_slanted_and_rounded_edges_leak_nothing(keep, mass):
    result = aze.evidence(saved(*cut_normal(3, keep)), random_seed=0)
    assert_covers(result, 3 * LOG_ROOT_2PI + np.log(mass), within=0.01)


@pytest.mark.parametrize("method", TRUNCATED)
def test_a_hole_in_the_support_is_caught(method):
    target = saved(*cut_normal(2, lambda x: np.square(x).sum(axis=1) > 0.2))
    assert codes(unreliable(aze.evidence, target, method=method, random_seed=0)) == {"leakage"}


@pytest.mark.parametrize("derive", [np.square, np.exp])
def test_a_derived_column_is_caught(derive):
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    target = saved(np.column_stack([rows, derive(rows[:, 0] / 4 + 1)]), log_kernel(rows))
    assert not unreliable(aze.evidence, target, random_seed=0).reliable


def test_values_with_a_stray_jacobian_are_caught():
    rate = np.random.default_rng(0).gamma(30, size=4000)
    assert_covers(
        aze.evidence(saved(rate, 29 * np.log(rate) - rate), random_seed=0), special.gammaln(30)
    )
    result = unreliable(aze.evidence, saved(rate, 30 * np.log(rate) - rate), random_seed=0)
    assert codes(result) == {"density_mismatch"}


def test_too_few_draws_for_the_dimension():
    rows = np.random.default_rng(0).normal(size=(240, 40))
    result = unreliable(aze.evidence, saved(rows, log_kernel(rows)), method="thames", random_seed=0)
    assert "few_terms" in codes(result)


def test_chains_that_drift_give_no_number():
    rows = np.tile(np.arange(100.0), 4) + np.random.default_rng(0).uniform(0, 0.1, size=400)
    with pytest.raises(aze.EvidenceError, match="chains drift"):
        aze.evidence(saved(rows, -rows), method="hpd_harmonic", radius=1e-6, random_seed=0)


def test_an_unreached_target_mcse_says_how_many_draws_it_takes():
    target = saved(*cut_normal(1, lambda x: x[:, 0] > -9, count=1000))
    with pytest.warns(aze.EvidenceWarning, match="times as many posterior draws"):
        aze.evidence(target, target_mcse=1e-5, random_seed=0)


@pytest.mark.parametrize(("shape", "expected"), [(0.2, []), (0.9, ["heavy_tail"])])
def test_the_tail_of_the_terms_is_measured(shape, expected):
    terms = stats.genpareto.ppf((np.arange(20_000) + 2) / 20_003, shape)
    assert tail_shape(terms) == pytest.approx(shape, abs=0.1)
    assert [p.code for p in check_terms(terms, tail_shape(terms), 0.1, "It", "")] == expected


@given(seed=st.integers(0, 1000), size=st.integers(1, 4), scale=st.sampled_from([1e-9, 1, 1e9]))
def test_the_fence_keeps_nearly_all_draws_and_nothing_past_a_bound(seed, size, scale):
    probes = scale * np.random.default_rng(seed).normal(size=(600, size))
    draws = np.abs(probes[::2])
    fence = fit_fence(draws, probes[1::2], match_moments(draws))
    assert fence.contains(draws).mean() > 0.6
    assert not fence.contains(probes[(probes < 0).any(axis=1)]).any()

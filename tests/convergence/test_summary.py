"""The summary's columns against ArviZ, and its verdict on healthy and on broken fits."""

import arviz as az
import emcee
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from chain_samples import as_fit, autoregressive
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import arviz_evidence as aze


def codes(summary):
    return [problem.code for problem in summary.problems]


@given(
    rho=st.sampled_from([-0.7, 0, 0.6, 0.99]),
    length=st.integers(82, 300),
    grid=st.sampled_from([1e-9, 0.5]),
    gap=st.sampled_from([0, 3]),
)
def test_rank_columns_equal_arviz(rho, length, grid, gap):
    draws = (autoregressive(rho, (3, length, 2), seed=length) / grid).round()
    draws[0] += gap / grid
    table, data = aze.convergence_summary(draws).table, draws.to_dataset()
    np.testing.assert_allclose(table["r_hat"], az.rhat(data).x)
    np.testing.assert_allclose(table["ess_bulk"], az.ess(data).x)
    np.testing.assert_allclose(table["ess_tail"], az.ess(data, method="tail", prob=(0.05, 0.95)).x)


def test_other_columns_equal_the_diagnostics():
    draws = autoregressive()
    table = aze.convergence_summary(draws, burn_in=100).table
    for method in ("ratio", "psrf", "stable"):
        expected = aze.gelman_rubin(draws, method=method, burn_in=100)
        np.testing.assert_allclose(table[f"r_{method}"], expected)
    largest = abs(aze.geweke(draws, burn_in=100)).max("chain")
    np.testing.assert_allclose(table["geweke_z"].abs(), largest)


def test_thousands_of_healthy_parameters_pass():
    normal = autoregressive(0.6, (4, 500, 1600))
    others = autoregressive(0.3, (4, 500, 200), seed=1).rename(k="m")
    cauchy = np.tan(np.pi * (special.ndtr(others) - 0.5))
    summary = aze.convergence_summary(xr.Dataset({"x": normal, "y": cauchy, "z": others > 2}))
    assert (summary.table["r_hat"] > 1.01).sum() > 100
    assert summary.reliable
    assert "no proof of convergence" in summary.verdict
    assert "Within what chance gives" in summary.caveats[0]


def _spoil(values, fault):
    if fault == "shifted":
        values[0] += 0.7
    elif fault == "wide":
        values[0] *= 2.5
    elif fault == "stuck":
        values[0] = 0.3
    elif fault == "transient":
        values += 5 * np.exp(-np.arange(1000) / 50)
    elif fault == "slow":
        values[:] = autoregressive(0.94, (4, 1000))
    else:
        values[2, 300] = np.inf


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("shifted", "chains_disagree"),
        ("wide", "chains_disagree"),
        ("stuck", "chains_disagree"),
        ("transient", "drift"),
        ("slow", "low_ess"),
        ("infinite", "not_finite"),
    ],
)
def test_one_bad_parameter_among_many_is_named(fault, code):
    draws = autoregressive(shape=(4, 1000, 60))
    _spoil(draws.values[..., 41], fault)
    summary = aze.convergence_summary(draws)
    assert codes(summary) == [code]
    assert "'x[41]'" in summary.problems[0]
    assert summary.table.query("verdict != 'ok'").index.tolist() == ["x[41]"]
    assert repr(summary).splitlines()[2].startswith("x[41]")
    assert not summary.reliable


def test_a_constant_is_a_note_unless_nothing_moves():
    draws = autoregressive()
    draws[..., 1] = 2
    summary = aze.convergence_summary(draws)
    assert summary.reliable
    assert "'x[1]'" in summary.caveats[0]
    assert summary.table.loc["x[1]"].drop("verdict").isna().all()
    assert codes(aze.convergence_summary(0 * draws)) == ["no_movement"]


def test_one_chain_is_judged_by_its_halves():
    summary = aze.convergence_summary(autoregressive(shape=(1, 3000)))
    assert summary.reliable
    assert "One chain" in summary.caveats[0]
    assert summary.table[["r_stable", "r_hat"]].notna().all(axis=None)
    assert "r_ratio" not in summary.table


@pytest.mark.parametrize(("count", "expected"), [(0, []), (50, ["divergences"])])
def test_divergences_count(count, expected):
    posterior = autoregressive(shape=(4, 1000)).to_dataset()
    stats = xr.Dataset({"diverging": (posterior.x * 0 + posterior["draw"]) < count})
    fit = as_fit(posterior, sample_stats=stats)
    assert codes(aze.convergence_summary(fit)) == expected
    assert codes(aze.convergence_summary(fit, burn_in=50)) == []


def test_names_stay_text_in_html():
    summary = aze.convergence_summary(autoregressive(0.99, (2, 200)).rename("<b>&"))
    html = summary._repr_html_()
    assert "<b>" not in html
    assert html.count("&lt;b&gt;&amp;") == 2
    assert "ess_bulk" in html


def test_dask_input_and_other_units_give_the_same_table():
    draws = autoregressive()
    expected = aze.convergence_summary(draws).table
    pd.testing.assert_frame_equal(aze.convergence_summary(draws.chunk(draw=300)).table, expected)
    for moved in (draws * 1e-9, draws + 1e9):
        pd.testing.assert_frame_equal(aze.convergence_summary(moved).table, expected, rtol=1e-4)


def test_too_few_draws_are_refused():
    with pytest.raises(aze.EvidenceError, match="at least 82 draws"):
        aze.convergence_summary(autoregressive(shape=(4, 20)))


def run_emcee(centre, steps):
    sampler = emcee.EnsembleSampler(16, 4, lambda x: -0.5 * (x**2).sum(axis=1), vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(centre + np.random.default_rng(0).normal(size=(16, 4)), steps)
    return az.from_emcee(sampler)


def test_a_converged_ensemble_passes_where_independent_chains_would_not():
    fit = run_emcee(0, 1200)
    summary = aze.convergence_summary(fit)
    assert summary.ensemble
    assert summary.reliable
    assert summary.table["r_hat"].max() > 1.02
    assert "not independent chains" in summary.caveats[0]
    assert aze.suggest_burn_in(fit) == 0
    assert not aze.convergence_summary(fit, ensemble=False).reliable


def test_an_ensemble_that_starts_far_away_fails():
    assert not aze.convergence_summary(run_emcee(30, 600)).reliable


def test_walkers_that_move_together_count_as_one():
    walkers = autoregressive(0.9, (1, 600)).values + 0.3 * autoregressive(0, (32, 600), seed=1)
    summary = aze.convergence_summary(walkers, ensemble=True)
    assert codes(summary) == ["low_ess"]
    assert summary.table["ess_ensemble"].item() == pytest.approx(600 / 19, rel=0.5)

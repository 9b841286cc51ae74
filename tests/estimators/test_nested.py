from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from estimators.method_helpers import as_draws, assert_covers, codes, log_kernel, unreliable
from scipy import special

import arviz_evidence as aze
from benchmarks.exact import normal_log_pdf
from benchmarks.small_models import linear, rates

MODEL = rates(2)


def nested(target, **options):
    defaults = {"n_live": 100, "proposal": "normal", "random_seed": 0}
    return aze.evidence(target, method="nested", **defaults | options)


@pytest.mark.parametrize(
    ("changes", "start"),
    [({}, "prior"), ({"log_prior": None}, "prior"), ({"prior_transform": None}, "proposal")],
    ids=["prior", "transform alone", "no transform"],
)
def test_it_starts_from_the_prior_where_it_can(changes, start):
    result = nested(MODEL.target(0, **changes))
    assert_covers(result, MODEL.log_z, within=0.2)
    assert result.diagnostics["start"] == start


@pytest.mark.parametrize("start", ["prior", "proposal"])
def test_the_mass_of_an_unnormalised_prior_is_divided_out_once(start):
    target = aze.from_function(
        MODEL.draws(0),
        lambda x: MODEL.log_joint(x) + 5,
        log_prior=lambda x: MODEL.log_prior(x) + 5,
        prior_transform=MODEL.prior_transform,
        bounds=MODEL.bounds,
        vectorized=True,
    )
    assert_covers(nested(target, start=start), MODEL.log_z)


@pytest.mark.parametrize("start", ["prior", "proposal"])
def test_the_labellings_of_a_symmetric_model_are_counted_once(start):
    means = np.array([-2.0, 0.0, 2.0])

    def log_prior(x):
        return normal_log_pdf(x, 0, np.log(1.5)).sum(axis=1)

    def log_joint(x):
        return normal_log_pdf(np.sort(x), means, np.log(0.2)).sum(axis=1) + log_prior(x)

    variance = 1 / (1 / 0.2**2 + 1 / 1.5**2)
    rows = np.random.default_rng(0).normal(variance * means / 0.2**2, variance**0.5, (2000, 3))
    target = aze.from_function(
        as_draws(rows),
        log_joint,
        log_prior=log_prior,
        prior_transform=lambda u: 1.5 * special.ndtri(u),
        vectorized=True,
    )
    truth = np.log(6) + normal_log_pdf(means, 0, np.log(np.hypot(0.2, 1.5))).sum()
    assert_covers(nested(target, start=start, n_live=150), truth, within=0.25)


def test_a_model_that_turns_out_to_have_no_transform():
    def refuse(uniforms):
        raise aze.EvidenceError("'w' has no inverse CDF.")

    target = replace(MODEL.target(0), prior_transform=refuse)
    assert nested(target, n_live=40).diagnostics["start"] == "proposal"
    with pytest.raises(aze.EvidenceError, match="no inverse CDF"):
        nested(target, start="prior")


def test_a_likelihood_that_is_zero_on_most_of_the_prior():
    rows = np.random.default_rng(0).beta(2, 1, size=(1000, 1)) / 10
    target = aze.from_function(
        as_draws(rows),
        lambda x: np.where(x[:, 0] < 0.1, np.log(x[:, 0]), -np.inf),
        bounds=[(0, 1)],
        prior_transform=lambda u: u,
        vectorized=True,
    )
    assert_covers(nested(target), np.log(0.005))


def test_a_flat_likelihood():
    draws = as_draws(np.random.default_rng(0).normal(size=(1000, 1)))
    options = {"log_prior": log_kernel, "prior_transform": special.ndtri, "vectorized": True}
    assert_covers(nested(aze.from_function(draws, log_kernel, **options)), 0)


def test_random_walks_take_over_from_rejection(monkeypatch):
    monkeypatch.setattr("arviz_evidence.estimators.live_points._LEAST_ACCEPTANCE", 0.9)
    assert_covers(nested(MODEL.target(0), n_live=60), MODEL.log_z)


def test_the_budget_holds_and_a_cut_run_says_so():
    result = unreliable(nested, linear(3).target(0, log_prior=None), max_evals=2500, n_live=200)
    assert result.n_evals <= 2500
    assert codes(result) == {"nested_unfinished"}


def test_an_executor_changes_nothing():
    target = MODEL.target(0)
    with ThreadPoolExecutor(2) as executor:
        assert nested(target, n_live=40, executor=executor) == nested(target, n_live=40)


def test_too_few_live_points():
    assert "few_live_points" in codes(unreliable(nested, linear(3).target(0), n_live=20))


def test_a_spike_that_the_run_steps_over_is_caught():
    def log_joint(x):
        return np.logaddexp(normal_log_pdf(x[:, 0], 2, -14.0), log_kernel(x) - 20)

    draws = as_draws(np.random.default_rng(0).normal(2, np.exp(-14), size=(1000, 1)))
    target = aze.from_function(
        draws, log_joint, prior_transform=lambda u: 10 * u - 5, vectorized=True
    )
    assert "nested_missed_peak" in codes(unreliable(nested, target))


def test_a_run_from_the_prior_owes_nothing_to_bad_chains():
    draws = MODEL.draws(0) * np.array([1, 2, 3, 4])[:, None, None]
    options = {"prior_transform": MODEL.prior_transform, "bounds": MODEL.bounds, "vectorized": True}
    assert_covers(nested(aze.from_function(draws, MODEL.log_joint, **options)), MODEL.log_z)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"start": "middle"}, "start must be"),
        ({}, {"n_live": 3}, "n_live must be"),
        ({"prior_transform": None}, {"start": "prior"}, "Pass prior_transform"),
        ({"prior_transform": np.sort, "log_prior": None}, {}, "Pass log_prior"),
    ],
)
def test_refusals(changes, options, message):
    with pytest.raises(aze.EvidenceError, match=message):
        nested(MODEL.target(0, **changes), **options)


@pytest.mark.parametrize("shown", [True, False])
def test_a_run_shows_its_progress(shown, capsys):
    nested(MODEL.target(0), progressbar=shown)
    assert ("Nested sampling" in capsys.readouterr().err) is shown

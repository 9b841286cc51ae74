"""Prior sensitivity, against conjugate closed forms."""

import numpy as np
import pytest
from scipy import stats

import arviz_evidence as aze
from benchmarks import nulls
from benchmarks.exact import Noise
from benchmarks.nulls import correlated_normals, dataset, log_normal


def normal_mean(observed, sd, centre=0.0):
    variance = 1 / (1 + sd**-2)
    noise = np.sqrt(variance) * correlated_normals(np.random.default_rng(4))
    return dataset(x=variance * (observed / sd**2 + centre) + noise)


def assert_matches(table, column, error, truth):
    kept = table["reliable"]
    assert kept.any()
    assert (np.abs(table[column] - truth) <= 3.5 * table[error] + 1e-4)[kept].all()


def test_curve_matches_wherever_it_is_not_marked():
    scales = 2.0 ** np.arange(-6, 7)
    with pytest.warns(aze.EvidenceWarning, match="At scale 0.0156, 0.0312") as caught:
        table = aze.prior_sensitivity(normal_mean(0.5, 0.1), "x", prior=stats.norm(), scales=scales)
    assert len(caught) == 1
    assert table["reliable"][0.25:].all()
    assert not table["reliable"][:0.07].any()
    log_z = log_normal(0.5, 0, np.hypot(0.1, scales))
    assert_matches(table, "log_ratio", "log_ratio_mcse", log_z - log_z[6])
    assert "Unreliable where marked" in repr(table)


def test_widening_a_prior_that_rules_the_posterior_is_marked():
    with pytest.warns(aze.EvidenceWarning, match="moves the posterior"):
        table = aze.prior_sensitivity(normal_mean(2, 3), "x", prior=stats.norm(), scales=[0.5, 8])
    assert table["reliable"].tolist() == [True, False]


def test_bayes_factor_from_draws_alone():
    table = aze.prior_sensitivity(normal_mean(0.1, 0.1), "x", 0, prior=stats.norm())
    truth = log_normal(0.1, 0, np.hypot(0.1, table.index)) - log_normal(0.1, 0, 0.1)
    assert_matches(table, "log_bf", "log_bf_mcse", truth)
    assert len(table) == 13
    assert "log_z" not in table


def test_evidence_from_an_unnormalised_log_prior_that_is_off_centre():
    target = aze.from_function(
        normal_mean(7.5, 0.3, centre=7),
        lambda v: -0.5 * (v["x"] - 7) ** 2 + log_normal(7.5, v["x"], 0.3),
        log_prior=lambda v: -0.5 * (v["x"] - 7) ** 2,
        vectorized=True,
    )
    table = aze.prior_sensitivity(target, "x", 6, scales=[0.25, 1, 4], random_seed=0)
    log_z = log_normal(7.5, 7, np.hypot(0.3, table.index))
    assert_matches(table, "log_z", "mcse", log_z)
    assert_matches(table, "log_bf", "log_bf_mcse", log_z - log_normal(7.5, 6, 0.3))


def test_positive_variable_is_scaled_about_zero():
    posterior = dataset(rate=np.random.default_rng(0).gamma(2 + 7, 1 / 4, nulls.SHAPE))
    target = aze.from_function(
        posterior,
        lambda v: stats.gamma.logpdf(v["rate"], 2) + stats.poisson.logpmf(7, 3 * v["rate"]),
        log_prior=lambda v: stats.gamma.logpdf(v["rate"], 2),
        bounds={"rate": (0, None)},
        vectorized=True,
    )
    scales = np.array([0.5, 1, 2])
    log_z = stats.nbinom.logpmf(7, 2, 1 / (1 + 3 * scales))
    assert_matches(
        aze.prior_sensitivity(target, "rate", scales=scales, random_seed=0), "log_z", "mcse", log_z
    )
    alone = aze.prior_sensitivity(posterior, "rate", prior=stats.gamma(2), scales=scales)
    assert_matches(alone, "log_ratio", "log_ratio_mcse", log_z - log_z[1])


def test_child_in_a_joint_log_prior_agrees_with_its_stated_prior():
    pytest.importorskip("pymc")
    case = nulls.regression(np.random.default_rng(0), 0)
    options = {"scales": [0.5, 2], "random_seed": 0}
    stated = aze.prior_sensitivity(case.posterior, "b[0]", model=case.build(), **options)
    bare = aze.prior_sensitivity(case.target(), "b[0]", **options)
    assert bare["log_ratio"].to_numpy() == pytest.approx(stated["log_ratio"].to_numpy(), abs=1e-4)
    with pytest.raises(aze.EvidenceError, match="cannot be replaced"):
        aze.prior_sensitivity(case.target(), "b[0]", priors={"wide": stats.norm(0, 3)})


def test_other_priors():
    posterior = dataset(p=np.random.default_rng(0).beta(8, 4, nulls.SHAPE))
    shapes = {"Jeffreys": (0.5, 0.5), "sceptical": (5, 5)}
    priors = {name: stats.beta(*pair) for name, pair in shapes.items()}
    table = aze.prior_sensitivity(posterior, "p", prior=stats.uniform(), priors=priors)
    truth = [np.log(11) + stats.betabinom.logpmf(7, 10, *pair) for pair in shapes.values()]
    assert table.index.tolist() == list(shapes)
    assert_matches(table, "log_ratio", "log_ratio_mcse", truth)


@pytest.mark.parametrize(("observed", "reliable"), [(0.0, True), (0.9, False)])
def test_wider_support_is_marked_only_if_the_posterior_comes_near_the_edge(
    observed, reliable, recwarn
):
    prior = stats.uniform(-1, 2)
    problem = nulls.OneParameter(prior, lambda x: log_normal(observed, x, 0.1), -1, 1)
    posterior = dataset(x=problem.draw(np.random.default_rng(0)))
    table = aze.prior_sensitivity(posterior, "x", prior=prior, scales=[2])
    assert [x.code for x in table.attrs["problems"]] == ([] if reliable else ["wider_support"])
    assert table["log_ratio"].item() == pytest.approx(-np.log(2))


def test_prior_that_misses_every_draw_is_marked():
    with pytest.warns(aze.EvidenceWarning, match="At prior 'far'"):
        aze.prior_sensitivity(
            normal_mean(0, 1), "x", prior=stats.norm(), priors={"far": stats.uniform(50)}
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior": None}, "needs the density"),
        ({"prior": np.linspace(-9, 9, 500)}, "needs the density"),
        ({"scales": [0, 1]}, "positive"),
        ({"scales": [1], "priors": {"a": stats.norm()}}, "not both"),
        ({"priors": [stats.norm()]}, "maps names"),
        ({"priors": {"a": 3}}, "'a' must be a SciPy"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(aze.EvidenceError, match=message):
        aze.prior_sensitivity(normal_mean(0, 1), "x", **{"prior": stats.norm(), **arguments})


@pytest.mark.parametrize(("vectorized", "weighted"), [(False, 4096), (True, 24_000)])
def test_a_long_slow_run_is_thinned_only_for_a_prior_that_takes_single_points(vectorized, weighted):
    noise = Noise(np.random.default_rng(0), 4, 6000, 0.9)(1).reshape(4, -1)
    table = aze.prior_sensitivity(
        dataset(x=0.5 + np.sqrt(0.5) * noise),
        "x",
        model=lambda point: -0.5 * point["x"] ** 2 + log_normal(1, point["x"], 1),
        log_prior=lambda point: -0.5 * point["x"] ** 2,
        vectorized=vectorized,
        scales=[0.5, 0.8, 1],
        random_seed=0,
    )
    assert table["weighted_draws"][1] == weighted
    assert_matches(table, "log_z", "mcse", stats.norm.logpdf(1, 0, np.hypot(1, table.index)))

import numpy as np
import pytest
from estimators.method_helpers import as_draws, codes, unreliable

import arviz_evidence as aze
from arviz_evidence.api import fit_unnormalized
from benchmarks.exact import Noise

DATA = np.random.default_rng(0).normal(size=2000)


def bell(x, theta):
    return -0.5 * ((x - theta["mean"]) / theta["sd"]) ** 2


def fit(data=DATA, log_model=bell, initial=None, **options):
    initial = {"mean": 0.5, "sd": 2} if initial is None else initial
    return fit_unnormalized(data, log_model, initial, random_seed=0, **options)


@pytest.mark.parametrize(("location", "scale"), [(0, 1), (0, 1e-9), (1e6, 1)])
def test_much_noise_gives_maximum_likelihood_and_its_errors(location, scale):
    data, initial = location + scale * DATA, {"mean": location + scale, "sd": 3 * scale}
    result = fit(data, initial=initial, noise_ratio=30)
    errors = data.std() / np.sqrt([2000, 4000])
    assert result.reliable
    assert (abs(result.params - [data.mean(), data.std()]) < 0.1 * errors).all()
    assert result.params_se.to_numpy() == pytest.approx(errors, rel=0.1, abs=0)
    assert result.log_z == pytest.approx(np.log(data.std() * np.sqrt(2 * np.pi)), abs=0.003)
    assert result.log_z_se == pytest.approx(4000**-0.5, rel=0.1)
    assert list(result.covariance) == ["mean", "sd", "log_z"]
    assert "log Z" in repr(result)


def test_a_vector_of_parameters_for_bounded_rows():
    data = np.random.default_rng(0).beta([2, 3], 1, size=(2000, 2))
    result = fit(data, lambda x, power: np.log(x) @ power, [0, 0], bounds=[(0, 1)] * 2)
    assert result.reliable
    assert list(result.params.index) == ["theta[0]", "theta[1]"]
    assert (abs(result.params - [1, 2]) < 3 * result.params_se).all()
    assert abs(result.log_z + np.log(6)) < 3 * result.log_z_se


def test_a_distant_start_finds_the_same_fit():
    far = fit(initial={"mean": 30, "sd": 1})
    assert far.params.abs().to_numpy() == pytest.approx(fit().params.abs().to_numpy(), abs=1e-4)


def test_autocorrelated_data_have_wider_errors():
    chains = as_draws(Noise(np.random.default_rng(0), 4, 500, 0.8)(1))[..., 0]
    assert fit(chains).params_se["mean"] / fit().params_se["mean"] == pytest.approx(3, rel=0.3)


def test_a_model_that_does_not_describe_the_data_is_caught():
    assert codes(unreliable(fit, np.sign(DATA) * 3 + DATA / 3)) == {"misspecified"}


def test_too_few_data_are_caught():
    assert codes(unreliable(fit, DATA[:25])) == {"poor_overlap"}


def test_an_answer_that_the_model_rules_out_is_caught():
    def walled(x, theta):
        return bell(x, theta) + (0 if theta["mean"] > 0.4 else np.nan)

    assert codes(unreliable(fit, log_model=walled)) == {"not_converged"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"log_model": lambda x, t: t[0] - t[1] * x**2, "initial": [0, 1]},
            r"'theta\[0\]', 'log_z'",
        ),
        ({"log_model": lambda x, t: bell(x, t).sum()}, "one number for each"),
        ({"initial": {"mean": 0, "sd": 0}}, "not finite at every observation"),
        ({"noise_ratio": 0}, "noise_ratio=0"),
        ({"bounds": (0, None)}, "outside their bounds"),
        ({"data": np.zeros((5, 5, 5))}, "data must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(aze.EvidenceError, match=message):
        fit(**options)


def test_noise_with_many_parameters_does_not_bias_the_constant():
    data = np.random.default_rng(0).normal(size=(1000, 30))
    result = fit(data, lambda x, precisions: -0.5 * x**2 @ precisions, np.full(30, 2.0))
    assert result.reliable
    assert result.log_z == pytest.approx(0.5 * np.log(2 * np.pi / result.params).sum(), abs=0.02)

"""One hierarchical model has one evidence, whichever library fitted it."""

from functools import partial

import pytest
from adapters.stan_programs import compile_model, needs_cmdstan
from small_targets import assert_right

import arviz_evidence as aze
from arviz_evidence.target import fingerprint
from benchmarks import libraries


def fit_stan(name, y):
    return libraries.fit_stan(y, model=compile_model(name))


@pytest.mark.slow
@pytest.mark.parametrize(
    "fit",
    [
        libraries.fit_pymc,
        libraries.fit_bambi,
        libraries.fit_numpyro,
        libraries.fit_emcee,
        pytest.param(partial(fit_stan, "hierarchy_tilde"), marks=needs_cmdstan, id="stan ~"),
        pytest.param(partial(fit_stan, "hierarchy_target"), marks=needs_cmdstan, id="stan +="),
    ],
)
def test_each_library_gives_the_exact_evidence(fit):
    y = libraries.simulate(8)
    result = aze.evidence(fit(y).target(), random_seed=0)
    assert_right(result, libraries.exact_log_z(y))
    assert result.data_fingerprint == (None if fit is libraries.fit_emcee else fingerprint([y]))

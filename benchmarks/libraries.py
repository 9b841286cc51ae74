"""One hierarchical model, written for each library as its users would.

y[j] ~ Normal(mu + tau × eta[j], 10), eta ~ Normal(0, 1), mu ~ Normal(0, 5), tau ~ HalfCauchy(5).
Each function fits it with four chains of a given length, or as many walkers as emcee needs.
"""

import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from scipy import integrate, stats

import arviz_evidence as aze
from arviz_evidence.arrays import Array
from tests.adapters.stan_programs import compile_model

SIGMA = 10.0
BOUNDS = {"tau": (0, None)}
PYMC_OPTIONS = {
    "chains": 4,
    "cores": 1,
    "target_accept": 0.95,
    "random_seed": 1,
    "progressbar": False,
}


class Fit(NamedTuple):
    """The calls that turn a fit into a Target and into ArviZ's container, and the name of mu."""

    target: Callable[[], aze.Target]
    container: Callable[[], Any]
    mean: str = "mu"


def simulate(groups: int) -> Array:
    return np.random.default_rng(groups).normal(4, np.hypot(SIGMA, 6), groups).round(1)


def exact_log_z(y: Array) -> float:
    def given_tau(tau: float) -> float:
        covariance = 25 + (SIGMA**2 + tau**2) * np.eye(len(y))
        return stats.multivariate_normal.logpdf(y, cov=covariance) + stats.halfcauchy.logpdf(
            tau, 0, 5
        )

    peak = given_tau(5)
    return peak + np.log(integrate.quad(lambda tau: np.exp(given_tau(tau) - peak), 0, np.inf)[0])


def fit_pymc(y: Array, draws: int = 1000) -> Fit:
    import pymc as pm

    with pm.Model() as model:
        theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("eta", shape=len(y))
        pm.Normal("y", theta, SIGMA, observed=y)
        fit = pm.sample(draws, **PYMC_OPTIONS)
    return Fit(partial(aze.from_pymc, fit, model), fit.copy)


def fit_bambi(y: Array, draws: int = 1000) -> Fit:
    import bambi as bmb

    priors = {
        "Intercept": bmb.Prior("Normal", mu=0, sigma=5),
        "1|group": bmb.Prior("Normal", mu=0, sigma=bmb.Prior("HalfCauchy", beta=5)),
        "sigma": SIGMA,
    }
    model = bmb.Model(
        "y ~ 1 + (1|group)", pd.DataFrame({"y": y, "group": range(len(y))}), priors=priors
    )
    fit = model.fit(draws, **PYMC_OPTIONS)
    return Fit(partial(aze.from_bambi, fit, model), fit.copy, "Intercept")


def fit_stan(y: Array, draws: int = 1000, *, model: Any) -> Fit:
    data = {"J": len(y), "y": y, "sigma": np.full(len(y), SIGMA)}
    with tempfile.TemporaryDirectory() as folder:
        fit = model.sample(
            data,
            iter_sampling=draws,
            parallel_chains=1,
            adapt_delta=0.95,
            seed=1,
            show_progress=False,
            output_dir=folder,
        )
        fit.draws()
    return Fit(partial(aze.from_stan, fit, model, data), partial(az.from_cmdstanpy, fit))


def fit_numpyro(y: Array, draws: int = 1000) -> Fit:
    import jax
    import numpyro
    from numpyro import distributions, infer

    def model(y: Array) -> None:
        mu = numpyro.sample("mu", distributions.Normal(0, 5))
        tau = numpyro.sample("tau", distributions.HalfCauchy(5))
        with numpyro.plate("group", len(y)):
            eta = numpyro.sample("eta", distributions.Normal())
            numpyro.sample("y", distributions.Normal(mu + tau * eta, SIGMA), obs=y)

    kernel = infer.NUTS(model, target_accept_prob=0.95)
    mcmc = infer.MCMC(
        kernel,
        num_warmup=1000,
        num_samples=draws,
        num_chains=4,
        chain_method="vectorized",
        progress_bar=False,
    )
    mcmc.run(jax.random.key(1), y)
    jax.block_until_ready(mcmc.get_samples())
    return Fit(partial(aze.from_numpyro, mcmc, y), partial(az.from_numpyro, mcmc))


def _emcee_log_prior(x: Array) -> float:
    """Without its constants, as is usual."""
    if x[1] <= 0:
        return -np.inf
    return -0.5 * (x[0] / 5) ** 2 - np.log1p((x[1] / 5) ** 2) - 0.5 * x[2:] @ x[2:]


def _emcee_log_prob(x: Array, y: Array) -> float:
    residual = (y - x[0] - x[1] * x[2:]) / SIGMA
    return (
        _emcee_log_prior(x)
        - 0.5 * residual @ residual
        - len(y) * np.log(SIGMA * np.sqrt(2 * np.pi))
    )


def fit_emcee(y: Array, draws: int = 1000) -> Fit:
    import emcee

    size = len(y) + 2
    start = np.random.default_rng(1).normal(size=(2 * size + 12, size))
    start[:, :2] = 4 + np.tanh(start[:, :2])
    sampler = emcee.EnsembleSampler(
        len(start), size, _emcee_log_prob, args=[y], moves=emcee.moves.DEMove()
    )
    sampler.random_state = np.random.RandomState(1).get_state()
    sampler.run_mcmc(start, draws // 2, thin_by=max(10, size // 2))
    bounds = [(None, None), (0, None)] + [(None, None)] * len(y)
    target = partial(
        aze.from_emcee, sampler, discard=150, log_prior=_emcee_log_prior, bounds=bounds
    )
    return Fit(target, partial(az.from_emcee, sampler), "theta[0]")


def log_joint(x: Mapping[str, Array], y: Array) -> Array:
    """Evaluate the model at many points, with every constant."""
    theta = x["mu"][:, None] + x["tau"][:, None] * x["eta"]
    by_group = stats.norm.logpdf(x["eta"]) + stats.norm.logpdf(y, theta, SIGMA)
    shared = stats.norm.logpdf(x["mu"], 0, 5) + stats.halfcauchy.logpdf(x["tau"], 0, 5)
    return shared + by_group.sum(axis=1)


def fit_function(y: Array, draws: int = 1000) -> Fit:
    """Pair PyMC's draws with a NumPy function."""
    fit, density = fit_pymc(y, draws).container(), partial(log_joint, y=y)
    target = partial(aze.from_function, fit, density, bounds=BOUNDS, vectorized=True)
    return Fit(target, fit.copy)


def fit_draws(y: Array, draws: int = 1000) -> Fit:
    """Pair PyMC's draws with the density's values at them."""
    fit = fit_pymc(y, draws).container()
    rows = {name: np.concatenate(fit["posterior"][name].values) for name in ("mu", "tau", "eta")}
    values = xr.DataArray(log_joint(rows, y).reshape(-1, draws), dims=("chain", "draw"))
    return Fit(partial(aze.from_draws, fit, values, bounds=BOUNDS), fit.copy)


def fitter(library: str) -> Callable[..., Fit]:
    """Return the function that fits with a library, with Stan's program already compiled."""
    if library == "stan":
        return partial(fit_stan, model=compile_model("hierarchy_tilde"))
    return globals()[f"fit_{library}"]

"""Accuracy, coverage and speed of the tests of hypotheses.

Run as ``python -m benchmarks.hypotheses [draws] [model] [sleep] [sensitivity] [speed]``. The sleep
data are read from the folder that ARVIZ_EVIDENCE_REFERENCE names.
"""

import argparse
import itertools
import os
import warnings
from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

import arviz_evidence as aze
from benchmarks import nulls
from benchmarks.costs import timed

SHAPES = {"normal": nulls.normal_posterior, "skewed": nulls.skewed_posterior}
PRIORS = {"normal": stats.norm(0, 1), "Cauchy": stats.cauchy(0, 0.707)}
MODELS = {
    "0 sd out": partial(nulls.regression, distance=0, shared_scale=False),
    "10 sd out": partial(nulls.regression, distance=10, shared_scale=False),
    "Cauchy prior, 0 sd": partial(nulls.t_test, distance=0),
    "Cauchy prior, 5 sd": partial(nulls.t_test, distance=5),
    "Cauchy prior, 10 sd": partial(nulls.t_test, distance=10),
    "shared scale, 2 sd": partial(nulls.regression, distance=2),
    "shared scale, 10 sd": partial(nulls.regression, distance=10),
    "joint null of five": partial(nulls.regression, distance=5, tested=5),
    "boundary": nulls.hierarchy,
}


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def log_bf_of_arviz(posterior, prior, null):
    if az.__version__.startswith("0."):
        fit = az.InferenceData(posterior=posterior, prior=prior)
        return np.log(az.bayes_factor(fit, "x", null)["BF10"])
    fit = xr.DataTree.from_dict({"posterior": posterior, "prior": prior})
    return np.log(az.bayes_factor(fit, "x", null)["x"].sel(bf_type="BF10").item())


def from_draws(repeats):
    """Nulls on alternate sides of the mean. A bound counts at its value in the error."""
    rng, rows = np.random.default_rng(0), []
    for shape, prior, distance in itertools.product(SHAPES, PRIORS, range(4)):
        problem = SHAPES[shape](PRIORS[prior])
        for repeat in range(repeats):
            null = float(problem.mean + (-1) ** repeat * distance * problem.sd)
            posterior = nulls.dataset(x=problem.draw(rng))
            drawn = nulls.dataset(x=PRIORS[prior].rvs((1, 4000), random_state=rng))
            truth = problem.log_bf(null)
            theirs = log_bf_of_arviz(posterior, drawn, null) - truth
            for given, argument in (("distribution", PRIORS[prior]), ("draws", drawn)):
                result = aze.savage_dickey(posterior, "x", null, prior=argument)
                error = result.log_bf - truth
                covers = abs(error) < 1.96 * result.mcse if result.reliable else np.nan
                rows.append(
                    (given, prior, shape, distance, error, theirs, covers, not result.reliable)
                )
    keys = ["given", "prior", "shape", "distance"]
    runs = pd.DataFrame(rows, columns=[*keys, "ours", "arviz", "covers", "marked"])
    runs["covers"] = runs["covers"].astype(float)
    cells = runs.groupby(keys).agg({"ours": rms, "arviz": rms, "covers": "mean", "marked": "mean"})
    print(cells.round(3).to_string())
    log_ratio = np.log(cells["ours"] / cells["arviz"])
    for by in (["given", "prior"], ["given"]):
        summary = runs.groupby(by)[["covers", "marked"]].mean()
        print(summary.assign(error_over_arviz=np.exp(log_ratio.groupby(by).mean())).round(3))


def with_model(repeats):
    """Each repeat has new data and draws, and is run as a PyMC model and as functions."""
    rng, rows = np.random.default_rng(0), []
    for (name, make), seed in itertools.product(MODELS.items(), range(max(2, repeats // 6))):
        case = make(rng)
        for kind in ("PyMC", "functions"):
            model = case.build() if kind == "PyMC" else None
            fits = [case.posterior if model else case.target() for _ in range(2)]
            _, base = timed(aze.evidence, fits[0], model, random_seed=seed)
            result, seconds = timed(
                aze.savage_dickey,
                fits[1],
                case.var_names,
                case.ref_vals,
                model=model,
                random_seed=seed,
            )
            error = result.log_bf - case.log_bf
            rows.append(
                (kind, name, error, result.mcse, not result.reliable, seconds, seconds / base)
            )
    columns = ["kind", "null", "error", "mcse", "marked", "seconds", "over_evidence"]
    summaries = dict(zip(columns[2:], [rms, rms, "mean", "median", "median"], strict=True))
    runs = pd.DataFrame(rows, columns=columns)
    print(runs.groupby(["kind", "null"], sort=False).agg(summaries).round(4).to_string())


def sleep(_):
    """Fit by NUTS, and compare with separate fits of the null and the one-sided model."""
    import pymc as pm

    from tests import reference_models

    data = pd.read_csv(Path(os.environ["ARVIZ_EVIDENCE_REFERENCE"], "data", "sleep.csv"))
    options = {**reference_models.SLEEP_OPTIONS, "random_seed": 0}
    models = {name: reference_models.sleep(data, name) for name in ("h0", "h1", "hplus")}
    fits = {
        name: pm.sample(1000, chains=4, cores=1, model=model, random_seed=0, progressbar=False)
        for name, model in models.items()
    }
    bridged = {name: aze.evidence(fits[name], models[name], **options) for name in models}
    for side, name, truth in (("two-sided", "h1", 17.259), ("greater", "hplus", 34.417)):
        ours = aze.savage_dickey(
            fits["h1"], "delta", model=models["h1"], alternative=side, **options
        )
        two = aze.bayes_factor(bridged[name], bridged["h0"])
        print(
            f"{side}: {ours.bf:.3f} ± {ours.bf * ours.mcse:.3f}; two bridges "
            f"{two.bf:.3f} ± {two.bf * two.mcse:.3f}; exact {truth}"
        )


def sensitivity(repeats):
    """A normal mean under normal priors from 1/32 to 32 times as wide as the fitted one."""
    rng, scales, rows = np.random.default_rng(0), 2.0 ** np.arange(-5, 6), []
    for (observed, sd), _ in itertools.product([(0.5, 0.1), (1, 0.5), (2, 1.5)], range(repeats)):
        variance = 1 / (1 + sd**-2)
        draws = variance * observed / sd**2 + np.sqrt(variance) * nulls.correlated_normals(rng)
        table = aze.prior_sensitivity(
            nulls.dataset(x=draws), "x", prior=stats.norm(), scales=scales
        )
        truth = nulls.log_normal(observed, 0, np.hypot(sd, scales))
        error = table["log_ratio"] - truth + nulls.log_normal(observed, 0, np.hypot(sd, 1))
        rows.append(table.assign(error=error).drop(1.0))
    runs = pd.concat(rows)
    kept = runs[runs["reliable"]]
    score = (kept["error"] / kept["log_ratio_mcse"]).abs()
    print(
        f"{len(kept)} of {len(runs)} points unmarked: error {rms(kept['error']):.3f}, worst "
        f"{score.max():.1f} standard errors, {(score < 1.96).mean():.1%} covered"
    )


def speed(_):
    """CPU seconds from draws alone, beside ArviZ's."""
    rng = np.random.default_rng(0)
    for length in (1000, 1000, 100_000):  # The first run pays for the imports.
        posterior = nulls.dataset(x=rng.normal(0.1, 0.1, (4, length)))
        drawn = nulls.dataset(x=rng.normal(size=(4, length)))
        seconds = [
            timed(aze.savage_dickey, posterior, "x", prior=p)[1] for p in (stats.norm(), drawn)
        ]
        joint = nulls.dataset(x=rng.normal(0.1, 0.1, (4, length, 5)))
        print(
            f"4 × {length:,} draws: {seconds[0]:.2f} s with a distribution, {seconds[1]:.2f} s "
            f"with prior draws (ArviZ {timed(log_bf_of_arviz, posterior, drawn, 0)[1]:.2f} s), "
            f"{timed(aze.savage_dickey, joint, 'x', prior=stats.norm())[1]:.2f} s for five at once"
        )


PARTS = {
    "draws": from_draws,
    "model": with_model,
    "sleep": sleep,
    "sensitivity": sensitivity,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=24)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        print(f"\n{part}")
        PARTS[part](arguments.repeats)

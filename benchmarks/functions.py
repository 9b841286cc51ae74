"""Time and peak memory of every public function through every adapter, at three sizes."""

import argparse
import logging
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

import arviz_evidence as aze
from benchmarks import libraries
from benchmarks.costs import elapsed, peak_bytes
from benchmarks.small_models import NormalGibbs

ADAPTERS = ("pymc", "bambi", "stan", "numpyro", "emcee", "function", "draws", "none")
#: Groups, and draws in each chain.
SIZES = {"usual": (8, 1000), "wide": (80, 1000), "long": (8, 10_000)}
METHODS = ("logistic", "nce", "learned_harmonic", "hpd_harmonic", "thames", "chib_jeliazkov")
Jobs = Iterator[tuple[str, Callable[[], Any]]]


def drawn(plot: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    figure = plot(*args, backend="matplotlib", **kwargs).get_viz("figure")
    figure.canvas.draw()
    plt.close(figure)


def saved_and_opened(result: aze.Evidence) -> aze.Evidence:
    with tempfile.TemporaryDirectory() as folder:
        result.to_dataset().to_netcdf(path := Path(folder, "evidence.nc"))
        return aze.Evidence.from_dataset(xr.load_dataset(path))


def jobs_on_fit(fit: libraries.Fit, done: dict[str, Any]) -> Jobs:
    """Yield each job, which may use the results of those before it."""
    yield "from_*", fit.target
    target, seeded = done["from_*"], {"random_seed": 0}
    yield "evidence", partial(aze.evidence, target, **seeded)
    for method in METHODS:
        yield method, partial(aze.evidence, target, method=method, **seeded)
    yield "cross_check", partial(aze.cross_check, target, **seeded)
    yield "multisample", partial(aze.multisample, [target, target], **seeded)
    tested = {"prior": stats.norm(0, 5), **seeded}
    yield "savage_dickey", partial(aze.savage_dickey, target, fit.mean, **tested)
    yield "hypothesis", partial(aze.hypothesis, target, f"{fit.mean} > 0", **tested)
    yield "prior_sensitivity", partial(aze.prior_sensitivity, target, fit.mean, **tested)

    result, data = done["evidence"], fit.container()
    models = dict.fromkeys(("1", "a", "b", "a + b"), result)
    yield "bayes_factor", partial(aze.bayes_factor, result, result)
    yield "compare", partial(aze.compare, models)
    yield "inclusion_bayes_factors", partial(aze.inclusion_bayes_factors, models)
    yield "evidence_from_null", partial(aze.evidence_from_null, result, done["savage_dickey"])
    yield "netCDF", partial(saved_and_opened, result)
    yield "pickle", partial(pickle.dumps, result)
    for name in ("gelman_rubin", "geweke", "geweke_scan", "suggest_burn_in", "convergence_summary"):
        yield name, partial(getattr(aze, name), data)

    shown = {"compare": "compare", "sensitivity": "prior_sensitivity"}
    for plot in ("evidence", "compare", "cross_check", "savage_dickey", "sensitivity"):
        source = done[shown.get(plot, plot)]
        yield f"plot_{plot}", partial(drawn, getattr(aze, f"plot_{plot}"), source)
    scalars = [name for name, variable in data["posterior"].items() if variable.ndim == 2][:2]
    for plot in (aze.plot_gelman_rubin, aze.plot_geweke):
        yield plot.__name__, partial(drawn, plot, data, var_names=scalars)


def jobs_without_adapter(groups: int, draws: int) -> Jobs:
    """Yield the jobs that take no fit. Chib's has a block for every two groups."""
    rng, gibbs = np.random.default_rng(0), NormalGibbs.correlated(groups // 2, 0.2)
    point = dict.fromkeys(gibbs.names, 0.0)
    main, *reduced = (
        gibbs.run(dict.fromkeys(gibbs.names[:held], 0.0), rng, draws) for held in range(len(point))
    )
    chib = partial(aze.chib, main, gibbs.log_joint, gibbs.conditionals, vectorized=True)
    yield "chib", partial(chib, reduced_runs=reduced, point=point)

    def log_model(x: np.ndarray, precisions: np.ndarray) -> np.ndarray:
        return -0.5 * x**2 @ precisions

    data, start = rng.normal(size=(4 * draws, groups)), np.full(groups, 2.0)
    yield "fit_unnormalized", partial(aze.fit_unnormalized, data, log_model, start, random_seed=0)


def measure(adapter: str, groups: int, draws: int) -> Iterator[tuple[str, float, float]]:
    """Yield the seconds and megabytes of each job that the adapter's target supports."""
    done: dict[str, Any] = {}
    if adapter == "none":
        jobs = jobs_without_adapter(groups, draws)
    else:
        jobs = jobs_on_fit(libraries.fitter(adapter)(libraries.simulate(groups), draws), done)
    for name, job in jobs:
        try:
            # This run also pays for imports and compilation, which are not timed.
            megabytes = peak_bytes(job) / 1e6
        except aze.EvidenceError as error:
            print(f"{adapter}, {name}: {error}")
        else:
            done[name], seconds = elapsed(job)
            yield name, seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapters", nargs="*", default=ADAPTERS)
    parser.add_argument("--sizes", nargs="+", default=list(SIZES), choices=SIZES)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    rows = [
        (adapter, size, *figures)
        for adapter in options.adapters
        for size in options.sizes
        for figures in measure(adapter, *SIZES[size])
    ]
    table = pd.DataFrame(rows, columns=["adapter", "size", "function", "seconds", "MB"])
    for column, style in (("seconds", "%.2f"), ("MB", "%.0f")):
        shown = table.pivot_table(column, "function", ["size", "adapter"], sort=False)
        print(f"\n{column}\n{shown.to_string(float_format=style, na_rep='')}")


if __name__ == "__main__":
    main()

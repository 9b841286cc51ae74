"""Error, coverage and cost of every method, on problems with known evidence.

    python -m benchmarks.methods [--repeats 20] [--methods ...] [--cases ...]

Each run has 4 × 1,000 fresh draws. Coverage is that of log Z ± 1.96 errors, among the runs that
are not marked unreliable. The tests use the same harness.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import arviz_evidence as aze
from arviz_evidence.api import fit_unnormalized
from arviz_evidence.estimators.methods import METHODS
from benchmarks.costs import timed
from benchmarks.problems import PROBLEMS
from benchmarks.small_models import Model, NormalGibbs, linear, proportions, rates

EASY = {
    "rates 1": partial(rates, 1),
    "proportions 2": partial(proportions, 2),
    "regression 3": PROBLEMS["regression 3"],
    "rates 4": partial(rates, 4),
    "linear 6": partial(linear, 6),
}
CASES = EASY | {name: build for name, build in PROBLEMS.items() if name not in EASY}
USUAL_CASES = [*EASY, "rotated banana 5", "two modes 8", "non-centred 12", "regression 61"]
# The true values come from quadrature where there is no closed form.
TRUTH_ERROR = 1e-6


def _by_evidence(method: str, case: str, seed: int) -> tuple[Callable[[], Any], float] | None:
    problem = CASES[case]()
    if isinstance(problem, Model):
        # Only these two need the prior, whose mass would otherwise be measured on every run.
        target = problem.target(
            seed, **{} if method in ("harmonic", "nested") else {"log_prior": None}
        )
    elif method == "harmonic":
        return None
    else:
        target = aze.from_function(problem.draws(seed), problem.log_density, vectorized=True)
    run = partial(aze.evidence, target, method=method, random_seed=seed, progressbar=False)
    return run, problem.log_z


def _by_chib(size: int, seed: int) -> tuple[Callable[[], Any], float]:
    sampler = NormalGibbs.correlated(size)
    arguments = (
        sampler.run({}, np.random.default_rng(seed)),
        sampler.log_joint,
        sampler.conditionals,
    )
    options = {"reduced_runs": sampler.run, "vectorized": True, "random_seed": seed}
    return partial(aze.chib, *arguments, **options), sampler.log_z


def _by_multisample(size: int, seed: int) -> tuple[Callable[[], Any], float]:
    rungs = [rates(size, temperature) for temperature in np.linspace(0, 1, 2 + size) ** 2]
    targets = [rung.target(100 * seed + i, log_prior=None) for i, rung in enumerate(rungs)]

    def run() -> aze.Evidence:
        return aze.multisample(targets, anchor_log_z=0, random_seed=seed)[str(size + 1)]

    return run, rungs[-1].log_z


def _by_fitting(size: int, seed: int) -> tuple[Callable[[], Any], float]:
    """Fit Gamma shapes and a rate to draws, whose constant is that of `rates`."""
    model = rates(size)
    data, start = model.draws(seed), {"power": np.ones(size), "rate": 1.0}

    def run() -> aze.Evidence:
        fit = fit_unnormalized(
            data,
            lambda x, theta: (np.log(0.5) + theta["power"] * np.log(x) - theta["rate"] * x).sum(1),
            start,
            bounds=model.bounds,
            random_seed=seed,
        )
        return aze.Evidence(fit.log_z, fit.log_z_se, "fit_unnormalized", problems=fit.problems)

    return run, model.log_z


#: These take more than a Target, so each has a model of its own in several sizes.
OTHERS = {"chib": _by_chib, "multisample": _by_multisample, "fit_unnormalized": _by_fitting}
OTHER_CASES = {"size 2": 2, "size 3": 3, "size 6": 6}
ALL_METHODS = [*METHODS, *OTHERS]


def run_trials(method: str, cases: Iterable[str], seeds: Iterable[int]) -> pd.DataFrame:
    """Return a row for each run of a method, skipping the cases that it cannot take."""
    rows, seeds = [], list(seeds)
    for case in OTHER_CASES if method in OTHERS else cases:
        for seed in seeds:
            if method in OTHERS:
                run, truth = OTHERS[method](OTHER_CASES[case], seed)
            elif trial := _by_evidence(method, case, seed):
                run, truth = trial
            else:
                continue
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", aze.EvidenceWarning)
                result, seconds = timed(run)
            rows.append(
                {
                    "method": method,
                    "case": case,
                    "error": result.log_z - truth,
                    "mcse": result.mcse,
                    "score": (result.log_z - truth) / np.hypot(result.mcse, TRUTH_ERROR),
                    "reliable": result.reliable,
                    "problems": " ".join(problem.code for problem in result.problems),
                    "n_evals": result.n_evals,
                    "seconds": seconds,
                }
            )
    return pd.DataFrame(rows)


def summarise(trials: pd.DataFrame) -> pd.Series:
    trusted = trials[trials["reliable"]]
    return pd.Series(
        {
            "runs": len(trials),
            "reliable": trials["reliable"].mean(),
            "coverage": (trusted["score"].abs() < 1.96).mean(),
            "rmse": np.sqrt((trials["error"] ** 2).mean()),
            "mcse": trials["mcse"].median(),
            "n_evals": trials["n_evals"].median(),
            "seconds": trials["seconds"].median(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--methods", nargs="+", default=ALL_METHODS, choices=ALL_METHODS)
    parser.add_argument("--cases", nargs="+", default=USUAL_CASES, choices=list(CASES))
    parser.add_argument("--save", help="write every run to this CSV file")
    arguments = parser.parse_args()
    seeds = range(arguments.repeats)
    trials = pd.concat(run_trials(method, arguments.cases, seeds) for method in arguments.methods)
    if arguments.save:
        trials.to_csv(arguments.save, index=False)
    for keys in (["method", "case"], ["method"]):
        summary = trials.groupby(keys, sort=False).apply(summarise, include_groups=False)
        print(summary.to_string(float_format="{:.3g}".format), end="\n\n")


if __name__ == "__main__":
    main()

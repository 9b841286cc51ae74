"""Error, coverage and CPU time of `evidence`, beside other packages on the same draws.

Every run has 4 × 1,000 draws and at most 8,000 evaluations. The peer needs Rscript on PATH with
bridgesampling and jsonlite, and the method morphz needs that package from PyPI.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

import arviz_evidence as aze
from arviz_evidence.arrays import Array
from benchmarks.costs import timed
from benchmarks.exact import Posterior
from benchmarks.nuts import sample_nuts
from benchmarks.peers import run_bridgesampling, run_morphz
from benchmarks.problems import PROBLEMS, UNSEEN

CORRELATIONS = {"exact": 0.3, "slow": 0.9}
OURS = ("auto", "gradient", "normal")
LARGEST_RATIO = 30


def make_draws(problem: Posterior, kind: str, repeats: int, cache: Path | None) -> Array:
    if cache and cache.exists():
        return np.load(cache)
    if kind == "nuts":
        draws = sample_nuts(problem, repeats)
    else:
        seeds = range(1000, 1000 + repeats)
        draws = np.array([problem.draws(seed, correlation=CORRELATIONS[kind]) for seed in seeds])
    if cache:
        np.save(cache, draws)
    return draws


def timed_run(data: object, seed: int, **options: Any) -> dict[str, object]:
    result, seconds = timed(
        aze.evidence, data, max_evals=8000, random_seed=seed, progressbar=False, **options
    )
    return {
        "log_z": result.log_z,
        "mcse": result.mcse,
        "seconds": seconds,
        "problems": " ".join(found.code for found in result.problems),
    }


def run_ours(problem: Posterior, draws: Array, variant: str, seed: int) -> dict[str, object]:
    return timed_run(
        xr.DataArray(draws, dims=("chain", "draw", "x")),
        seed,
        model=problem.log_density,
        vectorized=True,
        gradient=problem.gradient if variant == "gradient" else None,
        proposal="normal" if variant == "normal" else "auto",
    )


def run_problem(problem: Posterior, draws: Array, methods: list[str]) -> pd.DataFrame:
    rows: list[dict[str, object]] = []
    for variant in (method for method in methods if method in OURS):
        run_ours(problem, draws[0, :, :100], variant, 0)  # Imports are not timed.
        rows += [
            {"method": variant, **run_ours(problem, run, variant, seed)}
            for seed, run in enumerate(draws)
        ]
    peers = run_bridgesampling(problem, draws) if "R" in methods else {}
    peers = {f"R {name}": results for name, results in peers.items()}
    if "morphz" in methods:
        peers["morphz"] = np.array([run_morphz(problem, run, i) for i, run in enumerate(draws)])
    for name, results in peers.items():
        rows += [{"method": name, "log_z": log_z, "seconds": spent} for log_z, spent in results]
    return pd.DataFrame(rows).assign(error=lambda runs: runs["log_z"] - problem.log_z)


def root_mean_square(values: pd.Series) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def report(runs: pd.DataFrame) -> None:
    cells = runs.groupby(["problem", "method"], sort=False)
    error = cells["error"].agg(root_mean_square).unstack(sort=False)
    seconds = cells["seconds"].mean().unstack(sort=False)
    print("Root mean square error of log Z", error.to_string(float_format="%.2g"), sep="\n")
    print("\nCPU seconds", seconds.to_string(float_format="%.2f"), sep="\n")
    for variant in (method for method in error if method in OURS):
        ours = runs[runs["method"] == variant].assign(z=lambda rows: rows["error"] / rows["mcse"])
        ours = ours.assign(covered=ours["z"].abs() < 1.96, marked=ours["problems"].fillna("") != "")
        honesty = ours.groupby("problem", sort=False).agg(
            coverage=("covered", "mean"),
            rms_z=("z", root_mean_square),
            mean_z=("z", "mean"),
            marked=("marked", "mean"),
        )
        if "R warp3" in error:
            peer = "R normal" if variant == "normal" else "R warp3"
            best = error[["R normal", peer]].min(axis=1)
            honesty["gain"] = best / error[variant]
            honesty["time"] = seconds[variant] / seconds[peer]
        causes = ours["problems"][ours["marked"]].value_counts().to_dict()
        print(f"\n{variant}", honesty.to_string(float_format="%.2f"), sep="\n")
        print(
            f"coverage {ours['covered'].mean():.1%}, rms z {root_mean_square(ours['z']):.2f}, "
            f"marked {ours['marked'].mean():.1%} {causes}"
        )
        if "gain" in honesty:
            gain = geometric_mean(honesty["gain"].clip(upper=LARGEST_RATIO))
            print(f"gain {gain:.2f}, time {geometric_mean(honesty['time']):.2f} of {peer}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", choices=[*CORRELATIONS, "nuts"], default="exact")
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument(
        "--methods", nargs="+", choices=[*OURS, "R", "morphz"], default=[*OURS, "R"]
    )
    parser.add_argument("--only", nargs="+", default=[""], help="parts of problems' names")
    parser.add_argument("--unseen", action="store_true", help="problems not used in tuning")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the draws")
    parser.add_argument("--csv", type=Path, help="where to write every run")
    options = parser.parse_args()
    warnings.simplefilter("ignore", aze.EvidenceWarning)
    tables = []
    for name, build in (UNSEEN if options.unseen else PROBLEMS).items():
        if not any(part in name for part in options.only):
            continue
        cache = options.cache and options.cache / f"{name} {options.draws} {options.repeats}.npy"
        with threadpool_limits(1):
            draws = make_draws(build(), options.draws, options.repeats, cache)
            tables.append(run_problem(build(), draws, options.methods).assign(problem=name))
        if options.csv:
            pd.concat(tables).to_csv(options.csv, index=False)
    report(pd.concat(tables))


if __name__ == "__main__":
    main()

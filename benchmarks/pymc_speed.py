"""CPU time of `evidence` for PyMC and Bambi, beside that of the sampling that it follows.

Each case runs in two fresh processes, first with an empty compile cache and then with a warm one.
Name cases as arguments to run only those. The data come from ARVIZ_EVIDENCE_REFERENCE.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.costs import timed

CASES = [
    "eight_schools/pymc",
    "eight_schools/nutpie",
    "radon_varying_intercept/pymc",
    "radon_varying_intercept/nutpie",
    "bambi_small/pymc",
    "bambi_large/pymc",
]
FORMULAS = {"bambi_small": "log_radon ~ floor", "bambi_large": "log_radon ~ floor + (1|county)"}
SETTINGS = {"chains": 4, "cores": 1, "random_seed": 0, "progressbar": False}


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(os.environ["ARVIZ_EVIDENCE_REFERENCE"]) / "data" / f"{name}.csv")


def measure(case: str, cache: str) -> None:
    import pymc as pm

    import arviz_evidence as aze
    from tests import reference_models

    name, sampler = case.split("/")
    if name in FORMULAS:
        import bambi

        model = bambi.Model(FORMULAS[name], read("radon_mn"))
        fit, sampling = timed(lambda: model.fit(inference_method=sampler, **SETTINGS))
        adapter = aze.from_bambi
    else:
        model = reference_models.build(name, read)
        fit, sampling = timed(lambda: pm.sample(model=model, nuts_sampler=sampler, **SETTINGS))
        adapter = aze.from_pymc
    target, adapting = timed(lambda: adapter(fit, model))
    _, estimating = timed(lambda: aze.evidence(target, random_seed=0))
    whole = adapting + estimating
    print(f"{case:32}{cache:6}{sampling:9.1f}{adapting:9.2f}{whole:9.2f}{whole / sampling:7.2f}")


def main(cases: list[str]) -> None:
    print(
        f"{'case':32}{'cache':6}{'sampling':>9}{'adapter':>9}{'in all':>9}{'ratio':>7}", flush=True
    )
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            caches = {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": folder}
            for cache in ("cold", "warm"):
                command = [sys.executable, "-m", "benchmarks.pymc_speed", "--one", case, cache]
                subprocess.run(command, env=os.environ | caches, check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        warnings.simplefilter("ignore")
        measure(*sys.argv[2:])
    else:
        main(sys.argv[1:] or CASES)

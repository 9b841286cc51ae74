"""Time of each adapter and of `evidence`, beside that of the sampling."""

import argparse
import gc
import logging
import warnings
from typing import Any

import pandas as pd

import arviz_evidence as aze
from arviz_evidence.arrays import Array
from benchmarks import libraries
from benchmarks.costs import elapsed

SAMPLERS = ("pymc", "bambi", "stan", "numpyro", "emcee")


def measure(library: str, y: Array) -> dict[str, Any]:
    fit, sampling = elapsed(libraries.fitter(library), y)
    if library == "stan":
        fit.target()  # The evaluator's one build is not timed.
    gc.collect()  # Nor is the clearing away of the sampler's objects.
    target, adapting = elapsed(fit.target)
    result, estimating = elapsed(aze.evidence, target, random_seed=0)
    return {
        "sampling": sampling,
        "adapter": adapting,
        "evidence": estimating,
        "ratio": (adapting + estimating) / sampling,
        "error": result.log_z - libraries.exact_log_z(y),
        "mcse": result.mcse,
        "problems": " ".join(problem.code for problem in result.problems),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", default=SAMPLERS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    rows = {
        (library, groups): measure(library, libraries.simulate(groups))
        for library in options.libraries
        for groups in (8, 80)
    }
    print(pd.DataFrame.from_dict(rows, orient="index").to_string(float_format="%.2g"))


if __name__ == "__main__":
    main()

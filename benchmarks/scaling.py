"""Error, CPU time and the process's peak memory on a large centred hierarchy."""

import argparse
import resource

import arviz_evidence as aze
from benchmarks.costs import timed
from benchmarks.models import hierarchy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=1000)
    parser.add_argument("--length", type=int, default=1000, help="draws in each of four chains")
    parser.add_argument("--gradient", action="store_true")
    options = parser.parse_args()
    problem = hierarchy(options.groups, centred=True)
    draws = problem.draws(seed=0, length=options.length)
    gradient = problem.gradient if options.gradient else None
    result, seconds = timed(
        aze.evidence,
        draws,
        problem.log_density,
        vectorized=True,
        gradient=gradient,
        random_seed=0,
        progressbar=False,
    )
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(result)
    print(f"error {result.log_z - problem.log_z:.4f}, {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()

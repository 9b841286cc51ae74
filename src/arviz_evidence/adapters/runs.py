"""Reading the evidence that another sampler has worked out: dynesty, or PyMC's SMC."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp, stdtrit

from arviz_evidence.adapters.layout import observed_fingerprint
from arviz_evidence.containers import find_group
from arviz_evidence.errors import EvidenceError, Problem
from arviz_evidence.montecarlo import Z_95
from arviz_evidence.results import Evidence

_SMC_STATISTIC = "log_marginal_likelihood"
# Past this spread of log Z, the mean of Z rests on chains too rare to have been seen.
_MOST_SMC_SPREAD = 1.0
# A finished run leaves about one part in nlive, or at most its dlogz of 0.01.
_MOST_UNEXPLORED_SHARE = 0.02


def read_run(run: Any) -> Evidence | None:
    """Return the evidence of a dynesty run or a PyMC SMC fit, and None for anything else."""
    if any(cls.__module__.startswith("dynesty.") for cls in type(run).__mro__):
        return _read_dynesty(run)
    stats = find_group(run, "sample_stats")
    if stats is not None and _SMC_STATISTIC in stats:
        return _read_smc(run, stats[_SMC_STATISTIC].values)
    return None


def _read_dynesty(run: Any) -> Evidence:
    if hasattr(run, "saved_run") and not len(run.saved_run["logl"]):
        raise EvidenceError("The dynesty sampler has not been run. Call its run_nested() first.")
    results = getattr(run, "results", run)
    log_z = float(results["logz"][-1])
    unexplored = math.exp(min(results["logl"][-1] + results["logvol"][-1] - log_z, 0))
    problems = []
    if unexplored > _MOST_UNEXPLORED_SHARE:
        problems.append(
            Problem(
                "unfinished_run",
                f"The dynesty run stopped early: the volume around its best point still holds "
                f"{unexplored:.0%} or more of the evidence (limit {_MOST_UNEXPLORED_SHARE:.0%}). "
                "Run it again without maxiter or maxcall, or with a lower dlogz.",
            )
        )
    return Evidence(
        log_z=log_z,
        mcse=float(results["logzerr"][-1]),
        method="dynesty",
        n_evals=int(np.sum(results["ncall"])),
        problems=tuple(problems),
        diagnostics={"unexplored_share": unexplored},
    )


def _read_smc(fit: Any, statistic: Any) -> Evidence:
    """Average Z over the chains, as each estimates Z and not log Z without bias."""
    values = np.fromiter(_numbers(statistic), dtype=float)
    by_chain = values[np.isfinite(values)]  # Every stage but a chain's last records NaN.
    count = len(by_chain)
    posterior = find_group(fit, "posterior")
    expected = 1 if posterior is None else posterior.sizes.get("chain", 1)
    if count < expected:
        raise EvidenceError(
            f"The SMC fit has {expected} chain(s), but sample_stats holds a finite "
            f"{_SMC_STATISTIC} for {count}. Pass the fit as pm.sample_smc returned it, with no "
            "draws sliced off, or use evidence(fit, model)."
        )
    log_z = float(logsumexp(by_chain) - math.log(count))
    mcse, problems = math.nan, []
    if count == 1:
        problems.append(
            Problem(
                "one_smc_chain",
                "One SMC chain gives no measure of its error. Run pm.sample_smc with chains=4 "
                "or more, or use evidence(fit, model).",
            )
        )
    else:
        spread = float(by_chain.std(ddof=1))
        # A spread from few chains is itself uncertain; Student's t keeps ±1.96 errors at 95%.
        mcse = spread / math.sqrt(count) * float(stdtrit(count - 1, 0.975)) / Z_95
        if spread > _MOST_SMC_SPREAD:
            problems.append(
                Problem(
                    "smc_chains_disagree",
                    f"The SMC chains disagree: their log Z has a standard deviation of "
                    f"{spread:.2g} (limit {_MOST_SMC_SPREAD:g}). Run pm.sample_smc with more "
                    "draws, or use evidence(fit, model).",
                )
            )
    return Evidence(
        log_z=log_z,
        mcse=mcse,
        method="smc",
        problems=tuple(problems),
        diagnostics={"chain_log_z": by_chain},
        data_fingerprint=observed_fingerprint(fit),
    )


def _numbers(nested: Any) -> Iterator[float]:
    """Flatten a statistic, whose cells are lists if the chains took unequal numbers of stages."""
    if isinstance(nested, np.ndarray | list):
        for part in nested:
            yield from _numbers(part)
    else:
        yield nested

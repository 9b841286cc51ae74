"""Reading a table of diagnostics: what is wrong, allowing for the number of tests made."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from arviz_evidence.arrays import Array
from arviz_evidence.errors import Problem, name_list

# The usual limits (Vehtari et al. 2021), and the R-hat that no autocorrelation excuses.
R_HAT_LIMIT, R_HAT_FATAL, ESS_LIMIT = 1.01, 1.1, 400
# Walkers are slow by design, so their R-hat is high and their ESS low even at equilibrium.
ENSEMBLE_R_HAT_FATAL, ENSEMBLE_ESS_LIMIT = 1.2, 100
MAX_DIVERGENT_SHARE = 0.005
# Up to this many parameters, the ESS limit is applied as it stands.
_FEW_PARAMETERS = 20
# The standard deviation of the log of an ESS estimate near the limit.
_ESS_NOISE = 0.2


class Finding(NamedTuple):
    """One kind of trouble, and the rows of the table that have it."""

    code: str
    label: str
    rows: Array


def judge(figures: pd.DataFrame, alpha: float, ensemble: bool) -> tuple[Array, list[Problem]]:
    """Return a word for each row, which is its first fault, and a problem for each fault."""
    verdicts = np.where(figures["constant"], "constant", "ok").astype(object)
    problems = []
    for code, label, rows in _findings(figures, alpha, ensemble):
        if (fresh := np.asarray(rows) & (verdicts == "ok")).any():
            verdicts[fresh] = label
            problems.append(Problem(code, _message(code, figures[fresh], ensemble)))
    if figures["constant"].all():
        message = "No variable ever changes, so the sampler did not move. Check its settings."
        problems.append(Problem("no_movement", message))
    return verdicts, problems


def _findings(figures: pd.DataFrame, alpha: float, ensemble: bool) -> Iterator[Finding]:
    yield Finding("not_finite", "not finite", figures["not_finite"].to_numpy())
    yield Finding("drift", "drifts", _discoveries(figures["p_stationary"], alpha / 2))
    r_hat = figures["r_hat"].to_numpy()
    apart = r_hat > (ENSEMBLE_R_HAT_FATAL if ensemble else R_HAT_FATAL)
    limit = R_HAT_FATAL if ensemble else R_HAT_LIMIT
    beyond_chance = (r_hat > limit) & _discoveries(figures["p_agree"], alpha / 2)
    yield Finding("chains_disagree", "chains disagree", apart | beyond_chance)
    yield Finding("low_ess", "low ESS", _too_few(figures, ensemble))


def _discoveries(p_values: pd.Series, rate: float) -> Array:
    """Apply Benjamini and Hochberg's rule: with no true effect, any alarm has chance ``rate``."""
    # SciPy's own function imports array back ends, which takes far longer than a small summary.
    ordered = np.sort(p_values.dropna().to_numpy())
    below = ordered <= rate * np.arange(1, len(ordered) + 1) / len(ordered)
    return p_values.to_numpy() <= ordered[below].max(initial=-1)


def _too_few(figures: pd.DataFrame, ensemble: bool) -> Array:
    """Mark a low ESS, unless it is only the unluckiest of many estimates."""
    size, limit = _effective_draws(figures, ensemble)
    low, count = (size < limit).to_numpy(), size.count()
    if count <= _FEW_PARAMETERS or low.sum() > count / 2:
        return low
    # A chance gap between chains can halve the bulk ESS, and is tested on its own.
    steadier = np.fmin(figures["ess_within"], figures["ess_tail"])
    allowance = np.exp(_ESS_NOISE * special.ndtri(_FEW_PARAMETERS / (2 * count)))
    return low & np.asarray((size if ensemble else steadier) < limit * allowance)


def _effective_draws(figures: pd.DataFrame, ensemble: bool) -> tuple[pd.Series, int]:
    if ensemble:
        return figures["ess_ensemble"], ENSEMBLE_ESS_LIMIT
    return figures[["ess_bulk", "ess_tail"]].min(axis=1), ESS_LIMIT


def _message(code: str, rows: pd.DataFrame, ensemble: bool) -> str:
    if code == "not_finite":
        return (
            f"Some draws of {name_list(rows.index)} are NaN or infinite. Check the model, or "
            "leave these out with var_names."
        )
    if code == "drift":
        return (
            f"The chains start unlike their ends for {_worst_first(rows['p_stationary'])}. Discard "
            "the draws that suggest_burn_in() names, or sample for longer."
        )
    if code == "chains_disagree":
        who, limit = ("walkers", R_HAT_FATAL) if ensemble else ("chains", R_HAT_LIMIT)
        return (
            f"The {who}, or their halves, disagree on {_worst_first(-rows['r_hat'])}: rank R-hat "
            f"reaches {rows['r_hat'].max():.3f} (limit {limit}). Look for separate modes or stuck "
            f"{who} in a trace plot, then sample for longer or reparameterise the model."
        )
    size, least = _effective_draws(rows, ensemble)
    return (
        f"Too few effective draws of {_worst_first(size)}: as few as {size.min():.0f} (limit "
        f"{least}). Sample at least {np.ceil(least / size.min()):.0f} times as long, or "
        "reparameterise the model."
    )


def _worst_first(scores: pd.Series) -> str:
    return name_list(scores.sort_values(kind="stable").index)


def chance_note(figures: pd.DataFrame, verdicts: Array, ensemble: bool) -> list[str]:
    """Account for the rows that pass although they cross a familiar limit."""
    passed = figures[verdicts == "ok"]
    size, limit = _effective_draws(passed, ensemble)
    counts = {
        f"rank R-hat above {R_HAT_LIMIT}": 0 if ensemble else (passed["r_hat"] > R_HAT_LIMIT).sum(),
        f"ESS below {limit}": (size < limit).sum(),
        "a Geweke z beyond ±1.96": (passed["geweke_z"].abs() > 1.96).sum(),
    }
    crossed = "; ".join(f"{count:,} with {what}" for what, count in counts.items() if count)
    return [f"Within what chance gives over this many tests: {crossed}."] if crossed else []


def check_divergences(divergences: int, n_draws: int) -> list[Problem]:
    """Mark a sampler that was often kept out of part of the posterior."""
    if divergences <= MAX_DIVERGENT_SHARE * n_draws:
        return []
    message = (
        f"{divergences} of {n_draws:,} draws ended in divergences (limit "
        f"{MAX_DIVERGENT_SHARE:.1%}), so the draws may miss part of the posterior. Raise "
        "target_accept (adapt_delta in Stan), or use a non-centred parameterisation."
    )
    return [Problem("divergences", message)]

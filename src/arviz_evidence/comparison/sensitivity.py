"""The evidence and the Bayes factor under other priors, with no new fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arviz_evidence.arrays import Array, Seed
from arviz_evidence.checks import hypotheses as checks
from arviz_evidence.checks.averages import tail_shape
from arviz_evidence.comparison.nested import given
from arviz_evidence.comparison.nested.fitted import Fitted
from arviz_evidence.comparison.nested.quantities import Formula
from arviz_evidence.comparison.nested.relative import POSTERIOR, Relative, log_mean
from arviz_evidence.comparison.nested.reweighting import (
    FittedPrior,
    LogDensity,
    fitted_prior,
    independent,
)
from arviz_evidence.comparison.nested.statements import read_null, read_quantities
from arviz_evidence.comparison.nested.weighing import weigh_null
from arviz_evidence.comparison.table import ComparisonTable
from arviz_evidence.display import by_error
from arviz_evidence.errors import EvidenceError, Problem, name_list, warn_if_unreliable
from arviz_evidence.estimators.budget import useful_draws
from arviz_evidence.montecarlo import weighted_size

#: By default, the factors on the fitted prior's scale.
SCALES = 2.0 ** np.arange(-3, 3.25, 0.5)


class SensitivityTable(ComparisonTable):
    """The table of `prior_sensitivity`, which shows the digits that the errors allow."""

    def _for_display(self) -> pd.DataFrame:
        shown = super()._for_display()
        if {"log_ratio", "log_ratio_mcse"} <= set(shown.select_dtypes("number")):
            pairs = map(by_error, self["log_ratio"], self["log_ratio_mcse"])
            shown["log_ratio"], shown["log_ratio_mcse"] = map(list, zip(*pairs, strict=True))
        return shown.round({"pareto_k": 2})


def prior_sensitivity(
    data: Any,
    var_names: str | Sequence[str],
    ref_vals: Any = None,
    *,
    model: Any = None,
    prior: Any = None,
    scales: Sequence[float] | Array | None = None,
    priors: Mapping[Any, Any] | None = None,
    coords: Mapping[str, Any] | None = None,
    random_seed: Seed = None,
    progressbar: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Show how the evidence and a Bayes factor depend on the prior of some variables.

    Under another prior p′ the evidence is Z′ = Z E[p′(θ) / p(θ)], the mean being over the
    posterior draws. It fails where p′ would move the posterior away from them, and says so.

    Parameters
    ----------
    data : fit, Dataset, DataArray or Target
        Posterior draws, or the result of a ``from_*`` function.
    var_names : str or list of str
        The variables or elements whose prior changes.
    ref_vals : float or sequence of float, optional
        A point null for them. The table then holds the Bayes factor over it.
    model : PyMC model, Bambi model or callable, optional
        The model that was fitted. The table then holds the evidence.
    prior : SciPy distribution, or a list or mapping of them, optional
        The fitted prior, where the model does not state it.
    scales : sequence of float, optional
        Factors by which to stretch the fitted prior about its centre: its location, its edge if
        it has just one, or else its median. By default 13 from 1/8 to 8.
    priors : mapping, optional
        In place of ``scales``, other priors by name, each in a form that ``prior`` takes.
    coords, random_seed, progressbar, **options
        As in `savage_dickey`.

    Returns
    -------
    pandas.DataFrame
        One row for each scale or prior, which `plot_sensitivity` draws.

        - ``log_ratio``, ``log_ratio_mcse``: log Z′ − log Z. Any log Bayes factor of this model
          over one without these variables moves by as much.
        - ``log_z``, ``mcse``: the log evidence, given the model.
        - ``log_bf``, ``log_bf_mcse``: the log Bayes factor over the null, given ``ref_vals``.
        - ``weighted_draws``, ``pareto_k``: how many draws carry the weights, and their tail.
        - ``reliable``: false where the reweighting or the fit fails a check.

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> from scipy import stats
    >>> slope = np.random.default_rng(0).normal(0.1, 0.1, size=(4, 1000))
    >>> posterior = xr.Dataset({"slope": (("chain", "draw"), slope)})
    >>> table = aze.prior_sensitivity(posterior, "slope", 0, prior=stats.norm(), scales=[1, 2, 4])
    >>> np.exp(table["log_bf"]).round(2).tolist()
    [0.16, 0.08, 0.04]
    """
    if scales is not None and priors is not None:
        raise EvidenceError("Give scales= or priors=, not both.")
    fit = Fitted(data, model, prior, random_seed, progressbar, options)
    named = read_quantities(var_names, fit.variables, coords)
    quantities = [quantity for group in named for quantity in group]
    weighted, nearest = _thin(fit, quantities)
    parts = _fitted_priors(fit, quantities, priors is None, weighted)
    if priors is None:
        others = {s: [part.scaled(s) for part in parts] for s in _read_scales(scales)}
    else:
        others = _read_priors(priors, quantities, parts)

    anchors = {"log_ratio": fit.verdict_on_draws(quantities)}
    if fit.target is not None:
        anchors["log_z"] = fit.integrals.whole + fit.integrals.constants
        # A prior that changes for only some mirror images makes them unequal.
        anchors["log_ratio"] += fit.verdict_on_mirrors(read_null(named, 0))
    null = None if ref_vals is None else read_null(named, ref_vals)
    if null is not None:
        anchors["log_bf"] = -weigh_null(fit, null)
    shared = tuple(dict.fromkeys(x for anchor in anchors.values() for x in anchor.problems))

    rows, failures = {}, {}
    for name, densities in others.items():
        ratio, rows[name] = _reweight(parts, densities, nearest)
        columns: dict[str, float] = {}
        for column, anchor in anchors.items():
            moved = anchor + ratio
            error = "mcse" if column == "log_z" else f"{column}_mcse"
            columns |= {column: moved.log_value, error: moved.mcse(fit.ensemble)}
        rows[name] = {**columns, **rows[name], "reliable": not (shared or ratio.problems)}
        failures[name] = ratio.problems

    index = pd.Index(list(rows), name="scale" if priors is None else "prior", tupleize_cols=False)
    problems = (*shared, *_group_failures(failures, str(index.name)))
    notes = [] if null is None else [f"log_bf is of {null.describe('≠')} over {null.describe()}."]
    notes += (
        ["Unreliable where marked:", *(f"- {x}" for x in problems)]
        if problems
        else ["All checks passed."]
    )
    caveats = dict.fromkeys(x for anchor in anchors.values() for x in anchor.caveats)
    table = SensitivityTable(
        list(rows.values()), index, notes=[*notes, *(f"Note: {x}" for x in caveats)]
    )
    table.attrs.update(
        problems=problems,
        var_names=[var_names] if isinstance(var_names, str) else list(var_names),
        hypotheses=None if null is None else (null.describe("≠"), null.describe()),
        bound=None if null is None else anchors["log_bf"].bound,
    )
    warn_if_unreliable("sensitivity table, in the rows that it marks,", problems)
    return table


def _thin(fit: Fitted, quantities: list[Formula]) -> tuple[Array, Array]:
    """Choose the draws to weight, and for each (chain, draw) the one of them that stands for it.

    A prior that takes one point at a time is not called at draws that only repeat others.
    """
    draws = fit.draws(quantities)
    chains, length = draws.shape[:2]
    is_slow = fit.target is not None and not fit.target.vectorized
    kept = -(-useful_draws(draws) // chains) if is_slow else length
    nearest = np.arange(chains * length) * kept // length
    return np.arange(chains * kept) * length // kept, nearest.reshape(chains, length)


def _fitted_priors(
    fit: Fitted, quantities: list[Formula], scaling: bool, weighted: Array
) -> list[FittedPrior]:
    """Take each variable by itself, as a child's prior must keep seeing its parent's draws."""
    if derived := [q.label for q in quantities if q.element is None and len(quantities) > 1]:
        raise EvidenceError(f"The prior of the formula {name_list(derived)} can only change alone.")
    marginals = (
        given.marginals(fit.given_prior, quantities) if fit.given_prior is not None else None
    )
    parts = []
    for variable in dict.fromkeys(quantity.elements[0].variable for quantity in quantities):
        own = [i for i, q in enumerate(quantities) if q.elements[0].variable == variable]
        stated = None if marginals is None else [marginals[i] for i in own]
        parts.append(fitted_prior(fit, [quantities[i] for i in own], stated, scaling, weighted))
    return parts


def _read_scales(scales: Sequence[float] | Array | None) -> list[float]:
    values = np.unique(np.asarray(SCALES if scales is None else scales, dtype=float))
    if not (values.size and np.isfinite(values).all() and values.min() > 0):
        raise EvidenceError(f"scales must be positive numbers, not {scales!r}.")
    return values.tolist()


def _read_priors(
    priors: Mapping[Any, Any], quantities: list[Formula], parts: list[FittedPrior]
) -> dict[Any, list[LogDensity]]:
    if not isinstance(priors, Mapping) or not priors:
        raise EvidenceError("priors= maps names to priors, as in {'wide': stats.norm(0, 10)}.")
    found = {}
    for name, prior in priors.items():
        if (marginals := given.marginals(prior, quantities)) is None:
            raise EvidenceError(
                f"The prior '{name}' must be a SciPy distribution, or a list or mapping with one "
                f"for each of {name_list(q.label for q in quantities)}."
            )
        by_quantity = dict(zip(quantities, marginals, strict=True))
        found[name] = [independent([by_quantity[q] for q in part.quantities]) for part in parts]
    return found


def _reweight(
    parts: list[FittedPrior], densities: list[LogDensity], nearest: Array
) -> tuple[Relative, dict[str, float]]:
    """Return log Z′ − log Z with its problems, and the figures behind them."""
    pairs = list(zip(parts, densities, strict=True))
    log_weights = np.sum([part.log_weights(new) for part, new in pairs], axis=0)
    if np.isfinite(log_weights).any():
        ratio = log_mean(log_weights[nearest], POSTERIOR)
        weights = np.exp(log_weights - log_weights.max())
        count, shape_k = weighted_size(weights), tail_shape(weights)
    else:
        ratio, count, shape_k = Relative(-math.inf, {POSTERIOR: math.nan}), 0.0, math.nan
    problems = checks.check_weights(count, log_weights.size, shape_k, ratio.mcse())
    hidden = [q.label for part, new in pairs if part.hides_mass_of(new) for q in part.quantities]
    problems += [checks.wider_support(hidden)] if hidden else []
    figures = {
        "weighted_draws": round(count),
        "pareto_k": shape_k if shape_k > -math.inf else math.nan,
    }
    return replace(ratio, problems=tuple(problems)), figures


def _group_failures(failures: Mapping[Any, Sequence[Problem]], kind: str) -> list[Problem]:
    """Give each message once, with the rows that it concerns."""
    return [
        problem.about(
            f"At {kind} "
            + ", ".join(
                f"{name:.3g}" if kind == "scale" else f"'{name}'"
                for name, found in failures.items()
                if problem in found
            )
        )
        for problem in dict.fromkeys(x for found in failures.values() for x in found)
    ]

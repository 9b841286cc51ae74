"""Draws with the log density at each, and no function to call."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from arviz_evidence.adapters.layout import (
    Bounds,
    observed_fingerprint,
    unconstrain_draws,
    variables_of_array,
)
from arviz_evidence.arrays import Array
from arviz_evidence.checks.prior import check_order
from arviz_evidence.containers import (
    by_chain_and_draw,
    count_divergences,
    drawn_names,
    draws_of,
    find_group,
    get_group,
    is_ensemble,
)
from arviz_evidence.errors import EvidenceError, Problem, name_list
from arviz_evidence.target import Target, require_supported_size

_SAMPLER_RECORDS = ("lp", "lp__", "logp")
# Draws that were saved to six digits sum to one within this.
_SIMPLEX_TOLERANCE = 1e-4


def from_draws(
    draws: Any,
    log_joint_values: Any = None,
    *,
    bounds: Bounds = None,
    var_names: Sequence[str] | str | None = None,
    log_likelihood: Any = None,
    improper: Iterable[str] | str = (),
    ensemble: bool | None = None,
) -> Target:
    """Make a `Target` from posterior draws and the log joint density at them.

    It suits a saved fit, or a likelihood that is too costly to run again. Only the harmonic means
    can use it, and `evidence` picks ``"learned_harmonic"``.

    Parameters
    ----------
    draws : DataArray, Dataset, InferenceData or DataTree
        Posterior draws with chain and draw dims. A DataArray may have one more dim.
    log_joint_values : DataArray or array of shape (chain, draw), optional
        Log prior plus log likelihood at each draw, with every constant, on the scale of the
        draws. By default, the sum of the fit's ``log_prior`` and ``log_likelihood`` groups. A
        sampler's own ``lp`` is used only if you pass it, as it may hold a Jacobian or lack
        constants.
    bounds : sequence or mapping, optional
        A (low, high) pair for each parameter, or pairs by name. None or infinity is no bound.
    var_names : str or list of str, optional
        The free variables. By default, those of the ``log_prior`` group, or else all.
    log_likelihood : DataArray or array of shape (chain, draw), optional
        The likelihood's part of the values, which only ``method="harmonic"`` needs.
    improper : str or list of str
        Variables whose flat priors you admit. A compared model must have the same ones.
    ensemble : bool, optional
        Whether the chains are walkers of one ensemble. By default, true for a fit from emcee.

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> gamma = np.random.default_rng(0).gamma(3, size=(4, 1000))
    >>> rate = xr.DataArray(gamma, dims=("chain", "draw"))
    >>> target = aze.from_draws(rate, 2 * np.log(rate) - rate, bounds=(0, None))
    >>> round(float(np.exp(aze.evidence(target, random_seed=0).log_z)), 1)  # Γ(3)
    2.0
    """
    log_prior = find_group(draws, "log_prior")
    caveats: list[str] = []
    problems: tuple[Problem, ...] = ()
    if isinstance(draws, xr.DataArray):
        variables = variables_of_array(draws)
    else:
        variables, caveats = _free_variables(get_group(draws), log_prior, var_names)
    require_supported_size(len(variables))
    template = next(iter(variables.values()))
    improper = (improper,) if isinstance(improper, str) else tuple(improper)

    likelihood_group = find_group(draws, "log_likelihood")
    if log_likelihood is not None:
        log_likelihood = _per_draw(log_likelihood, template, "log_likelihood")
    if log_joint_values is not None:
        values = _per_draw(log_joint_values, template, "log_joint_values")
        if getattr(log_joint_values, "name", None) in _SAMPLER_RECORDS:
            caveats.append(
                f"The sampler's '{log_joint_values.name}' was used as given. It is right only if "
                "it has every constant, and no Jacobian of a transform that the draws lack."
            )
    elif log_prior is None or (likelihood_group is None and log_likelihood is None):
        raise EvidenceError(
            "from_draws needs log_joint_values, or a fit with log_prior and log_likelihood groups "
            "(in PyMC, from compute_log_prior and compute_log_likelihood). A sampler's 'lp' is "
            "not used unasked, because it may hold a Jacobian or lack constants."
        )
    if log_likelihood is None and likelihood_group is not None:
        log_likelihood = _total(likelihood_group, template, "log_likelihood")
    if log_joint_values is None and log_prior is not None:
        _require_proper(log_prior, variables, improper)
        values = _total(log_prior, template, "log_prior") + log_likelihood
        problems = check_order({name: data.values for name, data in variables.items()})
        caveats.append(
            "The density is the sum of the log_prior and log_likelihood groups. They hold no "
            "Potential, and do not renormalise a prior that is ordered or cut by a transform."
        )

    simplexes = [name for name, data in variables.items() if _is_simplex(data)]
    for name in simplexes:
        # A Dirichlet density is one of all weights but the last.
        variables[name] = variables[name][..., :-1]
    bounded = unconstrain_draws(variables, bounds)
    return Target(
        draws=bounded.draws,
        log_density=None,
        values=values + bounded.layout.box.log_jacobian(bounded.draws.values),
        log_likelihood_values=log_likelihood,
        space=bounded.space,
        problems=(*problems, *bounded.problems),
        caveats=tuple(caveats),
        improper=improper,
        data_fingerprint=observed_fingerprint(draws),
        divergences=count_divergences(draws),
        ensemble=is_ensemble(draws, ensemble),
    )


def _free_variables(
    posterior: xr.Dataset, log_prior: xr.Dataset | None, var_names: Sequence[str] | str | None
) -> tuple[dict[str, xr.DataArray], list[str]]:
    """Pick the parameters, and say which variables were taken to be derived from them."""
    if var_names is not None:
        return draws_of(posterior, [var_names] if isinstance(var_names, str) else var_names), []
    drawn = drawn_names(posterior)
    if log_prior is not None and set(log_prior.data_vars) <= set(drawn):
        names = [name for name in drawn if name in log_prior]
    else:
        # Some samplers store transformed copies, such as sigma_log__.
        names = [name for name in drawn if not name.endswith("__")]
    derived = [name for name in drawn if name not in names]
    caveats = [f"Left out as derived quantities: {name_list(derived)}."] if derived else []
    return draws_of(posterior, names), caveats


def _is_simplex(draws: xr.DataArray) -> bool:
    if draws.ndim < 3 or draws.shape[-1] < 2 or draws.dtype.kind != "f":
        return False
    weights = draws.values
    return bool((weights >= 0).all() and (abs(weights.sum(-1) - 1) < _SIMPLEX_TOLERANCE).all())


def _align(values: xr.DataArray, template: xr.DataArray, what: str) -> xr.DataArray:
    """Pick the values that belong to the draws, which may have been thinned or reordered."""
    values = by_chain_and_draw(values)
    for dim in ("chain", "draw"):
        if dim in values.indexes and dim in template.indexes:
            if values.indexes[dim].equals(template.indexes[dim]):
                continue
            if not template.indexes[dim].isin(values.indexes[dim]).all():
                raise EvidenceError(
                    f"{what} lacks some of the '{dim}' labels of the draws. Compute it for the "
                    "same chains and draws."
                )
            values = values.sel({dim: template.indexes[dim]})
    return values


def _per_draw(values: Any, template: xr.DataArray, what: str) -> Array:
    if isinstance(values, xr.DataArray):
        values = _align(values, template, what)
    array = np.atleast_2d(np.array(values, dtype=float))
    if array.shape != template.shape[:2]:
        raise EvidenceError(
            f"{what} has shape {array.shape}, but needs one number for each draw: (chain, draw) = "
            f"{template.shape[:2]}. Sum over observations, and thin it as the draws were thinned."
        )
    return array


def _total(group: xr.Dataset, template: xr.DataArray, name: str) -> Array:
    """Sum a group over its variables and all of their elements."""
    what, total = f"The {name} group", np.zeros(template.shape[:2])
    for data in group.values():
        terms = _align(data, template, what).values
        total += _per_draw(terms.sum(axis=tuple(range(2, terms.ndim)), dtype=float), template, what)
    return total


def _require_proper(
    log_prior: xr.Dataset, variables: Mapping[str, xr.DataArray], admitted: Sequence[str]
) -> None:
    """Refuse a log prior of zero throughout, unless it can be a uniform one of unit width."""
    flat = [
        name
        for name, data in variables.items()
        if name in log_prior
        and name not in admitted
        and not log_prior[name].values.any()
        and (data.min() < 0 or data.max() > 1)
        and not (np.abs(data.values) <= 0.5).all()
    ]
    if flat:
        raise EvidenceError(
            f"The log prior of {name_list(flat)} is zero at every draw. A flat prior is improper, "
            "and leaves the evidence undefined. Fit again with a proper prior; or pass "
            f"improper={flat} if every compared model shares it, or log_joint_values if it is "
            "uniform on an interval of width one."
        )

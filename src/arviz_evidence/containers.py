"""Reading draws out of xarray objects, InferenceData (ArviZ 0.23) and DataTree (ArviZ 1)."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from arviz_evidence.arrays import Array
from arviz_evidence.errors import EvidenceError, name_list


def find_group(fit: Any, name: str) -> xr.Dataset | None:
    """Return a group of a whole fit, or None if ``fit`` has no such group or no groups at all."""
    if not hasattr(fit, "groups") or name not in fit:
        return None
    group = fit[name]
    if isinstance(group, xr.DataTree):
        return group.to_dataset()
    return group if isinstance(group, xr.Dataset) else None


def get_group(data: Any, name: str = "posterior") -> xr.Dataset:
    """Return a group of a fit; a Dataset, or one node of a fit, stands for itself."""
    if isinstance(data, xr.Dataset):
        return data
    if (group := find_group(data, name)) is not None:
        return group
    if isinstance(data, xr.DataTree) and data.data_vars:
        return data.to_dataset()
    if hasattr(data, "groups"):
        raise EvidenceError(f"The fit has no '{name}' group.")
    raise EvidenceError(
        "Expected a fit (InferenceData or DataTree) or an xarray object with chain and draw "
        f"dims, not {type(data).__name__}. Convert a sampler's own object with az.from_emcee, "
        "az.from_cmdstanpy or the like, and wrap an array as "
        "xarray.DataArray(values, dims=('chain', 'draw', 'parameter'))."
    )


def by_chain_and_draw(variable: xr.DataArray) -> xr.DataArray:
    """Put chain and draw first, adding a chain dim to a lone chain."""
    if {"chain", "draw"} <= set(variable.coords) and "sample" in variable.dims:
        variable = variable.unstack("sample")
    if "draw" not in variable.dims:
        raise EvidenceError(
            f"'{variable.name or 'draws'}' has dims {name_list(variable.dims)}, but needs a "
            "'draw' dim and, for several chains, a 'chain' dim. Rename them with .rename()."
        )
    if "chain" not in variable.dims:
        variable = variable.expand_dims("chain")
    return variable.transpose("chain", "draw", ...)


def drawn_names(posterior: xr.Dataset) -> list[str]:
    """Return the variables that have draws, stacked or not."""
    return [str(name) for name, data in posterior.items() if "draw" in (*data.dims, *data.coords)]


def draws_of(posterior: xr.Dataset, names: Iterable[str]) -> dict[str, xr.DataArray]:
    """Return the named variables with chain and draw first, or name those that are missing."""
    names = list(names)
    if missing := [name for name in names if name not in posterior.data_vars]:
        raise EvidenceError(
            f"The draws lack {name_list(missing)}; they hold {name_list(posterior.data_vars)}. "
            "Pass the fit that belongs to this model, with all of its free variables kept."
        )
    return {name: by_chain_and_draw(posterior[name]) for name in names}


def element_labels(name: str, variable: xr.DataArray) -> list[str]:
    """Label each element of a (chain, draw, ...) variable as ArviZ does: ``theta[Choate]``."""
    axes = [variable[dim].values for dim in variable.dims[2:]]
    if not axes:
        return [name]
    return [f"{name}[{', '.join(map(str, index))}]" for index in itertools.product(*axes)]


def find_sample_stat(fit: Any, name: str) -> Array | None:
    """Return a sampler statistic, as (chain, draw, ...), for the draws in the posterior group."""
    posterior, stats = find_group(fit, "posterior"), find_group(fit, "sample_stats")
    if posterior is None or stats is None or name not in stats:
        return None
    # People thin or trim the posterior group alone.
    aligned, _ = xr.align(stats[name], posterior, join="right", copy=False)
    return by_chain_and_draw(aligned).values


def count_divergences(fit: Any) -> int:
    """Count the divergent transitions that a fit records."""
    diverging = find_sample_stat(fit, "diverging")
    return 0 if diverging is None else int(np.nansum(diverging))


def is_ensemble(fit: Any, stated: bool | None) -> bool:
    """Tell whether the chains are emcee's walkers, unless the user has stated it."""
    if stated is not None:
        return stated
    holders = (fit, find_group(fit, "posterior"))
    return any(getattr(x, "attrs", {}).get("inference_library") == "emcee" for x in holders)

"""Choosing draws from a fit, and putting results back into the user's kind of container."""

import math
import numbers
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import xarray as xr

from arviz_evidence.containers import element_labels, get_group
from arviz_evidence.errors import EvidenceError, name_list

Names: TypeAlias = str | Sequence[str] | None
Filter: TypeAlias = Literal["like", "regex"] | None
Coords: TypeAlias = Mapping[str, Any] | None
Result: TypeAlias = xr.DataArray | xr.Dataset

_UNNAMED = "draws"


@dataclass(frozen=True)
class Draws:
    """Variables with their chain and draw axes last, and what is needed to label results."""

    variables: Mapping[Hashable, xr.Variable]
    source: xr.Dataset
    chain_dim: str | None
    draw_dim: str
    given_array: xr.DataArray | None

    @property
    def n_chains(self) -> int:
        return next(iter(self.variables.values())).shape[-2]

    @property
    def n_draws(self) -> int:
        return next(iter(self.variables.values())).shape[-1]

    @property
    def n_elements(self) -> int:
        return sum(math.prod(variable.shape[:-2]) for variable in self.variables.values())

    def require(self, least: int, what: str) -> None:
        """Refuse chains that are too short."""
        if self.n_draws < least:
            raise EvidenceError(
                f"{what} needs at least {least} draws in each chain, but {self.n_draws} are left "
                "after any burn-in. Sample for longer."
            )

    def labels(self) -> list[str]:
        """Label every element of every variable, in the order of their flattened values."""
        labels = []
        for name, variable in self.variables.items():
            if variable.ndim == 2:  # Much quicker on fits with hundreds of variables.
                labels.append(str(name))
            else:
                ordered = variable.transpose(*variable.dims[-2:], ...)
                known = {dim: self.source[dim].values for dim in variable.dims[:-2]}
                labels += element_labels(str(name), xr.DataArray(ordered, coords=known))
        return labels

    def wrap(
        self,
        values: Mapping[Hashable, Any],
        attrs: Mapping[str, Any],
        extra: Mapping[str, Any] | None = None,
        *,
        by_chain: bool = False,
    ) -> Result:
        """Label arrays shaped (element dims, chain if ``by_chain``, the ``extra`` dim)."""
        extra = extra or {}
        if taken := [dim for dim in extra if dim in self.source or dim in self.source.dims]:
            raise EvidenceError(
                f"The result needs a dim {name_list(taken)}, but the draws already use that name. "
                "Change theirs with .rename()."
            )
        results = {}
        for name, array in values.items():
            dims = self.variables[name].dims[: -1 if by_chain else -2]
            result = xr.Variable((*dims, *extra), array, attrs=dict(attrs))
            if by_chain and self.chain_dim is None:
                result = result.squeeze(dims[-1])
            elif by_chain:
                result = result.transpose(self.chain_dim, ...)
            results[name] = result
        dropped = [self.draw_dim] if by_chain else [self.draw_dim, self.chain_dim]
        kept = self.source.coords.to_dataset().drop_dims(dropped, errors="ignore").coords
        dataset = xr.Dataset(results, coords=kept, attrs=dict(attrs))
        return self.as_given(dataset.assign_coords(extra))

    def as_given(self, result: xr.Dataset) -> Result:
        """Return a DataArray to one who passed a DataArray."""
        if self.given_array is None:
            return result
        (array,) = result.data_vars.values()
        array.name = self.given_array.name
        return array


def select_draws(
    data: Any,
    var_names: Names = None,
    filter_vars: Filter = None,
    coords: Coords = None,
    group: str = "posterior",
    sample_dims: Names = None,
    burn_in: float = 0,
) -> Draws:
    """Apply ArviZ's selecting keywords and a burn-in, without copying or loading any draws."""
    given_array = data if isinstance(data, xr.DataArray) else None
    if given_array is None:
        dataset = get_group(data, group)
    else:
        dataset = given_array.to_dataset(name=given_array.name or _UNNAMED)
    if sample_dims is None and "sample" in dataset.dims and "draw" in dataset.coords:
        dataset = dataset.unstack("sample")
    if coords:
        dataset = _select_coords(dataset, coords)
    chain_dim, draw_dim = _sample_dims(dataset, sample_dims)
    needed = [dim for dim in (chain_dim, draw_dim) if dim is not None]

    names = _match_names(list(dataset.data_vars), var_names, filter_vars)
    usable = [name for name in names if _holds_draws(dataset.variables[name], needed)]
    refused = [name for name in _as_list(var_names) if name in names and name not in usable]
    if refused or not usable:
        raise EvidenceError(
            f"No real-valued draws with dims {name_list(needed)} in "
            f"{name_list(refused or names) or 'the selection'}. Check var_names and coords."
        )
    dataset = dataset[usable]
    if skipped := _count_burn_in(burn_in, dataset.sizes[draw_dim]):
        dataset = dataset.isel({draw_dim: slice(skipped, None)})

    variables = {}
    for name in usable:
        variable = dataset.variables[name]
        others = [dim for dim in variable.dims if dim not in needed]
        if chain_dim is None:
            variable = variable.set_dims(["_chain", *variable.dims])
        variables[name] = variable.transpose(*others, chain_dim or "_chain", draw_dim)
    return Draws(variables, dataset, chain_dim, draw_dim, given_array)


def check_probability(name: str, value: float) -> None:
    """Refuse a level or a fraction that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        raise EvidenceError(f"{name} must lie between 0 and 1, not {value}.")


def _as_list(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _holds_draws(variable: xr.Variable, dims: Sequence[str]) -> bool:
    elements = math.prod(size for dim, size in variable.sizes.items() if dim != dims[-1])
    return variable.dtype.kind in "biuf" and set(dims) <= set(variable.dims) and elements > 0


def _select_coords(dataset: xr.Dataset, coords: Mapping[str, Any]) -> xr.Dataset:
    try:
        return dataset.sel(coords)
    except KeyError as error:
        raise EvidenceError(f"coords={dict(coords)} does not match the draws: {error}") from error


def _sample_dims(dataset: xr.Dataset, sample_dims: Names) -> tuple[str | None, str]:
    dims = _as_list(sample_dims) or (["chain", "draw"] if "chain" in dataset.dims else ["draw"])
    if dims[0] == "draw" or dims[-1] == "chain":
        dims.reverse()
    if len(dims) > 2 or not set(dims) <= set(dataset.dims):
        raise EvidenceError(
            f"The draws have dims {name_list(dataset.dims)}, but {name_list(dims)} were taken as "
            "the sample dims. Pass sample_dims=(chain dim, draw dim), or one chain's draw dim."
        )
    return (dims[0] if len(dims) == 2 else None), dims[-1]


def _match_names(names: list[Hashable], var_names: Names, filter_vars: Filter) -> list[Hashable]:
    """Follow ArviZ: exact names, substrings or patterns, and ``~`` to leave one out."""
    if filter_vars not in (None, "like", "regex"):
        raise EvidenceError(f"filter_vars must be None, 'like' or 'regex', not {filter_vars!r}.")

    def matches(pattern: str) -> list[Hashable]:
        if filter_vars is None:
            return [pattern] if pattern in names else []
        expression = pattern if filter_vars == "regex" else re.escape(pattern)
        return [name for name in names if re.search(expression, str(name))]

    patterns = _as_list(var_names)
    negated = [text for text in patterns if text not in names and str(text).startswith("~")]
    wanted = {text: matches(text) for text in patterns if text not in negated}
    if missing := [text for text, found in wanted.items() if not found]:
        raise EvidenceError(
            f"No variable matches {name_list(missing)}; the draws hold {name_list(names)}."
        )
    unwanted = {name for text in negated for name in matches(text[1:])}
    chosen = [name for found in wanted.values() for name in found] if wanted else names
    return [name for name in dict.fromkeys(chosen) if name not in unwanted]


def _count_burn_in(burn_in: float, n_draws: int) -> int:
    if isinstance(burn_in, numbers.Real) and not isinstance(burn_in, bool | np.bool_):
        if 0 <= burn_in < 1:
            return math.floor(round(burn_in * n_draws, 6))
        if 1 <= burn_in < n_draws and burn_in == int(burn_in):
            return int(burn_in)
    raise EvidenceError(
        f"burn_in must be a whole number of draws below {n_draws}, or a fraction below 1, "
        f"not {burn_in!r}."
    )

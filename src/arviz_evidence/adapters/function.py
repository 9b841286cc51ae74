"""Draws and a log density that the user writes as a Python function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from arviz_evidence.adapters.layout import (
    Bounds,
    Layout,
    observed_fingerprint,
    unconstrain_draws,
    variables_of_array,
)
from arviz_evidence.arrays import Array
from arviz_evidence.containers import (
    count_divergences,
    drawn_names,
    draws_of,
    get_group,
    is_ensemble,
)
from arviz_evidence.errors import EvidenceError, name_list
from arviz_evidence.target import Target, require_supported_size


def from_function(
    draws: Any,
    log_joint: Callable[[Any], Any],
    *,
    bounds: Bounds = None,
    vectorized: bool = False,
    gradient: Callable[[Any], Any] | None = None,
    log_prior: Callable[[Any], Any] | None = None,
    prior_transform: Callable[[Any], Any] | None = None,
    var_names: Sequence[str] | str | None = None,
    ensemble: bool | None = None,
) -> Target:
    """Make a `Target` from posterior draws and a function for the log joint density.

    Parameters
    ----------
    draws : DataArray, Dataset, InferenceData or DataTree
        Posterior draws with chain and draw dims. A DataArray may have one more dim.
    log_joint : callable
        Log prior plus log likelihood, with every constant, on the scale of the draws. It gets a
        vector if ``draws`` is a DataArray, and otherwise a dict by variable name.
    bounds : sequence or mapping, optional
        A (low, high) pair for each parameter, or pairs by name. None or infinity is no bound.
    vectorized : bool
        Whether the functions take many points at once, along a first axis.
    gradient : callable, optional
        The gradient of ``log_joint``, in the form of its argument. It lowers the error.
    log_prior : callable, optional
        The prior's part of ``log_joint``. Its mass is measured and divided out, so it need not
        be normalised.
    prior_transform : callable, optional
        Maps a vector in the unit cube to a draw from the prior, in the form that ``log_joint``
        takes. Nested sampling then starts from the prior.
    var_names : str or list of str, optional
        The free variables of a Dataset or fit. By default, those that ``log_joint`` depends on.
    ensemble : bool, optional
        Whether the chains are walkers of one ensemble. By default, true for a fit from emcee.

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> rate = np.random.default_rng(0).gamma(3, size=(4, 1000, 1))
    >>> draws = xr.DataArray(rate, dims=("chain", "draw", "rate"))
    >>> target = aze.from_function(draws, lambda x: 2 * np.log(x[0]) - x[0], bounds=[(0, None)])
    >>> round(float(np.exp(aze.evidence(target, random_seed=0).log_z)), 2)  # Γ(3)
    2.0
    """
    caveats: tuple[str, ...] = ()
    if isinstance(draws, xr.DataArray):
        variables = variables_of_array(draws)
        caller, probes = _Caller(log_joint, vectorized, None), 0
    else:
        posterior = get_group(draws)
        if var_names is None:
            names = drawn_names(posterior)
        else:
            names = [var_names] if isinstance(var_names, str) else list(var_names)
        variables = draws_of(posterior, names)
        caller, probes = _Caller(log_joint, vectorized, {}), 0
        if var_names is None and len(variables) > 1:
            ignored, probes = _find_ignored(caller, variables, bounds)
            caller = replace(caller, fixed=ignored)
            variables = {name: data for name, data in variables.items() if name not in ignored}
            if ignored:
                caveats = (f"Left out, as the density ignores them: {name_list(ignored)}.",)

    require_supported_size(len(variables))
    bounded = unconstrain_draws(variables, bounds)

    def on_real_line(function: Callable[[Any], Any]) -> _Unconstrained:
        return _Unconstrained(replace(caller, function=function), bounded.layout)

    return Target(
        draws=bounded.draws,
        log_density=on_real_line(log_joint).log_density,
        vectorized=vectorized,
        gradient=on_real_line(gradient).gradient if gradient else None,
        log_prior=on_real_line(log_prior).log_density if log_prior else None,
        measure_prior=log_prior is not None,
        prior_transform=on_real_line(prior_transform).from_cube if prior_transform else None,
        space=bounded.space,
        problems=bounded.problems,
        caveats=caveats,
        data_fingerprint=observed_fingerprint(draws),
        divergences=count_divergences(draws),
        ensemble=is_ensemble(draws, ensemble),
        setup_evals=probes,
    )


@dataclass(frozen=True)
class _Caller:
    """Calls the user's function in the form that it expects.

    ``fixed`` holds a value for each ignored variable, and is None if the function takes vectors.
    """

    function: Callable[[Any], Any]
    vectorized: bool
    fixed: Mapping[str, Array] | None

    def __call__(self, batch: Array | dict[str, Array]) -> Any:
        """Return the function's one result if it is vectorised, and else a list of results."""
        if not isinstance(batch, dict):
            return self._call(batch) if self.vectorized else [self._call(row) for row in batch]
        count = len(next(iter(batch.values())))
        for name, value in (self.fixed or {}).items():
            batch[name] = np.broadcast_to(value, (count, *value.shape))
        if self.vectorized:
            return self._call(batch)
        rows = zip(*batch.values(), strict=True)
        return [self._call(dict(zip(batch, row, strict=True))) for row in rows]

    def _call(self, argument: Any) -> Any:
        try:
            return self.function(argument)
        except KeyError as error:
            if isinstance(argument, dict) and error.args and error.args[0] not in argument:
                raise EvidenceError(
                    f"The function asks for '{error.args[0]}', which is not among the draws: "
                    f"{name_list(argument)}. Pass draws that hold every variable it needs."
                ) from error
            raise

    def values(self, batch: Array | dict[str, Array], count: int) -> Array:
        """Return one number for each point."""
        values = np.asarray(self(batch), dtype=float)
        if values.size != count:
            raise EvidenceError(
                f"The log density gave an array of shape {values.shape} for {count} points, but "
                "must give one number for each. Sum over observations, and set vectorized=True "
                "only if it takes points along a first axis."
            )
        return values.reshape(count)


@dataclass(frozen=True)
class _Unconstrained:
    """A user's function, seen from the unconstrained scale."""

    caller: _Caller
    layout: Layout

    def _argument(self, free: Array) -> Array | dict[str, Array]:
        points = self.layout.box.constrain(free)
        return points if self.caller.fixed is None else self.layout.split(points)

    def _rows(self, result: Any, shape: tuple[int, ...]) -> Array:
        if isinstance(result, list) and isinstance(result[0], Mapping):
            result = {name: [point[name] for point in result] for name in self.layout.columns}
        rows = self.layout.join(result) if isinstance(result, Mapping) else np.asarray(result)
        if rows.size != np.prod(shape):
            raise EvidenceError(
                f"gradient and prior_transform must give {shape[1]} number(s) for each point, "
                f"but one gave shape {rows.shape} for {shape[0]} points."
            )
        return rows.reshape(shape).astype(float)

    def log_density(self, free: Array) -> Array:
        values = self.caller.values(self._argument(free), len(free))
        return values + self.layout.box.log_jacobian(free)

    def gradient(self, free: Array) -> Array:
        rows = self._rows(self.caller(self._argument(free)), free.shape)
        return self.layout.box.pull_back(free, rows)

    def from_cube(self, uniforms: Array) -> Array:
        return self.layout.box.unconstrain(self._rows(self.caller(uniforms.copy()), uniforms.shape))


def _find_ignored(
    caller: _Caller, variables: Mapping[str, xr.DataArray], bounds: Bounds
) -> tuple[dict[str, Array], int]:
    """Find the variables that leave the density unchanged, and count the evaluations it took.

    A fit also holds derived quantities, which are no parameters and must not be integrated over.
    """
    first = {name: data[0, 0].values for name, data in variables.items()}
    count = 0

    def value_with(changed: Mapping[str, Array]) -> float:
        nonlocal count
        count += 1
        point = {name: np.array(value)[None] for name, value in {**first, **changed}.items()}
        with np.errstate(all="ignore"):
            return caller.values(point, 1)[0]

    def matters(name: str, value: Array) -> bool:
        try:
            return value_with({name: value}) != base
        except (ArithmeticError, ValueError, IndexError):
            return True

    base = value_with({})
    bounded = {name.partition("[")[0] for name in bounds} if isinstance(bounds, Mapping) else set()
    ignored = {}
    for name, data in variables.items():
        trials = [data[-1, -1].values]
        # A flat prior shows only at its edges, and a constant column only when it is moved.
        if data.dtype.kind in "iuf":
            trials += [first[name] + sign * 1000 * (1 + abs(first[name])) for sign in (1, -1)]
        if name not in bounded and np.isfinite(base) and not any(matters(name, v) for v in trials):
            ignored[name] = first[name]
    return ignored, count

"""Putting a run's draws, its model's density and the reading of its prior together."""

import itertools
import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from arviz_evidence.adapters.numpyro.density import Angle, Density, unconstrain_sites
from arviz_evidence.adapters.numpyro.priors import read_prior, unwrapped_angles
from arviz_evidence.adapters.numpyro.program import Batched, Program
from arviz_evidence.adapters.numpyro.survey import Site, survey
from arviz_evidence.arrays import Array, BatchFunction
from arviz_evidence.checks.boundary import MAX_SHARE_ON_BOUND, check_share_on_bounds
from arviz_evidence.containers import element_labels
from arviz_evidence.errors import EvidenceError, name_list
from arviz_evidence.target import Space, Target, label_draws, require_supported_size
from arviz_evidence.transforms import pull_in_from_bounds, replace_lost_rows

_N_SURVEYED = 4
_SINGLE_PRECISION = (
    "The model could not be run in double precision, so rounding adds about 1e-7 of the size of "
    "log Z to its error. Pass the model's data as arguments."
)


def build_target(
    mcmc: Any,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    potentials: str | Mapping[str, str] | None,
    improper: str | Iterable[str],
) -> Target:
    """Do the work of `from_numpyro`."""
    program = _read_program(mcmc, args, kwargs)
    samples = {name: np.asarray(x) for name, x in mcmc.get_samples(group_by_chain=True).items()}
    leading = next(iter(samples.values())).shape[:2]
    spots = np.unravel_index(
        np.linspace(0, math.prod(leading) - 1, _N_SURVEYED, dtype=int), leading
    )
    program, sites = survey(program, {name: _widen(x[spots]) for name, x in samples.items()})
    names = _continuous_names(sites, samples)
    require_supported_size(sum(math.prod(samples[name].shape[2:]) for name in names))
    prior = read_prior(sites, potentials, improper)

    variables = {name: _as_variable(name, samples[name]) for name in names}
    unwrapped = unwrapped_angles(sites)
    angles = {
        name: Angle(np.angle(np.exp(1j * x.values).mean(axis=(0, 1))), name in unwrapped)
        for name, x in variables.items()
        if name in unwrapped or sites[name].is_circular
    }
    unconstrain = Batched(partial(unconstrain_sites, program, angles), program)
    free = unconstrain({name: x.values.reshape(-1, *x.shape[2:]) for name, x in variables.items()})
    shapes = {name: free[name].shape[1:] for name in names}
    ends = list(itertools.accumulate(map(math.prod, shapes.values()), initial=0))
    labels = [label for name in names for label in _label_columns(variables[name], shapes[name])]
    draws, on_bound = _repair(_join(names, free), leading, labels)

    is_summed = any(site.is_discrete for site in sites.values())
    start = {name: x.values[0, -1] for name, x in variables.items()} if is_summed else None
    density = Density(program, shapes, angles, prior.likelihood, start)
    log_density = Batched(density.log_density, program)
    return Target(
        draws=label_draws(draws, labels),
        log_density=log_density,
        vectorized=True,
        gradient=Batched(density.gradient, program),
        log_prior=Batched(density.log_prior, program) if prior.stands_apart else None,
        measure_prior=prior.must_be_measured,
        space=Space(
            variables=variables,
            columns=dict(zip(names, map(slice, ends, ends[1:]), strict=True)),
            constrain=Batched(density.constrain, program),
            unconstrain=partial(_to_rows, unconstrain, names),
            log_jacobian=Batched(density.log_jacobian, program),
        ),
        problems=(*prior.problems, *check_share_on_bounds(on_bound, labels)),
        caveats=prior.caveats + (() if program.double else (_SINGLE_PRECISION,)),
        improper=tuple(x for name in prior.improper for x in element_labels(name, variables[name])),
        data_fingerprint=prior.data_fingerprint,
        divergences=int(np.sum(mcmc.get_extra_fields().get("diverging", 0))),
        ensemble=mcmc.sampler.is_ensemble_kernel,
        setup_evals=0 if angles else _check_last_state(mcmc.last_state, names, log_density),
    )


def _read_program(mcmc: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Program:
    if getattr(mcmc, "last_state", None) is None:
        raise EvidenceError(
            f"Expected a numpyro.infer.MCMC object that has been run, not {type(mcmc).__name__} "
            "with no draws. For draws alone, use from_function."
        )
    if (model := getattr(mcmc.sampler, "model", None)) is None:
        raise EvidenceError(
            "The kernel was given a potential_fn and no model, so its prior cannot be told from "
            "its likelihood. Use from_function."
        )
    return (
        Program(model, args, kwargs) if args or kwargs else Program(model, mcmc._args, mcmc._kwargs)
    )


def _widen(draws: Array) -> Array:
    return draws.astype(float) if draws.dtype.kind == "f" else draws


def _continuous_names(sites: Mapping[str, Site], samples: Mapping[str, Array]) -> list[str]:
    """Return the latent sites to integrate over; discrete ones with no draws were summed out."""
    latent = [site for site in sites.values() if not site.is_observed]
    if missing := [s.name for s in latent if not s.is_discrete and s.name not in samples]:
        raise EvidenceError(
            f"With these arguments the model samples {name_list(missing)}, of which the run has no "
            "draws. Pass the arguments that mcmc.run was given, the observed data included."
        )
    if discrete := [site.name for site in latent if site.is_discrete and site.name in samples]:
        raise EvidenceError(
            f"The sites {name_list(discrete)} are discrete. Sum them out and fit again: NUTS does "
            "so for a site with infer={'enumerate': 'parallel'}, and dist.MixtureSameFamily "
            "replaces the labels of a mixture."
        )
    return [site.name for site in latent if not site.is_discrete and site.values.size]


def _as_variable(name: str, draws: Array) -> xr.DataArray:
    dims = ("chain", "draw", *(f"{name}_dim_{axis}" for axis in range(draws.ndim - 2)))
    return xr.DataArray(draws.astype(float), dims=dims, name=name)


def _label_columns(variable: xr.DataArray, free_shape: tuple[int, ...]) -> list[str]:
    if variable.shape[2:] == free_shape:
        return element_labels(str(variable.name), variable)
    return [f"{variable.name}[free {index}]" for index in range(math.prod(free_shape))]


def _join(names: list[str], parts: Mapping[str, Array], count: int | None = None) -> Array:
    count = count or len(parts[names[0]])
    return np.hstack([np.reshape(parts[name], (count, -1)) for name in names], dtype=float)


def _to_rows(unconstrain: Batched, names: list[str], variables: Mapping[str, Array]) -> Array:
    return _join(names, unconstrain({name: variables[name] for name in names}))


def _repair(rows: Array, leading: tuple[int, ...], labels: list[str]) -> tuple[Array, Array]:
    """Mend the few draws that single precision has put on or past a bound."""
    is_lost = np.isnan(rows).any(axis=1)
    if is_lost.mean() > MAX_SHARE_ON_BOUND:
        broken = np.asarray(labels)[np.isnan(rows).any(axis=0)]
        raise EvidenceError(
            f"{is_lost.mean():.1%} of the draws of {name_list(broken)} lie outside their support. "
            "Pass the arguments that mcmc.run was given, or fit again after numpyro.enable_x64()."
        )
    replace_lost_rows(rows, is_lost)
    return pull_in_from_bounds(rows.reshape(*leading, -1))


def _check_last_state(state: Any, names: list[str], log_density: BatchFunction) -> int:
    """Compare the density with the sampler's last record of it, and count the evaluations."""
    if not hasattr(state, "potential_energy"):
        return 0
    recorded = -np.asarray(state.potential_energy, dtype=float).ravel()
    gap = np.abs(log_density(_join(names, state.z, len(recorded))) - recorded).min()
    if not gap <= 0.02 + 1e-4 * np.abs(recorded).max():
        raise EvidenceError(
            f"With these arguments the model's log density differs by {gap:.3g} from the one that "
            "the sampler recorded. Pass the arguments that mcmc.run was given, with the data as "
            "they were."
        )
    return len(recorded)

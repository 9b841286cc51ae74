"""Putting a model's graphs, its draws and the mass of its prior together."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr

from arviz_evidence.adapters.pymc import fit, screening
from arviz_evidence.adapters.pymc.coordinates import Coordinates
from arviz_evidence.adapters.pymc.evaluation.function import Deferred, no_compiler
from arviz_evidence.adapters.pymc.graphs import take_snapshot
from arviz_evidence.adapters.pymc.links import kind_of
from arviz_evidence.adapters.pymc.own_priors import ModelPriors
from arviz_evidence.adapters.pymc.priors.families import likelihood_corrections
from arviz_evidence.adapters.pymc.priors.mass import weigh_prior
from arviz_evidence.arrays import Array
from arviz_evidence.checks.boundary import check_share_on_bounds
from arviz_evidence.containers import count_divergences, element_labels
from arviz_evidence.target import Space, Target, fingerprint, label_draws, require_supported_size


def build_target(
    data: Any,
    posterior: xr.Dataset,
    model: Any,
    potentials: str | Mapping[str, str] | None,
    improper: str | Iterable[str],
) -> Target:
    """Do the work of `from_pymc`: ``posterior`` gives the draws, and ``data`` the other groups."""
    screening.require_supported_model(model)
    in_prior = screening.prior_potentials(model, potentials)
    admitted = screening.admitted_names(model, improper)
    variables = fit.read_draws(posterior, model)
    require_supported_size(sum(math.prod(x.shape[2:]) for x in variables.values()))
    observations = fit.read_observations(model)
    fit.require_same_data(data, model, observations)

    with no_compiler():
        graph = take_snapshot(model, variables)
        point = {name: x.values[0, -1] for name, x in variables.items()}
        coordinates = Coordinates(graph.parameters, point)
        labels = fit.label_columns(variables, coordinates)
        draws, on_bound = fit.unconstrain_draws(variables, coordinates, labels)
        prior = weigh_prior(graph, coordinates, draws.reshape(-1, len(labels)), in_prior, admitted)
        jacobians = list(coordinates.log_jacobians.values())
        free_terms = [*jacobians, *(parameter.log_prob for parameter in graph.parameters)]
        log_density, gradient = coordinates.density(
            [*free_terms, *graph.potentials.values(), *(f.log_prob for f in graph.observed)]
        )
        corrections = (*prior.corrections, *likelihood_corrections(graph))

    log_prior = coordinates.log_sum([*free_terms, *(graph.potentials[name] for name in in_prior)])
    recorded = fit.recorded_log_density(data)
    return Target(
        draws=label_draws(draws, labels),
        log_density=log_density,
        vectorized=True,
        gradient=gradient,
        recorded_values=_with_our_jacobians(recorded, model, coordinates, draws),
        log_prior=log_prior if graph.prior_stands_apart else None,
        measure_prior=prior.must_be_measured,
        prior_transform=prior.transform,
        stated_prior=ModelPriors(model, graph, coordinates, in_prior),
        space=Space(
            variables=variables,
            columns=coordinates.columns,
            constrain=coordinates.constrain(),
            unconstrain=Deferred(lambda: coordinates.unconstrain),
            log_jacobian=coordinates.log_sum(jacobians),
        ),
        corrections=corrections,
        problems=(*prior.problems, *check_share_on_bounds(on_bound, labels)),
        improper=_improper_labels(prior.improper, variables),
        # A potential in the likelihood holds data that cannot be told from its other constants.
        data_fingerprint=(
            fingerprint(observations.values()) if len(in_prior) == len(graph.potentials) else None
        ),
        divergences=count_divergences(data),
    )


def _improper_labels(
    names: Iterable[str], variables: Mapping[str, xr.DataArray]
) -> tuple[str, ...]:
    # By element, because three flat slopes and four do not share their arbitrary constant.
    return tuple(label for name in names for label in element_labels(name, variables[name]))


def _with_our_jacobians(
    recorded: Array | None, model: Any, coordinates: Coordinates, draws: Array
) -> Array | None:
    """Add the Jacobians of the links that the sampler did not use to its record."""
    added = []
    for rv, parameter in zip(model.free_RVs, coordinates.parameters, strict=True):
        kinds = [kind_of(link) for link in parameter.links]
        if kinds == ["circular"] or (kinds and model.rvs_to_transforms[rv] is None):
            added.append(coordinates.log_jacobians[parameter.name])
        elif "circular" in kinds:
            return None
    if recorded is None or not added:
        return recorded
    rows = draws.reshape(recorded.size, -1)
    return recorded + coordinates.log_sum(added)(rows).reshape(recorded.shape)

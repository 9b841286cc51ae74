"""A fit, with whatever model and prior came with it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from arviz_evidence.adapters.dispatch import as_target
from arviz_evidence.adapters.layout import variables_of_array
from arviz_evidence.arrays import Array, Seed
from arviz_evidence.checks import hypotheses as checks
from arviz_evidence.comparison.nested.block import Block, locate
from arviz_evidence.comparison.nested.mirrors import mirror_images
from arviz_evidence.comparison.nested.own import Own, Tied, are_independent, find_own, quantiles
from arviz_evidence.comparison.nested.quantities import Element, Formula, Variables
from arviz_evidence.comparison.nested.reduced import Integrals
from arviz_evidence.comparison.nested.relative import Relative
from arviz_evidence.comparison.nested.statements import Null, Region
from arviz_evidence.containers import (
    by_chain_and_draw,
    count_divergences,
    drawn_names,
    find_group,
    get_group,
    is_ensemble,
)
from arviz_evidence.errors import EvidenceError, name_list, warn_if_unreliable
from arviz_evidence.estimators.prior_mass.prior import Prior
from arviz_evidence.estimators.prior_mass.quadrature import integrate_lines
from arviz_evidence.estimators.workspace import Settings
from arviz_evidence.montecarlo import resolve_seed, stream
from arviz_evidence.results import BayesFactor
from arviz_evidence.target import Target

_MODEL_DRAWS, _MOST_VALUES = 100_000, 10_000_000
# Each integral gets more proposal points, up to this many evaluations, until it has this error.
_WANTED_MCSE, _MOST_EVALS = 0.01, 60_000


class Fitted:
    """Answers questions about the posterior and the prior from the best source that there is."""

    def __init__(
        self,
        data: Any,
        model: Any,
        prior: Any,
        random_seed: Seed,
        progressbar: bool | None,
        options: Mapping[str, Any],
    ) -> None:
        self._data, self._model, self._options = data, model, options
        self.given_prior = prior
        self._settings = Settings(
            resolve_seed(random_seed),
            max_evals=_MOST_EVALS,
            target_mcse=_WANTED_MCSE,
            progressbar=progressbar,
        )
        self._owns: dict[tuple[Element, ...], Own | Tied | None] = {}
        self.variables = _variables_of(data)
        if isinstance(data, Target):
            self.ensemble, self._divergences = data.ensemble, data.divergences
            return
        if options and model is None:
            raise EvidenceError(f"{name_list(options)} is no option here, or needs model=.")
        self.ensemble = is_ensemble(data, options.get("ensemble"))
        self._divergences = count_divergences(data)

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self._settings.seed, purpose)

    @cached_property
    def target(self) -> Target | None:
        """The model's density, if there is one to call."""
        if self._model is None and not isinstance(self._data, Target):
            return None
        target = as_target(self._data, self._model, **self._options)
        return None if target.log_density is None else target

    @cached_property
    def integrals(self) -> Integrals:
        assert self.target is not None
        return Integrals(self.target, self._settings)

    def draws(self, quantities: Sequence[Formula]) -> Array:
        """Return posterior draws as (chain, draw, quantity)."""
        draws = np.stack([quantity.draws(self.variables) for quantity in quantities], axis=-1)
        checks.require_usable(draws, [quantity.label for quantity in quantities])
        return draws

    def verdict_on_draws(self, quantities: Sequence[Formula]) -> Relative:
        """Return a ratio of one that carries the problems of the draws."""
        labels = [quantity.label for quantity in quantities]
        problems = checks.check_draws(
            self.draws(quantities), labels, self._divergences, self.ensemble
        )
        return Relative(problems=problems)

    def verdict_on_mirrors(self, hypothesis: Null | Region) -> Relative:
        """Return a ratio of one, marked if a symmetry of the model changes the hypothesis."""
        target, elements = self.target, hypothesis.elements
        if target is None or target.space is None or not self.integrals.has_mirrors:
            return Relative()
        if any(element.variable not in target.space.variables for element in elements):
            return Relative()
        if isinstance(hypothesis, Region):
            points, images = mirror_images(target, {}, self.rng("mirrors"))
            is_kept = (hypothesis.holds(points) == hypothesis.holds(images)).all()
        else:
            pairs = zip(hypothesis.quantities, hypothesis.values, strict=True)
            held = {q.element: value for q, value in pairs if q.element is not None}
            points, images = mirror_images(target, held, self.rng("mirrors"))
            is_kept = all(
                np.allclose(q.evaluate(points), q.evaluate(images), equal_nan=True)
                for q in hypothesis.quantities
            )
        return Relative(
            problems=() if is_kept else (checks.arbitrary_labels([e.label for e in elements]),)
        )

    def block(self, quantities: Sequence[Formula]) -> Block | None:
        """Find quantities among the model's free variables, if there is a model."""
        elements = [quantity.element for quantity in quantities if quantity.element is not None]
        if self.target is None or len(elements) < len(quantities):
            return None
        return locate(self.target, elements, self.draws(quantities))

    def own(self, block: Block) -> Own | Tied | None:
        """Return what the model knows about the prior of a block."""
        if (key := tuple(block.elements)) not in self._owns:
            self._owns[key] = find_own(self.integrals.target, block, self.rng("own prior"))
        return self._owns[key]

    def unused_prior(self) -> Relative:
        """Return a ratio of one that says so if the model's prior took the place of the user's."""
        caveat = "The model states the prior, so prior= was not used."
        return Relative(caveats=() if self.given_prior is None else (caveat,))

    def prior(self, quantities: Sequence[Formula]) -> Any:
        """Return the user's prior, else draws from the model's, else the fit's prior group."""
        if self.given_prior is not None:
            return self.given_prior
        if (drawn := self._draw_from_model(quantities)) is not None:
            return drawn
        if (group := find_group(self._data, "prior")) is not None:
            return group
        raise checks.missing_prior([quantity.label for quantity in quantities])

    def conclude(self, ratio: Relative, numerator: str, denominator: str) -> BayesFactor:
        """Make the user's result, and warn if it is unreliable."""
        result = BayesFactor(
            ratio.log_value,
            ratio.mcse(self.ensemble),
            numerator,
            denominator,
            problems=ratio.problems,
            caveats=ratio.caveats,
            bound=ratio.bound,
            diagnostics={**ratio.diagnostics, "random_seed": self._settings.seed},
        )
        warn_if_unreliable("Bayes factor", result.problems)
        return result

    def _draw_from_model(self, quantities: Sequence[Formula]) -> Array | None:
        target, rng = self.target, self.rng("model's prior")
        if target is None or target.space is None:
            return None
        elements = list(dict.fromkeys(e for quantity in quantities for e in quantity.elements))
        sizes = {element.variable: element.size for element in elements}
        # A variable that the fit stores on another scale than the model's cannot be drawn.
        layouts = {name: target.space.variables.get(name, self.variables[name]) for name in sizes}
        for element in elements:
            if not np.allclose(element.draws(layouts), element.draws(self.variables), rtol=1e-4):
                return None
        count = min(_MODEL_DRAWS, _MOST_VALUES // max(sum(sizes.values()), len(target.names) // 4))
        drawn = self._draw_variables(target, elements, count, rng)
        if drawn is None or not set(sizes) <= set(drawn):
            return None

        def value_of(element: Element) -> Array:
            index = element.index_in(by_chain_and_draw(layouts[element.variable]))
            return drawn[element.variable].reshape(count, -1)[:, index]

        return np.stack([quantity.evaluate(value_of) for quantity in quantities], axis=-1)[None]

    def _draw_variables(
        self, target: Target, elements: Sequence[Element], count: int, rng: np.random.Generator
    ) -> Mapping[str, Array] | None:
        assert target.space is not None
        names = dict.fromkeys(element.variable for element in elements)
        # Forward draws ignore an ordering, which shows as a correction.
        has_no_better = target.stated_prior is None or target.corrections
        if target.prior_transform and has_no_better and set(names) <= set(target.space.variables):
            cube = rng.random((count, len(target.names)))
            return target.space.constrain(target.prior_transform(cube))
        if target.stated_prior is not None:
            return target.stated_prior.draw(names, count, rng)
        draws = np.stack([element.draws(self.variables) for element in elements], axis=-1)
        block = locate(target, elements, draws)
        if block is None or target.log_prior is None or not block.has_fixed_transform:
            return None
        if not isinstance(self.own(block), Own):
            return None
        prior = Prior.of(target, target.log_prior)
        lines = integrate_lines(prior, block.columns)
        free = np.column_stack([quantiles(line, rng.random(count)) for line in lines])
        if not are_independent(prior, block.columns, free[:64]):
            return None
        return target.space.constrain(block.with_columns(block.spread_rows(count), free))


def _variables_of(data: Any) -> Variables:
    if isinstance(data, Target):
        return data.space.variables if data.space else variables_of_array(data.draws)
    if isinstance(data, xr.DataArray):
        return variables_of_array(data)
    posterior = get_group(data)
    return {name: posterior[name] for name in drawn_names(posterior)}

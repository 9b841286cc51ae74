"""The work that estimators share, each piece done at most once."""

import copy
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.checks import chains, columns
from arviz_evidence.checks.features import Features
from arviz_evidence.convergence.verdict import check_divergences
from arviz_evidence.errors import EvidenceError, Problem, name_list
from arviz_evidence.estimators.budget import N_FOLDS, Plan, plan_evaluations
from arviz_evidence.estimators.evaluation import Evaluator
from arviz_evidence.estimators.sample import BridgeSample, Draws, Fold, fit_fold
from arviz_evidence.montecarlo import Mixing, effective_size, mixing, stream
from arviz_evidence.proposals.automatic import fit_automatic
from arviz_evidence.proposals.base import Proposal, Training, usable_gradients
from arviz_evidence.proposals.normal import fit_normal
from arviz_evidence.proposals.sobol import SobolSets
from arviz_evidence.proposals.triangular.tails import lengthen_tails
from arviz_evidence.target import Target

PROPOSALS: dict[str, Callable[[Training], Proposal]] = {"auto": fit_automatic, "normal": fit_normal}


@dataclass(frozen=True)
class Settings:
    """The options of `evidence` that every method shares."""

    seed: int
    proposal: str = "auto"
    max_evals: int | None = None
    target_mcse: float | None = None
    executor: Executor | None = None
    progressbar: bool | None = None

    def __post_init__(self) -> None:
        if self.proposal not in PROPOSALS:
            raise EvidenceError(
                f"Unknown proposal '{self.proposal}'; choose from {name_list(PROPOSALS)}."
            )
        if self.target_mcse is not None and not self.target_mcse > 0:
            raise EvidenceError(f"target_mcse must be positive, not {self.target_mcse}.")


@dataclass(frozen=True)
class Estimate:
    """What a method returns: the log integral of the density, before any corrections."""

    log_z: float
    mcse: float
    problems: tuple[Problem, ...] = ()
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()


class Workspace:
    """A target with its evaluations, fitted proposals and checks, each made when first needed."""

    def __init__(self, target: Target, settings: Settings, evaluator: Evaluator) -> None:
        self.target, self.settings, self.evaluator = target, settings, evaluator
        self._folds: dict[int, Fold] = {}
        self._at_draws: dict[int, Array] = {}

    def rng(self, purpose: str) -> np.random.Generator:
        """Return the random numbers for one purpose."""
        return stream(self.settings.seed, purpose)

    def log_density(self, points: Array) -> Array:
        """Evaluate the target at new points, within the budget."""
        return self.evaluator.values_at_new_points(self.target.log_density, points)

    @cached_property
    def plan(self) -> Plan:
        spend_all = self.settings.max_evals is not None and self.settings.target_mcse is None
        return plan_evaluations(self.target, self.evaluator.remaining, spend_all)

    @cached_property
    def kept(self) -> Array | slice:
        """Which draws of each chain are in use: all, or an evenly thinned share."""
        length, wanted = self.target.draws.sizes["draw"], self.plan.draws_per_chain
        return slice(None) if wanted == length else np.arange(wanted) * length // wanted

    @cached_property
    def draws(self) -> Draws:
        target = self.target
        points = np.ascontiguousarray(target.draws.values[:, self.kept])
        rows = points.reshape(-1, points.shape[-1])
        if target.values is None:
            values = self.evaluator.values(target.log_density, rows).reshape(points.shape[:2])
        else:
            values = np.asarray(target.values[:, self.kept], dtype=float)
        columns.require_finite_density(values, points, target.names)
        if target.gradient is None:
            return Draws(points, values)
        gradients = self.evaluator.apply(target.gradient, rows, "Evaluating the gradient")
        usable = usable_gradients(rows, gradients)
        return Draws(points, values, None if usable is None else usable.reshape(points.shape))

    def fold(self, index: int) -> Fold:
        """Return one of `N_FOLDS` blocks of time, with a proposal fitted to the others."""
        if index not in self._folds:
            self._folds[index] = fit_fold(self.draws, index, PROPOSALS[self.settings.proposal])
        return self._folds[index]

    def proposal_at_draws(self, index: int) -> Array:
        """Return the log density of a fold's proposal at every draw, held out or not."""
        if index not in self._at_draws:
            self._at_draws[index] = self.draws.log_density_of(self.fold(index).proposal)
        return self._at_draws[index]

    @cached_property
    def bridge_sample(self) -> BridgeSample:
        # Beside a close fit the draws carry little weight, so one costly fit is as good as four.
        first = 0 if self.settings.proposal == "normal" else N_FOLDS - 1
        *folds, (block, last) = map(self.fold, range(first, N_FOLDS))
        training = self.draws.select(slice(block.start))
        folds.append(Fold(block, lengthen_tails(last, training.points)))
        size, rng = self.draws.points.shape[-1], self.rng("sobol")
        sobols = [SobolSets(size, self.plan.set_size, rng) for _ in folds]
        sample = BridgeSample(
            self.draws,
            folds,
            self.log_density,
            sobols,
            self.features,
            self.target.ensemble,
            float(self.feature_size.min()),
        )
        sample.extend(self.plan.n_sets)
        return sample

    def with_points(self, n_sets: int, set_size: int) -> "Workspace":
        """Return a workspace with the same draws and fits, and proposal points of its own."""
        other = copy.copy(self)
        vars(other).pop("bridge_sample", None)
        other.plan = self.plan._replace(n_sets=n_sets, set_size=set_size)
        return other

    @cached_property
    def features(self) -> Features:
        return Features.fit(self.draws.points, self.draws.values, self.target.names)

    @cached_property
    def draw_features(self) -> Array:
        return self.features(self.draws.points, self.draws.values)

    @cached_property
    def feature_mixing(self) -> Mixing:
        return mixing(self.draw_features)

    @cached_property
    def feature_size(self) -> Array:
        """The effective number of draws for each feature."""
        if self.target.ensemble:
            return effective_size(self.draw_features, ensemble=True)
        return self.feature_mixing.size

    @cached_property
    def sampler_problems(self) -> tuple[Problem, ...]:
        """What is wrong with the draws themselves, whichever method uses them."""
        target, values = self.target, self.draws.values
        recorded = None if target.recorded_values is None else target.recorded_values[:, self.kept]
        total = target.draws.sizes["chain"] * target.draws.sizes["draw"]
        return (
            *chains.check_record(values, recorded),
            *chains.check_convergence(self.feature_mixing, self.features, len(values)),
            *chains.check_draw_count(self.feature_size, self.features, values.size),
            *check_divergences(target.divergences, total),
        )

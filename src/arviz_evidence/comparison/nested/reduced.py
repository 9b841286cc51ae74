"""The integral of a density that a hypothesis makes out of the fitted one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from arviz_evidence.arrays import Array, BatchFunction
from arviz_evidence.checks import hypotheses as checks
from arviz_evidence.comparison.nested import population
from arviz_evidence.comparison.nested.block import Block
from arviz_evidence.comparison.nested.mirrors import Remainder
from arviz_evidence.comparison.nested.relative import Relative
from arviz_evidence.estimators.bridge import bridge
from arviz_evidence.estimators.conclusion import conclude
from arviz_evidence.estimators.evaluation import Evaluator
from arviz_evidence.estimators.preparation import prepare
from arviz_evidence.estimators.prior_mass import normalise_prior
from arviz_evidence.estimators.workspace import Settings, Workspace
from arviz_evidence.montecarlo import stream
from arviz_evidence.target import Target, label_draws

_ATTEMPTS = 2


@dataclass(frozen=True)
class Reduced:
    """A log density over some of a target's columns, with sets of rows that may lie in its bulk.

    If ``log_prior`` is given, its mass is divided out.
    """

    label: str
    remainder: Remainder
    log_density: BatchFunction
    gradient: BatchFunction | None
    guesses: Sequence[Array]
    log_prior: BatchFunction | None = None


class Integrals:
    """Integrates the fitted density, once, and any number of densities made from it."""

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.settings.seed, purpose)

    def evaluate(self, function: BatchFunction | None, rows: Array) -> Array:
        """Apply a log density to any rows, in batches; where it has no value it is -inf."""
        return Evaluator(self.target, progressbar=False).values_at_new_points(function, rows)

    @cached_property
    def whole(self) -> Relative:
        """The integral of the fitted density, without the constants that hypotheses share."""
        return self._bridge(self._work, "the fit")

    @cached_property
    def _work(self) -> Workspace:
        return prepare(replace(self.target, corrections=(), measure_prior=False), self.settings)

    @property
    def has_mirrors(self) -> bool:
        """Whether swapping labels or flipping signs leaves the density unchanged."""
        return bool(self._work.target.corrections)

    def in_one_mode(self, block: Block) -> Block:
        """Return a block whose draws all have the same labelling and signs."""
        return replace(block, draws=self._work.target.draws.values.reshape(block.draws.shape))

    @cached_property
    def constants(self) -> Relative:
        """What makes the evidence out of `whole`."""
        return self._corrections(self.target)

    @cached_property
    def per_prior_mass(self) -> Relative:
        """Minus the log of the mass of the target's log prior, as that stands."""
        return self._corrections(replace(self.target, corrections=(), measure_prior=True))

    def of(self, reduced: Reduced) -> tuple[Relative, Array]:
        """Return the log integral of a density, and rows drawn from it."""
        log_density, rng = partial(self.evaluate, reduced.log_density), self.rng(reduced.label)
        names = [self.target.names[column] for column in reduced.remainder.kept]
        if not names:
            point = np.empty((1, 0))
            prior = 0 if reduced.log_prior is None else reduced.log_prior(point)[0]
            return Relative(float(log_density(point)[0] - prior)), point
        guesses = reduced.guesses
        # A run that fails a check, by chance or by stopping early, goes on from where it ended.
        for _ in range(_ATTEMPTS):
            drawn = population.sample(log_density, reduced.gradient, guesses, rng)
            if drawn is None:
                raise checks.singular_null(reduced.label)
            target = Target(
                draws=label_draws(drawn.points, names),
                log_density=reduced.log_density,
                vectorized=self.target.vectorized,
                values=drawn.values,
                log_prior=reduced.log_prior,
                measure_prior=reduced.log_prior is not None,
                space=reduced.remainder.as_space(drawn.points),
                improper=self.target.improper,
            )
            found = self._bridge(prepare(target, self.settings), reduced.label)
            guesses = [drawn.points.reshape(-1, len(names))]
            if drawn.settled and not found.problems:
                return found, guesses[0]
        assert drawn is not None
        problems = [*checks.check_settled(drawn.settled, population.MOST_ROUNDS)]
        problems += [checks.hard_to_sample(problem) for problem in found.problems]
        about = tuple(problem.about(f"Under {reduced.label}") for problem in problems)
        return replace(found, problems=about), guesses[0]

    def _bridge(self, work: Workspace, source: str) -> Relative:
        # The user did not ask for the error that is aimed at, so a shortfall needs no note.
        found = conclude(work, "bridge", replace(bridge(work), caveats=()))
        return Relative(found.log_z, {source: found.mcse}, None, found.problems, found.caveats)

    def _corrections(self, target: Target) -> Relative:
        target = normalise_prior(target, self.rng("prior mass"))
        errors = {term.reason: term.mcse for term in target.corrections}
        total = sum(term.log_value for term in target.corrections)
        return Relative(total, errors, problems=target.problems)


def guess_rows(block: Block, free: Array) -> list[Array]:
    """Return sets of draws whose block has moved to ``free``, the rest following more or less."""
    rows = block.draws
    own = rows[:, block.columns]
    slopes = np.linalg.lstsq(own - own.mean(axis=0), rows - rows.mean(axis=0))[0]
    shifts = (free - own, np.clip(free, own.min(axis=0), own.max(axis=0)) - own, 0 * own)
    return [block.with_columns(rows + shift @ slopes, free) for shift in shifts]

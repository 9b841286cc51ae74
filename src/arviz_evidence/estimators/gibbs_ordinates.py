"""The posterior ordinate of each Gibbs block, with its checks."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.checks.averages import check_terms, tail_shape
from arviz_evidence.checks.chains import check_columns
from arviz_evidence.checks.ordinates import check_conditional
from arviz_evidence.containers import element_labels
from arviz_evidence.errors import EvidenceError, Problem, name_list
from arviz_evidence.estimators.gibbs_states import (
    Caller,
    Labels,
    Run,
    State,
    StateFunction,
    pick,
)
from arviz_evidence.montecarlo import Average, average, variance_of_mean, weighted_size

_N_PROBES = 8
_REMEDY = "Sample for longer, split the block in two, or pass a point of higher density."


@dataclass(frozen=True)
class Block:
    """Variables that are drawn together, and their full conditional log density."""

    names: tuple[str, ...]
    conditional: StateFunction

    def part_of(self, state: State) -> State:
        return {name: state[name] for name in self.names}


@dataclass(frozen=True)
class Ordinates:
    """What the ordinates of all blocks have in common."""

    caller: Caller
    log_joint: StateFunction
    main: Run
    star: State
    neighbour: State

    @cached_property
    def _probes(self) -> State:
        return pick(
            self.main.rows(), slice(None, None, 1 + math.prod(self.main.shape) // _N_PROBES)
        )

    @property
    def _has_latents(self) -> bool:
        return len(self.main.variables) > len(self.star)

    def depends_on_latents(self, block: Block, rows: State) -> bool:
        """Tell whether the conditional varies over these rows when all blocks are held at θ*."""
        if not self._has_latents:
            return False
        values = self.caller.at_rows(block.conditional, rows, self.star)
        return not np.allclose(values, values[0], rtol=1e-12, atol=1e-12)

    def reduced_run(self, runs: Any, index: int, held: list[str], rng: np.random.Generator) -> Run:
        """Return draws given the ``held`` variables at θ*, which for none is the main run."""
        if not held:
            return self.main
        if callable(runs):
            data = runs({name: self.star[name].copy() for name in held}, rng)
        elif runs is not None and len(runs) >= index:
            data = runs[index - 1]
        else:
            raise EvidenceError(
                f"Block {index + 1} needs a run of the sampler with {name_list(held)} held fixed. "
                "Pass reduced_runs, a function of (fixed, rng) that returns its draws."
            )
        run = Run.read(data, [name for name in self.star if name not in held])
        rows = run.rows(name for name in held if name in run.variables)
        if moved := [
            name for name in rows if not np.allclose(rows[name], self.star[name], 1e-5, 0)
        ]:
            raise EvidenceError(
                f"The reduced run for block {index + 1} does not hold {name_list(moved)} at the "
                "chosen point. Skip their updates in the sampler, and start them at that point."
            )
        return run

    def estimate(
        self, block: Block, earlier: list[str], run: Run | None, labels: Labels, is_last: bool
    ) -> tuple[Average, list[Problem]]:
        """Average a block's conditional at θ* over a run, or with no run just evaluate it."""
        title = name_list(block.names)
        rows, shape = (run.rows(), run.shape) if run else (pick(self._probes, slice(1)), (1, 1))
        held = {name: self.star[name] for name in earlier}

        def log_terms(state: State) -> Array:
            value = block.part_of(state)
            copies = labels.every_labelling(value) if set(labels.names) & set(value) else [value]
            each = [self.caller.at_rows(block.conditional, rows, held | copy) for copy in copies]
            return np.logaddexp.reduce(each).reshape(shape) - np.log(len(copies))

        at_star = log_terms(self.star)
        if not np.isfinite(at_star.max()):
            raise EvidenceError(
                f"The log conditional of {title} is {at_star.max()} at the chosen point, where "
                "log_joint is finite. Check its arguments and its support."
            )
        problems = self._check_exact_conditional(block)
        if run is None:
            # Latent data that never moved the conditional may still do so in a rarer state.
            unseen = self._has_latents / math.prod(self.main.shape)
            return Average(float(at_star[0, 0]), unseen**2, np.ones(shape)), problems
        mean = average(at_star)
        error, what = math.sqrt(mean.variance), f"The ordinate of {title}"
        problems += check_terms(mean.terms, tail_shape(mean.terms), error, what, _REMEDY)
        if run is not self.main:
            free = [name for name in self.star if name not in earlier]
            problems += [p.about(f"Run for {title}") for p in check_mixing(run, free, labels)]
        if is_last and not problems:
            other = average(log_terms(self.neighbour))
            if weighted_size(other.terms) > mean.terms.size / 20:
                gap = other.log_mean - mean.log_mean - self._change_in_joint(block)
                spread = math.sqrt(variance_of_mean(other.terms - mean.terms))
                problems += check_conditional(title, gap, spread)
        return mean, problems

    def _change_in_joint(self, block: Block) -> float:
        moved = self.star | block.part_of(self.neighbour)
        return self.caller.at(self.log_joint, moved) - self.caller.at(self.log_joint, self.star)

    def _check_exact_conditional(self, block: Block) -> list[Problem]:
        """A conditional that needs no latent data must be proportional to the joint density."""
        if self.depends_on_latents(block, self._probes):
            return []
        before = pick(self._probes, 0) | self.star
        at = partial(self.caller.at, block.conditional)
        gap = at(before | block.part_of(self.neighbour)) - at(before) - self._change_in_joint(block)
        return check_conditional(name_list(block.names), gap, 0) if np.isfinite(gap) else []


def check_mixing(run: Run, names: list[str], labels: Labels) -> list[Problem]:
    """Check the convergence of the parameters, whichever labelling each draw happens to have."""
    columns = [
        (np.sort(values, axis=1) if name in labels.names else values).reshape(*run.shape, -1)
        for name, values in run.rows(names).items()
    ]
    points = np.concatenate(columns, axis=-1, dtype=float)
    titles = [title for name in names for title in element_labels(name, run.variables[name])]
    return check_columns(points, titles)

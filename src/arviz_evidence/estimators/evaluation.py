"""Calling the density: in small batches, within the budget, with a progress bar."""

import math
import sys
from collections.abc import Generator
from concurrent.futures import Executor
from contextlib import closing, suppress

import numpy as np
from tqdm import tqdm

from arviz_evidence.arrays import Array, BatchFunction
from arviz_evidence.errors import EvidenceError
from arviz_evidence.estimators.executors import Workers
from arviz_evidence.estimators.jobs import Failure, attempt
from arviz_evidence.target import Target

# A vectorised density holds a row of observations for each point, so batches bound its memory.
BATCH_SIZE = 128
# Short jobs get smaller batches, to keep many workers busy, but a vectorised call has an overhead.
_SMALLEST_BATCH, _SMALLEST_VECTORIZED, _BATCHES_WANTED = 16, 64, 32
_SECONDS_BEFORE_BAR = 2
_MOST_VARIABLES_SHOWN = _MOST_VALUES_SHOWN = 20


class Evaluator:
    """Evaluates a target's density, and counts every point against ``max_evals``."""

    def __init__(
        self,
        target: Target,
        max_evals: int | None = None,
        executor: Executor | None = None,
        progressbar: bool | None = None,
    ) -> None:
        self.count = target.setup_evals
        self.max_evals = max_evals
        self._target = target
        self._workers = None if executor is None else Workers(executor)
        self._progressbar = progressbar

    @property
    def remaining(self) -> float:
        """The evaluations that are left, which are infinite with no ``max_evals``."""
        return np.inf if self.max_evals is None else self.max_evals - self.count

    def values(self, density: BatchFunction | None, points: Array) -> Array:
        """Return the log density at each row, just as the function gives it."""
        if density is None:
            raise EvidenceError(
                "This method has to call the log density, and the target holds only its values. "
                "Use from_function, or method='learned_harmonic'."
            )
        if len(points) > self.remaining:
            raise EvidenceError(
                f"max_evals={self.max_evals} is too low: {self.count + len(points)} evaluations "
                "or more are needed."
            )
        self.count += len(points)
        return self.apply(density, points, "Evaluating the density")

    def values_at_new_points(self, density: BatchFunction | None, points: Array) -> Array:
        """Like `values`, for points that may lie outside the support, where NaN is zero density."""
        values = np.full(len(points), -np.inf)
        finite = np.isfinite(points).all(axis=1)
        if finite.any():
            values[finite] = self.values(density, points if finite.all() else points[finite])
        # Only overflow makes an integrable density infinite at a random point.
        return np.where(np.isfinite(values), values, -np.inf)

    def apply(self, function: BatchFunction, points: Array, description: str) -> Array:
        """Apply any function of rows, batch by batch, without counting.

        An exception from the function keeps its type, and gains a note that gives the point.
        """
        # A batch's shape can change the last bit of its values, so it ignores the executor.
        smallest = _SMALLEST_VECTORIZED if self._target.vectorized else _SMALLEST_BATCH
        size = min(max(math.ceil(len(points) / _BATCHES_WANTED), smallest), BATCH_SIZE)
        batches = [points[start : start + size] for start in range(0, len(points), size)]
        results = []
        with (
            closing(self._outcomes(function, batches)) as outcomes,
            self.bar(description, len(points)) as bar,
        ):
            for batch, outcome in zip(batches, outcomes, strict=True):
                if isinstance(outcome, Failure):
                    raise self._with_point(outcome, function, batch)
                results.append(outcome)
                bar.update(len(batch))
        return np.concatenate(results) if results else np.empty(0)

    def bar(self, description: str, total: int | None = None) -> tqdm:
        """Return a bar that counts points. One that was asked for shows at once for a long job."""
        is_long = total is None or total > BATCH_SIZE
        return tqdm(
            desc=description,
            total=total,
            unit=" points",
            disable=self._progressbar is False,
            delay=0 if self._progressbar and is_long else _SECONDS_BEFORE_BAR,
            leave=False,
        )

    def _outcomes(
        self, function: BatchFunction, batches: list[Array]
    ) -> Generator[Array | Failure, None, None]:
        if self._workers is None:
            yield from (attempt(function, batch) for batch in batches)
        elif batches:
            yield from self._workers.map(function, batches)

    def _with_point(self, failure: Failure, function: BatchFunction, batch: Array) -> Exception:
        error = failure.error
        if isinstance(error, EvidenceError):
            return error
        if failure.row is None:
            error.add_note(
                f"The function raised this on a batch of {len(batch)} points, but at none of them "
                "alone. It may keep state between calls, or not be vectorised as declared."
            )
            return error
        point = self._by_name(function, batch[failure.row])
        error.add_note(
            f"The function raised this at the point {_describe(point)}. The exception holds it as "
            "`failed_point`. If the model excludes this point, declare bounds or return -inf there."
        )
        vars(error)["failed_point"] = point
        return error

    def _by_name(self, function: BatchFunction, row: Array) -> dict[str, Array]:
        """Return a point as the user's function saw it."""
        target = self._target
        if function is target.prior_transform:
            return {"unit cube": row.copy()}
        if len(row) != len(target.names):
            return {"row": row.copy()}
        if target.space is not None:
            # The map itself may be what failed, and must not hide the first exception.
            with np.errstate(all="ignore"), suppress(Exception):
                variables = target.space.constrain(row[None])
                return {name: np.array(values[0]) for name, values in variables.items()}
        return {name: np.array(value) for name, value in zip(target.names, row, strict=True)}


def _describe(point: dict[str, Array]) -> str:
    """Write a point with every digit, so that it can be pasted, cutting a large one short."""
    shown = [
        f"{name} = "
        + np.array2string(
            value,
            sys.maxsize,
            separator=", ",
            threshold=_MOST_VALUES_SHOWN,
            formatter={"float_kind": lambda number: repr(float(number))},
        ).replace("\n", "")
        for name, value in list(point.items())[:_MOST_VARIABLES_SHOWN]
    ]
    return ", ".join(shown) + (", ..." if len(point) > len(shown) else "")

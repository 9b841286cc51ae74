"""The results that users hold: an evidence and a Bayes factor."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import expit

from arviz_evidence import storage
from arviz_evidence.containers import get_group
from arviz_evidence.display import Report, Reported, as_probability, from_log, with_error
from arviz_evidence.errors import Problem
from arviz_evidence.montecarlo import Z_95


class Correction(NamedTuple):
    """A term that is added to the log evidence, such as minus the log of the prior's mass."""

    reason: str
    log_value: float
    mcse: float = 0.0


@dataclass(frozen=True, repr=False, eq=False)
class Evidence(Reported):
    """The log marginal likelihood of a model, with its error and a verdict.

    Attributes
    ----------
    log_z : float
        Natural log of the evidence, corrections included.
    mcse : float
        Monte Carlo standard error of ``log_z``.
    method : str
        The estimator.
    n_evals : int
        Evaluations of the density, those at the draws included.
    problems : tuple of Problem
        Each reason why the number may be off by more than its error.
    diagnostics : mapping
        The figures behind the verdict: numbers, strings and small arrays.
    corrections : tuple of Correction
        Terms that were added for an unnormalised prior or for symmetric modes.
    caveats : tuple of str
        What a reader should know, though the number is right.
    improper : tuple of str
        Variables with improper priors. A compared model must have the same ones.
    data_fingerprint : str or None
        Identifies the observed data, where the fit shows them.
    random_seed : int or None
        The seed that repeats this result.
    """

    log_z: float
    mcse: float
    method: str
    n_evals: int = 0
    problems: tuple[Problem, ...] = ()
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    corrections: tuple[Correction, ...] = ()
    caveats: tuple[str, ...] = ()
    improper: tuple[str, ...] = ()
    data_fingerprint: str | None = None
    random_seed: int | None = None

    def __post_init__(self) -> None:
        # A result that a user makes by hand may give its problems as plain text.
        problems = (p if isinstance(p, Problem) else Problem("other", p) for p in self.problems)
        object.__setattr__(self, "problems", tuple(problems))

    @property
    def reliable(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    def to_dataset(self) -> xr.Dataset:
        """Return the whole result as a Dataset, to store with ``fit["evidence"] = ...``.

        Examples
        --------
        >>> result = Evidence(log_z=-310.13, mcse=0.003, method="bridge")
        >>> Evidence.from_dataset(result.to_dataset()) == result
        True
        """
        record = {item.name: getattr(self, item.name) for item in fields(self)}
        record["problems"] = [(problem.code, str(problem)) for problem in self.problems]
        return storage.pack(record.pop("log_z"), record.pop("mcse"), self.reliable, record)

    @classmethod
    def from_dataset(cls, data: Any) -> "Evidence":
        """Rebuild a result from `to_dataset`'s output, or from a fit with an evidence group."""
        record = storage.unpack(get_group(data, "evidence"))
        record["problems"] = tuple(Problem(*pair) for pair in record["problems"])
        record["corrections"] = tuple(Correction(*terms) for terms in record["corrections"])
        record["caveats"], record["improper"] = tuple(record["caveats"]), tuple(record["improper"])
        # A later release may add fields without changing the version.
        return cls(**{item.name: record[item.name] for item in fields(cls) if item.name in record})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Evidence):
            return NotImplemented
        return self.to_dataset().identical(other.to_dataset())

    def _report(self) -> Report:
        title = f"Evidence by {self.method}"
        if {"n_chains", "n_draws", "n_parameters"} <= set(self.diagnostics):
            title += (
                ", from {n_chains} × {n_draws} draws of {n_parameters} parameter(s)".format_map(
                    self.diagnostics
                )
                + f" and {self.n_evals:,} evaluations"
            )
        rows = [("log Z", with_error(self.log_z, self.mcse))]
        rows += [
            ("includes", f"{with_error(term.log_value, term.mcse)} for {term.reason}")
            for term in self.corrections
        ]
        if self.improper:
            rows.append(("improper", ", ".join(self.improper) + " (log Z has no meaning alone)"))
        return Report(title, rows, self.problems, self.caveats)


def probability_error(log_odds: float, mcse: float) -> float:
    """Return half the range of a probability whose log odds move by their error either way.

    For a small error this is the delta method's p (1 − p) mcse, and it never exceeds a half.
    """
    nearer_zero = -abs(log_odds)  # There the difference does not cancel.
    return float(expit(nearer_zero + mcse) - expit(nearer_zero - mcse)) / 2


# Kass and Raftery's (1995) grades, by the least Bayes factor that earns each.
_GRADES = ((150, "very strongly"), (20, "strongly"), (3, "moderately"), (1, "only weakly"))


@dataclass(frozen=True, repr=False, eq=False)
class BayesFactor(Reported):
    """The evidence of one model or hypothesis over that of another.

    Attributes
    ----------
    log_bf : float
        Natural log of the Bayes factor; positive values favour the numerator.
    mcse : float
        Monte Carlo standard error of ``log_bf``.
    numerator, denominator : str
        The two names.
    problems : tuple of Problem
        Each reason why the number may be off by more than its error.
    caveats : tuple of str
        What a reader should know, though the number is right.
    bound : {"lower", "upper"} or None
        Set where the draws can show only that the Bayes factor lies beyond ``log_bf``.
    diagnostics : mapping
        The figures behind the result.
    prior_odds : float or None
        The prior probability of the numerator over that of the denominator; None is even odds.
    """

    log_bf: float
    mcse: float
    numerator: str
    denominator: str
    problems: tuple[Problem, ...] = ()
    caveats: tuple[str, ...] = ()
    bound: Literal["lower", "upper"] | None = None
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    prior_odds: float | None = None

    @property
    def reliable(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @property
    def bf(self) -> float:
        """The Bayes factor itself, which is infinite beyond the range of a float."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_bf))

    @property
    def prob(self) -> float:
        """The posterior probability of the numerator, if one of the two is true."""
        return float(expit(self._log_odds))

    @property
    def prob_mcse(self) -> float:
        """The Monte Carlo error of `prob`."""
        return probability_error(self._log_odds, self.mcse)

    @property
    def _log_odds(self) -> float:
        return self.log_bf + math.log(self.prior_odds or 1)

    @property
    def grade(self) -> str | None:
        """How strongly one side is favoured, or None if the error leaves the side open."""
        if self.bound:
            resolved = self.log_bf > 0 if self.bound == "lower" else self.log_bf < 0
        else:
            resolved = abs(self.log_bf) > (2 * self.mcse if math.isfinite(self.mcse) else 0)
        if not resolved:
            return None
        return next(word for least, word in _GRADES if abs(self.log_bf) >= math.log(least))

    @property
    def conclusion(self) -> str:
        """Say in words which side the data favour."""
        favoured, other = self.numerator, self.denominator
        if self.log_bf < 0:
            favoured, other = other, favoured
        if self.grade is None:
            return f"Within the error, the data favour neither {favoured} nor {other}."
        subject = "The data" if self.reliable else "Taken at face value, the data"
        return f"{subject} {self.grade} favour {favoured} over {other}."

    def _report(self) -> Report:
        if self.bound:
            side = "at least" if self.bound == "lower" else "at most"
            factor, log_factor = f"{side} {from_log(self.log_bf)}", f"{side} {self.log_bf:.2f}"
        else:
            factor, log_factor = from_log(self.log_bf), with_error(self.log_bf, self.mcse)
            if self.reliable and 0 < self.mcse < math.inf:
                low, high = (from_log(self.log_bf + z * self.mcse) for z in (-Z_95, Z_95))
                factor += f" (95% Monte Carlo interval {low} to {high})"
        rows = [("BF", factor), ("log BF", log_factor), ("reading", self.conclusion)]
        if self.prior_odds is not None:
            posterior = f"{as_probability(self.prob)} ± {self.prob_mcse:.2g}"
            rows.insert(
                2, (f"P({self.numerator})", f"{posterior}, at prior odds {self.prior_odds:g}")
            )
        title = f"Bayes factor of {self.numerator} over {self.denominator}"
        return Report(title, rows, self.problems, self.caveats)

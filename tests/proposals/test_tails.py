import numpy as np
import pytest
from scipy import integrate, special
from small_targets import as_draws, estimate

from arviz_evidence.proposals.automatic import fit_automatic
from arviz_evidence.proposals.base import Training
from arviz_evidence.proposals.sobol import SobolSets
from arviz_evidence.proposals.triangular.tails import LongTailed, lengthen_tails
from benchmarks.exact import normal_log_pdf


def log_exponential(rows, side=1):
    """The log of an exponential variable, or its mirror image."""
    return (side * rows - np.exp(side * rows)).sum(axis=1)


def fitted(rows, values):
    return lengthen_tails(fit_automatic(Training(rows, values)), rows)


@pytest.mark.parametrize("side", [1, -1])
def test_the_long_side_is_lengthened_and_the_points_follow_the_density(side):
    rng = np.random.default_rng(0)
    rows = side * np.log(rng.exponential(size=(3000, 1)))
    proposal = fitted(rows, log_exponential(rows, side))
    assert np.sign(proposal.edges[0]) == -side
    grid = np.linspace(-60, 60, 240_001)
    below = integrate.cumulative_trapezoid(np.exp(proposal.log_density(grid[:, None])), grid)
    points = np.sort(proposal.draw(SobolSets(1, 4096, rng).draw(1))[:, 0])
    assert below[-1] == pytest.approx(1, abs=1e-4)
    assert np.interp(points, grid[1:], below) == pytest.approx(np.linspace(0, 1, 4096), abs=1e-3)


def test_two_heavy_tails_are_left_alone():
    rows = np.random.default_rng(0).standard_t(3, size=(3000, 1))
    assert not isinstance(fitted(rows, -2 * np.log1p(rows[:, 0] ** 2 / 3)), LongTailed)


def test_a_mild_skew_is_left_alone():
    rows = np.log(np.random.default_rng(0).gamma(30, size=(3000, 2)))
    assert not isinstance(fitted(rows, (30 * rows - np.exp(rows)).sum(axis=1)), LongTailed)


def test_mass_beyond_the_last_draw_is_counted():
    def density(x):
        scale = np.exp(x[:, :1])
        given = normal_log_pdf(x[:, 1:], 0, -scale / 2).sum(axis=1)
        return given + x[:, 0] - scale[:, 0] ** 2 / 2

    errors = []
    for rng in map(np.random.default_rng, range(8)):
        # A half-normal scale, whose lowest 0.4% the chains never entered.
        log_scale = np.log(special.ndtri(rng.uniform(0.502, 1, size=(4, 1000, 1))))
        effects = np.exp(-np.exp(log_scale) / 2) * rng.normal(size=(4, 1000, 14))
        result = estimate(as_draws(np.concatenate([log_scale, effects], axis=-1)), density)
        errors.append(result.log_z - np.log(np.pi / 2) / 2)
        assert abs(errors[-1]) < 2 * result.mcse
    # A normal tail leaves out three times as much.
    assert abs(np.mean(errors)) < 0.0005

"""The order of the coordinates, which decides how few terms the map needs."""

import numpy as np

from arviz_evidence.arrays import Array
from arviz_evidence.proposals.base import misfit
from arviz_evidence.proposals.normal import match_moments

MOST_HUBS, LINEAR_LEADERS, ALL_LEAD_UP_TO = 24, 3, 12
# The share of the misfit's variance that weak hubs must explain, each and together.
_LEAST_SHARE, _WORTHWHILE_SHARE = 0.04, 0.2


def count_leaders(size: int, n_hubs: int) -> int:
    """Return how many of the first coordinates may have curved effects on the later ones."""
    return size if size <= ALL_LEAD_UP_TO else min(size, n_hubs + LINEAR_LEADERS)


def choose_order(standard: Array, effective: float) -> tuple[Array, int]:
    """Return the order of the columns of standardised draws, and how many of them are hubs.

    First come the *hubs*, which set the scale or bend the mean of others. The rest follow so
    that those with many linear neighbours, such as a population mean, precede them.
    """
    count, size = standard.shape
    root = np.linalg.inv(match_moments(standard, ridge=0.3 if count < 2 * size else 0).factor)
    precision = root.T @ root
    spread = np.sqrt(np.diag(precision))
    hubs = _find_hubs(standard, standard @ (precision / spread), effective)

    linked = np.abs(precision / np.outer(spread, spread)) > 4 / np.sqrt(
        effective * max(0.2, 1 - size / count)
    )
    rest = np.setdiff1d(np.arange(size), hubs)[::-1]
    linked = linked[np.ix_(rest, rest)]
    degree, eliminated = linked.sum(axis=1).astype(float), []
    for _ in rest:
        last = int(degree.argmin())
        eliminated.append(rest[last])
        degree -= linked[last]
        degree[last] = np.inf
    return np.array([*hubs, *eliminated[::-1]], dtype=int), len(hubs)


def _unit(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    return centred / (np.linalg.norm(centred, axis=0) + 1e-30)


def _log_size(columns: Array) -> Array:
    size = np.abs(columns)
    return np.log(size + 0.1 * size.mean(axis=0) + 1e-30)


def _find_hubs(standard: Array, residuals: Array, effective: float) -> list[int]:
    """Pick, one by one, the coordinate that tells most about the others beyond a linear effect."""
    standard, residuals = standard.astype(np.float32), residuals.astype(np.float32)
    line = _unit(np.clip(standard, -3, 3))
    bend = _unit(line**2)
    bend = _unit(bend - line * np.einsum("ij,ij->j", bend, line))
    # Correlations [k, j] of k with j's size, alone and given the rest, and of k² with j's mean.
    log_sizes = _log_size(residuals), _log_size(standard)
    on_scales = [line.T @ _unit(log_size) for log_size in log_sizes]
    worths = [np.maximum(0.5, 1.3 * log_size.var(axis=0)) for log_size in log_sizes]
    # A skewed coordinate predicts its own size, and so that of any that is correlated with it.
    on_scales[1] -= (line.T @ line) * on_scales[1].diagonal()
    on_mean = bend.T @ _unit(np.clip(residuals, -4, 4))
    hubs: list[int] = []
    while len(hubs) < MOST_HUBS:
        totals = np.zeros(len(on_mean))
        for effect in (*on_scales, on_mean):
            effect[hubs] = effect[:, hubs] = 0
            np.fill_diagonal(effect, 0)
        # This is the log likelihood that j gains; chance gives each pair about one.
        gain = np.maximum(
            *(worth * effect**2 for worth, effect in zip(worths, on_scales, strict=True))
        )
        gain -= 0.5 * np.log1p(-np.minimum(on_mean**2, 0.999))
        totals += np.maximum(effective * gain - 3.5, 0).sum(axis=1)
        # A hub scales a whole group the same way, which shows even if no one member does.
        totals += np.maximum(effective * on_scales[0].sum(axis=1) ** 2 / len(gain) / 2 - 3, 0)
        best = int(totals.argmax())
        if totals[best] < 12 + 2 * np.quantile(totals, 0.3):
            break
        hubs.append(best)
        # Coordinates that merely follow this hub must not pass for hubs themselves.
        for effect, cause in zip((*on_scales, on_mean), (line, line, bend), strict=True):
            effect -= np.outer(cause.T @ cause[:, best], effect[best])
    return hubs


def find_weak_hubs(noise: Array, log_ratios: Array, effective: float) -> list[int]:
    """Pick rows of a map's (coordinate, draw) noise that explain its misfit by acting on others.

    With many observations, a noise scale changes each coefficient's spread by a few percent. The
    draws' positions hide that, but log p − log q shows it as terms in x (y² − 1).
    """
    # Among more coordinates than draws, chance alone explains the misfit.
    if not 3 <= len(noise) < effective or not 0 < (variance := misfit(log_ratios)) < np.inf:
        return []
    bounded = np.tanh((log_ratios - np.median(log_ratios)) / (3 * np.sqrt(variance)))
    line = noise.clip(-3.5, 3.5)
    weights = _unit(bounded) / np.sqrt(2 * len(bounded))
    effect = (line * weights.astype(line.dtype)) @ (line**2 - 1).T
    np.fill_diagonal(effect, 0)
    hubs: list[int] = []
    explained = 0.0
    while len(hubs) < MOST_HUBS:
        by_pair = np.maximum(effect**2 - 4 / effective, 0)
        as_group = effect.sum(axis=1) ** 2 / len(effect) - 4 / effective
        shares = np.maximum(by_pair.sum(axis=1), as_group) + by_pair.sum(axis=0)
        if not shares[best := int(shares.argmax())] > _LEAST_SHARE:
            break
        hubs.append(best)
        explained += shares[best]
        effect[best] = effect[:, best] = 0
    return hubs if explained > _WORTHWHILE_SHARE else []

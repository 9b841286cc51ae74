"""Monte Carlo errors for correlated draws, and the seeds that make a result repeatable."""

import zlib
from typing import NamedTuple

import numpy as np
from scipy import fft

from arviz_evidence.arrays import Array, Seed

#: A 95% interval reaches this many standard errors to each side.
Z_95 = 1.96
_VALUES_PER_BLOCK = 1_000_000


class Mixing(NamedTuple):
    """How well chains mix, for each trailing element of a (chain, draw, ...) array."""

    rhat: Array  # over half chains
    size: Array  # effective draws, counting disagreement between chains
    size_within: Array  # effective draws if every half chain were centred on its own mean


def mixing(series: Array) -> Mixing:
    """Compute split R-hat and effective sizes by Geyer's initial monotone sequence.

    ArviZ gives the same figures one series at a time, which costs more than a whole estimate.
    """
    chains, length = series.shape[:2]
    columns = series.reshape(chains, length, -1)
    width = max(1, _VALUES_PER_BLOCK // (chains * length))
    blocks = [
        _mixing_of_block(columns[..., start : start + width])
        for start in range(0, columns.shape[-1], width)
    ]
    return Mixing(
        *(np.concatenate(parts).reshape(series.shape[2:]) for parts in zip(*blocks, strict=True))
    )


def _mixing_of_block(columns: Array) -> Mixing:
    total, half = columns.shape[0] * columns.shape[1], columns.shape[1] // 2
    if half < 2:
        ones = np.ones(columns.shape[-1])
        return Mixing(ones, total * ones, total * ones)
    halves = np.concatenate([columns[:, :half], columns[:, -half:]]).transpose(2, 0, 1)
    halves = np.array(halves, dtype=float, order="C")
    means = halves.mean(axis=-1)
    padded = fft.next_fast_len(2 * half, real=True)
    spectrum = fft.rfft(halves - means[..., None], padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = fft.irfft(power, padded)[:, : half - half % 2] / half
    # The floor makes a constant series count as independent draws.
    autocovariance[:, 0] += np.finfo(float).tiny
    within = autocovariance[:, 0] * half / (half - 1)
    between = means.var(axis=1, ddof=1)
    pooled = autocovariance[:, 0] + between
    # Chance differences between chain means are no autocorrelation.
    excess = between - within / half
    with np.errstate(over="ignore"):
        rhat = np.sqrt(pooled / within)
    return Mixing(
        rhat,
        total / _correlation_time(autocovariance + np.maximum(excess, 0)[:, None], total),
        total / _correlation_time(autocovariance, total),
    )


def _correlation_time(autocovariance: Array, total: int) -> Array:
    pairs = (autocovariance[:, 0::2] + autocovariance[:, 1::2]) / autocovariance[:, :1]
    monotone = np.maximum(np.minimum.accumulate(pairs, axis=1), 0)
    return np.maximum(2 * monotone.sum(axis=1) - 1, 1 / np.log10(max(total, 10)))


def effective_size(series: Array, ensemble: bool = False) -> Array:
    """Return the number of independent draws that a (chain, draw, ...) series is worth.

    The walkers of an ensemble move together, so their mean is also judged as a single chain.
    """
    size = mixing(series).size
    if not ensemble:
        return size
    common = series.mean(axis=0, keepdims=True)
    tiny = np.finfo(float).tiny
    walkers = (series.var(axis=(0, 1)) + tiny) / (common.var(axis=(0, 1)) + tiny / len(series))
    return np.minimum(size, mixing(common).size_within * np.minimum(walkers, len(series)))


def variance_of_mean(series: Array, ensemble: bool = False) -> Array:
    """Return the squared Monte Carlo error of the mean of a (chain, draw, ...) series."""
    return series.var(axis=(0, 1), ddof=1) / effective_size(series, ensemble)


class Average(NamedTuple):
    """The log of a mean, its error, and the terms scaled to a mean of one."""

    log_mean: float
    variance: float
    terms: Array


def average(log_terms: Array, ensemble: bool = False) -> Average:
    """Average exp of a (chain, draw) series, allowing for its autocorrelation."""
    largest = log_terms.max()
    terms = np.exp(log_terms - largest)
    mean = terms.mean()
    terms /= mean
    return Average(float(largest + np.log(mean)), float(variance_of_mean(terms, ensemble)), terms)


def variance_of_sobol_mean(terms: Array, typical: Array | None = None) -> float:
    """Return the squared error of the mean over the start of one scrambled Sobol sequence.

    The spread between 16 blocks would be right if they were independent. They complement each
    other, by about as much as the points within a short block do, which is measured.
    That is done on ``typical``, if a part of the terms is spread evenly by design.
    """

    def between_blocks(values: Array, count: int) -> float:
        size = 2 ** int(np.log2(max(1, len(values) // count)))
        means = values[: len(values) // size * size].reshape(-1, size).mean(axis=1)
        return float(means.var(ddof=1)) * size / len(values)

    typical = terms if typical is None else typical
    if_random = between_blocks(typical, len(terms)) + np.finfo(float).tiny
    evenness = between_blocks(typical, 64) / if_random
    # These constants were set by simulation, on 80 pairs of a posterior and a proposal.
    return between_blocks(terms, 16) * float(np.clip(0.85 * evenness**1.5, 0.25, 1))


def weighted_size(weights: Array) -> float:
    """Return Kish's count of the terms that carry a sum of non-negative weights."""
    largest = weights.max()
    if largest == 0:
        return 0.0
    scaled = weights / largest
    return float(scaled.sum() ** 2 / np.square(scaled).sum())


def resolve_seed(random_seed: Seed) -> int:
    """Turn any kind of seed, or None, into an integer that can be stored and used again."""
    if isinstance(random_seed, int | np.integer):
        return int(random_seed)
    return int(np.random.default_rng(random_seed).integers(2**63))


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Return a generator that does not depend on which other streams were used before it."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])

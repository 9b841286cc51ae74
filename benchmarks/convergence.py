"""Speed, memory and false alarms of the convergence diagnostics.

Run ``python -m benchmarks.convergence [speed] [alarms]``. The first needs Rscript with coda.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

import arviz_evidence as aze
from arviz_evidence.arrays import Array
from benchmarks.costs import peak_bytes, timed
from benchmarks.exact import Noise

# The slow peers take one parameter at a time, so they are timed on this many and scaled up.
PEER_PARAMETERS = 500


def chains(shape: tuple[int, int, int], correlation: float = 0.5, seed: int = 0) -> Array:
    """Return stationary AR(1) draws, shaped (chain, draw, parameter)."""
    return Noise(np.random.default_rng(seed), *shape[:2], correlation)(shape[2]).reshape(shape)


def as_dataset(values: Array, separate: bool = False) -> xr.Dataset:
    if not separate:
        return xr.Dataset({"x": (("chain", "draw", "k"), values)})
    columns = np.moveaxis(values, -1, 0).copy()
    return xr.Dataset({f"x{k}": (("chain", "draw"), column) for k, column in enumerate(columns)})


def seconds(function: Callable, data: xr.Dataset) -> float:
    """Return the least CPU time of up to five calls, stopping once three seconds are spent."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 3:
        times.append(timed(function, data)[1])
    return min(times)


def extra_memory(function: Callable, data: xr.Dataset) -> float:
    """Return the peak of memory allocated during a call, over the size of the input."""
    return peak_bytes(function, data) / data.nbytes


def coda_geweke(values: Array) -> tuple[float, Array]:
    """Return coda's CPU time and its z, shaped (chain, parameter)."""
    with tempfile.TemporaryDirectory() as folder:
        values.tofile(file := Path(folder, "draws"))
        command = ["Rscript", Path(__file__).with_name("coda.R"), file, *map(str, values.shape)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    used, *z = map(float, output.split())
    return used, np.reshape(z, (len(values), -1))


def arviz_columns(data: xr.Dataset) -> None:
    az.rhat(data)
    az.ess(data, method="bulk")
    az.ess(data, method="tail", prob=(0.05, 0.95))


def speed() -> pd.DataFrame:
    """Time each diagnostic beside its peer, on four shapes of fit."""
    rows = {}
    for name, shape, separate in [
        ("4 × 1,000 × 10", (4, 1000, 10), False),
        ("4 × 1,000 × 10,000", (4, 1000, 10_000), False),
        ("4 × 1,000, 500 variables", (4, 1000, 500), True),
        ("4 × 1,000,000", (4, 1_000_000, 1), False),
    ]:
        values = chains(shape)
        part = values[..., :PEER_PARAMETERS]
        data, sample, scale = (
            as_dataset(values, separate),
            as_dataset(part, separate),
            values.size / part.size,
        )
        coda_seconds, coda_z = coda_geweke(part)
        np.testing.assert_allclose(aze.geweke(as_dataset(part)).x, coda_z, atol=1e-8, rtol=0)
        for function, peer in [
            (aze.gelman_rubin, seconds(partial(az.rhat, method="identity"), data)),
            (aze.geweke, coda_seconds * scale),
            (aze.convergence_summary, seconds(arviz_columns, sample) * scale),
        ]:
            ours = seconds(function, data)
            rows[function.__name__, name] = {
                "seconds": ours,
                "peer": peer,
                "times faster": peer / ours,
                "memory / input": extra_memory(function, data),
            }
    return pd.DataFrame.from_dict(rows, orient="index").sort_index(level=0, sort_remaining=False)


def alarms() -> pd.DataFrame:
    """Count how often stationary chains are rejected."""
    rows = {}
    for correlation in (0, 0.5, 0.8):
        z = aze.geweke(as_dataset(chains((1, 4000, 10_000), correlation))).x
        rows[f"geweke at 5%, correlation {correlation}"] = (int((abs(z) > 1.96).sum()), z.size)
    kinds = {
        "normal": lambda values: values,
        "Cauchy": lambda values: np.tan(np.pi * (special.ndtr(values) - 0.5)),
        "rare events": lambda values: values > 2,
    }
    for name, transform in kinds.items():
        fits = (as_dataset(transform(chains((4, 1000, 100), 0.7, seed))) for seed in range(100))
        results = [aze.convergence_summary(fit) for fit in fits]
        rows[f"summary, 100 parameters, {name}"] = (sum(not r.reliable for r in results), 100)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["alarms", "runs"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "alarms"])
    for chosen in parser.parse_args().parts:
        print({"speed": speed, "alarms": alarms}[chosen]().to_string(float_format="{:.3g}".format))

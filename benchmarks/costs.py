"""The time and the memory that a call takes."""

import os
import time
import tracemalloc
from collections.abc import Callable
from typing import Any


def timed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """Return a call's result and its CPU seconds, with those of the processes that it ends."""

    def clock() -> float:
        return time.process_time() + sum(os.times()[2:4])

    start = clock()
    return function(*args, **kwargs), clock() - start


def elapsed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """Do the same by the wall clock, which also counts a child that lives on, as Stan's does."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def peak_bytes(function: Callable[..., Any], *args: Any) -> int:
    """Return the most memory that Python and NumPy hold for a call at one time."""
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak

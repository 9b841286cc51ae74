import multiprocessing
import os
import pickle
import sys
import tempfile
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import arviz_evidence as aze
from arviz_evidence.estimators.evaluation import BATCH_SIZE, Evaluator

RNG = np.random.default_rng(0)
FIT = xr.Dataset(
    {
        "rate": (("chain", "draw"), RNG.gamma(3, size=(4, 200))),
        "beta": (("chain", "draw", "term"), RNG.normal(size=(4, 200, 2))),
    }
)
ROWS = RNG.normal(size=(640, 3))


def make_target(before=lambda point: None):
    """Closures are pickled by value, as a notebook's functions are."""

    def log_joint(point):
        before(point)
        return 2 * np.log(point["rate"]) - point["rate"] - 0.5 * point["beta"] @ point["beta"]

    return aze.from_function(FIT, log_joint, bounds={"rate": (0, None)}, var_names=list(FIT))


def estimate(target, executor=None):
    return aze.evidence(target, proposal="normal", max_evals=2000, random_seed=0, executor=executor)


def apply(function, executor=None, rows=ROWS, **options):
    return Evaluator(make_target(), executor=executor, **options).apply(function, rows, "Working")


class Remote(Executor):
    """An executor of an unknown kind, which pickles each task and its result."""

    def submit(self, function, *args):
        function, args = pickle.loads(pickle.dumps((function, args)))
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(function(*args))))
        return future


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(3) as pool:
        yield pool


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture
def dask_executor(client):
    return client.get_executor()


@pytest.fixture
def executor(request):
    simple = {"none": None, "remote": Remote()}
    return (
        simple[request.param] if request.param in simple else request.getfixturevalue(request.param)
    )


DASK = [pytest.param(name, marks=pytest.mark.slow) for name in ("client", "dask_executor")]
PICKLING = ["remote", "processes", *DASK]


@pytest.mark.parametrize("executor", ["threads", *PICKLING], indirect=True)
def test_the_same_seed_gives_the_same_result(executor):
    result = estimate(make_target(), executor)
    assert result == estimate(make_target())
    assert abs(result.log_z - np.log(2 * 2 * np.pi)) < 4 * result.mcse


@pytest.mark.parametrize("executor", ["none", "threads", *PICKLING], indirect=True)
def test_an_exception_comes_back_with_its_point(executor):
    def refuse_large_rates(point):
        if point["rate"] > 7:
            raise ZeroDivisionError("too stiff")

    with pytest.raises(ZeroDivisionError, match="too stiff") as caught:
        estimate(make_target(refuse_large_rates), executor)
    first = tuple(np.argwhere(FIT["rate"].values > 7)[0])
    point = caught.value.failed_point
    assert point["rate"] == pytest.approx(FIT["rate"].values[first])
    np.testing.assert_array_equal(point["beta"], FIT["beta"].values[first])
    assert f"rate = {point['rate']}, beta = {point['beta'].tolist()}" in caught.value.__notes__[0]
    assert "refuse_large_rates" in str(caught.getrepr(style="native"))


def test_an_exception_that_cannot_be_unpickled_leaves_the_pool_working(processes):
    class SolverError(Exception):
        def __init__(self, code, text):
            super().__init__(f"{text} ({code})")

    def fail(rows):
        raise SolverError(7, "diverged")

    with pytest.raises(RuntimeError, match=r"SolverError: diverged \(7\)\n.*at the point rate"):
        apply(fail, processes)
    np.testing.assert_array_equal(apply(lambda rows: rows[:, 0], processes), ROWS[:, 0])


def test_an_exception_that_no_point_causes_blames_none():
    with pytest.raises(ValueError, match="at none of them alone"):
        apply(lambda rows: np.array([float(rows[:, 0].item())]))


def test_a_failure_cancels_the_batches_that_wait():
    calls = []

    def fail(rows):
        calls.append(len(rows))
        time.sleep(0.02)
        raise OverflowError

    with ThreadPoolExecutor(1) as pool, pytest.raises(OverflowError):
        apply(fail, pool)
    assert sum(calls) < len(ROWS) / 2


@pytest.mark.parametrize("executor", PICKLING, indirect=True)
def test_each_worker_opens_the_density_once(executor, tmp_path):
    log = tmp_path / "opened"

    class Density:
        def __call__(self, rows):
            return rows[:, 0]

        def __getstate__(self):
            return str(log)

        def __setstate__(self, path):
            with open(path, "a") as file:
                file.write(f"{os.getpid()}-{threading.get_ident()}\n")

    evaluator, density = Evaluator(make_target(), executor=executor), Density()
    for _ in range(2):
        np.testing.assert_array_equal(evaluator.values(density, ROWS), ROWS[:, 0])
    opened = log.read_text().split()
    assert len(opened) == len(set(opened)) > 0


def test_a_pool_gets_small_tasks_and_no_file_is_left(processes, monkeypatch, tmp_path):
    sizes, submit, data = [], processes.submit, np.ones(100_000)

    def measure(*task):
        sizes.append(len(pickle.dumps(task)))
        return submit(*task)

    monkeypatch.setattr(processes, "submit", measure)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert apply(lambda rows: rows[:, 0] * data[0], processes)[0] == ROWS[0, 0]
    assert max(sizes) < data.nbytes / 100
    assert not list(tmp_path.iterdir())


def test_a_density_that_cannot_be_pickled_needs_threads(processes, threads):
    lock = threading.Lock()

    def locked(rows):
        with lock:
            return rows[:, 0]

    np.testing.assert_array_equal(apply(locked, threads), ROWS[:, 0])
    with pytest.raises(aze.EvidenceError, match="cannot be sent to another process"):
        apply(locked, processes)


def test_threads_run_at_once(threads):
    running, most = set(), []

    def sleepy(rows):
        running.add(threading.get_ident())
        time.sleep(0.01)
        most.append(len(running))
        running.discard(threading.get_ident())
        return rows[:, 0]

    apply(sleepy, threads)
    assert max(most) > 1


@pytest.mark.parametrize("executor", ["threads", DASK[0]], indirect=True)
def test_a_compiled_pytensor_function_is_safe_in_threads(executor):
    import pytensor
    import pytensor.tensor as pt

    x = pt.dvector("x")
    compiled = pytensor.function([x], pt.sin(x).sum() + x[0], mode="FAST_COMPILE")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # Makes a race all but certain.
    try:
        rows = np.tile(ROWS, (8, 1))
        values = apply(lambda batch: np.array([compiled(row) for row in batch]), executor, rows)
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_allclose(values, np.sin(rows).sum(axis=1) + rows[:, 0])


@pytest.mark.slow
def test_a_dask_worker_may_end_mid_run(client, tmp_path):
    marker, home = str(tmp_path / "ended"), os.getpid()
    trigger = FIT["beta"].values[2, 0, 0]

    def end_one_worker(point):
        if point["beta"][0] == trigger and os.getpid() != home and not os.path.exists(marker):
            with open(marker, "w") as file:
                file.write(str(os.getpid()))
            os._exit(1)

    before = set(client.run(os.getpid).values())
    assert estimate(make_target(end_one_worker), client) == estimate(make_target())
    assert int(Path(marker).read_text()) in before


def test_batches_are_bounded_and_a_reused_buffer_is_copied():
    buffer = np.empty(BATCH_SIZE)

    def into_buffer(rows):
        buffer[: len(rows)] = rows[:, 0]
        return buffer[: len(rows)]

    rows = np.tile(ROWS, (10, 1))
    np.testing.assert_array_equal(apply(into_buffer, rows=rows), rows[:, 0])
    assert apply(into_buffer, rows=rows[:0]).size == 0


@pytest.mark.parametrize(("vectorized", "expected"), [(False, [16] * 8), (True, [64] * 2)])
def test_a_short_job_is_cut_finer_if_calls_have_no_overhead(vectorized, expected):
    evaluator = Evaluator(replace(make_target(), vectorized=vectorized))
    sizes = evaluator.apply(lambda rows: np.array([len(rows)]), ROWS[:128], "Working")
    assert sizes.tolist() == expected


def test_the_budget_holds_and_points_outside_the_support_have_no_density():
    evaluator = Evaluator(make_target(), max_evals=3)
    points = np.array([[1.0, 0, 0], [-1, 0, 0], [np.inf, 0, 0]])
    values = evaluator.values_at_new_points(lambda rows: np.log(rows[:, 0]), points)
    assert (values.tolist(), evaluator.remaining) == ([0, -np.inf, -np.inf], 1)
    with pytest.raises(aze.EvidenceError, match="max_evals=3 is too low"):
        evaluator.values(np.sum, points)


@pytest.mark.parametrize(
    ("progressbar", "patience", "shown"),
    [(True, 60, True), (None, 60, False), (None, 0, True), (False, 0, False)],
)
def test_a_bar_shows_for_long_work(progressbar, patience, shown, capsys, monkeypatch):
    monkeypatch.setattr("arviz_evidence.estimators.evaluation._SECONDS_BEFORE_BAR", patience)
    apply(lambda rows: rows[:, 0], progressbar=progressbar)
    assert ("Working" in capsys.readouterr().err) is shown


def test_something_else_is_no_executor():
    with pytest.raises(aze.EvidenceError, match="or a Dask Client, not int"):
        estimate(make_target(), executor=4)

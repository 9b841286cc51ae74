"""The entry points, which choose an adapter and an estimator."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from arviz_evidence.adapters.dispatch import as_target
from arviz_evidence.adapters.layout import Bounds, unconstrain_draws
from arviz_evidence.adapters.observations import observations_of
from arviz_evidence.arrays import Array, Seed
from arviz_evidence.errors import warn, warn_if_unreliable
from arviz_evidence.estimators.crossing import CrossCheck, choose_methods, cross_methods
from arviz_evidence.estimators.methods import METHODS, choose_method, run_method, take_options
from arviz_evidence.estimators.preparation import prepare
from arviz_evidence.estimators.unnormalized import UnnormalizedFit, contrast_with_noise
from arviz_evidence.estimators.workspace import Settings
from arviz_evidence.montecarlo import resolve_seed
from arviz_evidence.results import Evidence


def evidence(
    data: Any,
    model: Any = None,
    *,
    method: str | None = None,
    proposal: str = "auto",
    random_seed: Seed = None,
    max_evals: int | None = None,
    target_mcse: float | None = None,
    executor: Executor | None = None,
    progressbar: bool | None = None,
    **options: Any,
) -> Evidence:
    """Estimate the log marginal likelihood of a model from its posterior draws.

    Parameters
    ----------
    data : Target, or a fit
        The result of a ``from_*`` function, or draws to go with ``model``.
    model : PyMC model, Bambi model or callable, optional
        The model that was fitted, or its log joint density as `from_function` takes it.
    method : str, optional
        ``"bridge"`` by default, or ``"learned_harmonic"`` if there is no function to call.
    proposal : {"auto", "normal"}
        ``"auto"`` fits skew, funnels, ridges, heavy tails and separate modes.
    random_seed : int or numpy.random.Generator, optional
        The result records the seed that repeats it.
    max_evals : int, optional
        The most evaluations of the density, those at the draws included. By default there is one
        at each draw that is worth using, and as many again at proposal points.
    target_mcse : float, optional
        Keep adding proposal points until the error is this low, or ``max_evals`` (by default
        500,000) is reached. The result then says what else is needed.
    executor : concurrent.futures.Executor, optional
        Evaluates a costly density in parallel. The result is the same with or without it.
    progressbar : bool, optional
        By default a bar appears when evaluating the density takes more than two seconds.
    **options
        Keywords of the method, or of the ``from_*`` function that ``model`` calls for.

    Returns
    -------
    Evidence
        If a check fails it has ``reliable=False``, and an `EvidenceWarning` says why.

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> normal = np.random.default_rng(0).normal(size=(4, 1000, 2))
    >>> draws = xr.DataArray(normal, dims=("chain", "draw", "x"))
    >>> result = aze.evidence(draws, lambda x: -0.5 * x @ x, random_seed=0)
    >>> round(result.log_z, 2), result.reliable  # log 2π
    (1.84, True)
    """
    seed = resolve_seed(random_seed)
    settings = Settings(seed, proposal, max_evals, target_mcse, executor, progressbar)
    method_options = take_options([method], options)
    target = as_target(data, model, **options)
    method = choose_method(target, method)
    result = run_method(method, prepare(target, settings), target, method_options)
    warn_if_unreliable("evidence", result.problems)
    if result.reliable and target_mcse is not None and result.mcse > target_mcse:
        explained = [caveat for caveat in result.caveats if caveat.startswith("target_mcse")]
        warn(
            " ".join(explained)
            or f"target_mcse={target_mcse:g} was not reached. With method='{method}' it takes "
            f"about {(result.mcse / target_mcse) ** 2:.2g} times as many posterior draws."
        )
    return result


def cross_check(
    data: Any,
    model: Any = None,
    *,
    methods: Sequence[str] | str | None = None,
    proposal: str = "auto",
    random_seed: Seed = None,
    max_evals: int | None = None,
    executor: Executor | None = None,
    progressbar: bool | None = None,
    **options: Any,
) -> CrossCheck:
    """Estimate the evidence by several methods, and say whether they agree within their errors.

    The methods share their evaluations and fitted proposals. Each is compared with the most
    precise reliable one, and those that solve the same equation count as one.

    Parameters
    ----------
    data, model
        As for `evidence`.
    methods : list of str, optional
        By default, those that suit the target. Nested sampling is among them if dynesty is
        installed, there are at most 12 parameters and ``max_evals`` is not set.
    proposal, random_seed, max_evals, executor, progressbar
        As for `evidence`. ``max_evals`` bounds all of the methods together.
    **options
        Keywords of any of the methods, or of the ``from_*`` function that ``model`` calls for.

    Returns
    -------
    pandas.DataFrame
        Indexed by method, with ``log_z``, ``mcse``, ``n_evals`` (shared ones included),
        ``reliable``, ``agrees``, ``score`` (standard errors from the reference) and ``family``.
        Its attributes ``agree`` and ``verdict`` sum it up, and ``results`` holds each `Evidence`.
        If reliable methods disagree, or none is reliable, an `EvidenceWarning` says so.

    Examples
    --------
    >>> import numpy as np, xarray as xr, arviz_evidence as aze
    >>> normal = np.random.default_rng(0).normal(size=(4, 500, 2))
    >>> draws = xr.DataArray(normal, dims=("chain", "draw", "x"))
    >>> methods = ["bridge", "thames"]
    >>> aze.cross_check(draws, lambda x: -0.5 * x @ x, methods=methods, random_seed=0).verdict
    "The methods agree within their errors: 'bridge', 'thames'."
    """
    settings = Settings(resolve_seed(random_seed), proposal, max_evals, None, executor, progressbar)
    asked = [methods] if isinstance(methods, str) else methods
    method_options = take_options(METHODS if asked is None else asked, options)
    target = as_target(data, model, **options)
    chosen = choose_methods(target, settings, asked)
    return cross_methods(prepare(target, settings), target, chosen, method_options)


def fit_unnormalized(
    data: Any,
    log_model: Callable[[Array, Any], Any],
    initial: Mapping[str, Any] | Sequence[float] | Array,
    *,
    bounds: Bounds = None,
    noise_ratio: float = 10,
    random_seed: Seed = None,
) -> UnnormalizedFit:
    """Estimate an unnormalised model's parameters and its constant together, from data.

    This is noise-contrastive estimation. The model is exp(f(x, θ)) / Z, and θ and log Z are both
    free in a logistic regression that tells the data from noise of known density. It approaches
    maximum likelihood as the noise grows, and never integrates over x.

    Parameters
    ----------
    data : DataArray or array
        Observations: a DataArray with chain and draw dims and at most one more, whose
        autocorrelation is allowed for, or an array shaped (observation,) or (observation, size).
    log_model : callable
        ``log_model(x, theta)`` gives f at each observation along the first axis of ``x``.
        ``theta`` has the form of ``initial``. NaN rules a value of ``theta`` out.
    initial : mapping or sequence
        Starting values, by name or as a vector. Leave out any additive constant.
    bounds : sequence or mapping, optional
        The support of the data: a (low, high) pair for each of their columns.
    noise_ratio : float
        Noise points for each observation.
    random_seed : int or numpy.random.Generator, optional
        The result records the seed that repeats it.

    Returns
    -------
    UnnormalizedFit
        With ``params``, ``params_se``, ``log_z``, ``log_z_se``, ``covariance`` and a verdict.

    References
    ----------
    Gutmann and Hyvärinen (2012). Noise-contrastive estimation of unnormalized statistical
    models, with applications to natural image statistics. JMLR 13, 307-361.

    Examples
    --------
    >>> import numpy as np, arviz_evidence as aze
    >>> waits = np.random.default_rng(0).exponential(1 / 2, size=5000)
    >>> log_model = lambda x, theta: -theta["rate"] * x
    >>> fit = aze.fit_unnormalized(waits, log_model, {"rate": 1}, bounds=(0, None), random_seed=0)
    >>> round(float(fit.params["rate"]), 1), round(fit.log_z, 1)  # Z = 1 / rate
    (2.0, -0.7)
    """
    variables, shape = observations_of(data)
    bounded = unconstrain_draws(variables, bounds)
    fit = contrast_with_noise(
        bounded.draws,
        bounded.layout.box,
        lambda rows, theta: log_model(rows.reshape(-1, *shape), theta),
        initial,
        noise_ratio,
        resolve_seed(random_seed),
        bounded.problems,
    )
    warn_if_unreliable("fit", fit.problems)
    return fit

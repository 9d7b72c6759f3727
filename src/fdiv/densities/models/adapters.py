"""One interface for every model that can score, and perhaps sample."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fdiv._core.arrays import Array, Floats, to_numpy
from fdiv._core.notices import InputError
from fdiv.densities.models import mixtures
from fdiv.densities.models.univariate import as_univariate, is_discrete, is_periodic

# PyTorch draws from one generator for the whole process.
_torch_generator = threading.Lock()


class Model(Protocol):
    """What `monte_carlo` needs of your own model. With a third model as proposal, P and Q need no `sample`.

    Examples:
        >>> import fdiv
        >>> class Unit:
        ...     def __init__(self, mean):
        ...         self.mean = mean
        ...
        ...     def sample(self, n, rng):
        ...         return rng.normal(self.mean, 1, n)
        ...
        ...     def log_density(self, x):
        ...         return -((x - self.mean) ** 2) / 2 - 0.9189385
        >>> round(fdiv.monte_carlo(Unit(0), Unit(1), rng=0).value, 1)
        0.5
    """

    def sample(self, n: int, rng: np.random.Generator) -> Any:
        """n independent draws, along the first axis."""

    def log_density(self, x: Any) -> Any:
        """The log density or log mass of each draw, and -inf outside the support."""


@dataclass(frozen=True)
class Adapted:
    """A user's model, with checks on what it returns."""

    name: str
    scorer: Callable[[Any], Any]
    sampler: Callable[[int, np.random.Generator], Any] | None
    discrete: bool | None = None  # None if it cannot be told
    periodic: bool = False
    codimension: int | None = None  # how many fewer dimensions its support has than its draws, where that is known

    def sample(self, n: int, rng: np.random.Generator) -> Any:
        if self.sampler is None:
            raise InputError(
                f"{self.name} can score but not sample. Give it a sample(n, rng) method, or pass a model that "
                "can sample as the proposal."
            )
        draws = self.sampler(n, rng)
        if len(draws) != n:
            raise InputError(f"{self.name} gave {len(draws)} draws when asked for {n}, along the first axis.")
        return draws

    def log_density(self, x: Any) -> Floats:
        shape = self._event_shape
        if shape is not None and hasattr(x, "shape") and tuple(x.shape[1:]) != shape:
            # Libraries disagree on whether one number is a vector.
            if {tuple(x.shape[1:]), shape} != {(), (1,)}:
                raise InputError(f"{self.name} takes draws of shape {shape}, but is given {tuple(x.shape[1:])}.")
            x = x.reshape(len(x), *shape)
        with np.errstate(all="ignore"):
            logs = np.asarray(to_numpy(self.scorer(x)), dtype=float)
        if logs.size != len(x):
            raise InputError(f"{self.name} must give one log density a draw; it gave shape {logs.shape} for {len(x)}.")
        return logs.reshape(-1)

    @cached_property
    def _event_shape(self) -> tuple[int, ...] | None:
        if self.sampler is None:
            return None
        probe = self.sample(2, np.random.default_rng(0))
        return tuple(probe.shape[1:]) if hasattr(probe, "shape") else None


def _libraries(model: Any) -> set[str]:
    return {kind.__module__.split(".")[0] for kind in type(model).__mro__}


def is_from_torch(model: Any) -> bool:
    return "torch" in _libraries(model) and hasattr(model, "log_prob")


def is_model(value: Any) -> bool:
    """Whether `adapt` knows its kind. A frame's column may have any name, but cannot be called."""
    methods = ("log_density", "logpdf", "logpmf", "log_prob", "score_samples")
    return callable(value) or any(callable(getattr(value, each, None)) for each in methods)


def adapt(model: Any, name: str) -> Adapted:
    if hasattr(model, "log_density"):
        return Adapted(name, model.log_density, getattr(model, "sample", None))
    if is_from_torch(model):
        return _from_torch(model, name)
    if "sklearn" in _libraries(model) and hasattr(model, "sample"):
        if not (hasattr(model, "means_") or hasattr(model, "tree_")):
            raise InputError(f"{name} is a {type(model).__name__} that has not been fitted. Call its fit first.")
        rebuilt = (
            mixtures.GaussianMixture.of(model) if hasattr(model, "means_") else mixtures.KernelMixture.of(model, name)
        )
        return Adapted(name, rebuilt.log_density, rebuilt.sample, discrete=False, codimension=0)
    if hasattr(model, "logpdf") or hasattr(model, "logpmf"):
        return _from_scipy(model, name)
    if callable(model):
        return Adapted(name, model, None)
    raise InputError(
        f"{name} is a {type(model).__name__}, not a model. Pass a distribution from SciPy or PyTorch, a fitted "
        "density from scikit-learn, or an object with sample(n, rng) and log_density(x). For samples use "
        "fdiv.estimate, and for probability vectors fdiv.exact."
    )


def _from_scipy(model: Any, name: str) -> Adapted:
    kind = type(model).__name__
    discrete = is_discrete(model)
    score = model.logpmf if discrete else model.logpdf
    # These families score draws along the last axis, though they draw along the first.
    draws_last = kind in ("dirichlet_frozen", "wishart_frozen", "invwishart_frozen", "gaussian_kde")

    def sample(n: int, rng: np.random.Generator) -> Floats:
        if kind == "gaussian_kde":
            return model.resample(n, rng).T
        try:
            draws = model.rvs(size=n, random_state=rng) if hasattr(model, "rvs") else model.sample(n, rng=rng)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} cannot be sampled; it must be one distribution with valid parameters: {error}"
            ) from None
        return draws

    def scorer(x: Array) -> Floats:
        if kind == "dirichlet_frozen":
            # SciPy refuses its own draws when one rounds to 0.
            x = np.where(x == 0, np.finfo(float).tiny, x)
        return score(np.moveaxis(x, 0, -1) if draws_last else x)

    if callable(getattr(model, "support", None)) and not is_periodic(model):
        as_univariate(model, name)  # refuses a family or a batch
    can_sample = any(hasattr(model, method) for method in ("rvs", "sample", "resample"))
    codimension = None
    if kind == "multivariate_normal_frozen":
        codimension = int(model.dim - model.cov_object.rank)
    elif kind == "dirichlet_frozen":
        codimension = 1
    return Adapted(name, scorer, sample if can_sample else None, discrete, is_periodic(model), codimension)


def _from_torch(model: Any, name: str) -> Adapted:
    import torch

    from fdiv.densities.models.torch_parameters import HUGE_LOGIT, devices_of, keeping_zeros

    if model.batch_shape.numel() != 1:
        raise InputError(
            f"{name} is a batch of {tuple(model.batch_shape)} distributions. If they are the coordinates of one, "
            f"wrap it: torch.distributions.Independent({name}, {len(model.batch_shape)})."
        )

    devices = devices_of(model)
    exact_model = keeping_zeros(model)
    try:
        support = model.support
    except NotImplementedError:
        support = None

    def draw(n: int, seed: int) -> Any:
        # By default these would start up and reseed every GPU, though the model is on none.
        with _torch_generator, torch.random.fork_rng(devices, device_type=devices[0].type if devices else "cuda"):
            torch.default_generator.manual_seed(seed)
            for device in devices:
                state = torch.Generator(device).manual_seed(seed).get_state()
                torch.get_device_module(device).set_rng_state(state, device)
            return model.sample((n,))

    def sample(n: int, rng: np.random.Generator) -> Floats:
        return to_numpy(draw(n, int(rng.integers(2**63)))).reshape(n, *model.event_shape)

    example = draw(1, 0)

    def scorer(x: Array) -> Any:
        with torch.no_grad():
            values = torch.as_tensor(x, device=example.device).reshape(len(x), *example.shape[1:])
            values = values.to(example.dtype) if example.is_floating_point() else values
            if support is None:
                return model.log_prob(values)
            # Outside its support a distribution raises, or gives a value that means nothing.
            inside = support.check(values).reshape(len(x), -1).all(dim=1)
            if isinstance(model, torch.distributions.Multinomial):  # its support lets any smaller total pass
                inside &= values.reshape(len(x), -1).sum(dim=1) == model.total_count
            values = torch.where(inside.reshape(-1, *[1] * (values.ndim - 1)), values, example)
            logs = exact_model.log_prob(values).reshape(-1)
            if support.is_discrete:
                inside &= logs > -HUGE_LOGIT / 10
            return torch.where(inside, logs, -torch.inf)

    discrete = None if support is None else support.is_discrete
    codimension = {"Dirichlet": 1, "MultivariateNormal": 0}.get(type(model).__name__)
    return Adapted(name, scorer, sample, discrete, is_periodic(model), codimension)

"""Turns the `method` argument into a method."""

from collections.abc import Sequence

from fdiv._arrays import Floats
from fdiv._inputs import Sample
from fdiv.samples.knn import KNN
from fdiv.samples.method import Method
from fdiv.samples.nn_bound import NNBound
from fdiv.samples.nn_risk import NNRisk
from fdiv.theory.divergence import Divergence

_BY_NAME: dict[str, Method] = {"auto": NNRisk(), "nn-risk": NNRisk(), "nn-bound": NNBound(), "knn": KNN()}


def resolve(method: str | Method, divergence: Divergence) -> Method:
    """The method of that name, once it has agreed to estimate this divergence."""
    chosen = _BY_NAME.get(method.strip().lower().replace("_", "-")) if isinstance(method, str) else method
    if not isinstance(chosen, Method):
        raise ValueError(
            f"method must be one of {', '.join(_BY_NAME)}, or an object such as fdiv.KNN(k=5); got {method!r}."
        )
    chosen._check(divergence)
    return chosen


def check_sizes(method: Method, samples: Sequence[Sample], values: Sequence[Floats]) -> None:
    for sample, points in zip(samples, values, strict=True):
        if len(points) < method._fewest_rows:
            raise ValueError(f"{sample.name} has {len(points)} rows, but {method} needs {method._fewest_rows}.")

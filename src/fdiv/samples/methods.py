"""Turns the `method` argument into a method."""

from collections.abc import Sequence
from typing import Any

from fdiv._arrays import Floats
from fdiv._columns import Sample
from fdiv._inputs import as_name
from fdiv.samples.classifier import Classifier
from fdiv.samples.knn import KNN
from fdiv.samples.method import Method, SetMethod
from fdiv.samples.nn_bound import NNBound
from fdiv.samples.nn_risk import NNRisk
from fdiv.theory.divergence import Divergence

_BY_NAME: dict[str, Method | Classifier] = {
    "auto": Classifier(),
    **{method.name: method for method in (NNRisk(), NNBound(), KNN())},
    "classifier": Classifier(),
}


def resolve(method: Any, divergence: Divergence, fewest_rows: int) -> Method | Classifier:
    """The method asked for, once it has agreed to estimate this divergence from samples of that size."""
    chosen = method
    if isinstance(method, str):
        name = as_name(method)
        chosen = NNRisk() if name == "auto" and fewest_rows < Classifier._fewest_rows else _BY_NAME.get(name)
    elif hasattr(method, "fit"):
        chosen = Classifier(method)
    if not isinstance(chosen, Method | Classifier):
        raise ValueError(
            f"method must be one of {', '.join(_BY_NAME)}, or an object such as fdiv.KNN(k=5); got {method!r}."
        )
    if isinstance(chosen, Method):
        chosen._check(divergence)
    return chosen


def check_device(method: SetMethod | Classifier, device: Any) -> None:
    if device is not None and not (isinstance(method, SetMethod) and method._takes_device):
        raise ValueError(
            f"The {method.name} method does not run on a device. Use method='nn-risk' or method='knn', "
            "or leave the device out."
        )


def check_sizes(method: SetMethod | Classifier, samples: Sequence[Sample], values: Sequence[Floats]) -> None:
    for sample, points in zip(samples, values, strict=True):
        if len(points) < method._fewest_rows:
            raise ValueError(f"{sample.name} has {len(points)} rows, but {method} needs {method._fewest_rows}.")

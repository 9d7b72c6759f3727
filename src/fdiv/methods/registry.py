"""Turns the `method` argument into a method."""

from collections.abc import Sequence
from typing import Any

from fdiv._core.checks import as_name
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv.methods.base import Method, PairMethod, SetMethod
from fdiv.methods.classifier import Classifier
from fdiv.methods.for_sets.codebook import Codebook
from fdiv.methods.for_sets.mmd import MMD
from fdiv.methods.for_sets.separation import Separation
from fdiv.methods.for_sets.state_space import StateSpace
from fdiv.methods.neighbor.knn import KNN
from fdiv.methods.neighbor.nn_bound import NNBound
from fdiv.methods.neighbor.nn_risk import NNRisk
from fdiv.tables.design.design import Design
from fdiv.tables.meaning.sample import Sample

_BY_NAME: dict[str, Method] = {
    **{each.name: each for each in (Classifier(), NNRisk(), NNBound(), KNN(), Codebook())},
    **{each.name: each for each in (MMD(), StateSpace(), Separation())},
    "nn-separation-stratified": Separation(stratified=True),
}


def for_pair(method: Any, fewest_rows: int) -> PairMethod:
    if hasattr(method, "fit"):
        return Classifier(method)
    automatic = NNRisk() if fewest_rows < Classifier()._fewest_rows else Classifier()
    chosen = (_BY_NAME | {"auto": automatic}).get(as_name(method), method)
    if not isinstance(chosen, PairMethod):
        raise _refusal(chosen, PairMethod, "sets, with fdiv.pairwise")
    return chosen


def for_sets(method: Any, seed: int) -> SetMethod:
    chosen = (_BY_NAME | {"auto": NNRisk(), StateSpace.name: StateSpace(seed=seed)}).get(as_name(method), method)
    if not isinstance(chosen, SetMethod):
        raise _refusal(chosen, SetMethod, "two samples, with fdiv.estimate")
    return chosen


def _refusal(method: Any, wanted: type, other_job: str) -> InputError:
    names = ", ".join(["auto", *(name for name, each in _BY_NAME.items() if isinstance(each, wanted))])
    if isinstance(method, Method):
        return InputError(f"The {method.name} method compares {other_job}. Here method must be one of {names}.")
    return InputError(f"method must be one of {names}, or an object such as fdiv.KNN(k=5); got {method!r}.")


def check_device(method: Method, device: Any) -> None:
    if device is not None and not method._takes_device:
        raise InputError(
            f"The {method.name} method does not run on a device. Use {option('method', 'nn-risk')} or "
            f"{option('method', 'knn')}, or leave the device out."
        )


def check_sizes(method: Method, samples: Sequence[Sample]) -> None:
    for sample in samples:
        if len(sample) < method._fewest_rows:
            named = "the classifier method" if isinstance(method, Classifier) else method
            raise InputError(f"{sample.name} has {len(sample)} rows, but {named} needs {method._fewest_rows}.")


def check_design(method: Method, design: Design) -> None:
    """A method that cannot honour what was declared refuses it."""
    if design.is_declared and not method._takes_design:
        raise InputError(
            f"The {method.name} method cannot allow for groups, time or weights. Use {option('method', 'classifier')}."
        )


def design_notices(method: Method, design: Design) -> list[Notice]:
    if method._takes_design or design.is_plain:
        return []
    sentence = (
        f"The rows come in groups or in time, which the {method.name} method cannot allow for, so its value may be too "
        f"large and its interval too narrow. Use {option('method', 'classifier')}."
    )
    return [Notice("dependent-rows", sentence)]

"""Turns the `method` argument into a way of comparing sets."""

from typing import Any

from fdiv._inputs import as_name
from fdiv.samples.classifier import Classifier
from fdiv.samples.knn import KNN
from fdiv.samples.method import SetMethod
from fdiv.samples.nn_bound import NNBound
from fdiv.samples.nn_risk import NNRisk
from fdiv.sets.distances.mmd import MMD
from fdiv.sets.distances.separation import Separation
from fdiv.sets.distances.state_space import StateSpace
from fdiv.theory.divergence import Divergence


def resolve(method: Any, divergence: Divergence, seed: int) -> SetMethod:
    """The method asked for, once it has agreed to this divergence."""
    by_name = {each.name: each for each in (NNRisk(), NNBound(), KNN(), MMD(), StateSpace(seed=seed), Separation())}
    by_name |= {"nn-separation-stratified": Separation(stratified=True), "auto": NNRisk()}
    chosen = by_name.get(as_name(method), method)
    if isinstance(chosen, Classifier) or as_name(method) == Classifier.name:
        raise ValueError(
            "The classifier method compares two samples, with fdiv.estimate. Use method='nn-risk' for sets."
        )
    if not isinstance(chosen, SetMethod):
        raise ValueError(
            f"method must be one of {', '.join(by_name)}, or an object such as fdiv.KNN(k=5); got {method!r}."
        )
    chosen._check(divergence)
    return chosen

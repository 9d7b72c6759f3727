"""Proper losses for telling P (label 1) from Q (label 0)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from fdiv._core.arrays import Floats
from fdiv._core.checks import as_name, check_priors
from fdiv._core.notices import InputError
from fdiv.theory.divergence import Divergence
from fdiv.theory.numerical import loss_operator
from fdiv.theory.numerical.from_generator import NotConvex, elementwise, part_from_generator
from fdiv.theory.numerical.from_weight import part_from_weight
from fdiv.theory.weights import (
    Weight,
    combined,
    log_odds,
    mirrored,
    point_mass,
    power_weight,
    restricted,
    times_variance,
)

# Beyond these log odds, 1 − prediction has too few digits left for a user's function to be smooth.
_USER_REACH = 14.0
# Properness is checked at so many probabilities. A regret under this share of the largest risk is rounding.
_GRID_SIZE = 400
_ROUNDING = 1e-10


@dataclass(frozen=True, repr=False)
class Loss:
    """A proper loss l(y, η̂), for a label y and a predicted probability η̂ that it is 1.

    Get one from `fdiv.losses`, or make one with `Loss.from_function`. Its methods take NumPy arrays.

    Attributes:
        name: What it is called in results.
        weight: −L″, the curvature of its Bayes risk, which decides everything else up to constants.

    Examples:
        >>> import fdiv
        >>> float(fdiv.losses.get("square").bayes_risk(0.5))
        0.25

    References:
        García-García, von Luxburg and Santos-Rodríguez (2011), section 2.
    """

    name: str = field(compare=False)
    weight: Weight
    _function: Callable[[Floats, Floats], Floats] = field(compare=False)

    @classmethod
    def from_function(cls, loss: Callable[[int, Floats], Floats], name: str = "loss") -> "Loss":
        """A loss from `loss(y, prediction)`, where y is 0 or 1. It is refused unless it is proper."""
        function = partial(_by_label, loss)
        draft = cls(name, Weight(), function)
        grid = np.linspace(0, 1, _GRID_SIZE + 2)[1:-1]
        risks = draft.risk(grid[:, None], grid)
        if not np.isfinite(risks).all():
            raise InputError("The loss must be finite for every prediction strictly between 0 and 1.")
        regret = risks.diagonal() - risks.min(axis=1)
        if regret.max() > _ROUNDING * np.abs(risks.diagonal()).max():
            worst = regret.argmax()
            raise InputError(
                f"The loss is not proper: when the probability is {grid[worst]:.3g}, predicting "
                f"{grid[risks[worst].argmin()]:.3g} costs less than telling the truth."
            )
        try:
            part, _ = part_from_generator(draft._generator_at_half, _USER_REACH)
        except NotConvex as fault:
            raise InputError(f"The loss is not proper near the probability {fault.t / (1 + fault.t):.3g}.") from None
        return replace(draft, weight=combined([(2.0, mirrored(part.gamma))]))

    def __call__(self, y: ArrayLike, prediction: ArrayLike) -> Floats:
        y = np.asarray(y, dtype=float)
        if not np.isin(y, (0, 1)).all():
            raise InputError("y must be 0 or 1.")
        with np.errstate(divide="ignore"):
            return self._function(y, _probabilities("prediction", prediction))[()]

    def risk(self, probability: ArrayLike, prediction: ArrayLike) -> Floats:
        """The pointwise risk, η·l(1, η̂) + (1−η)·l(0, η̂)."""
        eta = _probabilities("probability", probability)
        # A label that never occurs costs nothing, even where its loss is infinite.
        if_one = np.where(eta > 0, self(1, prediction), 0.0)
        if_zero = np.where(eta < 1, self(0, prediction), 0.0)
        return eta * if_one + (1 - eta) * if_zero

    def bayes_risk(self, probability: ArrayLike) -> Floats:
        """The least pointwise risk, L(η). At η = λ it is the prior risk: the best without seeing any data."""
        return self.risk(probability, probability)

    def information(self, prior: float) -> Divergence:
        """The statistical information ΔL(λ), by which data lower the Bayes risk, as a divergence (Theorem 4.4)."""
        if not isinstance(prior, Real) or not 0 < prior < 1:
            raise InputError(f"prior must be a number strictly between 0 and 1; got {prior!r}.")
        information = self._divergence(f"information({self.name}, {prior:g})", point_mass(1.0, prior))
        return replace(information, _slope=-prior * float(self(1, prior)), _in_nats=self == _BY_NAME["log"])

    def kernel(self, prior: ArrayLike, other_prior: ArrayLike) -> Floats:
        """φ(λ, λ′), the density at λ of the weight of `information(λ′)`: the kernel of `operator`."""
        odds = (log_odds(_probabilities("prior", each)) for each in (prior, other_prior))
        return loss_operator.kernel(self.weight, *odds)

    def operator(self, weight: Weight, priors: tuple[float, float] = (0, 1)) -> Weight:
        """T_l γ = ∫ φ(·, λ′) γ(dλ′): the weight of the f-divergence that equals the (f, l) one (Theorem 4.5)."""
        return loss_operator.transform(restricted(weight, check_priors(priors)), self.weight, "This (f, l)-divergence")

    def __repr__(self) -> str:
        return f"Loss({self.name})"

    def _divergence(self, name: str, gamma: Weight) -> Divergence:
        """∫ ΔL(λ) γ(dλ)."""
        # Under the square loss ΔL = λ²(1−λ)² V, which nearest neighbours can estimate.
        w = times_variance(gamma, 2) if self == _BY_NAME["square"] else None
        return Divergence(name, (part_from_weight(loss_operator.transform(gamma, self.weight, name), w),))

    def _generator_at_half(self, t: Floats) -> Floats:
        """Eq. 6 at λ = ½."""
        return self.bayes_risk(0.5) - (1 + t) / 2 * self.bayes_risk(t / (1 + t))


def _probabilities(argument: str, values: ArrayLike) -> Floats:
    values = np.asarray(values, dtype=float)
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"{argument} must lie between 0 and 1.")
    return values


def _by_label(loss: Callable[[int, Floats], Floats], y: Floats, prediction: Floats) -> Floats:
    if_one = elementwise(partial(loss, 1))(prediction)
    if_zero = elementwise(partial(loss, 0))(prediction)
    return np.where(y == 1, if_one, if_zero)


def _square(y: Floats, prediction: Floats) -> Floats:
    return (y - prediction) ** 2


def _log(y: Floats, prediction: Floats) -> Floats:
    return -np.where(y == 1, np.log(prediction), np.log1p(-prediction))


def _exponential(y: Floats, prediction: Floats) -> Floats:
    return np.exp((0.5 - y) * log_odds(prediction))


def _threshold(cost: float, scale: float, y: Floats, prediction: Floats) -> Floats:
    # On the threshold itself the rule tosses a coin.
    says_one = np.heaviside(prediction - cost, 0.5)
    return scale * np.where(y == 1, (1 - cost) * (1 - says_one), cost * says_one)


_BY_NAME = {
    loss.name: loss
    for loss in (
        Loss("zero-one", point_mass(2.0, 0.5), partial(_threshold, 0.5, 2.0)),
        Loss("square", power_weight(2.0), _square),
        Loss("log", power_weight(1.0, -1, -1), _log),
        Loss("exponential", power_weight(0.5, -1.5, -1.5), _exponential),
    )
}


def names() -> tuple[str, ...]:
    """The names that `get` knows.

    Examples:
        >>> import fdiv
        >>> "log" in fdiv.losses.names()
        True
    """
    return tuple(_BY_NAME)


def get(loss: str | Loss) -> Loss:
    """The loss of that name; "0-1" is "zero-one". A `Loss` is returned as it is.

    Examples:
        >>> import fdiv
        >>> fdiv.losses.get("0-1").name
        'zero-one'
    """
    if isinstance(loss, Loss):
        return loss
    key = as_name(loss).replace("0-1", "zero-one")
    if key not in _BY_NAME:
        raise InputError(
            f"loss must be one of {', '.join(_BY_NAME)}, or a Loss such as "
            f"fdiv.losses.cost_weighted(0.2); got {loss!r}."
        )
    return _BY_NAME[key]


def cost_weighted(cost: float) -> Loss:
    """A false positive costs `cost` and a false negative 1 − `cost`. At ½ it is half the 0-1 loss.

    Examples:
        >>> import fdiv
        >>> float(fdiv.losses.cost_weighted(0.2).bayes_risk(0.5))
        0.1
    """
    if not isinstance(cost, Real) or not 0 < cost < 1:
        raise InputError(f"cost must be a number strictly between 0 and 1; got {cost!r}.")
    return Loss(f"cost-weighted({cost:g})", point_mass(1.0, cost), partial(_threshold, float(cost), 1.0))

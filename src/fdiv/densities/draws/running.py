"""A Monte Carlo estimate between two models, which grows a batch of draws at a time."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import check_choice
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv.densities.draws import diagnostics
from fdiv.densities.draws.checks import check_are_logs
from fdiv.densities.draws.normalising import log_mass, mass_slopes
from fdiv.densities.draws.tally import OF_P, OF_Q, TERM, Tally, draw_values, tail_length, top
from fdiv.densities.draws.terms import needed_ratios, terms
from fdiv.densities.models.adapters import Adapted, adapt
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi
from fdiv.theory.reporting import estimate_of

_ADVICE = {
    "both": "Read the value as a lower bound, or use js, whose terms are bounded.",
    "r": "The value and its interval are unreliable. Use a wider proposal, or proposal='both'.",
    "p": "The value and its interval are unreliable. Use proposal='both'.",
    "q": "The value and its interval are unreliable. Use proposal='both'.",
    "separate": "The value and its interval are unreliable. Use estimator='extended'.",
}

# Continuous draws never tie. More than so many, and this share, on one extreme value have been rounded onto it.
_MOST_TIES = 3
_MOST_TIED_SHARE = 0.005
# A Rényi value needs about so many draws where P and Q overlap.
_LEAST_OVERLAP = 10
# Under this relative error, the terms differ by rounding alone.
_NO_SPREAD = 1e-6
# A model that cannot score this share of its own draws is wrong, not just rounding.
_LEAST_SOUND_SHARE = 0.5


@dataclass
class RunningEstimate:
    p: Adapted
    q: Adapted
    sources: list[Adapted]  # what is drawn from: strata of equal weight
    proposal: str  # "both", "p", "q", or "r" for a third model
    divergence: Divergence
    estimator: str
    normalize: bool
    tail_size: int
    tallies: list[Tally]  # one for each source
    drawn: int = 0
    piled_up: bool = False
    span: tuple[float, float] = (math.inf, -math.inf)  # of the draws, if just one of P and Q is periodic
    tail: Floats = field(default_factory=lambda: np.empty(0))  # the largest terms
    log_weights: list[Floats] = field(default_factory=list)  # of p and q; kept only to normalise

    @classmethod
    def of(
        cls, p: Any, q: Any, divergence: Divergence, proposal: Any, estimator: str, normalize: bool, most_draws: int
    ) -> "RunningEstimate":
        check_choice("estimator", estimator, ("extended", "naive", "separate"))
        p, q = adapt(p, "p"), adapt(q, "q")
        if isinstance(proposal, str):
            check_choice("proposal", proposal, ("both", "p", "q"))
            sources = {"both": [p, q], "p": [p], "q": [q]}[proposal]
        else:
            sources = [adapt(proposal, "proposal")]
            proposal = "r"
        if estimator == "separate" and (divergence != catalogue.get("js") or proposal != "both"):
            raise InputError("estimator='separate' is for js, with proposal='both'.")
        if normalize and proposal != "r":
            raise InputError("normalize=True needs a third model as the proposal.")
        kinds = {model.discrete: model.name for model in (p, q, *sources)}
        if True in kinds and False in kinds:
            raise InputError(
                f"{kinds[True]} is discrete and {kinds[False]} is continuous, so masses would be compared with "
                "densities. Such distributions share no support; discretise the continuous one."
            )
        tallies = [Tally() for _ in sources]
        return cls(p, q, sources, proposal, divergence, estimator, normalize, tail_length(most_draws), tallies)

    def draw(self, size: int, rng: np.random.Generator) -> None:
        for index, source in enumerate(self.sources):
            count = size
            if len(self.sources) == 2:
                # An odd draw goes to each source in turn.
                count = (size + (self.drawn + index) % 2) // 2
            x = source.sample(count, rng)
            if source.discrete is False and _piles_up(x):
                self.piled_up = True
            if self.p.periodic != self.q.periodic:
                self.span = min(self.span[0], float(x.min())), max(self.span[1], float(x.max()))
            log_p, log_q, log_source = self._log_densities(source, x)
            if self.normalize:
                self.log_weights.append(np.stack([log_p - log_source, log_q - log_source]))
            else:
                self._add(index, log_p, log_q, log_source)
        self.drawn += size

    def estimate(self) -> Estimate:
        if self.normalize:
            self._tally_normalised()
        whole = sum(self.tallies, Tally())
        strata = len(self.tallies)
        raw = sum(tally.mean(TERM) for tally in self.tallies) / strata
        error = math.hypot(*(tally.error(TERM) for tally in self.tallies)) / strata
        diagnostics.check_has_value(raw)

        warnings = [diagnostics.infinite_warning(self.divergence.name)] if math.isinf(raw) else self._warnings(whole)
        warnings += self._support_warnings(raw, error, whole)
        if whole.units != self.drawn:
            sentence = (
                f"{self.drawn - whole.units:,} of the {self.drawn:,} draws were left out: a model scored them as NaN "
                "or +inf, or its own draw as impossible, as when a draw rounds onto the edge of a support. The value "
                "may be biased."
            )
            warnings.append(Notice("draws-dropped", sentence))
        details = {"draws": whole.units, "estimator": self.estimator}
        return estimate_of(self.divergence, raw, error, max(1, whole.units - strata), "monte-carlo", warnings, details)

    def _log_densities(self, source: Adapted, x: Any) -> Floats:
        """Under p, q and the source, for the draws that all three can score."""
        log_p, log_q = self.p.log_density(x), self.q.log_density(x)
        if source is self.p:
            log_source = log_p
        elif source is self.q:
            log_source = log_q
        else:
            log_source = source.log_density(x)
        if self.p.sampler is None and self.q.sampler is None:
            check_are_logs(log_p, log_q, np)
        codimensions = {self.p.codimension, self.q.codimension} - {None}
        if len(codimensions) == 2 and self.proposal != "r":
            # A density on fewer dimensions is on another measure: neither can give the other's draws.
            impossible = np.full(len(x), -np.inf)
            log_p, log_q = (log_p, impossible) if source is self.p else (impossible, log_q)
        sound = np.isfinite(log_source) & (log_p < np.inf) & (log_q < np.inf)
        if sound.mean() < _LEAST_SOUND_SHARE:
            raise InputError(
                f"Most draws from {source.name} have a log density of NaN or +inf, or are impossible under "
                f"{source.name} itself. A model must score the density that it draws from, and give -inf outside it."
            )
        return np.stack([log_p, log_q, log_source])[:, sound]

    def _add(self, stratum: int, log_p: Floats, log_q: Floats, log_source: Floats) -> None:
        log_mixture = np.logaddexp(log_p, log_q) - math.log(2)
        if self.estimator == "separate":
            log_r = log_source
            values = terms("extended", catalogue.get("kl"), log_source, log_mixture, log_r)
        else:
            log_r = log_mixture if self.proposal == "both" else log_source
            values = terms(self.estimator, self.divergence, log_p, log_q, log_r)
        self.tallies[stratum] += Tally.of_draws(draw_values(values, log_p, log_q, log_r))
        self.tail = top(np.concatenate([self.tail, values]), self.tail_size)

    def _tally_normalised(self) -> None:
        of_p, of_q = np.concatenate(self.log_weights, axis=1)
        log_p = of_p - log_mass(of_p, "p")
        log_q = of_q - log_mass(of_q, "q")
        log_r = np.zeros(len(log_p))

        def terms_at(step: float) -> Floats:
            return terms(self.estimator, self.divergence, log_p + step, log_q, log_r)

        values = draw_values(terms_at(0.0), log_p, log_q, log_r)
        self.tail = top(values[TERM].copy(), self.tail_size)
        slope_p, slope_q = mass_slopes(lambda step: float(terms_at(step).mean()))
        values[TERM] -= slope_p * values[OF_P] + slope_q * values[OF_Q]
        self.tallies = [Tally.of_draws(values)]

    def _fault(self, whole: Tally) -> str | None:
        if self.estimator == "separate":
            checks = [(self.tallies[0], "q", "p"), (self.tallies[1], "p", "q")]
        else:
            needed = needed_ratios(self.estimator, self.divergence)
            checks = [(whole, of, self.proposal) for of in needed if self.proposal not in (of, "both")]
        for tally, of, proposal in checks:
            if fault := diagnostics.ratio_fault(tally, of, proposal):
                return fault
        return diagnostics.tail_fault(whole, lambda: self.tail)

    def _warnings(self, whole: Tally) -> list[Notice]:
        fault = self._fault(whole)
        if fault is None:
            return []
        if self.proposal == "r" and fault.startswith("The mean"):
            sentence = (
                f"The total masses of P and Q come to {1 + whole.mean(OF_P):.4g} and {1 + whole.mean(OF_Q):.4g}, not "
                "1. If they are unnormalised, the value compares them as masses; pass normalize=True to compare them "
                "as distributions. If not, use a wider proposal."
            )
            return [Notice("not-normalised", sentence)]
        advice = _ADVICE["separate" if self.estimator == "separate" else self.proposal]
        return [Notice("unreliable-draws", f"{fault}. {advice}")]

    def _support_warnings(self, raw: float, error: float, whole: Tally) -> list[Notice]:
        """Draws say nothing of outcomes that are too rare to have come up, or that floats cannot hold."""
        if isinstance(self.divergence, Renyi) and raw > self.divergence._ceiling * (1 - _LEAST_OVERLAP / whole.draws):
            sentence = (
                f"Almost no draw fell where P and Q overlap, and {self.divergence.name} depends on just that part, "
                "so the value and its interval are unreliable. Pass a proposal that lies between them."
            )
            return [Notice("little-overlap", sentence)]
        if self.span[1] - self.span[0] > 2 * math.pi + 1e-6:
            sentence = (
                f"{'p' if self.p.periodic else 'q'} is periodic and the other is not, and the draws span more than one "
                "turn, so the value means nothing. Wrap the other round the circle, or use stats.vonmises_line."
            )
            return [Notice("different-supports", sentence)]
        if self.piled_up:
            sentence = (
                "Many draws of a continuous model are the same number, at an edge of its support that its float "
                "type cannot resolve, so the value is biased. Use float64, or transform the variable."
            )
            return [Notice("underflow", sentence)]
        discrete = self.p.discrete or self.q.discrete
        if discrete and self.proposal == "both" and 0 < raw < 1 / whole.draws and error < _NO_SPREAD * raw:
            sentence = (
                "Every draw gave the same term, so the difference lies in outcomes too rare to have been drawn, "
                "and the value is too low. Use fdiv.exact, or far more draws."
            )
            return [Notice("too-low", sentence)]
        return []


def _piles_up(x: Floats) -> bool:
    x = x.reshape(len(x), -1)
    ties = np.maximum((x == x.min(axis=0)).sum(axis=0), (x == x.max(axis=0)).sum(axis=0))
    piled = ties > max(_MOST_TIES, _MOST_TIED_SHARE * len(x))
    constant = ties == len(x)
    # One coordinate of several may be constant by design.
    return bool(piled.any() if constant.all() else (piled & ~constant).any())

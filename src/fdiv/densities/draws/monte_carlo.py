"""Monte Carlo estimates between two models (Nielsen, 2020)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Seed
from fdiv._core.checks import check_choice, check_count
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv.densities.draws import diagnostics
from fdiv.densities.draws.checks import check_are_logs
from fdiv.densities.draws.tally import TERM, Tally, draw_values, tail_length, top
from fdiv.densities.draws.terms import kl_direction, terms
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


def monte_carlo(
    p: Any,
    q: Any,
    divergence: str | Divergence = "kl",
    *,
    n: int = 10_000,
    proposal: Any = "both",
    rng: Seed = None,
    estimator: str = "extended",
    normalize: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    max_n: int = 10_000_000,
    batch_size: int = 20_000,
) -> Estimate:
    """Estimate D(P‖Q) as the mean of q·f(p/q)/r over draws from a proposal r.

    Args:
        p, q: Distributions from SciPy or PyTorch; a fitted `GaussianMixture`, `BayesianGaussianMixture` or
            `KernelDensity`; or a `Model`. With a third model as proposal, a function that gives log densities will do.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        n: The number of draws, or the least number if `rtol` or `atol` is given.
        proposal: "both" draws half from each, which is right whatever their supports and tails.
            "p", "q" or a third model draws from that alone.
        rng: A seed or a NumPy generator.
        estimator: "extended" has no negative term. "naive" uses f as it is usually written (Eq. 1).
            "separate", for js, estimates its two KL divergences each from its own draws (Eq. 9).
        normalize: With a third model as proposal, divide P and Q by their estimated total masses.
            Otherwise unnormalised ones are compared as masses, as by `exact` with `given="masses"`.
        rtol, atol: Go on until the 95% interval's half-width is under `rtol` times the value, or under `atol`.
        max_n: Give up on that, with a warning, after this many draws.
        batch_size: The draws held in memory at one time.

    Examples:
        >>> import fdiv
        >>> from scipy import stats
        >>> round(fdiv.monte_carlo(stats.norm(0), stats.norm(1), rng=0).value, 1)
        0.5

    References:
        Nielsen (2020).
    """
    divergence = catalogue.get(divergence)
    for argument, count in (("n", n), ("max_n", max_n), ("batch_size", batch_size)):
        check_count(argument, count, least=4)
    if not all(tolerance is None or tolerance > 0 for tolerance in (rtol, atol)):
        raise InputError(f"rtol and atol must be positive, or None; got {rtol!r} and {atol!r}.")
    run = _Run.of(p, q, divergence, proposal, estimator, normalize, max(n, max_n))
    generator, wanted = np.random.default_rng(rng), n
    while True:
        for size in _batches(wanted - run.drawn, batch_size):
            run.draw(size, generator)
        result = run.estimate()
        low, high = result.confidence_interval()
        target = max((rtol or 0) * result.value, atol or 0)
        if not (rtol or atol) or math.isinf(result.value) or (high - low) / 2 <= target:
            return result
        if run.drawn >= max_n:
            sentence = f"The precision asked for was not reached in {run.drawn:,} draws. Raise max_n, or ask for less."
            return replace(result, warnings=(*result.warnings, Notice("imprecise", sentence)))
        # Few, large steps leave little room to stop on a lucky dip in the spread.
        needed = 1.1 * min((high - low) / 2 / target if target else 4, 4) ** 2
        wanted = min(max_n, math.ceil(run.drawn * needed))


def _batches(count: int, size: int) -> Iterator[int]:
    """Nearly equal batches, none so small that SciPy would drop the axis of draws."""
    batches = math.ceil(count / size)
    return (max(4, count // batches + (i < count % batches)) for i in range(batches))


def _piles_up(x: Floats) -> bool:
    x = x.reshape(len(x), -1)
    ties = np.maximum((x == x.min(axis=0)).sum(axis=0), (x == x.max(axis=0)).sum(axis=0))
    # One coordinate of several may be constant by design.
    return bool(((ties > max(3, 0.005 * len(x))) & ((ties < len(x)) | (ties == len(x)).all())).any())


@dataclass
class _Run:
    p: Adapted
    q: Adapted
    sources: list[Adapted]
    proposal: str
    divergence: Divergence
    estimator: str
    normalize: bool
    tail_size: int
    tallies: list[Tally]
    drawn: int = 0
    piled_up: bool = False
    span: tuple[float, float] = (math.inf, -math.inf)  # of the draws, if just one of P and Q is periodic
    tail: Floats = field(default_factory=lambda: np.empty(0))
    log_weights: list[Floats] = field(default_factory=list)  # of p and q; kept only to normalise

    @classmethod
    def of(
        cls, p: Any, q: Any, divergence: Divergence, proposal: Any, estimator: str, normalize: bool, most: int
    ) -> "_Run":
        check_choice("estimator", estimator, ("extended", "naive", "separate"))
        p, q = adapt(p, "p"), adapt(q, "q")
        if isinstance(proposal, str):
            check_choice("proposal", proposal, ("both", "p", "q"))
            sources = {"both": [p, q], "p": [p], "q": [q]}[proposal]
        else:
            sources, proposal = [adapt(proposal, "proposal")], "r"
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
        return cls(
            p, q, sources, proposal, divergence, estimator, normalize, tail_length(most), [Tally()] * len(sources)
        )

    def draw(self, size: int, rng: np.random.Generator) -> None:
        for index, source in enumerate(self.sources):
            count = (size + (self.drawn + index) % 2) // 2 if len(self.sources) == 2 else size
            x = source.sample(count, rng)
            self.piled_up |= source.discrete is False and _piles_up(x)
            if self.p.periodic != self.q.periodic:
                self.span = min(self.span[0], float(x.min())), max(self.span[1], float(x.max()))
            log_p, log_q, log_own = self._scored(source, x)
            if self.normalize:
                self.log_weights.append(np.stack([log_p - log_own, log_q - log_own]))
                continue
            log_mean = np.logaddexp(log_p, log_q) - math.log(2)
            log_r = log_mean if self.proposal == "both" and self.estimator != "separate" else log_own
            if self.estimator == "separate":
                values = terms("extended", catalogue.get("kl"), log_own, log_mean, log_own)
            else:
                values = terms(self.estimator, self.divergence, log_p, log_q, log_r)
            self.tallies[index] += Tally.of_draws(draw_values(values, log_p, log_q, log_r))
            self.tail = top(np.concatenate([self.tail, values]), self.tail_size)
        self.drawn += size

    def estimate(self) -> Estimate:
        if self.normalize:
            self._tally_normalised()
        whole = sum(self.tallies, Tally())
        # Each source is a stratum of equal weight.
        raw = sum(tally.mean(TERM) for tally in self.tallies) / len(self.tallies)
        error = math.hypot(*(tally.error(TERM) for tally in self.tallies)) / len(self.tallies)
        if math.isnan(raw):
            raise InputError("The naive terms overflow in both directions. Use estimator='extended'.")
        warnings = [diagnostics.infinite_warning(self.divergence.name)] if math.isinf(raw) else self._warnings(whole)
        warnings += self._rarity_warnings(raw, error, whole)
        if lost := self.drawn - whole.units:
            warnings.append(
                Notice(
                    "draws-dropped",
                    f"{lost:,} of the {self.drawn:,} draws were left out: a model scored them as NaN or +inf, or its "
                    "own draw as impossible, as when a draw rounds onto the edge of a support. The value may be "
                    "biased.",
                )
            )
        freedom, details = max(1, whole.units - len(self.tallies)), {"draws": whole.units, "estimator": self.estimator}
        return estimate_of(self.divergence, raw, error, freedom, "monte-carlo", warnings, details)

    def _rarity_warnings(self, raw: float, error: float, whole: Tally) -> list[Notice]:
        """Draws say nothing of outcomes that are too rare to have come up."""
        if isinstance(self.divergence, Renyi) and raw > self.divergence._ceiling * (1 - 10 / whole.draws):
            return [
                Notice(
                    "little-overlap",
                    f"Almost no draw fell where P and Q overlap, and {self.divergence.name} depends on just that part, "
                    "so the value and its interval are unreliable. Pass a proposal that lies between them.",
                )
            ]
        if self.span[1] - self.span[0] > 2 * math.pi + 1e-6:
            sentence = (
                f"{'p' if self.p.periodic else 'q'} is periodic and the other is not, and the draws span more than one "
                "turn, so the value means nothing. Wrap the other round the circle, or use stats.vonmises_line."
            )
            return [Notice("different-supports", sentence)]
        if self.piled_up:
            return [
                Notice(
                    "underflow",
                    "Many draws of a continuous model are the same number, at an edge of its support that its float "
                    "type cannot resolve, so the value is biased. Use float64, or transform the variable.",
                )
            ]
        discrete = any(model.discrete for model in (self.p, self.q))
        if discrete and self.proposal == "both" and 0 < raw < 1 / whole.draws and error < 1e-6 * raw:
            return [
                Notice(
                    "too-low",
                    "Every draw gave the same term, so the difference lies in outcomes too rare to have been drawn, "
                    "and the value is too low. Use fdiv.exact, or far more draws.",
                )
            ]
        return []

    def _scored(self, source: Adapted, x: Any) -> Floats:
        log_p, log_q = self.p.log_density(x), self.q.log_density(x)
        log_own = log_p if source is self.p else log_q if source is self.q else source.log_density(x)
        if self.p.sampler is None and self.q.sampler is None:
            check_are_logs(log_p, log_q, np)
        if len({self.p.lost_dimensions, self.q.lost_dimensions} - {None}) == 2 and self.proposal != "r":
            # A density on fewer dimensions is on another measure: neither can give the other's draws.
            nowhere = np.full(len(x), -np.inf)
            log_p, log_q = (log_p, nowhere) if source is self.p else (nowhere, log_q)
        sound = np.isfinite(log_own) & (log_p < np.inf) & (log_q < np.inf)
        if sound.mean() < 0.5:
            raise InputError(
                f"Most draws from {source.name} have a log density of NaN or +inf, or are impossible under "
                f"{source.name} itself. A model must score the density that it draws from, and give -inf outside it."
            )
        return np.stack([log_p, log_q, log_own])[:, sound]

    def _tally_normalised(self) -> None:
        from scipy.special import logsumexp

        logs = np.concatenate(self.log_weights, axis=1)
        totals = logsumexp(logs, axis=1, keepdims=True) - math.log(logs.shape[1])
        if not np.isfinite(totals).all():
            raise InputError("Every draw from the proposal is impossible under p or under q. Use a wider proposal.")
        (log_p, log_q), zero = logs - totals, np.zeros(logs.shape[1])
        values = draw_values(terms(self.estimator, self.divergence, log_p, log_q, zero), log_p, log_q, zero)
        self.tail = top(values[TERM].copy(), self.tail_size)
        if np.isfinite(mean := values[TERM].mean()):
            # The totals are noisy too. Scaling both by one factor scales the value by it, which gives the second slope.
            more, less = (terms(self.estimator, self.divergence, log_p + h, log_q, zero).mean() for h in (1e-4, -1e-4))
            slope = (more - less) / 2e-4
            values[TERM] -= slope * values[1] + (mean - slope) * values[2]
        self.tallies = [Tally.of_draws(values)]

    def _warnings(self, whole: Tally) -> list[Notice]:
        if self.estimator == "separate":
            checks = [(self.tallies[0], "q", "p"), (self.tallies[1], "p", "q")]
        else:
            # The naive KL integrates over its first distribution alone.
            needed = (self.estimator == "naive" and kl_direction(self.divergence)) or "pq"
            checks = [(whole, of, self.proposal) for of in needed if self.proposal not in (of, "both")]
        faults = [diagnostics.ratio_fault(*check) for check in checks]
        fault = next(filter(None, faults), None) or diagnostics.tail_fault(whole, lambda: self.tail)
        if fault is None:
            return []
        if self.proposal == "r" and fault.startswith("The mean"):
            masses = " and ".join(f"{1 + whole.mean(row):.4g}" for row in (1, 2))
            return [
                Notice(
                    "not-normalised",
                    f"The total masses of P and Q come to {masses}, not 1. If they are unnormalised, the value "
                    "compares them as masses; pass normalize=True to compare them as distributions. If not, use a "
                    "wider proposal.",
                )
            ]
        return [
            Notice(
                "unreliable-draws", f"{fault}. {_ADVICE['separate' if self.estimator == 'separate' else self.proposal]}"
            )
        ]

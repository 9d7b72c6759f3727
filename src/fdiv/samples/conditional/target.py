"""Whether a target depends on the inputs in the same way in both samples: a comparison with the inputs given."""

from fdiv._core.notices import InputError
from fdiv._core.results import TargetShift
from fdiv.inference.resampling import RESAMPLES
from fdiv.methods.base import PairMethod
from fdiv.samples.conditional.fits import ConditionalFits
from fdiv.samples.fits import Fits
from fdiv.samples.testing.overall import on_grid
from fdiv.theory import catalogue


def target_shift(fits: Fits, target: str | int, classifier: PairMethod) -> TargetShift:
    inputs = [place for place, field in enumerate(fits.pair.fields) if field.name != target]
    if not 0 < len(inputs) < len(fits.pair.fields):
        raise InputError(f"The target {target!r} needs values that repeat, and other columns beside it.")
    conditional = ConditionalFits(fits, inputs, classifier)
    js = catalogue.get("js")
    return TargetShift(
        conditional.of_given.estimate(js), conditional.estimate(js), on_grid(conditional.pvalue, RESAMPLES)
    )

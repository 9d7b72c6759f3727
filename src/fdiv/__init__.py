"""How different are two distributions, and can you trust that number?

The public interface is what this module lists, and its public submodules.
Every other module is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from fdiv._core.lazy import load as _load
from fdiv._core.version import __version__ as __version__

# Names load on first use, so that `import fdiv` costs nothing and each user pays only for their part.
_HOMES = {
    "Alarm": "streams.check",
    "Association": "_core.results",
    "Band": "streams.check",
    "BatchCheck": "streams.check",
    "Change": "_core.results",
    "ChangePoints": "streams.change_points.result",
    "Classifier": "methods.classifier",
    "Comparison": "samples.comparison",
    "Copying": "_core.results",
    "Design": "tables.design.design",
    "Divergence": "theory.divergence",
    "DivergenceKernel": "sets.kernel",
    "Effect": "_core.results",
    "Estimate": "_core.results",
    "Explanation": "_core.results",
    "FdivWarning": "_core.notices",
    "Frontier": "_core.results",
    "GroupTest": "sets.groups.result",
    "InputError": "_core.notices",
    "KNN": "methods.neighbor.knn",
    "LogitComparison": "densities.tokens.logit_summary",
    "Loss": "theory.loss",
    "MissingExtra": "_runtime.extras",
    "Model": "densities.models.adapters",
    "Monitor": "streams.monitor",
    "NNBound": "methods.neighbor.nn_bound",
    "NNRisk": "methods.neighbor.nn_risk",
    "NearestSets": "_core.results",
    "Notice": "_core.notices",
    "Pairs": "samples.keyed.pairs",
    "Period": "tables.period",
    "Profile": "profiles.profile",
    "Region": "sets.groups.result",
    "RiskCurve": "theory.risk_curve",
    "SchemaChange": "tables.meaning.matching",
    "Segment": "_core.results",
    "SetClustering": "sets.clusters.clustering",
    "SetDesign": "tables.design.of_sets",
    "TargetShift": "_core.results",
    "TwoSampleTest": "_core.results",
    "Weight": "theory.weights",
    "change_points": "streams.change_points.function",
    "compare": "samples.functions",
    "compare_logits": "densities.tokens.logit_summary",
    "copying": "samples.copies",
    "embed": "sets.nearest",
    "estimate": "samples.functions",
    "exact": "densities.exact.values",
    "exact_risk_curve": "densities.exact.values",
    "explain": "samples.functions",
    "from_counts": "densities.counts",
    "from_hidden_states": "densities.tokens.hidden_states",
    "from_log_probs": "densities.draws.log_probs",
    "from_top_log_probs": "densities.tokens.top_tokens",
    "group_test": "sets.groups.function",
    "mixture_bounds": "densities.exact.mixture_bounds",
    "monte_carlo": "densities.draws.monte_carlo",
    "mutual_information": "samples.information.measure",
    "nearest_sets": "sets.nearest",
    "outlier_scores": "sets.nearest",
    "pairwise": "sets.matrix",
    "pointwise": "densities.draws.pointwise",
    "profile": "profiles.profiling",
    "risk_curve": "samples.functions",
    "two_sample_test": "samples.functions",
    "upper_bound": "densities.exact.values",
}
_SUBMODULES = ("audio", "datasets", "distances", "divergences", "io", "losses", "plot", "report")

if _TYPE_CHECKING:
    from fdiv import audio as audio
    from fdiv import datasets as datasets
    from fdiv import distances as distances
    from fdiv import divergences as divergences
    from fdiv import io as io
    from fdiv import losses as losses
    from fdiv import plot as plot
    from fdiv import report as report
    from fdiv._core.notices import FdivWarning as FdivWarning
    from fdiv._core.notices import InputError as InputError
    from fdiv._core.notices import Notice as Notice
    from fdiv._core.results import Association as Association
    from fdiv._core.results import Change as Change
    from fdiv._core.results import Copying as Copying
    from fdiv._core.results import Effect as Effect
    from fdiv._core.results import Estimate as Estimate
    from fdiv._core.results import Explanation as Explanation
    from fdiv._core.results import Frontier as Frontier
    from fdiv._core.results import NearestSets as NearestSets
    from fdiv._core.results import Segment as Segment
    from fdiv._core.results import TargetShift as TargetShift
    from fdiv._core.results import TwoSampleTest as TwoSampleTest
    from fdiv._runtime.extras import MissingExtra as MissingExtra
    from fdiv.densities.counts import from_counts as from_counts
    from fdiv.densities.draws.log_probs import from_log_probs as from_log_probs
    from fdiv.densities.draws.monte_carlo import monte_carlo as monte_carlo
    from fdiv.densities.draws.pointwise import pointwise as pointwise
    from fdiv.densities.exact.mixture_bounds import mixture_bounds as mixture_bounds
    from fdiv.densities.exact.values import exact as exact
    from fdiv.densities.exact.values import exact_risk_curve as exact_risk_curve
    from fdiv.densities.exact.values import upper_bound as upper_bound
    from fdiv.densities.models.adapters import Model as Model
    from fdiv.densities.tokens.hidden_states import from_hidden_states as from_hidden_states
    from fdiv.densities.tokens.logit_summary import LogitComparison as LogitComparison
    from fdiv.densities.tokens.logit_summary import compare_logits as compare_logits
    from fdiv.densities.tokens.top_tokens import from_top_log_probs as from_top_log_probs
    from fdiv.methods.classifier import Classifier as Classifier
    from fdiv.methods.neighbor.knn import KNN as KNN
    from fdiv.methods.neighbor.nn_bound import NNBound as NNBound
    from fdiv.methods.neighbor.nn_risk import NNRisk as NNRisk
    from fdiv.profiles.profile import Profile as Profile
    from fdiv.profiles.profiling import profile as profile
    from fdiv.samples.comparison import Comparison as Comparison
    from fdiv.samples.copies import copying as copying
    from fdiv.samples.functions import compare as compare
    from fdiv.samples.functions import estimate as estimate
    from fdiv.samples.functions import explain as explain
    from fdiv.samples.functions import risk_curve as risk_curve
    from fdiv.samples.functions import two_sample_test as two_sample_test
    from fdiv.samples.information.measure import mutual_information as mutual_information
    from fdiv.samples.keyed.pairs import Pairs as Pairs
    from fdiv.sets.clusters.clustering import SetClustering as SetClustering
    from fdiv.sets.groups.function import group_test as group_test
    from fdiv.sets.groups.result import GroupTest as GroupTest
    from fdiv.sets.groups.result import Region as Region
    from fdiv.sets.kernel import DivergenceKernel as DivergenceKernel
    from fdiv.sets.matrix import pairwise as pairwise
    from fdiv.sets.nearest import embed as embed
    from fdiv.sets.nearest import nearest_sets as nearest_sets
    from fdiv.sets.nearest import outlier_scores as outlier_scores
    from fdiv.streams.change_points.function import change_points as change_points
    from fdiv.streams.change_points.result import ChangePoints as ChangePoints
    from fdiv.streams.check import Alarm as Alarm
    from fdiv.streams.check import Band as Band
    from fdiv.streams.check import BatchCheck as BatchCheck
    from fdiv.streams.monitor import Monitor as Monitor
    from fdiv.tables.design.design import Design as Design
    from fdiv.tables.design.of_sets import SetDesign as SetDesign
    from fdiv.tables.meaning.matching import SchemaChange as SchemaChange
    from fdiv.tables.period import Period as Period
    from fdiv.theory.divergence import Divergence as Divergence
    from fdiv.theory.loss import Loss as Loss
    from fdiv.theory.risk_curve import RiskCurve as RiskCurve
    from fdiv.theory.weights import Weight as Weight
else:
    __all__ = [*_HOMES, *_SUBMODULES]

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _import_module(f"fdiv.{name}")
        return _load(__name__, _HOMES, name)

    def __dir__() -> list[str]:
        return sorted(__all__)

"""Results as sentences, JSON and pages: all that the command line prints."""

from functools import partial as _partial
from typing import TYPE_CHECKING as _TYPE_CHECKING

from fdiv._core.lazy import load as _load

_HOMES = {
    "Gate": "report.comparison.gates.kinds",
    "Listing": "report.pages.parts",
    "Paragraph": "report.pages.parts",
    "Report": "report.result",
    "Speller": "_core.spelling",
    "check_batches": "report.monitoring.checking",
    "cluster_sets": "report.clusters",
    "compare_samples": "report.comparison.pairs",
    "describe_change_points": "report.change_points",
    "describe_profile": "report.profiles",
    "estimate_log_probs": "report.log_probs",
    "measure_sets": "report.sets",
    "printable": "_core.text",
    "progress": "report.listeners",
    "spelling": "_core.spelling",
    "write_scores": "report.comparison.findings",
}

if _TYPE_CHECKING:
    from fdiv._core.spelling import Speller as Speller
    from fdiv._core.spelling import spelling as spelling
    from fdiv._core.text import printable as printable
    from fdiv.report.change_points import describe_change_points as describe_change_points
    from fdiv.report.clusters import cluster_sets as cluster_sets
    from fdiv.report.comparison.findings import write_scores as write_scores
    from fdiv.report.comparison.gates.kinds import Gate as Gate
    from fdiv.report.comparison.pairs import compare_samples as compare_samples
    from fdiv.report.listeners import progress as progress
    from fdiv.report.log_probs import estimate_log_probs as estimate_log_probs
    from fdiv.report.monitoring.checking import check_batches as check_batches
    from fdiv.report.pages.parts import Listing as Listing
    from fdiv.report.pages.parts import Paragraph as Paragraph
    from fdiv.report.profiles import describe_profile as describe_profile
    from fdiv.report.result import Report as Report
    from fdiv.report.sets import measure_sets as measure_sets
else:
    __all__ = list(_HOMES)
    __getattr__ = _partial(_load, __name__, _HOMES)

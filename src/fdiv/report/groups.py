"""A test of the sets' labels, and its regions, in words and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fdiv._core.notices import InputError, Notice
from fdiv._core.results import LEVEL
from fdiv._core.text import first_few, named, percent, shortened
from fdiv.io.inputs.named_sets import NamedSets
from fdiv.report.pages.parts import Listing, Paragraph, Picture
from fdiv.sets.clusters.clustering import SetClustering
from fdiv.sets.groups.function import group_test
from fdiv.sets.groups.result import GroupTest, Region
from fdiv.tables.values.frames import as_table

_PICTURED_REGIONS = 3
_OWN_NOTICES = ("sizes-matched", "possible-batch", "unclear-labels")
_REGION_FIELDS = ("rule", "columns", "label", "baseline", "share", "baseline_share", "fold_change", "pvalue")


@dataclass(frozen=True)
class LabelTest:
    """Among the landmark sets."""

    result: GroupTest
    labels: Sequence[Any]
    label_name: str
    allowed_for: str  # in words that follow the verdict

    @classmethod
    def of(
        cls, model: SetClustering, sets: NamedSets, truth: Sequence[str], name: str, given: Any, trend: bool | None
    ) -> "LabelTest | None":
        """None if the labels are all alike, or all different words, and nothing more was asked for."""
        labels = _as_numbers_if_they_are([truth[i] for i in model.landmarks_])
        is_hopeless = len(set(labels)) == 1 or len(labels) < 3
        is_hopeless |= len(set(labels)) == len(labels) and (trend is False or isinstance(labels[0], str))
        if is_hopeless and given is None and not trend:
            return None
        if given is not None:
            given = as_table(given, "given")
            if len(given) != len(truth):
                raise InputError(f"given needs one entry for each of the {len(truth):,} sets; got {len(given):,}.")
            given = given.rows(given.name, model.landmarks_)
        result = group_test(
            [sets.samples[i] for i in model.landmarks_],
            labels,
            given=given,
            trend=trend,
            scale=model.scale,
            nan_policy=model.nan_policy,
            rng=model.random_state,
            n_jobs=model.n_jobs,
        )
        readings = [f"{named(column)} as {how}" if given.named else how for column, how in result.given.items()]
        return cls(result, labels, name, f", allowing for {first_few(readings, 4)}" if readings else "")

    @property
    def warnings(self) -> list[Notice]:
        """Its other notices are about the sets themselves, and the model has given them."""
        return [notice for notice in self.result.warnings if notice.code in _OWN_NOTICES]

    def fields(self) -> dict[str, Any]:
        return {
            "statistic": self.result.statistic,
            "pvalue": self.result.pvalue,
            "too_few_sets": bool(self._too_few),
            "is_trend": self.result.is_trend,
            "given": dict(self.result.given),
            "regions": [{name: getattr(region, name) for name in _REGION_FIELDS} for region in self.result.regions],
        }

    def sentences(self) -> list[str]:
        is_clear = self.result.pvalue <= LEVEL
        name = named(self.label_name)
        if self._too_few:
            verdict = f"Sets with different values of {name} are too few to test for a difference"
        elif self.result.is_trend:
            verdict = f"The sets change with {name}" if is_clear else f"The sets show no trend in {name} beyond chance"
        else:
            how = "differ" if is_clear else "do not differ by more than chance"
            verdict = f"Sets with different values of {name} {how}"
        sentences = [f"{verdict}{self.allowed_for} (p = {self.result.pvalue:.2g}).", *self._too_few]
        if is_clear and not self.result.regions:
            sentences.append("The difference is spread over the rows: no one region holds enough of it.")
        return sentences

    def sections(self) -> list[Paragraph | Listing]:
        verdict, *details = self.sentences()
        return [Paragraph([verdict], details), *self.listings()]

    def listings(self) -> list[Listing]:
        if not self.result.regions:
            return []
        header = ["Rows", "Share of a set", "Against", "Fold", "p"]
        rows = [self._cells(region) for region in self.result.regions]
        title = "Rows that may differ" if self._too_few else "Rows that differ"
        note = "Each p-value allows for all the regions that were tried."
        return [Listing(title, header, rows, numeric=(3, 4), note=note)]

    def pictures(self) -> list[Picture]:
        from fdiv import plot

        caption = "Each dot is one set, at the share of its rows that meet this rule."
        draw = partial(plot.region, labels=self.labels, trend=self.result.is_trend, label_name=self.label_name)
        regions = self.result.regions[:_PICTURED_REGIONS]
        return [Picture(f"Rows with {region.rule}", caption, partial(draw, region)) for region in regions]

    @property
    def _too_few(self) -> list[Notice]:
        return [notice for notice in self.result.warnings if notice.code == "few-sets"]

    def _cells(self, region: Region) -> list[str]:
        baseline = "the others" if region.baseline is None else shortened(str(region.baseline), 20)
        word = "at" if self.result.is_trend else "in"
        return [
            region.rule,
            f"{percent(region.share)} {word} {shortened(str(region.label), 20)}",
            f"{percent(region.baseline_share)} {word} {baseline}",
            f"×{region.fold_change:.3g}".replace("inf", "∞"),
            f"{region.pvalue:.2g}",
        ]


def _as_numbers_if_they_are(labels: list[str]) -> list[Any]:
    """Labels are read as they were written. Whole numbers become integers, which are groups unless they are many."""
    (column,) = as_table(labels, "labels").columns
    numbers = column.values
    if column.kind != "numeric" or not np.isfinite(numbers).all() or len(set(numbers.tolist())) != len(set(labels)):
        return labels
    return (numbers if (numbers % 1).any() else numbers.astype(int) + column.origin).tolist()

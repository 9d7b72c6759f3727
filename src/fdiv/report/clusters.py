"""Clusters of sets in words and pictures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fdiv._core.checks import as_name, check_type
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import LEVEL
from fdiv._core.text import count, first_few, named, span
from fdiv.io.inputs.named_sets import NamedSets
from fdiv.report.pages.parts import MOST_LISTED, Listing, Page, Paragraph, Picture
from fdiv.report.result import Report
from fdiv.report.sets import as_named_sets, input_warnings, measure_in_words, sets_in_words
from fdiv.sets.clusters.clustering import SetClustering
from fdiv.sets.groups import group_test
from fdiv.sets.scoring import clustering_error
from fdiv.theory import catalogue

_SHOWN_MEMBERS = 4


def cluster_sets(
    model: SetClustering,
    sets: Any,
    *,
    labels: Sequence[object] | None = None,
    label_name: str = "Label",
    test_labels: bool = True,
) -> Report:
    """Fit a `SetClustering` to some sets, and report on it. Its `result` is the fitted model.

    Args:
        model: What to fit. For a saved matrix, its divergence must be "precomputed".
        sets: A sequence of samples, or the result of `fdiv.io.read_sets`.
        labels: Each set's true label, if they were not read with the sets. They only score the clusters.
        label_name: What to call the labels.
        test_labels: Whether also to test if sets with different labels differ, by `fdiv.group_test`.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> sets = [rng.normal(mean, 1, (60, 2)) for mean in (0, 0, 0, 2, 2, 2)]
        >>> fdiv.report.cluster_sets(fdiv.SetClustering(2), sets).finding
        'The 6 sets fall into 2 clusters of 3.'
    """
    check_type("model", model, SetClustering, "a fdiv.SetClustering")
    sets = as_named_sets(sets)
    truth = sets.labels if labels is None else [str(label) for label in labels]
    if truth is not None and len(truth) != len(sets.names):
        raise InputError(f"labels needs one entry for each of the {len(sets.names):,} sets; got {len(truth):,}.")
    model.fit(sets.samples if sets.matrix is None else sets.matrix)

    fields = _fields(model, sets.names)
    warnings = list(model.warnings_)
    if truth:
        fields["error"] = clustering_error(truth, model.labels_)
    if truth and test_labels and sets.samples:
        test_fields, test_warnings = _label_test(model, sets, truth)
        fields |= test_fields
        warnings += test_warnings
    fields["warnings"] = warnings + input_warnings(sets)
    fields["notes"] = sets.notes

    summary = _Summary(model, fields, truth, label_name, sets_in_words(sets), _how(model, sets))
    return Report(summary.finding(), [summary.read, summary.how], summary.sections(), fields, model, _page=summary.page)


def _fields(model: SetClustering, names: Sequence[str]) -> dict[str, Any]:
    return {
        "labels": dict(zip(names, model.labels_.tolist(), strict=True)),
        "n_clusters": model.n_clusters_,
        "runners_up": list(model.runners_up_),
        "stability": model.stability_.tolist(),
        "marks": model.marks_,
        "odd_sets": [names[i] for i in model.odd_sets_.tolist()],
    }


def _label_test(model: SetClustering, sets: NamedSets, truth: Sequence[str]) -> tuple[dict[str, Any], list[Notice]]:
    """Among the landmark sets. It takes two labels, and one that repeats."""
    labels = [truth[i] for i in model.landmarks_]
    if not 1 < len(set(labels)) < len(labels):
        return {}, []
    test = group_test(
        [sets.samples[i] for i in model.landmarks_],
        np.unique(labels, return_inverse=True)[1],
        scale=model.scale,
        nan_policy=model.nan_policy,
        rng=model.random_state,
        n_jobs=model.n_jobs,
    )
    too_few = any(notice.code == "few-sets" for notice in test.warnings)
    fields = {"group_test": {"statistic": test.statistic, "pvalue": test.pvalue, "too_few_sets": too_few}}
    # Its other notices are about the sets themselves, and the model has given them.
    return fields, [notice for notice in test.warnings if notice.code == "sizes-matched"]


def _how(model: SetClustering, sets: NamedSets) -> str:
    number = count(model.n_clusters_, "cluster")
    if model.n_clusters is None:
        number += ", a number chosen from the data"
    if model.views_:
        measure = f"a blend of {', '.join(model.views_)}"
    elif sets.samples:
        method = as_name(model.method)
        measure = measure_in_words(catalogue.get(model.divergence), model.method_ if method in ("auto", "") else method)
    else:
        measure = "the saved distances"
    if len(model.landmarks_) < len(sets.names):
        measure += f", through {len(model.landmarks_):,} landmark sets"
    return f"{number}; {measure}."


@dataclass(frozen=True)
class _Summary:
    model: SetClustering
    fields: dict[str, Any]
    truth: Sequence[str] | None
    label_name: str
    read: str
    how: str

    def finding(self) -> str:
        sets = count(len(self.fields["labels"]), "set")
        if any(notice.code == "no-structure" for notice in self.fields["warnings"]):
            return f"The {sets} do not fall into clusters by more than chance."
        sizes = list(Counter(self.fields["labels"].values()).values())
        found = f"The {sets} fall into {count(len(sizes), 'cluster')} of {span(sizes)}"
        if self.truth:
            found += f", which agree with {named(self.label_name)} for {1 - self.fields['error']:.1%} of them"
        return f"{found}."

    def sections(self) -> list[Paragraph | Listing]:
        score = []
        if self.truth:
            error = self.fields["error"]
            total = len(self.truth)
            score.append(f"Misassigned: {round(error * total):,} of {count(total, 'set')} ({error:.2%})")
        remarks = self._remarks()
        return [self._clusters(), Paragraph(score, remarks)] if score or remarks else [self._clusters()]

    def page(self, settings: Mapping[str, str]) -> Page:
        return Page(
            title=f"Clusters of {count(len(self.fields['labels']), 'set')}",
            finding=self.finding(),
            details=[self.how, *self._remarks()],
            warnings=self.fields["warnings"],
            leading=[],
            pictures=self._pictures(),
            listings=[self._clusters(), self._every_set()],
            inputs=[self.read],
            settings=settings,
        )

    def _remarks(self) -> list[str]:
        remarks = []
        if self.fields["runners_up"] and self.fields["n_clusters"] > 1:
            remarks.append(f"The next best numbers of clusters: {', '.join(map(str, self.fields['runners_up']))}.")
        if test := self.fields.get("group_test"):
            if test["too_few_sets"]:
                verdict = "are too few to test for a difference"
            elif test["pvalue"] <= LEVEL:
                verdict = "differ"
            else:
                verdict = "do not differ by more than chance"
            subject = f"Sets with different values of {named(self.label_name)}"
            remarks.append(f"{subject} {verdict} (p = {test['pvalue']:.2g}).")
        return remarks

    def _clusters(self) -> Listing:
        names = list(self.fields["labels"])
        marks = self.fields["marks"]
        members: dict[int, list[int]] = {}
        for position, cluster in enumerate(self.fields["labels"].values()):
            members.setdefault(cluster, []).append(position)

        columns = {
            "Cluster": [str(cluster) for cluster in members],
            "Sets": [f"{len(positions):,}" for positions in members.values()],
            "Stable": [f"{self.fields['stability'][cluster]:.0%}" for cluster in members],
            "Members": [first_few([names[i] for i in positions], _SHOWN_MEMBERS) for positions in members.values()],
        }
        if any(marks):
            columns["Marked by"] = [_marks_in_words(marks[cluster]) for cluster in members]
        header = list(columns)
        cells = list(columns.values())
        if self.truth:
            header.append(self.label_name)
            cells.append([_tally([self.truth[i] for i in positions]) for positions in members.values()])
        return Listing("Clusters", header, list(zip(*cells, strict=True)), numeric=(0, 1, 2))

    def _every_set(self) -> Listing:
        odd = set(self.fields["odd_sets"])
        header = ["Set", "Cluster", self.label_name, "Note"] if self.truth else ["Set", "Cluster", "Note"]
        rows = []
        for position, (name, cluster) in enumerate(self.fields["labels"].items()):
            label = [self.truth[position]] if self.truth else []
            rows.append([name, str(cluster), *label, "odd" if name in odd else ""])
        title = "Every set" if len(rows) <= MOST_LISTED else f"The first {MOST_LISTED:,} sets"
        return Listing(title, header, rows[:MOST_LISTED], numeric=(1,), folded=True)

    def _pictures(self) -> list[Picture]:
        from fdiv import plot

        coloured = named(self.label_name) if self.truth else "the clusters"
        return [
            Picture(
                "Distances between the sets",
                "Sets are ordered by cluster. Clear clusters are dark squares on the diagonal, with light all round.",
                partial(plot.matrix, self.model, names=list(self.fields["labels"])),
            ),
            Picture(
                "The sets as points",
                f"Colours show {coloured}. Numbers mark the clusters, and rings mark odd sets. "
                "Sets drawn far apart do differ, but two dimensions can hide a difference.",
                partial(plot.embedding, self.model, labels=self.truth),
            ),
            Picture(
                "How many clusters?",
                "Each clear cluster gives one large eigenvalue, so a drop after the filled dots supports this number.",
                partial(plot.eigenvalues, self.model),
            ),
        ]


def _marks_in_words(marks: Mapping[str | int, str]) -> str:
    """Such as "pitch high, column 3 low"."""
    columns = [f"column {column}" if isinstance(column, int) else column for column in marks]
    return ", ".join(f"{column} {how}" for column, how in zip(columns, marks.values(), strict=True))


def _tally(labels: Sequence[str]) -> str:
    return first_few([f"{label} (×{times})" for label, times in Counter(labels).most_common()], _SHOWN_MEMBERS)

"""Clusters of sets in words and pictures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fdiv._core.checks import as_name, check_type
from fdiv._core.notices import InputError
from fdiv._core.results import LEVEL, Association
from fdiv._core.spelling import option
from fdiv._core.text import count, first_few, named, span
from fdiv.io.inputs.named_sets import NamedSets
from fdiv.report.groups import LabelTest
from fdiv.report.pages.parts import MOST_LISTED, Listing, Page, Paragraph, Picture
from fdiv.report.result import Report
from fdiv.report.sets import as_named_sets, measure_in_words, sets_in_words
from fdiv.sets.clusters.clustering import SetClustering
from fdiv.sets.scoring import clustering_error
from fdiv.theory import catalogue

_SHOWN_MEMBERS, _SHOWN_DESCRIPTORS = 4, 8


def cluster_sets(
    model: SetClustering,
    sets: Any,
    *,
    labels: Sequence[object] | None = None,
    label_name: str = "Label",
    test_labels: bool = True,
    given: Any = None,
    trend: bool | None = None,
) -> Report:
    """Fit a `SetClustering` to some sets, and report on it. Its `result` is the fitted model.

    Args:
        model: What to fit. For a saved matrix, its divergence must be "precomputed".
        sets: A sequence of samples, or the result of `fdiv.io.read_sets`.
        labels: Each set's true label, if they were not read with the sets. They only score the clusters.
        label_name: What to call the labels.
        test_labels: Whether also to test if sets with different labels differ, by `fdiv.group_test`.
        given, trend: As for that. `given` has a value or a row for each set, if it was not read with the sets.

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
    given = sets.given if given is None else given
    is_tested = bool(truth and test_labels and sets.samples)
    if not is_tested and (given is not None or trend is not None):
        unused = option("given") if given is not None else option("trend", trend)
        remedy = f"Name the labels with {option('label')}" if sets.samples else "A matrix has none"
        raise InputError(f"{unused} is for a test of the sets' labels, which takes their rows. {remedy}.")
    model.fit(sets.samples if sets.matrix is None else sets.matrix)

    fields = _fields(model, sets.names)
    test = LabelTest.of(model, sets, truth, label_name, given, trend) if truth and is_tested else None
    # A trend's labels are no classes to be found.
    classes = None if test and test.result.is_trend else truth
    if classes:
        fields["error"] = clustering_error(classes, model.labels_)
    if test:
        fields["group_test"] = test.fields()
    # The report says more of the columns that describe sets than their notice does.
    of_model = [notice for notice in model.warnings_ if notice.code != "describes-sets"]
    fields["warnings"] = [*of_model, *(test.warnings if test else ()), *sets.warnings]
    fields["notes"] = sets.notes

    summary = _Summary(model, fields, classes, label_name, sets_in_words(sets), _how(model, sets), test)
    return Report(summary.finding(), summary.inputs(), summary.sections(), fields, model, _page=summary.page)


def _fields(model: SetClustering, names: Sequence[str]) -> dict[str, Any]:
    return {
        "labels": dict(zip(names, model.labels_.tolist(), strict=True)),
        "n_clusters": model.n_clusters_,
        "runners_up": list(model.runners_up_),
        "stability": model.stability_.tolist(),
        "marks": model.marks_,
        "odd_sets": [names[i] for i in model.odd_sets_.tolist()],
        "design": model.design_ and model.design_.to_dict(),
        "descriptors": {str(name): each._asdict() for name, each in model.descriptors_.items()},
    }


def _how(model: SetClustering, sets: NamedSets) -> str:
    number = count(model.n_clusters_, "cluster")
    if model.n_clusters is None:
        number += ", a number chosen from the data"
    if model.views_:
        measure = "by the sets' counts, covariances and means"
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
    test: LabelTest | None

    def inputs(self) -> list[str]:
        design = self.model.design_
        is_notable = design is not None and (design.has_memory or design.set_aside)
        return [self.read, str(design), self.how] if is_notable else [self.read, self.how]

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
        of_clusters = [Paragraph(score, remarks)] if score or remarks else []
        return [self._clusters(), *of_clusters, *(self.test.sections() if self.test else ())]

    def page(self, settings: Mapping[str, str]) -> Page:
        return Page(
            title=f"Clusters of {count(len(self.fields['labels']), 'set')}",
            finding=self.finding(),
            details=[*(self.test.sentences() if self.test else ()), self.how, *self._remarks()],
            warnings=self.fields["warnings"],
            leading=self.test.listings() if self.test else [],
            pictures=[*(self.test.pictures() if self.test else ()), *self._pictures()],
            listings=[self._clusters(), self._every_set()],
            inputs=self.inputs()[:-1],
            settings=settings,
        )

    def _remarks(self) -> list[str]:
        remarks = []
        if self.fields["runners_up"] and self.fields["n_clusters"] > 1:
            remarks.append(f"The next best numbers of clusters: {', '.join(map(str, self.fields['runners_up']))}.")
        if self.fields["n_clusters"] > 1:
            remarks += [_association_in_words(*each) for each in self.model.descriptors_.items()][:_SHOWN_DESCRIPTORS]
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


def _association_in_words(column: str | int, association: Association) -> str:
    share = f"{association.explained:.0%} of the variation in {named(column)} lies between the clusters"
    verdict = "so it goes with them" if association.pvalue <= LEVEL else "which chance could give"
    return f"{share}, {verdict} (p = {association.pvalue:.2g})."


def _marks_in_words(marks: Mapping[str | int, str]) -> str:
    """Such as "pitch high, column 3 low"."""
    columns = [f"column {column}" if isinstance(column, int) else column for column in marks]
    return ", ".join(f"{column} {how}" for column, how in zip(columns, marks.values(), strict=True))


def _tally(labels: Sequence[str]) -> str:
    return first_few([f"{label} (×{times})" for label, times in Counter(labels).most_common()], _SHOWN_MEMBERS)

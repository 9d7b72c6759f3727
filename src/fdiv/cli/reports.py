"""The pages that --report writes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fdiv import plot
from fdiv._core.page import Listing, Page, Picture
from fdiv._core.text import count
from fdiv.cli import clusters_view, options
from fdiv.plot.report import write_report
from fdiv.sets.clusters.clustering import SetClustering

_MOST_LISTED = 5000


def write_clusters(
    path: Path,
    model: SetClustering,
    fields: dict[str, Any],
    truth: Sequence[str] | None,
    label: str,
    how: str,
    read: str,
) -> None:
    names, odd = list(fields["labels"]), set(fields["odd_sets"])
    sets = [
        (name, str(cluster), *([truth[i]] if truth else []), "odd" * (name in odd))
        for i, (name, cluster) in enumerate(fields["labels"].items())
    ]
    listed = "Every set" if len(sets) <= _MOST_LISTED else f"The first {_MOST_LISTED:,} sets"
    page = Page(
        title=f"Clusters of {count(len(names), 'set')}",
        finding=clusters_view.finding(fields, label),
        details=[how, *clusters_view.remarks(fields, label)],
        warnings=fields["warnings"],
        pictures=[
            Picture(
                "Distances between the sets",
                "Sets are ordered by cluster. Clear clusters are dark squares on the diagonal, with light all round.",
                partial(plot.matrix, model, names=names),
            ),
            Picture(
                "The sets as points",
                f"Colours show {f'‘{label}’' if truth else 'the clusters'}. Numbers mark the clusters, "
                "and rings mark odd sets. Sets drawn far apart do differ, but two dimensions can hide a difference.",
                partial(plot.embedding, model, labels=truth),
            ),
            Picture(
                "How many clusters?",
                "Each clear cluster gives one large eigenvalue, so a drop after the filled dots supports this number.",
                partial(plot.eigenvalues, model),
            ),
        ],
        listings=[
            Listing("Clusters", *clusters_view.table(fields, truth, label), (0, 1, 2)),
            Listing(listed, ("Set", "Cluster", *([label] if truth else []), "Note"), sets[:_MOST_LISTED], (1,), True),
        ],
        inputs=[f"{read}."],
        settings=options.settings_in_words(),
    )
    write_report(path, page)

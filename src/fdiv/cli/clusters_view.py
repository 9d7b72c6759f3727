"""What `cluster` and `demo` print."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fdiv.cli import terminal
from fdiv.cli.terminal import count, say

if TYPE_CHECKING:
    from fdiv.sets.clustering import SetClustering

_SHOWN = 4


def cluster_fields(model: "SetClustering", names: Sequence[str], truth: Sequence[str] | None) -> dict[str, Any]:
    from fdiv.sets.scoring import clustering_error

    return {
        "labels": dict(zip(names, model.labels_.tolist(), strict=True)),
        "n_clusters": model.n_clusters_,
        **({"error": clustering_error(truth, model.labels_)} if truth else {}),
        "warnings": list(model.warnings_),
    }


def say_clusters(fields: dict[str, Any], truth: Sequence[str] | None, label: str) -> None:
    members: dict[int, list[int]] = {}
    for position, cluster in enumerate(fields["labels"].values()):
        members.setdefault(cluster, []).append(position)
    names = list(fields["labels"])

    def shortened(items: list[str]) -> str:
        return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else "")

    rows = []
    for cluster, positions in members.items():
        row = [str(cluster), f"{len(positions):,}", shortened([names[i] for i in positions])]
        if truth:
            tally = Counter(truth[i] for i in positions).most_common()
            row.append(shortened([f"{value} (×{times})" for value, times in tally]))
        rows.append(row)
    terminal.say_table(["Cluster", "Sets", "Members", *([label] if truth else [])], rows, right=(0, 1))
    if truth:
        say()
        wrong = round(fields["error"] * len(names))
        say(f"Misassigned: {wrong:,} of {count(len(names), 'set')} ({fields['error']:.2%})", bold=True)

"""What `cluster` and `demo` say."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fdiv._core.text import count, first_few
from fdiv.cli import terminal
from fdiv.cli.terminal import say

if TYPE_CHECKING:
    from fdiv.sets.clusters.clustering import SetClustering

_SHOWN = 4


def cluster_fields(model: "SetClustering", names: Sequence[str], truth: Sequence[str] | None) -> dict[str, Any]:
    from fdiv.sets.scoring import clustering_error

    return {
        "labels": dict(zip(names, model.labels_.tolist(), strict=True)),
        "n_clusters": model.n_clusters_,
        "runners_up": list(model.runners_up_),
        "stability": model.stability_.tolist(),
        "marks": model.marks_,
        "odd_sets": [names[i] for i in model.odd_sets_.tolist()],
        **({"error": clustering_error(truth, model.labels_)} if truth else {}),
        "warnings": list(model.warnings_),
    }


def finding(fields: dict[str, Any], label: str) -> str:
    sizes, sets = Counter(fields["labels"].values()).values(), count(len(fields["labels"]), "set")
    if any(notice.code == "no-structure" for notice in fields["warnings"]):
        return f"The {sets} do not fall into clusters by more than chance."
    each = f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
    agreement = f", which agree with ‘{label}’ for {1 - fields['error']:.1%} of them" if "error" in fields else ""
    return f"The {sets} fall into {count(len(sizes), 'cluster')} of {each}{agreement}."


def remarks(fields: dict[str, Any], label: str) -> list[str]:
    found = []
    if fields["runners_up"] and fields["n_clusters"] > 1:
        found.append(f"The next best numbers of clusters: {', '.join(map(str, fields['runners_up']))}.")
    if "group_test" in fields:
        pvalue = fields["group_test"]["pvalue"]
        verdict = "differ" if pvalue <= 0.05 else "do not differ by more than chance"
        verdict = "are too few to test for a difference" if fields["group_test"]["too_few_sets"] else verdict
        found.append(f"Sets with different values of ‘{label}’ {verdict} (p = {pvalue:.2g}).")
    return found


def table(fields: dict[str, Any], truth: Sequence[str] | None, label: str) -> tuple[list[str], list[list[str]]]:
    members: dict[int, list[int]] = {}
    for position, cluster in enumerate(fields["labels"].values()):
        members.setdefault(cluster, []).append(position)
    names = list(fields["labels"])

    rows = []
    for cluster, positions in members.items():
        row = [str(cluster), f"{len(positions):,}", f"{fields['stability'][cluster]:.0%}"]
        row.append(first_few([names[i] for i in positions], _SHOWN))
        if any(fields["marks"]):
            marks = fields["marks"][cluster].items()
            row.append(", ".join(f"{'column ' * isinstance(column, int)}{column} {how}" for column, how in marks))
        if truth:
            tally = Counter(truth[i] for i in positions).most_common()
            row.append(first_few([f"{value} (×{times})" for value, times in tally], _SHOWN))
        rows.append(row)
    return [
        "Cluster",
        "Sets",
        "Stable",
        "Members",
        *["Marked by"] * any(fields["marks"]),
        *([label] if truth else []),
    ], rows


def say_clusters(fields: dict[str, Any], truth: Sequence[str] | None, label: str) -> None:
    terminal.say_table(*table(fields, truth, label), right=(0, 1, 2))
    if truth or remarks(fields, label):
        say()
    for remark in remarks(fields, label):
        say(remark)
    if truth:
        wrong = round(fields["error"] * len(truth))
        say(f"Misassigned: {wrong:,} of {count(len(truth), 'set')} ({fields['error']:.2%})", bold=True)

"""fdiv demo"""

import click

from fdiv.cli import options, terminal
from fdiv.cli.clusters_view import cluster_fields, say_clusters
from fdiv.cli.terminal import say

# García-García, von Luxburg and Santos-Rodríguez (2011), Table 1.
_PAPER_BEST = 0.0741


@click.command()
@options.common
def demo(seed: int, as_json: bool) -> None:
    """Cluster the built-in speech recordings by speaker."""
    from fdiv.datasets import load_japanese_vowels
    from fdiv.sets.clusters.clustering import SetClustering

    sets, speakers = load_japanese_vowels()
    truth = [str(speaker) for speaker in speakers]
    with terminal.working():
        model = SetClustering(len(set(truth)), random_state=seed).fit(sets)
    fields = cluster_fields(model, [str(number + 1) for number in range(len(sets))], truth)
    if as_json:
        terminal.print_json(fields | {"paper_error": _PAPER_BEST})
        return

    say(
        f"Japanese Vowels (Kudo, Toyama and Shimbo, 1999; CC BY 4.0): {len(sets)} utterances by {len(set(truth))} "
        "speakers. Each utterance is a set of frames. They were clustered by the divergences "
        "between them, without the speakers' names."
    )
    say()
    say_clusters(fields, truth, "Speaker")
    say(f"The best in García-García, von Luxburg and Santos-Rodríguez (2011): {_PAPER_BEST:.2%}")
    terminal.say_warnings(fields["warnings"])
    say()
    say("On your own files: fdiv cluster FILE --set COLUMN, or fdiv compare A B")

"""fdiv demo"""

from dataclasses import replace

import click

from fdiv.cli import options, terminal
from fdiv.cli.terminal import say

# García-García, von Luxburg and Santos-Rodríguez (2011), Table 1.
_PAPER_BEST = 0.0741


@click.command()
@options.common
def demo(seed: int, as_json: bool) -> None:
    """Cluster the built-in speech recordings by speaker."""
    from fdiv import SetClustering
    from fdiv.datasets import load_japanese_vowels
    from fdiv.report import cluster_sets

    sets, speakers = load_japanese_vowels()
    model = SetClustering(len(set(speakers)), random_state=seed)
    with terminal.working():
        report = cluster_sets(model, sets, labels=list(speakers), label_name="Speaker", test_labels=False)
    if as_json:
        click.echo(replace(report, fields=report.fields | {"paper_error": _PAPER_BEST}).to_json())
        return

    say(
        f"Japanese Vowels (Kudo, Toyama and Shimbo, 1999; CC BY 4.0): {len(sets)} utterances by {model.n_clusters} "
        "speakers. Each utterance is a set of frames. They were clustered by the divergences "
        "between them, without the speakers' names."
    )
    terminal.say_sections(report)
    say(f"The best in García-García, von Luxburg and Santos-Rodríguez (2011): {_PAPER_BEST:.2%}")
    terminal.say_warnings(report)
    say()
    say("On your own files: fdiv cluster FILE --set COLUMN, or fdiv compare A B")
